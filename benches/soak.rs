//! Runs a pipeline against a faulty bucket, and fails if memory, tasks or file handles grow.
//!
//! `cargo bench --bench soak -- MINUTES`. It reads its figures from Linux's `/proc`.

#[path = "support/process.rs"]
mod process;
#[path = "../tests/storage/server/mod.rs"]
mod server;

use std::time::{Duration, Instant};

use tensorfeed::{BoxError, ok, prelude::*, tfrecord};

use self::server::{Server, seeded};

const RECORDS: i64 = 40_000;

/// Megabytes, tasks, threads and file handles.
fn sample() -> Result<[u64; 4], BoxError> {
    let count = |folder| std::fs::read_dir(folder).map(|entries| entries.count() as u64);
    let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks() as u64;
    let memory = process::memory_mb("VmRSS").ok_or("this system does not report memory")?;
    Ok([memory, tasks, count("/proc/self/task")?, count("/proc/self/fd")?])
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let [minutes] = &process::arguments()[..] else {
        eprintln!("nothing measured: give the number of minutes");
        return Ok(());
    };
    let fifth = Duration::from_secs_f64(minutes.parse::<f64>()? * 12.0);
    let server = Server::start();
    let storage = server.storage();
    let records = Dataset::range(0..RECORDS).map(|n| format!("{n:1000}"));
    let writer = tfrecord::Writer::new().shard_records(2_500);
    writer.write_shards(storage.file("s3://bucket/soak"), records).await?;
    server.misbehave(seeded(1, Duration::from_secs(10)));

    let mut batches = (storage.list_files("s3://bucket/soak-*").shuffle(16, 1))
        .interleave(4, tfrecord::read)
        .try_par_map(Auto, |record| match str::from_utf8(&record)?.trim().parse::<i64>()? {
            n if n % 1000 == 0 => Err("planted".into()),
            n => ok(n),
        })
        .ignore_errors()
        .shuffle(5_000, 1)
        .batch(360)
        .map_async(Auto, |batch| async move { ok(batch.sum()) })
        .repeat_forever()
        .prefetch(Auto);

    let expected: i64 = (0..RECORDS).filter(|n| n % 1000 != 0).sum();
    let (mut epochs, mut peaks) = (0, Vec::new());
    for _ in 0..5 {
        let (started, mut peak) = (Instant::now(), [0; 4]);
        while started.elapsed() < fifth {
            let mut sum = 0;
            for _ in 0..(RECORDS - RECORDS / 1000) / 360 {
                sum += batches.try_next().await?.ok_or("the stream ended")?;
                peak = sample().map(|now| std::array::from_fn(|i| now[i].max(peak[i])))?;
            }
            assert_eq!(sum, expected, "epoch {epochs}");
            server.take_log();
            epochs += 1;
        }
        let ([memory, tasks, threads, files], saved) =
            (peak, batches.checkpoint()?.to_bytes().len());
        println!(
            "{epochs} epochs: at most {memory} MB, {tasks} tasks, {threads} threads and {files} file \
             handles, the server's included; a checkpoint has {saved} bytes"
        );
        peaks.push(peak);
    }
    match (0..4).all(|i| peaks[4][i] <= peaks[0][i].max(peaks[1][i]) * 5 / 4 + 8) {
        true => Ok(()),
        false => Err("the last fifth of the run used more than the first two".into()),
    }
}
