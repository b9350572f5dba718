use std::sync::Arc;

use super::sequence::Parts;
use crate::{
    Cardinality::{self, Exact, Infinite, Unknown},
    Dataset, DatasetExt,
    engine::{Node, Plan, disagreement},
};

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
            let node = folded(Arc::unwrap_or_clone(node), &second.node);
            let mut parts = Arc::unwrap_or_clone(parts);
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

fn folded(mut chain: Node, part: &Arc<Node>) -> Node {
    chain.is_fold = true;
    chain.with_input(part)
}

fn joined<T: Send + 'static>(node: Node, plans: Vec<Plan<T>>) -> Plan<T> {
    let parts = Arc::new(plans);
    let (plans, count) = (parts.clone(), parts.len());
    let plan = Plan::new(node.count(sum).in_step(), move |stage, start| {
        let (flat, mut stage) = (stage.node.flat_layout(), stage.clone());
        let plans = match (stage.log.layout(flat), plans.as_slice()) {
            (None, [earlier @ .., last]) if count > 2 => {
                let nodes = Vec::from_iter(earlier.iter().map(|part| &part.node));
                let node = nodes[2..]
                    .iter()
                    .fold(Node::new("chain", &nodes[..2]), |node, part| folded(node, part));
                let rest = joined(node, earlier.to_vec());
                stage.node = Arc::new(Node::new("chain", &[&rest.node, &last.node]));
                Arc::new(vec![rest, last.clone()])
            }
            (layout, _) if layout == flat => plans.clone(),
            _ => return Err(disagreement("it joins another number of parts")),
        };
        Ok(Parts { count: Some(plans.len() as u64), plans, epochs: None }.open(&stage, start))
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
