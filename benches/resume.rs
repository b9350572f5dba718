//! What checkpoints and stats cost on `clicks`: `cargo bench --bench resume -- DIR`.

#[path = "support/process.rs"]
#[allow(dead_code)]
mod process;

use std::{hint::black_box, time::Instant};

use tensorfeed::{
    BoxError,
    example::{FixedLen, Schema},
    prelude::*,
    storage::File,
    tfrecord,
};

const BUFFER: usize = 10_000;
const BATCH: usize = 512;

type Labels = Dataset<ndarray::Array1<i64>>;

/// The labels are uniform below 1,000, so one record in 1,000 fails.
fn flaky(files: &[File]) -> Labels {
    let schema = Schema::new(FixedLen::<i64>::new("label"));
    let records = Dataset::from_files(files).interleave(4, tfrecord::read);
    let labels = records.try_par_map(Auto, move |record| match schema.parse(&record)? {
        0 => Err("planted".into()),
        label => tensorfeed::ok(label),
    });
    labels.ignore_errors().shuffle(BUFFER, 1).batch(BATCH).prefetch(Auto).repeat(6)
}

async fn resume(files: &[File]) -> Result<(), BoxError> {
    let records =
        Dataset::from_files(files).flat_map(tfrecord::read).reduce(0, |n, _| n + 1).await?;
    let mut running = flaky(files);
    for _ in 0..records * 49 / 10 * 999 / 1000 / BATCH {
        running.try_next().await?;
    }
    let (saved, expected) = (running.checkpoint()?, running.try_next().await?);
    drop(running);

    let started = Instant::now();
    let mut resumed = flaky(files).resume(&saved).await?;
    assert_eq!(resumed.try_next().await?, expected);
    let (time, stats) = (started.elapsed(), resumed.stats());
    let bytes: u64 = stats.stages().map(|stage| stage.bytes()).sum();
    let mapped = stats.find("try_par_map").map_or(0, |stage| stage.elements());
    println!(
        "{records} records: the checkpoint is {} bytes, {} as JSON; the first batch took {time:.1?}, \
         {:.1} buffers of records and {:.1} MB with read-ahead",
        saved.to_bytes().len(),
        serde_json::to_string(&saved)?.len(),
        mapped as f64 / BUFFER as f64,
        bytes as f64 / 1e6,
    );
    Ok(())
}

/// What a checkpoint and the stats cost when they are taken after every batch.
async fn chores(files: &[File]) -> Result<(), BoxError> {
    let (mut batches, mut times) = (flaky(files), [Vec::new(), Vec::new()]);
    while batches.try_next().await?.is_some() {
        let started = Instant::now();
        black_box(batches.checkpoint()?);
        let between = Instant::now();
        black_box(batches.stats());
        times[1].push(between.elapsed());
        times[0].push(between - started);
    }
    let [checkpoint, stats] = times.map(|mut times| {
        times.sort();
        times[times.len() / 2]
    });
    println!("at the median, a checkpoint takes {checkpoint:.1?}, and the stats {stats:.1?}");
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let [root] = &process::arguments()[..] else {
        eprintln!("nothing measured: give the folder of the benchmark data");
        return Ok(());
    };
    let files = Dataset::list_files(format!("{root}/clicks-*")).to_vec().await?;
    resume(&files).await?;
    resume(&files.iter().cycle().take(files.len() * 10).cloned().collect::<Vec<_>>()).await?;

    chores(&files).await
}
