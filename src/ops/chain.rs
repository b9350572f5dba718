use std::sync::Arc;

use super::{routed::routed, sequence::Parts};
use crate::{
    Cardinality::{self, Exact, Infinite, Unknown},
    Dataset, DatasetExt,
    engine::{Node, Plan, ReadRows, disagreement},
};

impl<T: Send + 'static> Dataset<T> {
    /// This dataset, and then `other`, which may be any fallible stream. It has random access if both do.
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
            let Plan { node, parts: Some(parts), open, read_rows } = first else {
                return fold(vec![first, second]);
            };
            let has_rows = read_rows.is_some() && second.read_rows.is_some();
            // Without the closures' references, the parts and the node are moved and not copied.
            drop((open, read_rows));
            let node = folded(Arc::unwrap_or_clone(node), &second.node);
            let mut parts = Arc::unwrap_or_clone(parts);
            parts.push(second);
            joined(node, parts, has_rows)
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
        let empty = || Self::from_plan(joined(Node::new("chain", &[]), Vec::new(), true));
        datasets.into_iter().reduce(Self::chain).unwrap_or_else(empty)
    }
}

/// A chain of two or more parts.
fn fold<T: Send + 'static>(parts: Vec<Plan<T>>) -> Plan<T> {
    let pair = Node::new("chain", &[&parts[0].node, &parts[1].node]);
    let has_rows = parts.iter().all(|part| part.read_rows.is_some());
    joined(parts[2..].iter().fold(pair, |node, part| folded(node, &part.node)), parts, has_rows)
}

fn folded(mut chain: Node, part: &Arc<Node>) -> Node {
    chain.is_fold = true;
    chain.with_input(part)
}

fn joined<T: Send + 'static>(mut node: Node, plans: Vec<Plan<T>>, has_rows: bool) -> Plan<T> {
    node.joins_parts = true;
    let parts = Arc::new(plans);
    let (plans, count) = (parts.clone(), parts.len());
    let plan = Plan::new(node.count(sum).in_step().skipped_in_order(true), move |stage, start| {
        let (mut plans, mut stage) = (plans.clone(), stage.clone());
        // A checkpoint may have the first parts as a stage of their own.
        let keys = stage.log.layout(stage.node.flat_layout()).map_or(count.min(2), |n| n as usize);
        if keys != count {
            let first = count.checked_sub(keys).filter(|_| keys > 1);
            let first = first.ok_or_else(|| disagreement("it joins another number of parts"))?;
            let parts = [&[fold(plans[..=first].to_vec())], &plans[first + 1..]].concat();
            (stage.node, plans) = (fold(parts.clone()).node, Arc::new(parts));
        }
        Ok(Parts { count: Some(plans.len() as u64), plans, epochs: None }.open(&stage, start))
    });
    let read_rows = has_rows.then(|| rows_of_parts(parts.clone()));
    Plan { parts: (count > 0).then_some(parts), read_rows, ..plan }
}

fn rows_of_parts<T: Send + 'static>(parts: Arc<Vec<Plan<T>>>) -> Arc<ReadRows<T>> {
    Arc::new(move |stage, rows| {
        let mut starts = vec![0u64];
        for (place, part) in parts.iter().enumerate() {
            starts.push(starts[place].saturating_add(stage.len_of(&part.node)?));
        }
        Ok(routed(stage, parts.clone(), rows, move |row| {
            let place = starts.partition_point(|&start| start <= row) - 1;
            (place, row - starts[place])
        }))
    })
}

pub(super) fn sum(counts: &[Cardinality]) -> Cardinality {
    counts.iter().fold(Exact(0), |sum, &count| match (sum, count) {
        (Infinite, _) | (_, Infinite) => Infinite,
        (Exact(sum), count) => count.map(|count| count.checked_add(sum)),
        _ => Unknown,
    })
}
