//! The combinators that any fallible stream gains.

use futures::{Stream, TryStreamExt};

use crate::{
    Batch, Buckets, Packing, PaddedBatch,
    ops::batching,
    tensor::{BatchOf, Collate, CollatePadded, CollateRagged, Packed, Sequence, Unbatch},
};
use crate::{BoxError, Dataset, Result, source};

mod sealed {
    pub trait Sealed<T> {}
}

impl<T, E, S: Stream<Item = Result<T, E>>> sealed::Sealed<T> for S {}

impl<T, E, S> DatasetExt<T> for S
where
    T: Send + 'static,
    E: Into<BoxError>,
    S: Stream<Item = Result<T, E>> + Send + 'static,
{
    fn into_dataset(self) -> Dataset<T> {
        source::one_pass(self)
    }
}

/// The combinators of tf.data, for a [`Dataset`] and for any other stream of `Result`s.
///
/// Another stream gives a dataset with one pass, and its errors are bad elements. The trait is sealed.
pub trait DatasetExt<T: Send + 'static>: sealed::Sealed<T> + Sized {
    /// A dataset as it is, or any other stream as a dataset with one pass.
    fn into_dataset(self) -> Dataset<T>;

    /// All the elements, or the first error.
    fn to_vec(self) -> impl Future<Output = Result<Vec<T>>> + Send + 'static {
        self.into_dataset().try_collect()
    }

    /// Joins consecutive elements into batches: numbers into an `Array1`, arrays into an array with
    /// one more axis, and tuples, maps and structs field by field. See [`Collate`].
    ///
    /// It holds one batch of elements. A batch that copies 512 KiB or more is joined on a worker
    /// thread while the next is gathered, and then it holds two.
    ///
    /// ```
    /// # use tensorfeed::{ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let examples = Dataset::from_items([(array![1.0, 2.0], 0), (array![3.0, 4.0], 1)]);
    /// assert_eq!(examples.batch(2).to_vec().await?, [(array![[1.0, 2.0], [3.0, 4.0]], array![0, 1])]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// An error in the input is yielded at once, and the batch fills up from later elements. A batch
    /// whose arrays differ in shape is one bad element, which names the field and both shapes.
    ///
    /// # Panics
    /// If the size is zero.
    #[track_caller]
    fn batch(self, size: impl Into<Batch>) -> Dataset<T::Batch>
    where
        T: Collate,
    {
        batching::batch("batch", self.into_dataset(), size.into())
    }

    /// As [`batch`](Self::batch), but pads arrays and `Vec`s to one shape: by default the longest in
    /// the batch, with zeros. [`Batch::padding`] takes other shapes and values.
    ///
    /// ```
    /// # use tensorfeed::{ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let sentences = Dataset::from_items([vec![1, 2, 3], vec![4]]);
    /// assert_eq!(sentences.padded_batch(2).to_vec().await?, [array![[1, 2, 3], [4, 0, 0]]]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// A batch with an element that exceeds a fixed shape is one bad element. A padding that does not
    /// suit the elements' fields or types ends the pass.
    ///
    /// # Panics
    /// If the size is zero.
    #[track_caller]
    fn padded_batch(self, size: impl Into<PaddedBatch>) -> Dataset<T::Batch>
    where
        T: CollatePadded,
    {
        batching::padded_batch(self.into_dataset(), size.into())
    }

    /// As [`padded_batch`](Self::padded_batch), with each padded array paired with the length that
    /// each element's first axis had. A batch struct asks for lengths by its fields' types instead.
    ///
    /// ```
    /// # use tensorfeed::{ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let mut batches = Dataset::from_items([vec![1, 2, 3], vec![4]]).padded_batch_with_lengths(2);
    /// assert_eq!(batches.try_next().await?, Some((array![[1, 2, 3], [4, 0, 0]], array![3, 1])));
    /// # Ok(()) });
    /// ```
    ///
    /// # Panics
    /// If the size is zero.
    #[track_caller]
    fn padded_batch_with_lengths(self, size: impl Into<PaddedBatch>) -> Dataset<T::WithLengths>
    where
        T: CollatePadded,
    {
        batching::padded_batch(self.into_dataset(), size.into())
    }

    /// As [`batch`](Self::batch), but joins arrays and `Vec`s whose first axes differ into a
    /// [`Ragged`](crate::tensor::Ragged), with no padding.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let batches = Dataset::from_items([vec![1, 2, 3], vec![4]]).ragged_batch(2).to_vec().await?;
    /// assert_eq!(batches[0].values(), [1, 2, 3, 4]);
    /// assert_eq!(batches[0].row_splits(), [0, 3, 4]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// A batch whose arrays differ in a later axis is one bad element.
    ///
    /// # Panics
    /// If the size is zero.
    #[track_caller]
    #[doc(alias = "dense_to_ragged_batch")]
    fn ragged_batch(self, size: impl Into<Batch>) -> Dataset<T::Batch>
    where
        T: CollateRagged,
    {
        batching::batch("ragged_batch", self.into_dataset(), size.into())
    }

    /// Makes padded batches of elements that have a similar `length`, and so need little padding.
    ///
    /// A bucket's batch is yielded as soon as it is full. At the end of the input the rest follow,
    /// shortest bucket first, as in tf.data. It holds up to one batch for each bucket. A resume reads
    /// the input again from the oldest element held, so a bucket that rarely fills makes it slow.
    ///
    /// ```
    /// # use tensorfeed::{Buckets, ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let sentences = Dataset::from_items([vec![1], vec![2, 2, 2], vec![3, 3]]);
    /// let batches = sentences.bucket_by_sequence_length(Buckets::new([3], [2, 2]), |s| s.len());
    /// assert_eq!(batches.to_vec().await?, [array![[1, 0], [3, 3]], array![[2, 2, 2]]]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// As for [`padded_batch`](Self::padded_batch).
    fn bucket_by_sequence_length(
        self,
        buckets: Buckets,
        length: impl Fn(&T) -> usize + Send + Sync + 'static,
    ) -> Dataset<T::Batch>
    where
        T: CollatePadded,
    {
        batching::bucket_by_sequence_length(self.into_dataset(), buckets, length)
    }

    /// Packs token sequences into rows of one length, with the segment ids and positions that keep
    /// them apart in a model. Follow it with [`batch`](Self::batch). Empty sequences leave no trace.
    ///
    /// It holds the sequences in its open rows, and a resume reads only those again.
    ///
    /// ```
    /// # use tensorfeed::{Overlong, Packing, ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let sentences = Dataset::from_items([vec![1, 2], vec![3], vec![4, 5, 6]]);
    /// let batches = sentences.pack(Packing::whole(4, Overlong::Error)).batch(2).to_vec().await?;
    /// assert_eq!(batches[0].tokens, array![[1, 2, 3, 0], [4, 5, 6, 0]]);
    /// assert_eq!(batches[0].segment_ids, array![[1, 1, 2, 0], [1, 1, 1, 0]]);
    /// assert_eq!(batches[0].positions, array![[0, 1, 0, 0], [0, 1, 2, 0]]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// An error in the input is yielded at once, and the rows fill up from later sequences. A pad
    /// value that does not fit the tokens' type ends the pass.
    fn pack(self, packing: Packing) -> Dataset<Packed<T::Token>>
    where
        T: Sequence,
    {
        batching::pack(self.into_dataset(), packing)
    }

    /// Yields the rows of each batch, along axis 0. See [`Unbatch`].
    ///
    /// It holds one batch, or up to three if they are large enough to be copied on worker threads.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(0..3).batch(2).unbatch().to_vec().await?, [0, 1, 2]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// A batch whose fields differ in length is one bad element.
    fn unbatch(self) -> Dataset<T::Row>
    where
        T: Unbatch,
    {
        batching::unbatch(self.into_dataset())
    }

    /// Regroups the rows of batches into batches of another size and the same type. It is
    /// [`unbatch`](Self::unbatch) and then [`batch`](Self::batch), with their errors and memory.
    ///
    /// ```
    /// # use tensorfeed::{ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let batches = Dataset::range(0..5).batch(2).rebatch(3);
    /// assert_eq!(batches.to_vec().await?, [array![0, 1, 2], array![3, 4]]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Panics
    /// If the size is zero.
    #[track_caller]
    fn rebatch(self, size: impl Into<Batch>) -> Dataset<T>
    where
        T: Unbatch + BatchOf<<T as Unbatch>::Row>,
    {
        batching::batch("rebatch", self.unbatch(), size.into())
    }
}
