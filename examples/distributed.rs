//! A job in eight lanes, which stops on one number of ranks and goes on with another.
//!
//! ```sh
//! cargo run --example distributed                    # plays 4 ranks, then 2, in one process
//! mpirun -n 4 distributed PATTERN FOLDER 0 10        # steps 0 to 9, then saves
//! mpirun -n 2 distributed PATTERN FOLDER 10 1000     # the rest
//! ```
//!
//! `PATTERN` names at least eight TFRecord files of numbers. Each rank writes its part of each step
//! to `FOLDER`, where a real job would exchange gradients.

#[path = "support/job.rs"]
mod job;

use std::{fs, ops::Range, path::Path};

use tensorfeed::{BoxError, Checkpoint, Lanes, Rank, prelude::*, tfrecord};

const LANES: usize = 8;

/// Returns this rank's part of each step.
async fn run(
    pattern: &str,
    folder: &Path,
    rank: Rank,
    steps: Range<u64>,
) -> Result<Vec<Vec<i64>>, BoxError> {
    let files = Dataset::list_files(pattern).shuffle(100, 7);
    let mut lanes = Lanes::new(LANES, rank, |lane| {
        let records = files.clone().shard(LANES, lane).interleave(2, tfrecord::read);
        records.shuffle(100, 7).try_par_map(Auto, job::parse).chunks(16).prefetch(2)
    })?;
    if steps.start > 0 {
        let saves = fs::read_dir(folder.join(format!("saved-{}", steps.start)))?;
        let saves: Result<Vec<_>, BoxError> =
            saves.map(|entry| job::load(&entry?.path())).collect();
        lanes = lanes.resume(&Checkpoint::merge(saves?)?).await?;
    }

    let mut parts = Vec::new();
    for _ in steps.clone() {
        let Some(batches) = lanes.try_next().await? else { break };
        parts.push(batches.concat());
    }

    let saves = folder.join(format!("saved-{}", steps.end));
    fs::create_dir_all(&saves)?;
    job::save(&saves.join(format!("rank-{}.json", rank.index())), &lanes.checkpoint()?)?;
    Ok(parts)
}

/// Plays every rank in turn, and returns the global steps.
async fn play(
    pattern: &str,
    folder: &Path,
    world_size: usize,
    steps: Range<u64>,
) -> Result<Vec<Vec<i64>>, BoxError> {
    let mut joined: Vec<Vec<i64>> = Vec::new();
    for index in 0..world_size {
        let parts = run(pattern, folder, Rank::new(world_size, index), steps.clone()).await?;
        joined.resize(parts.len().max(joined.len()), Vec::new());
        joined.iter_mut().zip(parts).for_each(|(step, part)| step.extend(part));
    }
    Ok(joined)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [pattern, folder, first, end] => {
            let (rank, folder) = (Rank::from_env()?, Path::new(folder));
            let parts = run(pattern, folder, rank, first.parse()?..end.parse()?).await?;
            job::save(&folder.join(format!("steps-{first}-rank-{}.json", rank.index())), &parts)?;
        }
        [] => {
            let folder = tempfile::tempdir()?;
            let (pattern, folder) = (job::write_numbers(folder.path()).await?, folder.path());
            let mut steps = play(&pattern, folder, 4, 0..10).await?;
            steps.extend(play(&pattern, folder, 2, 10..1000).await?);
            assert_eq!(steps, play(&pattern, folder, 1, 0..999).await?);
            println!("{} global steps on 4 ranks and then 2 equal those on 1", steps.len());
        }
        _ => return Err("usage: distributed [PATTERN FOLDER FIRST_STEP END_STEP]".into()),
    }
    Ok(())
}
