//! The arguments of `batch` and `padded_batch`.

use std::time::Duration;

use crate::{Cardinality, Padding};

/// How elements are grouped into batches. A plain number converts to this.
///
/// ```
/// use tensorfeed::{Batch, ndarray::array, prelude::*};
/// # tensorfeed::__doctest(async {
/// let batches = Dataset::range(0..5).batch(Batch::new(2).drop_remainder());
/// assert_eq!(batches.to_vec().await?, [array![0, 1], array![2, 3]]);
/// # Ok(()) });
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Batch {
    pub(super) size: usize,
    pub(super) drop_remainder: bool,
    pub(super) timeout: Option<Duration>,
}

impl Batch {
    /// Batches of `size` elements, and a shorter last one if some are left. Memory is taken as
    /// elements arrive, so `usize::MAX` means all.
    ///
    /// # Panics
    /// If `size` is zero.
    #[track_caller]
    pub fn new(size: usize) -> Self {
        assert!(size > 0, "a batch size must be at least 1");
        Self { size, drop_remainder: false, timeout: None }
    }

    /// Drops the last batch if it is short, so that all have the same size.
    ///
    /// # Panics
    /// If there is a [`timeout`](Self::timeout), whose purpose is to yield short batches.
    #[track_caller]
    pub fn drop_remainder(self) -> Self {
        Self { drop_remainder: true, ..self }.checked()
    }

    /// For live input: yields a short batch once its first element has waited this long and no
    /// other is ready. No batch is empty. The wait starts when the stage reads that element, and
    /// goes on if a `next()` is cancelled.
    ///
    /// The batches then depend on timing, so the cardinality is unknown, and a later `shard` or
    /// `checkpoint` is an error. The runtime needs its timers enabled.
    ///
    /// # Panics
    /// If [`drop_remainder`](Self::drop_remainder) is set, which promises full batches.
    #[track_caller]
    #[doc(alias = "chunks_timeout")]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }.checked()
    }

    /// Adds the shapes and values that [`padded_batch`](crate::DatasetExt::padded_batch) pads with.
    pub fn padding(self, padding: Padding) -> PaddedBatch {
        PaddedBatch { batch: self, padding }
    }

    #[track_caller]
    fn checked(self) -> Self {
        assert!(
            !self.drop_remainder || self.timeout.is_none(),
            "a timeout yields short batches and `drop_remainder` forbids them: choose one"
        );
        self
    }

    /// The number of batches that `elements` make.
    pub(super) fn count(&self, elements: Cardinality) -> Cardinality {
        let size = self.size as u64;
        elements.map(|len| match self.timeout {
            Some(_) if len > 1 && size > 1 => None,
            _ if self.drop_remainder => Some(len / size),
            _ => Some(len.div_ceil(size)),
        })
    }

    /// The form that checkpoints store.
    pub(super) fn describe(&self) -> String {
        match self.timeout {
            Some(timeout) => format!("size={}, timeout={}s", self.size, timeout.as_secs_f64()),
            None if self.drop_remainder => format!("size={}, drop_remainder", self.size),
            None => format!("size={}", self.size),
        }
    }
}

impl From<usize> for Batch {
    #[track_caller]
    fn from(size: usize) -> Self {
        Self::new(size)
    }
}

/// The argument of `padded_batch`: a number, a [`Batch`], or what [`Batch::padding`] returns.
#[derive(Clone, Debug)]
#[must_use]
pub struct PaddedBatch {
    pub(super) batch: Batch,
    pub(super) padding: Padding,
}

impl From<Batch> for PaddedBatch {
    fn from(batch: Batch) -> Self {
        batch.padding(Padding::longest())
    }
}

impl From<usize> for PaddedBatch {
    #[track_caller]
    fn from(size: usize) -> Self {
        Batch::new(size).into()
    }
}
