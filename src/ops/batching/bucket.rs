//! `bucket_by_sequence_length`.

use std::sync::Arc;

use super::{
    STEP,
    batch::weigh,
    offload::{Reach, offload},
    resized::{OpenBatch, Sizes},
};
use crate::{
    Dataset, Error, Padding, Result,
    engine::{Flow, Items, Machine, Node, Restart, Variable, Words, machine},
    tensor::{BatchOf, Field},
};

/// The buckets of [`bucket_by_sequence_length`](crate::DatasetExt::bucket_by_sequence_length).
#[derive(Clone, Debug)]
#[must_use]
pub struct Buckets {
    boundaries: Vec<usize>,
    batch_sizes: Vec<usize>,
    padding: Option<Padding>,
    pad_to_boundary: bool,
    drop_remainder: bool,
}

impl Buckets {
    /// One more bucket than there are `boundaries`, each with its own batch size. The boundaries
    /// `[10, 20]` give buckets for the lengths `0..10`, `10..20` and `20..`.
    ///
    /// # Panics
    /// If the boundaries fall, a batch size is zero, or there is not one for each bucket.
    #[track_caller]
    pub fn new(
        boundaries: impl IntoIterator<Item = usize>,
        batch_sizes: impl IntoIterator<Item = usize>,
    ) -> Self {
        let (boundaries, batch_sizes) = (Vec::from_iter(boundaries), Vec::from_iter(batch_sizes));
        assert!(boundaries.is_sorted(), "bucket boundaries must rise, but are {boundaries:?}");
        assert!(
            batch_sizes.len() == boundaries.len() + 1,
            "the boundaries {boundaries:?} make {} buckets, but there are {} batch sizes",
            boundaries.len() + 1,
            batch_sizes.len()
        );
        assert!(!batch_sizes.contains(&0), "a batch size must be at least 1");
        let padding = Some(Padding::longest());
        Self { boundaries, batch_sizes, padding, pad_to_boundary: false, drop_remainder: false }
    }

    /// Sets the shapes and values to pad with. The default is [`Padding::longest`].
    pub fn padding(self, padding: Padding) -> Self {
        Self { padding: Some(padding), ..self }
    }

    /// Pads nothing, so that a batch whose arrays differ in shape is an error.
    pub fn no_padding(self) -> Self {
        Self { padding: None, ..self }
    }

    /// Pads the first axis of each field to the longest that its bucket allows, which is one less
    /// than the boundary, unless the padding fixes that axis. A model then sees few shapes.
    ///
    /// The last bucket has no boundary, so each of its batches is an error, a dropped one included.
    #[doc(alias = "pad_to_bucket_boundary")]
    pub fn pad_to_boundary(self) -> Self {
        Self { pad_to_boundary: true, ..self }
    }

    /// Drops the short batch that each bucket holds at the end of the input.
    pub fn drop_remainder(self) -> Self {
        Self { drop_remainder: true, ..self }
    }

    fn padding_of(&self, bucket: usize) -> Option<Padding> {
        let padding = self.padding.as_ref()?;
        Some(match self.boundaries.get(bucket).filter(|_| self.pad_to_boundary) {
            Some(boundary) => padding.with_longest(boundary.saturating_sub(1)),
            None => padding.clone(),
        })
    }

    /// The form that checkpoints store.
    fn describe(&self) -> String {
        let list = |sizes: &[usize]| sizes.iter().map(usize::to_string).collect::<Vec<_>>();
        let mut parts = vec![
            format!("boundaries=[{}]", list(&self.boundaries).join(", ")),
            format!("sizes=[{}]", list(&self.batch_sizes).join(", ")),
        ];
        parts.extend(self.pad_to_boundary.then(|| "pad_to_boundary".to_owned()));
        parts.extend(self.drop_remainder.then(|| "drop_remainder".to_owned()));
        parts.join(", ")
    }
}

pub(crate) fn bucket_by_sequence_length<T: Send + 'static, B: BatchOf<T>>(
    dataset: Dataset<T>,
    buckets: Buckets,
    length: impl Fn(&T) -> usize + Send + Sync + 'static,
) -> Dataset<B> {
    let paddings: Arc<[_]> =
        (0..buckets.batch_sizes.len()).map(|b| buckets.padding_of(b)).collect();
    let params = buckets.padding.as_ref().map_or("no_padding".to_owned(), Padding::describe);
    let (buckets, length) = (Arc::new(buckets), Arc::new(length));
    dataset.then(|input| {
        let node = Node::new("gather", &[&input.node]).params(buckets.describe());
        let groups =
            machine(node.varying(Variable::BatchSizes).uncounted(), input, move |stage, mark| {
                let mut starts: Vec<u64> = mark.state();
                starts.resize(buckets.batch_sizes.len(), 0);
                Sorter {
                    groups: starts.iter().map(|_| OpenBatch::default()).collect(),
                    sizes: Sizes::new(stage, mark, &buckets.batch_sizes),
                    starts,
                    buckets: buckets.clone(),
                    length: length.clone(),
                }
            });
        let weighed = paddings.clone();
        offload(
            Node::new("bucket_by_sequence_length", &[&groups.node]).params(params),
            groups,
            Reach::Next,
            move |sorted| match sorted {
                Ok((bucket, items)) => weigh::<T, B>(items, weighed[*bucket].as_ref()),
                Err(_) => 0,
            },
            move |sorted| {
                let (bucket, items) = sorted?;
                B::join(items, Field::root(paddings[bucket].as_ref()))
            },
        )
    })
}

/// A bucket's number and its batch. An error travels as a value, so that it bears the name that
/// the user knows.
type Sorted<T> = Result<(usize, Vec<T>)>;

struct Sorter<T, F> {
    buckets: Arc<Buckets>,
    length: Arc<F>,
    groups: Vec<OpenBatch<T>>,
    sizes: Sizes,
    /// For each bucket, the position before which its elements were yielded before a resume.
    starts: Vec<u64>,
}

impl<T, F> Sorter<T, F> {
    fn lacks_boundary(&self, bucket: usize) -> bool {
        self.buckets.pad_to_boundary && bucket == self.buckets.boundaries.len()
    }

    /// Yields every batch that is full. Several can be, just after the sizes have changed.
    fn flush(&mut self, out: &mut Items<Sorted<T>>) {
        let is_full = |all: &Self, bucket: usize| all.groups[bucket].len() >= all.sizes.of(bucket);
        while let Some(bucket) = (0..self.groups.len()).find(|&bucket| is_full(self, bucket)) {
            out.push(Ok(self.take(bucket)));
        }
    }

    fn take(&mut self, bucket: usize) -> Sorted<T> {
        let items = self.groups[bucket].take(self.sizes.of(bucket));
        self.sizes.count_output();
        if !self.lacks_boundary(bucket) {
            return Ok((bucket, items));
        }
        Err(Error::bad_element(format!(
            "{} elements have a length of {} or more, and so no boundary to pad to: add a higher \
             boundary, or truncate or filter them first",
            items.len(),
            self.buckets.boundaries.last().unwrap_or(&0)
        )))
    }
}

impl<T: Send + 'static, F: Fn(&T) -> usize + Send + Sync + 'static> Machine<T> for Sorter<T, F> {
    type Out = Sorted<T>;

    const MARKS_ALWAYS: bool = true;

    fn demand(&self, _wanted: usize) -> usize {
        let held = self.groups.iter().map(OpenBatch::len).enumerate();
        held.map(|(bucket, held)| self.sizes.missing(bucket, held)).fold(STEP, usize::min)
    }

    fn accept(&mut self, index: u64, item: T, out: &mut Items<Sorted<T>>) {
        let length = (self.length)(&item);
        let bucket = self.buckets.boundaries.partition_point(|&boundary| boundary <= length);
        let is_new = !self.sizes.is_refeed(index);
        if is_new && self.sizes.may_be_overfull(index) {
            self.flush(out);
        }
        if index >= self.starts[bucket] {
            self.groups[bucket].push(index, item);
        }
        if is_new && self.groups[bucket].len() >= self.sizes.of(bucket) {
            self.flush(out);
        }
    }

    fn reject(&mut self, index: u64, error: Error, out: &mut Items<Sorted<T>>) -> Result<()> {
        if !self.sizes.is_refeed(index) {
            self.flush(out);
            out.push(Err(error));
            self.sizes.count_output();
            self.flush(out);
        }
        Ok(())
    }

    fn finish(&mut self, _len: u64, out: &mut Items<Sorted<T>>) -> Flow {
        self.flush(out);
        for bucket in 0..self.groups.len() {
            let is_wanted = !self.buckets.drop_remainder || self.lacks_boundary(bucket);
            while is_wanted && self.groups[bucket].oldest().is_some() {
                out.push(Ok(self.take(bucket)));
            }
        }
        Flow::End
    }

    fn restart(&self, read: u64) -> Option<Restart<impl Words>> {
        let state: Vec<_> =
            self.groups.iter().map(|group| group.oldest().unwrap_or(read)).collect();
        Some(Restart { from: state.iter().copied().fold(read, u64::min), state })
    }
}
