use super::sequence::{Parts, sequence};
use crate::{
    Cardinality::{self, Exact, Infinite, Unknown},
    Dataset, DatasetExt,
    engine::Node,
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
            let node = Node::new("chain", &[&first.node, &second.node]).count(sum);
            let epoch = Box::new(|epoch, _| epoch);
            sequence(node, Parts { plans: vec![first, second], count: Some(2), epoch })
        })
    }
}

pub(super) fn sum(counts: &[Cardinality]) -> Cardinality {
    counts.iter().fold(Exact(0), |sum, &count| match (sum, count) {
        (Infinite, _) | (_, Infinite) => Infinite,
        (Exact(sum), count) => count.map(|count| count.checked_add(sum)),
        _ => Unknown,
    })
}
