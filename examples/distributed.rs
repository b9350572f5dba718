//! A job in eight lanes, which stops on one number of ranks and goes on with another. It may then
//! have another batch size, and other weights for its corpora.
//!
//! ```sh
//! cargo run --example distributed                          # plays 4 ranks, then 2, in one process
//! mpirun -n 4 distributed FOLDER 0 10 16 1 'a-*' 1 'b-*'   # steps 0 to 9 in batches of 16, then saves
//! mpirun -n 2 distributed FOLDER 10 999 24 3 'a-*' 1 'b-*' # the rest, changed
//! ```
//!
//! Each corpus is a weight, and a pattern of at least eight TFRecord files of numbers. Each rank
//! writes its part of each step to `FOLDER`, where a real job would exchange gradients.

#[path = "support/job.rs"]
mod job;

use std::{fs, ops::Range, path::Path};

use tensorfeed::{BoxError, Checkpoint, Lanes, Rank, prelude::*, tfrecord};

const LANES: usize = 8;

/// What may differ from one start of the job to the next.
struct Settings {
    batch_size: usize,
    corpora: Vec<(String, f64)>,
}

/// Returns this rank's part of each step.
async fn run(
    settings: &Settings,
    folder: &Path,
    rank: Rank,
    steps: Range<u64>,
) -> Result<Vec<Vec<i64>>, BoxError> {
    let list =
        |(pattern, weight): &(String, f64)| (Dataset::list_files(pattern).shuffle(100, 7), *weight);
    let corpora = Vec::from_iter(settings.corpora.iter().map(list));
    let mut lanes = Lanes::new(LANES, rank, |lane| {
        let shares = corpora.iter().map(|(files, weight)| {
            (files.clone().shard(LANES, lane).interleave(2, tfrecord::read), *weight)
        });
        let records = Dataset::sample_from_datasets(shares, 7).shuffle(100, 7);
        records.try_par_map(Auto, job::parse).chunks(settings.batch_size).prefetch(2)
    })?;
    if steps.start > 0 {
        let saves = fs::read_dir(folder.join(format!("saved-{}", steps.start)))?;
        let saves: Result<Vec<_>, BoxError> =
            saves.map(|entry| job::load(&entry?.path())).collect();
        lanes = lanes.resume_with_changes(&Checkpoint::merge(saves?)?).await?;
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
    settings: &Settings,
    folder: &Path,
    world_size: usize,
    steps: Range<u64>,
) -> Result<Vec<Vec<i64>>, BoxError> {
    let mut joined: Vec<Vec<i64>> = Vec::new();
    for index in 0..world_size {
        let parts = run(settings, folder, Rank::new(world_size, index), steps.clone()).await?;
        joined.resize(parts.len().max(joined.len()), Vec::new());
        joined.iter_mut().zip(parts).for_each(|(step, part)| step.extend(part));
    }
    Ok(joined)
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [folder, first, end, batch_size, corpora @ ..]
            if !corpora.is_empty() && corpora.len() % 2 == 0 =>
        {
            let corpus = |pair: &[String]| Ok((pair[1].clone(), pair[0].parse()?));
            let corpora = corpora.chunks(2).map(corpus).collect::<Result<_, BoxError>>()?;
            let settings = Settings { batch_size: batch_size.parse()?, corpora };
            let (rank, folder) = (Rank::from_env()?, Path::new(folder));
            let parts = run(&settings, folder, rank, first.parse()?..end.parse()?).await?;
            job::save(&folder.join(format!("steps-{first}-rank-{}.json", rank.index())), &parts)?;
        }
        [] => {
            let folder = tempfile::tempdir()?;
            let (pattern, folder) = (job::write_numbers(folder.path()).await?, folder.path());
            let settings = Settings { batch_size: 16, corpora: vec![(pattern, 1.0)] };
            let mut steps = play(&settings, folder, 4, 0..10).await?;
            steps.extend(play(&settings, folder, 2, 10..1000).await?);
            assert_eq!(steps, play(&settings, folder, 1, 0..999).await?);
            println!("{} global steps on 4 ranks and then 2 equal those on 1", steps.len());
        }
        _ => {
            return Err(
                "usage: distributed [FOLDER FIRST_STEP END_STEP BATCH_SIZE (WEIGHT PATTERN)...]"
                    .into(),
            );
        }
    }
    Ok(())
}
