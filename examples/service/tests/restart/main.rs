//! Stops and restarts the real service beside MinIO. `.ci/service` runs this.
#![cfg(unix)]

mod process;

use std::{env, os::unix::process::ExitStatusExt, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tensorfeed::{
    bytes::Bytes,
    example::{FixedLen, Schema},
    files,
    prelude::*,
    tfrecord,
};
use tokio::time::timeout;

use crate::process::{Service, command, train};

/// 1,797 digits in batches of 32.
const STEPS_PER_EPOCH: u64 = 57;
/// A run that is to be stopped has no end, so that it cannot finish before the signal arrives.
const ENDLESS: u64 = u64::MAX;
/// Turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(300);

/// Writes the shards into a folder of the test bucket, and returns that folder.
async fn prepare(name: &str) -> Result<String> {
    let bucket = env::var("TENSORFEED_TEST_S3").context("run this test under .ci/servers")?;
    let folder = format!("{bucket}/service-{name}");
    let csv = concat!(env!("CARGO_MANIFEST_DIR"), "/../data/digits.csv.gz");
    let output = command().args(["prepare", csv, &format!("{folder}/digits")]).output().await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(String::from_utf8(output.stdout)?.lines().count(), 8);
    Ok(folder)
}

/// The weights and the optimiser's state.
async fn model(snapshot: &str) -> Result<Bytes> {
    let records = tfrecord::read(snapshot).to_vec().await?;
    Ok(Schema::new(FixedLen::<Bytes>::new("model")).parse(&records[0])?)
}

#[tokio::test]
#[ignore = "needs MinIO: run under .ci/servers"]
async fn a_run_that_is_stopped_and_killed_ends_with_the_weights_of_an_unbroken_one() -> Result<()> {
    timeout(PATIENCE, stop_kill_and_compare()).await?
}

async fn stop_kill_and_compare() -> Result<()> {
    let folder = prepare("restart").await?;
    let [data, broken, unbroken] =
        ["digits-*", "broken", "unbroken"].map(|name| format!("{folder}/{name}"));
    let start = |snapshot, epochs| Service::start(train(&data, snapshot, epochs));

    // SIGTERM, and again in the rare case that it lands between two epochs.
    let mut saved = 0;
    while saved % STEPS_PER_EPOCH == 0 {
        let service = start(&broken, ENDLESS).await?;
        let seen = service.until(|now| now.step >= saved + 10).await?;
        assert_eq!((seen.phase.as_str(), seen.first_step), ("training", saved));
        service.terminate().await?;
        let last = service.ended().await?;
        assert_eq!((last.phase.as_str(), last.saved_step), ("stopped", last.step));
        saved = last.step;
    }

    // SIGKILL, in a later epoch and with steps done since the last save.
    let service = start(&broken, ENDLESS).await?;
    let seen = service
        .until(|now| now.saved_step > saved + STEPS_PER_EPOCH && now.step > now.saved_step)
        .await?;
    assert_eq!(seen.first_step, saved);
    let stats: Value = service.json("/stats").await?;
    assert_eq!(stats["root"]["name"], "prefetch");
    assert!(stats["root"]["elements"].as_u64() >= Some(seen.step - saved), "{stats}");
    assert!(service.text("/stats.txt").await?.contains("interleave"));
    assert_eq!(service.kill().await?.signal(), Some(9));

    // The token, cancelled over HTTP.
    let service = start(&broken, ENDLESS).await?;
    let resumed = service.until(|now| now.step > now.first_step).await?;
    assert!(resumed.first_step >= seen.saved_step, "{resumed:?} after {seen:?}");
    service.post("/stop").await?;
    let stopped = service.ended().await?;
    assert_eq!(stopped.phase, "stopped");

    let epochs = stopped.epoch + 2;
    let last = start(&broken, epochs).await?.ended().await?;
    assert_eq!((last.phase.as_str(), last.first_step), ("finished", stopped.step));
    let whole = start(&unbroken, epochs).await?.ended().await?;
    assert_eq!((whole.first_step, whole.step), (0, epochs * STEPS_PER_EPOCH));
    assert_eq!((last.step, last.loss), (whole.step, whole.loss));
    assert!(whole.loss.is_some_and(|loss| loss < 1.0), "guessing gives 2.3: {whole:?}");
    let weights = model(&unbroken).await?;
    assert!(model(&broken).await? == weights, "the weights differ");

    // A supervisor may well start a finished job again.
    let again = start(&broken, epochs).await?.ended().await?;
    assert_eq!((again.phase.as_str(), again.step, again.loss), ("finished", whole.step, None));
    assert!(model(&broken).await? == weights, "a finished job changed its weights");
    Ok(())
}

#[tokio::test]
#[ignore = "needs MinIO: run under .ci/servers"]
async fn a_snapshot_that_does_not_fit_is_refused_and_kept() -> Result<()> {
    let folder = prepare("refusal").await?;
    let [data, fewer, shard, snapshot] =
        ["digits-*", "digits-0000[0-3]*", "digits-00000.tfrecord", "snapshot"]
            .map(|name| format!("{folder}/{name}"));
    Service::start(train(&data, &snapshot, 1)).await?.ended().await?;

    for (data, snapshot, reason) in
        [(&fewer, &snapshot, "files have changed"), (&data, &shard, "one record")]
    {
        let before = files::load(snapshot).await?;
        let output = timeout(PATIENCE, train(data, snapshot, 2).output()).await??;
        let message = String::from_utf8(output.stderr)?;
        assert_eq!(output.status.code(), Some(1), "{message}");
        assert!(message.contains(snapshot) && message.contains(reason), "{message}");
        assert!(files::load(snapshot).await? == before, "{snapshot} was overwritten");
    }
    Ok(())
}
