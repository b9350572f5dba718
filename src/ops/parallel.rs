//! The arguments that say how much runs at once.

/// Lets tensorfeed choose a parallelism or a buffer's depth, and adjust it as the pipeline runs.
///
/// It never changes the output. Each method that takes it states the bound that it keeps to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(alias = "AUTOTUNE")]
pub struct Auto;

/// How a parallel map runs. A number or [`Auto`] converts to this.
///
/// ```
/// # use tensorfeed::{Parallel, prelude::*};
/// # tensorfeed::__doctest(async {
/// let mut all = Dataset::range(0..4).par_map(Parallel::new(2).unordered(), |x| x).to_vec().await?;
/// all.sort();
/// assert_eq!(all, [0, 1, 2, 3]);
/// # Ok(()) });
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Parallel {
    pub(super) count: Option<usize>,
    pub(super) unordered: bool,
}

impl Parallel {
    /// `count` threads or futures.
    ///
    /// # Panics
    /// If `count` is 0.
    #[track_caller]
    pub fn new(count: usize) -> Self {
        assert!(count > 0, "the parallelism of a map must not be 0");
        Self { count: Some(count), unordered: false }
    }

    /// As many as [`Auto`] chooses.
    pub fn auto() -> Self {
        Self { count: None, unordered: false }
    }

    /// Yields results as they finish. This gives up a repeatable order, and with it checkpoints.
    #[doc(alias = "deterministic")]
    pub fn unordered(self) -> Self {
        Self { unordered: true, ..self }
    }
}

impl From<usize> for Parallel {
    #[track_caller]
    fn from(count: usize) -> Self {
        Self::new(count)
    }
}

impl From<Auto> for Parallel {
    fn from(_: Auto) -> Self {
        Self::auto()
    }
}
