//! The orders, checkpoints and cache of the first format, whose fixtures lie in no release's folder.

use std::{fs, path::Path};

use futures::StreamExt;
use ndarray::{Array1, array};
use tensorfeed::{
    Checkpoint, ElementRng, Lanes, Packing, Rank, Window, csv, ok, prelude::*, tfrecord,
};

use crate::fixtures::root;

/// The steps that had been taken in epoch 1.
const STEPS: usize = 60;

fn stored(name: &str) -> Checkpoint {
    serde_json::from_slice(&fs::read(root().join(name)).unwrap()).unwrap()
}

async fn all<T: Send + 'static>(dataset: Dataset<T>) -> Vec<T> {
    dataset.to_vec().await.unwrap()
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
    fs::write(folder.join("b.csv"), format!("n,text\n{rows}")).unwrap();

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

/// Every later release must serve this file, so its closure never runs.
#[tokio::test]
async fn a_cache_of_format_1_is_served() {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(root().join("cache-1")).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
    }
    let rows =
        Dataset::range(0..3).map(|_| -> (String, Array1<f32>) { unreachable!("not served") });
    let expected = [0.0, 1.0, 2.0].map(|x| (format!("row {x}"), array![x, 0.5]));
    assert_eq!(all(rows.cache_on_disk(&folder, "fixture")).await, expected);
}

/// These orders are a promise to users. A change that fails this test breaks their runs.
#[tokio::test]
async fn seeded_orders_never_change() {
    let numbers = || Dataset::range(0..10);
    let small = |dataset: Dataset<u64>| dataset.map(|x| (x % 1000) as i64).take(4);
    let halves = [(Dataset::range(0..5), 3.0), (Dataset::range(5..10), 1.0)];
    let mut found = Vec::new();
    for dataset in [
        numbers().shuffle(4, 7),
        numbers().shuffle(usize::MAX, 7).epoch(3),
        numbers().shuffle(4, 7).shuffle(4, 7),
        Dataset::range(0..3).shuffle(3, 7).repeat(2).repeat_forever().take(12),
        Dataset::range(0..2).flat_map(|_| Dataset::range(0..5).shuffle(5, 7)),
        numbers().shard(2, 1).shuffle(5, 7),
        numbers().global_shuffle(7),
        Dataset::range(0..1 << 40).global_shuffle(7).take(2),
        numbers().split(0.5, 7).0,
        numbers().split_by_key(0.5, 7, |x| (*x, "key")).0,
        Dataset::sample_from_datasets(halves, 7),
        small(numbers().with_rng(7).map(|(_, mut rng)| rng.next_u64())),
    ] {
        found.push(format!("{:?}", all(dataset).await));
    }
    let lane = Lanes::new(2, Rank::new(2, 1), |_| numbers().shuffle(4, 7));
    found.push(format!("{:?}", lane.unwrap().to_vec().await.unwrap().concat()));
    let mut rng = ElementRng::from_seed(7);
    let own =
        (rng.next_u64(), rng.below(100), rng.fraction(), rng.uniform(2.0..3.0), rng.chance(0.5));
    found.push(format!("{own:?}"));
    assert_eq!(found.join("\n"), include_str!("../fixtures/seeded-orders.txt").trim_end());
}
