use super::launcher::Environment;
use crate::Result;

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

    /// What the launcher says, or rank 0 of 1 without one. The first row whose rank is set counts.
    ///
    /// | Launcher | Rank | World size |
    /// |---|---|---|
    /// | torchrun | `RANK` | `WORLD_SIZE` |
    /// | Open MPI | `OMPI_COMM_WORLD_RANK` | `OMPI_COMM_WORLD_SIZE` |
    /// | MPICH | `PMI_RANK` | `PMI_SIZE` |
    /// | Slurm's `srun` | `SLURM_PROCID` | `SLURM_STEP_NUM_TASKS` or `SLURM_NTASKS` |
    /// | Kubernetes indexed job | `JOB_COMPLETION_INDEX` | `WORLD_SIZE` or `JOB_COMPLETIONS`, which you set |
    ///
    /// A program that a Slurm batch script starts without `srun` runs alone, and is rank 0 of 1.
    /// The variables that were used are logged at the level `INFO`.
    ///
    /// # Errors
    /// If a rank or a world size is set without the other, is no number, or is out of range. Also
    /// if the variables may be left over from an outer launcher:
    ///
    /// - `RANK` disagrees with MPI, or with Slurm about the same number of ranks, and no
    ///   `LOCAL_RANK` shows that it was set for this process.
    /// - The program runs in the shell of an `srun --pty` with several tasks.
    /// - A batch script has inherited the variables of the step that submitted it.
    pub fn from_env() -> Result<Self> {
        Environment::of_process().rank()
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
