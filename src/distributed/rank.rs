/// This process's place among those of a job.
///
/// ```
/// # use tensorfeed::{Rank, prelude::*};
/// # tensorfeed::__doctest(async {
/// let rank = Rank::new(4, 1); // In a job: Rank::from_env()?
/// let mine = Dataset::range(0..10).shard(rank.world_size(), rank.index());
/// assert_eq!(mine.to_vec().await?, [1, 5, 9]);
/// # Ok(()) });
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rank {
    world_size: usize,
    index: usize,
}

impl Rank {
    /// Rank `index` of `world_size`, in the order of [`shard`](crate::DatasetExt::shard)'s arguments.
    ///
    /// # Panics
    /// If `index` is not below `world_size`.
    #[track_caller]
    pub fn new(world_size: usize, index: usize) -> Self {
        assert!(
            index < world_size,
            "there is no rank {index} of {world_size}: the size comes first"
        );
        Self { world_size, index }
    }

    /// The number of this rank, counted from 0.
    pub fn index(self) -> usize {
        self.index
    }

    /// The number of ranks.
    pub fn world_size(self) -> usize {
        self.world_size
    }
}
