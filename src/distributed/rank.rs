use crate::{Error, Result};

/// The variable with the rank, and those that may hold the world size. An inner launcher comes
/// before one that may have started it.
const LAUNCHERS: [(&str, &[&str]); 5] = [
    ("RANK", &["WORLD_SIZE"]),
    ("OMPI_COMM_WORLD_RANK", &["OMPI_COMM_WORLD_SIZE"]),
    ("PMI_RANK", &["PMI_SIZE"]),
    ("SLURM_PROCID", &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"]),
    ("JOB_COMPLETION_INDEX", &["WORLD_SIZE", "JOB_COMPLETIONS"]),
];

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
    ///
    /// # Errors
    /// If a rank or a world size is set without the other, is no number, or is out of range.
    pub fn from_env() -> Result<Self> {
        Self::from_variables(|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
    }

    /// The number of this rank, counted from 0.
    pub fn index(self) -> usize {
        self.index
    }

    /// The number of ranks.
    pub fn world_size(self) -> usize {
        self.world_size
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let text = |name: &str| variable(name).filter(|value| !value.trim().is_empty());
        let number = |name: &str| {
            let value = text(name).unwrap_or_default();
            let fault =
                |_| Error::invalid(format!("{name} is `{value}`: set it to a whole number"));
            value.trim().parse::<usize>().map_err(fault)
        };
        let is_batch_script = text("SLURM_JOB_ID").is_some()
            && text("SLURM_PROCID").is_some_and(|rank| rank == "0")
            && ["SLURM_STEP_ID", "SLURM_STEPID", "SLURM_STEP_NUM_TASKS"].map(text)
                == [None, None, None];
        let is_set =
            |rank: &str| text(rank).is_some() && !(rank == "SLURM_PROCID" && is_batch_script);
        let Some((rank, sizes)) = LAUNCHERS.into_iter().find(|(rank, _)| is_set(rank)) else {
            if text("WORLD_SIZE").is_some() && number("WORLD_SIZE")? != 1 {
                return Err(Error::invalid(
                    "WORLD_SIZE is set, but no rank is: set RANK, or unset it",
                ));
            }
            return Ok(Self::new(1, 0));
        };
        let size = sizes.iter().find(|size| text(size).is_some()).ok_or_else(|| {
            Error::invalid(format!("{rank} is set, but not the number of ranks: set {}", sizes[0]))
        })?;
        match (number(size)?, number(rank)?) {
            (world_size, index) if index < world_size => Ok(Self { world_size, index }),
            (world_size, index) => Err(Error::invalid(format!(
                "{rank} is {index} and {size} is {world_size}: a rank must be below the world size"
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(variables: &str) -> Result<(usize, usize)> {
        let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
        let find = |name: &str| pairs.clone().find(|pair| pair.0 == name).map(|pair| pair.1.into());
        Rank::from_variables(find).map(|rank| (rank.index(), rank.world_size()))
    }

    #[test]
    fn each_launcher_is_understood() {
        for (variables, expected) in [
            ("", (0, 1)),
            ("RANK= WORLD_SIZE=", (0, 1)),
            ("RANK=2 WORLD_SIZE=4", (2, 4)),
            ("OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2", (1, 2)),
            ("PMI_RANK=1 PMI_SIZE=3", (1, 3)),
            ("SLURM_PROCID=3 SLURM_NTASKS=8", (3, 8)),
            ("SLURM_JOB_ID=9 SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=2", (0, 2)),
            ("SLURM_JOB_ID=9 SLURM_PROCID=0 SLURM_NTASKS=8", (0, 1)),
            ("JOB_COMPLETION_INDEX=5 WORLD_SIZE=6", (5, 6)),
            ("SLURM_PROCID=1 SLURM_NTASKS=2 RANK=11 WORLD_SIZE=16", (11, 16)),
        ] {
            assert_eq!(read(variables).unwrap(), expected, "{variables}");
        }
    }

    #[test]
    fn half_a_setting_is_an_error() {
        for (variables, message) in [
            ("RANK=1", "set WORLD_SIZE"),
            ("WORLD_SIZE=4", "set RANK"),
            ("JOB_COMPLETION_INDEX=0", "set WORLD_SIZE"),
            ("RANK=one WORLD_SIZE=4", "RANK is `one`"),
            ("RANK=4 WORLD_SIZE=4", "below the world size"),
            ("RANK=0 WORLD_SIZE=0", "below the world size"),
        ] {
            assert!(read(variables).unwrap_err().to_string().contains(message), "{variables}");
        }
    }
}
