use super::*;

/// As process 70, which has a terminal if `variables` ends with that word.
fn read(variables: &str) -> Result<(usize, usize)> {
    let pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
    let environment = Environment {
        variables: pairs.map(|(name, value)| (name.into(), value.into())).collect(),
        process_id: 70,
        has_terminal: if variables.ends_with("terminal") { || true } else { || false },
    };
    environment.rank().map(|rank| (rank.index(), rank.world_size()))
}

#[track_caller]
fn assert_refused(variables: &str, words: &str) {
    let message = read(variables).expect_err(variables).to_string();
    assert!(message.contains(words), "{variables}: {message}");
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
        ("JOB_COMPLETION_INDEX=5 WORLD_SIZE=6", (5, 6)),
        ("SLURM_PROCID=1 SLURM_NTASKS=2 RANK=11 WORLD_SIZE=16", (11, 16)),
    ] {
        assert_eq!(read(variables).unwrap(), expected, "{variables}");
    }
}

#[test]
fn half_a_setting_is_an_error() {
    assert_refused("RANK=1", "set WORLD_SIZE");
    assert_refused("WORLD_SIZE=4", "set RANK");
    assert_refused("JOB_COMPLETION_INDEX=0", "set WORLD_SIZE");
    assert_refused("RANK=one WORLD_SIZE=4", "RANK is `one`");
    assert_refused("RANK=4 WORLD_SIZE=4", "below the world size");
    assert_refused("RANK=0 WORLD_SIZE=0", "below the world size");
}

const FIRST_OF_EIGHT: &str = "SLURM_JOB_ID=9 SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_NODEID=0";

#[test]
fn a_batch_script_runs_alone() {
    for step in ["", "SLURM_STEP_ID=-5", "SLURM_STEPID=4294967291", "SLURM_STEP_ID=4294967290"] {
        assert_eq!(read(&format!("{FIRST_OF_EIGHT} {step}")).unwrap(), (0, 1), "{step}");
    }
}

#[test]
fn a_step_that_a_batch_script_has_inherited_does_not_count() {
    let step = format!("{FIRST_OF_EIGHT} SLURM_STEP_NUM_TASKS=8 SLURM_STEP_TASKS_PER_NODE=4(x2)");
    assert_eq!(read(&format!("{step} SLURM_STEP_ID=-5 SLURM_GTIDS=0")).unwrap(), (0, 1));
    assert_refused(&format!("{step} SLURM_STEP_ID=2 SLURM_GTIDS=0"), "inherited");
    assert_eq!(read(&format!("{step} SLURM_STEP_ID=2 SLURM_GTIDS=0,1,2,3")).unwrap(), (0, 8));
    let spread = step.replace("4(x2)", "1(x8)");
    assert_eq!(read(&format!("{spread} SLURM_STEP_ID=2 SLURM_GTIDS=0")).unwrap(), (0, 8));
}

#[test]
fn the_shell_of_srun_pty_is_not_one_rank_of_many() {
    let pty = format!("{FIRST_OF_EIGHT} SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=8 SLURM_PTY_PORT=1");
    assert_refused(&pty, "srun --pty");
    assert_refused(&format!("{pty} SLURM_TASK_PID=60 terminal"), "RANK=0 and WORLD_SIZE=1");
    for (variables, expected) in [
        ("SLURM_TASK_PID=60 RANK=0 WORLD_SIZE=1 terminal", (0, 1)),
        // The program is the task itself, or a task of an `srun` from the shell has started it.
        ("SLURM_TASK_PID=70 terminal", (0, 8)),
        ("SLURM_TASK_PID=60", (0, 8)),
    ] {
        assert_eq!(read(&format!("{pty} {variables}")).unwrap(), expected, "{variables}");
    }
    assert_eq!(read(&pty.replace("TASKS=8", "TASKS=1")).unwrap(), (0, 1));
}

#[test]
fn a_rank_that_was_set_for_a_whole_pod_or_job_is_refused() {
    for mpi in ["OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=8", "PMI_RANK=3 PMI_SIZE=8"] {
        assert_refused(&format!("{mpi} RANK=0 WORLD_SIZE=1"), "RANK=0 and WORLD_SIZE=1 contradict");
        assert_refused(&format!("{mpi} RANK=3 WORLD_SIZE=16"), "_RANK=3 and ");
        assert_eq!(read(&format!("{mpi} RANK=3 WORLD_SIZE=8")).unwrap(), (3, 8));
        assert_eq!(read(&format!("{mpi} RANK=7 WORLD_SIZE=16 LOCAL_RANK=1")).unwrap(), (7, 16));
    }
    assert_eq!(read("PMI_RANK=0 PMI_SIZE=1 RANK=1 WORLD_SIZE=2").unwrap(), (1, 2));
    assert_refused("SLURM_PROCID=3 SLURM_NTASKS=8 RANK=0 WORLD_SIZE=8", "SLURM_PROCID=3");
}
