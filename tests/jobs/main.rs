//! The examples, run as real processes. `cargo test` builds them, unless it is given `--test`.

mod killed;
mod launched;

use std::{ops::Range, path::PathBuf, process::Command};

use tensorfeed::{prelude::*, tfrecord};

fn example(name: &str) -> PathBuf {
    let tests = std::env::current_exe().unwrap();
    let path = tests.ancestors().nth(2).unwrap().join("examples").join(name);
    let path = path.with_extension(std::env::consts::EXE_EXTENSION);
    assert!(path.exists(), "run `cargo build --examples` first");
    path
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Writes the numbers as 16 shards, each padded to `width`, and returns their pattern.
async fn write_numbers(folder: &str, numbers: Range<i64>, width: usize) -> String {
    let count = numbers.end - numbers.start;
    let records = Dataset::range(numbers).map(move |n| format!("{n:width$}"));
    let writer = tfrecord::Writer::new().shard_records(count as u64 / 16);
    writer.write_shards(format!("{folder}/numbers"), records).await.unwrap();
    format!("{folder}/numbers-*")
}

#[test]
fn the_examples_that_assert_their_results_pass() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["tour", "floats", "unzip", "resume", "distributed", "timeline"] {
        let printed = output(Command::new(example(name)).env("TMPDIR", folder.path()));
        assert!(!printed.is_empty(), "{name}");
    }
}
