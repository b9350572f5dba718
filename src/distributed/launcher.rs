//! Finds a rank in the variables that launchers set. An inner launcher inherits those of an outer one.

use std::{fmt, fs::File};

use super::Rank;
use crate::{Error, Result};

/// The variable with the rank, and those that may hold the world size.
type Launcher = (&'static str, &'static [&'static str]);

const TORCH: Launcher = ("RANK", &["WORLD_SIZE"]);
const OPEN_MPI: Launcher = ("OMPI_COMM_WORLD_RANK", &["OMPI_COMM_WORLD_SIZE"]);
const MPICH: Launcher = ("PMI_RANK", &["PMI_SIZE"]);
const SLURM: Launcher = ("SLURM_PROCID", &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"]);
const KUBERNETES: Launcher = ("JOB_COMPLETION_INDEX", &["WORLD_SIZE", "JOB_COMPLETIONS"]);

/// Slurm numbers its own steps, such as a batch script, from here on, or prints them as negative.
const FIRST_SPECIAL_STEP: i64 = 0xffff_fff0;

impl Rank {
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
}

struct Environment {
    variables: Vec<(String, String)>,
    process_id: u32,
    has_terminal: fn() -> bool,
}

/// What one launcher says, and in which variables.
struct Claim {
    rank: Rank,
    names: [&'static str; 2],
}

impl Environment {
    fn of_process() -> Self {
        let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        Self {
            variables: std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect(),
            process_id: std::process::id(),
            has_terminal: || File::open("/dev/tty").is_ok(),
        }
    }

    fn rank(&self) -> Result<Rank> {
        // An inner launcher comes before one that may have started it.
        let mut launchers = [TORCH, OPEN_MPI, MPICH, SLURM, KUBERNETES]
            .into_iter()
            .filter(|&one| self.text(one.0).is_some() && !(one == SLURM && self.is_batch_script()));
        let Some(launcher) = launchers.next() else {
            if self.text("WORLD_SIZE").is_some() && self.number("WORLD_SIZE")? != 1 {
                return Err(Error::invalid(
                    "WORLD_SIZE is set, but no rank is: set RANK, or unset it",
                ));
            }
            tracing::info!("rank 0 of 1, since no launcher started this process");
            return Ok(Rank::new(1, 0));
        };
        let claim = self.claim(launcher)?;
        match (launcher, launchers.next()) {
            (TORCH, Some(other)) => self.check_torch(&claim, other)?,
            (SLURM, _) => self.check_slurm(&claim)?,
            _ => {}
        }
        tracing::info!("rank {} of {}, from {claim}", claim.rank.index(), claim.rank.world_size());
        Ok(claim.rank)
    }

    fn text(&self, name: &str) -> Option<&str> {
        let (_, value) = self.variables.iter().find(|variable| variable.0 == name)?;
        Some(value.trim()).filter(|value| !value.is_empty())
    }

    fn number(&self, name: &str) -> Result<usize> {
        let value = self.text(name).unwrap_or_default();
        let fault = |_| Error::invalid(format!("{name} is `{value}`: set it to a whole number"));
        value.parse().map_err(fault)
    }

    fn claim(&self, (rank, sizes): Launcher) -> Result<Claim> {
        let size = sizes.iter().find(|size| self.text(size).is_some()).ok_or_else(|| {
            Error::invalid(format!("{rank} is set, but not the number of ranks: set {}", sizes[0]))
        })?;
        match (self.number(size)?, self.number(rank)?) {
            (world_size, index) if index < world_size => {
                Ok(Claim { rank: Rank::new(world_size, index), names: [rank, size] })
            }
            (world_size, index) => Err(Error::invalid(format!(
                "{rank} is {index} and {size} is {world_size}: a rank must be below the world size"
            ))),
        }
    }

    fn is_batch_script(&self) -> bool {
        let step = self.text("SLURM_STEP_ID").or(self.text("SLURM_STEPID"));
        match step.map(str::parse) {
            Some(id) => !id.is_ok_and(|id| (0..FIRST_SPECIAL_STEP).contains(&id)),
            None => {
                self.text("SLURM_JOB_ID").is_some()
                    && self.text("SLURM_PROCID") == Some("0")
                    && self.text("SLURM_STEP_NUM_TASKS").is_none()
            }
        }
    }

    /// Kubeflow sets `RANK` for a whole pod, and a script may export it before `srun`. Launchers
    /// that set it for each process also set `LOCAL_RANK`.
    fn check_torch(&self, torch: &Claim, launcher: Launcher) -> Result<()> {
        let Ok(other) = self.claim(launcher) else { return Ok(()) };
        let is_rival = match launcher {
            OPEN_MPI | MPICH => other.rank.world_size() > 1,
            SLURM => other.rank.world_size() == torch.rank.world_size(),
            _ => false,
        };
        let is_inner = self.text("LOCAL_RANK").or(self.text("TORCHELASTIC_RUN_ID")).is_some();
        if is_inner || !is_rival || other.rank == torch.rank {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{torch} contradict {other}: unset RANK and WORLD_SIZE if they are meant for a whole \
             pod or job, or set LOCAL_RANK if they are meant for this process"
        )))
    }

    /// A process that runs alone can have the variables of the first of many tasks.
    fn check_slurm(&self, slurm: &Claim) -> Result<()> {
        let doubt = if slurm.rank.index() > 0 || slurm.rank.world_size() == 1 {
            return Ok(());
        } else if self.has_inherited_step() {
            "SLURM_GTIDS shows one task here, so a batch script has inherited them"
        } else if self.is_in_pty_shell() {
            "this is the shell of `srun --pty`, whose commands the other tasks do not run"
        } else {
            return Ok(());
        };
        Err(Error::invalid(format!(
            "{slurm} are set, but {doubt}: start the program with `srun`, or set RANK=0 and \
             WORLD_SIZE=1 to run it alone"
        )))
    }

    /// A Slurm that gives a batch script no step leaves it that of whoever called `sbatch`.
    fn has_inherited_step(&self) -> bool {
        // As in `4(x2),3`.
        let counts = self.text("SLURM_STEP_TASKS_PER_NODE").unwrap_or_default();
        let on_first_node = counts.split(['(', ',']).next().and_then(|count| count.parse().ok());
        self.text("SLURM_NODEID") == Some("0")
            && self.text("SLURM_GTIDS") == Some("0")
            && on_first_node.is_some_and(|count: usize| count > 1)
    }

    /// The tasks of an `srun` from that shell inherit the port, but not the terminal.
    fn is_in_pty_shell(&self) -> bool {
        let is_shell = |task: &str| task.parse() != Ok(self.process_id) && (self.has_terminal)();
        self.text("SLURM_PTY_PORT").is_some() && self.text("SLURM_TASK_PID").is_none_or(is_shell)
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [rank, size] = self.names;
        write!(f, "{rank}={} and {size}={}", self.rank.index(), self.rank.world_size())
    }
}

#[cfg(test)]
mod tests;
