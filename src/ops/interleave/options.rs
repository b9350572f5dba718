//! The options of an `interleave`.

/// How an [`interleave`](crate::DatasetExt::interleave) takes turns. A number converts to a cycle length.
///
/// ```
/// # use tensorfeed::{Interleave, prelude::*};
/// # tensorfeed::__doctest(async {
/// let turns = Interleave::cycle(2).block(2);
/// let mixed = Dataset::range(1..3).interleave(turns, |x| Dataset::once(x).repeat(3));
/// assert_eq!(mixed.to_vec().await?, [1, 1, 2, 2, 1, 2]);
/// # Ok(()) });
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Interleave {
    pub(super) cycle: usize,
    pub(super) block: usize,
    pub(super) unordered: bool,
}

impl Interleave {
    /// Reads `length` inner datasets in turn.
    ///
    /// # Panics
    /// If `length` is 0.
    #[doc(alias = "cycle_length")]
    #[track_caller]
    pub fn cycle(length: usize) -> Self {
        assert!(length > 0, "the cycle length of an interleave must not be 0");
        Self { cycle: length, block: 1, unordered: false }
    }

    /// Takes `length` items on each turn. The default is 1.
    ///
    /// # Panics
    /// If `length` is 0.
    #[doc(alias = "block_length")]
    #[track_caller]
    pub fn block(self, length: usize) -> Self {
        assert!(length > 0, "the block length of an interleave must not be 0");
        Self { block: length, ..self }
    }

    /// Gives turns only to inner datasets that have something ready, through `select_all`, so an
    /// idle one is not polled until it wakes. This gives up a repeatable order, and with it checkpoints.
    #[doc(alias = "deterministic")]
    pub fn unordered(self) -> Self {
        Self { unordered: true, ..self }
    }
}

impl From<usize> for Interleave {
    #[track_caller]
    fn from(length: usize) -> Self {
        Self::cycle(length)
    }
}
