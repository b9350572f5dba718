//! `batch` in its plain, padded and ragged forms, and `chunks`.

use super::{
    Batch, PaddedBatch,
    group::grouped,
    offload::{Reach, offload},
};
use crate::{
    Dataset, Padding,
    engine::{Node, Variable},
    tensor::{BatchOf, Field},
};

impl<T: Send + 'static> Dataset<T> {
    /// Groups consecutive elements of any type into `Vec`s.
    ///
    /// It treats errors, the remainder and a timeout as [`batch`](crate::DatasetExt::batch) does,
    /// and holds at most one group.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(0..5).chunks(3).to_vec().await?, [vec![0, 1, 2], vec![3, 4]]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Panics
    /// If the size is zero.
    #[track_caller]
    pub fn chunks(self, size: impl Into<Batch>) -> Dataset<Vec<T>> {
        let batch = size.into();
        self.then(|input| grouped("chunks", input, &batch, Ok))
    }
}

pub(crate) fn batch<T: Send + 'static, B: BatchOf<T>>(
    name: &'static str,
    dataset: Dataset<T>,
    batch: Batch,
) -> Dataset<B> {
    let join = |items| B::join(items, Field::default());
    dataset.then(|input| {
        if !B::copies() {
            return grouped(name, input, &batch, join);
        }
        let groups = grouped("gather", input, &batch, Ok);
        let node = Node::new(name, &[&groups.node]).params(batch.describe());
        offload(
            node.varying(Variable::NamedBatchSize),
            groups,
            Reach::Next,
            |items| weigh::<T, B>(items, None),
            join,
        )
    })
}

pub(crate) fn padded_batch<T: Send + 'static, B: BatchOf<T>>(
    dataset: Dataset<T>,
    PaddedBatch { batch, padding }: PaddedBatch,
) -> Dataset<B> {
    let params = format!("{}, {}", batch.describe(), padding.describe());
    let weighed = padding.clone();
    dataset.then(|input| {
        let groups = grouped("gather", input, &batch, Ok);
        offload(
            Node::new("padded_batch", &[&groups.node])
                .params(params)
                .varying(Variable::NamedBatchSize),
            groups,
            Reach::Next,
            move |items| weigh::<T, B>(items, Some(&weighed)),
            move |items| B::join(items, Field::root(Some(&padding))),
        )
    })
}

/// About how many bytes joining `items` writes, were all as large as the largest.
pub(super) fn weigh<T, B: BatchOf<T>>(items: &[T], padding: Option<&Padding>) -> usize {
    let least =
        padding.map_or(0, |padding| padding.least_volume().saturating_mul(size_of::<f32>()));
    items.iter().map(B::weight).fold(least, usize::max).saturating_mul(items.len())
}
