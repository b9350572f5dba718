use std::sync::Arc;

use super::sequence::Parts;
use crate::{
    Cardinality::{self, Exact, Infinite, Unknown},
    Dataset, DatasetExt,
    engine::{Node, Plan, disagreement},
};

/// A fold of up to this many parts runs as nested pairs, as checkpoints of format 1 have it. A longer
/// one runs as a single stage, so that an element does not pass through one for each part.
const MOST_NESTED: usize = 8;

impl<T: Send + 'static> Dataset<T> {
    /// This dataset, and then `other`, which may be any fallible stream.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(0..2).chain(Dataset::range(7..9)).to_vec().await?, [0, 1, 7, 8]);
    /// # Ok(()) });
    /// ```
    #[doc(alias = "concatenate")]
    pub fn chain(self, other: impl DatasetExt<T>) -> Self {
        let second = other.into_dataset().into_plan(self.outer_epoch());
        self.then(|first| {
            let Plan { node, parts: Some(parts), open, .. } = first else {
                return pair(first, second);
            };
            // Without the closure's references, the parts and the node are moved and not copied.
            drop(open);
            let (mut parts, mut node) = (Arc::unwrap_or_clone(parts), Arc::unwrap_or_clone(node));
            node = node.with_input(&second.node);
            node.is_fold = true;
            parts.push(second);
            joined(node, parts)
        })
    }

    /// Any number of datasets, one after another. It is the same as a fold of [`chain`](Self::chain)s.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let parts = (1..4).map(|n| Dataset::range(0..n));
    /// assert_eq!(Dataset::chain_all(parts).to_vec().await?, [0, 0, 1, 0, 1, 2]);
    /// # Ok(()) });
    /// ```
    #[doc(alias = "concatenate", alias = "concatenate_datasets")]
    pub fn chain_all(datasets: impl IntoIterator<Item = Self>) -> Self {
        let empty = || Self::from_plan(joined(Node::new("chain", &[]), Vec::new()));
        datasets.into_iter().reduce(Self::chain).unwrap_or_else(empty)
    }
}

fn pair<T: Send + 'static>(first: Plan<T>, second: Plan<T>) -> Plan<T> {
    joined(Node::new("chain", &[&first.node, &second.node]), vec![first, second])
}

fn joined<T: Send + 'static>(node: Node, plans: Vec<Plan<T>>) -> Plan<T> {
    let parts = Arc::new(plans);
    let (plans, count) = (parts.clone(), parts.len());
    let plan = Plan::new(node.count(sum), move |stage, start| {
        let flat = (count > MOST_NESTED).then_some(count as u64);
        let plans = match (stage.log.layout(flat), plans.as_slice()) {
            (None, [first, between @ .., last]) if count > 2 => {
                Arc::new(vec![between.iter().cloned().fold(first.clone(), pair), last.clone()])
            }
            (layout, _) if layout == flat => plans.clone(),
            _ => return Err(disagreement("it joins another number of parts")),
        };
        Ok(Parts { count: Some(plans.len() as u64), plans, epochs: None }.open(stage, start))
    });
    Plan { parts: (count > 0).then_some(parts), ..plan }
}

pub(super) fn sum(counts: &[Cardinality]) -> Cardinality {
    counts.iter().fold(Exact(0), |sum, &count| match (sum, count) {
        (Infinite, _) | (_, Infinite) => Infinite,
        (Exact(sum), count) => count.map(|count| count.checked_add(sum)),
        _ => Unknown,
    })
}
