//! Checkpoints of the first format, which every later release must open. Never regenerate them.

use std::path::Path;

use futures::StreamExt;
use tensorfeed::{Checkpoint, Lanes, Packing, Rank, Window, csv, ok, prelude::*, tfrecord};

use crate::all;

/// The steps that had been taken in epoch 1.
const STEPS: usize = 60;

fn stored(name: &str) -> Checkpoint {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name);
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

/// A pipeline through most of the stages that leave marks.
async fn pipeline(folder: &Path, size: usize, weight: f64) -> Dataset<Vec<i64>> {
    let records = Dataset::range(0..3000).map(|n| format!("{n:200}"));
    tfrecord::Writer::new()
        .shard_records(1000)
        .write_shards(folder.join("a"), records)
        .await
        .unwrap();
    let rows: String = (0..900).map(|n| format!("{n},x\n")).collect();
    std::fs::write(folder.join("b.csv"), format!("n,text\n{rows}")).unwrap();

    let shards =
        Dataset::list_files(folder.join("a-*")).shuffle(9, 1).interleave(2, tfrecord::read);
    let numbers =
        shards.try_par_map(2, |record| match str::from_utf8(&record)?.trim().parse::<i64>()? {
            n if n % 50 == 0 => Err("planted".into()),
            n => ok(n),
        });
    let table = csv::read(folder.join("b.csv")).try_map(|row| ok(row.get("n")?.parse::<i64>()?));
    let others = table.chain(Dataset::range(0..99).global_shuffle(1)).skip(3).repeat(2);
    let mixed =
        Dataset::sample_from_datasets([(numbers.ignore_errors(), 3.0), (others, weight)], 1);
    let windows = mixed.filter(|n| n % 7 != 0).shuffle(40, 1).window(Window::new(3).shift(2));
    let packed = windows.pack(Packing::concatenated(8)).map(|row| row.tokens.sum());
    packed
        .group_by_window(2, |n| n % 3)
        .map(|(_, pair)| pair[0])
        .batch(size)
        .map(|n| n.to_vec())
        .prefetch(2)
}

#[tokio::test]
async fn a_datasets_checkpoint_of_format_1_resumes() {
    let folder = tempfile::tempdir().unwrap();
    let dataset = pipeline(folder.path(), 3, 1.0).await;
    let rest = all(dataset.resume(&stored("checkpoint-1.json")).await.unwrap()).await;
    assert!(!rest.is_empty());
    assert_eq!(rest, all(dataset.epoch(1)).await[STEPS..]);
}

#[tokio::test]
async fn a_checkpoint_of_format_1_takes_changes() {
    let (folder, saved) = (tempfile::tempdir().unwrap(), stored("checkpoint-1.json"));
    let rest = async |size, weight| {
        let tuned = pipeline(folder.path(), size, weight).await.inspect(|_| ()).prefetch(9);
        all(tuned.resume_with_changes(&saved).await.unwrap()).await
    };
    let (same, resized, reweighed) = (rest(3, 1.0).await, rest(5, 1.0).await, rest(3, 9.0).await);
    assert_eq!(same, all(pipeline(folder.path(), 3, 1.0).await.epoch(1)).await[STEPS..]);
    assert_eq!((resized[0].len(), resized.concat()), (5, same.concat()));
    assert_ne!(reweighed, same);
    assert_eq!(reweighed, rest(3, 9.0).await);
}

#[tokio::test]
async fn a_merged_checkpoint_of_format_1_resumes() {
    let lane = |lane| Dataset::range(0..401).shuffle(30, 1).shard(4, lane).pad_to_even();
    let lanes = Lanes::new(4, Rank::new(1, 0), lane).unwrap();
    let rest = lanes.resume(&stored("lanes-1.json")).await.unwrap().to_vec().await.unwrap();
    assert_eq!(rest.len(), 101 - STEPS);
    assert_eq!(rest, lanes.epoch(1).skip(STEPS).to_vec().await.unwrap());
}
