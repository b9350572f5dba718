//! Listing, reading and writing on every store, and what happens when one misbehaves.
//!
//! The ignored tests need MinIO and Azurite: run them under `.ci/servers`.

mod arrays;
mod budget;
mod cache;
mod confinement;
mod credentials;
mod faults;
mod http;
mod hub;
mod listing;
mod local;
#[path = "../support/log.rs"]
mod log;
mod manifests;
mod messages;
mod restart;
mod server;
mod suite;
mod uploads;

use std::process::Command;

use bytes::Bytes;
use rand::{Rng, SeedableRng, rngs::SmallRng};
use tensorfeed::{Error, prelude::*, storage::File, tfrecord};

/// `count` different records of 64 KiB.
fn records(seed: u64, count: usize) -> Vec<Bytes> {
    let mut noise = vec![0; (64 << 10) + count];
    SmallRng::seed_from_u64(seed).fill_bytes(&mut noise);
    let noise = Bytes::from(noise);
    (0..count).map(|at| noise.slice(at..at + (64 << 10))).collect()
}

async fn write(file: impl Into<File>, records: &[Bytes]) -> File {
    tfrecord::write(file, Dataset::from_items(records.to_vec())).await.unwrap()
}

/// The bytes of a TFRecord file.
async fn framed(records: &[Bytes]) -> Bytes {
    let folder = tempfile::tempdir().unwrap();
    std::fs::read(write(folder.path().join("a"), records).await.path()).unwrap().into()
}

/// Compares without printing megabytes on a failure.
async fn assert_yields(dataset: Dataset<Bytes>, expected: &[Bytes]) {
    let found = dataset.to_vec().await.unwrap();
    assert_eq!(found.len(), expected.len());
    assert!(found == expected, "the records differ");
}

async fn failure<T: Send + 'static>(dataset: Dataset<T>) -> Error {
    dataset.to_vec().await.err().expect("an error")
}

#[track_caller]
fn assert_says(error: &Error, kind: tensorfeed::ErrorKind, words: &[&str]) {
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "no `{word}` in: {error}");
    }
}

/// The files' paths below `base`.
async fn names(files: Dataset<File>, base: &str) -> Vec<String> {
    let files = files.to_vec().await.unwrap();
    files.iter().map(|file| file.path().strip_prefix(base).unwrap().to_owned()).collect()
}

/// The running test again, in a process whose environment holds nothing but `argument`.
fn this_test(argument: &str) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]);
    command.env_clear().env("TENSORFEED_TEST_CHILD", argument);
    command
}

/// The argument, in a process that `this_test` started.
fn child_argument() -> Option<String> {
    std::env::var("TENSORFEED_TEST_CHILD").ok()
}

async fn assert_passes(command: &mut Command) {
    let command = std::mem::replace(command, Command::new(""));
    let output = tokio::process::Command::from(command).output().await.unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && printed.contains("1 passed"), "{printed}");
}
