use std::sync::Arc;

use super::sequence::Parts;
use crate::{
    Cardinality::{Exact, Infinite},
    Dataset,
    engine::{Keys, Node, Plan, Setting},
};

/// `None` repeats for ever.
pub(crate) fn repeat<T: Send + 'static>(input: Dataset<T>, count: Option<u64>) -> Dataset<T> {
    // A dataset that was resumed in a later epoch goes on from that one.
    let first = input.outer_epoch();
    let input = input.into_plan(first);
    let name = if count.is_some() { "repeat" } else { "repeat_forever" };
    let params =
        [count.map(|count| count.to_string()), (first > 0).then(|| format!("from={first}"))];
    let node = Node::new(name, &[&input.node])
        .params(params.into_iter().flatten().collect::<Vec<_>>().join(", "))
        .keyed_by(Keys::Passes { first_epoch: first })
        .in_step()
        .count(move |inputs| match (inputs[0], count) {
            (_, Some(0)) | (Exact(0), _) => Exact(0),
            (Exact(_), None) => Infinite,
            (each, _) => each.map(|each| each.checked_mul(count?)),
        });
    let plans = Arc::new(vec![input]);
    Dataset::from_plan(Plan::new(node, move |stage, start| {
        let earlier = stage.earlier().find_map(|(_, setting)| match setting {
            Setting::FirstEpoch(epoch) => Some(*epoch),
            _ => None,
        });
        Ok(Parts { plans: plans.clone(), count, epochs: earlier.or(Some(first)) }
            .open(stage, start))
    }))
}
