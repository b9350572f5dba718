//! Sharding exactly once, and the same number of steps on every rank.

use tensorfeed::prelude::*;

use crate::{all, assert_says, failing_at, first_error, sorted};

fn folder_of(files: usize) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for index in 0..files {
        std::fs::write(folder.path().join(format!("{index:02}")), "x").unwrap();
    }
    folder
}

#[tokio::test]
async fn shuffled_files_are_read_exactly_once() {
    let folder = folder_of(17);
    let files = || Dataset::list_files(folder.path().join("*"));
    for shuffled in [files().shuffle(100, 1), files().global_shuffle(1)] {
        let mut seen = Vec::new();
        for rank in 0..8 {
            seen.extend(
                all(shuffled.clone().shard(8, rank).map(|file| file.path().to_owned()).epoch(3))
                    .await,
            );
        }
        assert_eq!(sorted(seen), all(files().map(|file| file.path().to_owned())).await);
    }
}

#[tokio::test]
async fn too_few_files_fail_on_every_rank_before_any_is_read() {
    let folder = folder_of(1);
    let files = Dataset::list_files(folder.path().join("*"));
    for rank in 0..4 {
        for mut shard in [files.clone().shard(4, rank), files.clone().shuffle(9, 1).shard(4, rank)]
        {
            let error = shard.try_next().await.unwrap_err();
            assert_says(&error, &["1 file", "4 shards", "shard by record"]);
        }
    }
}

#[tokio::test]
async fn ranks_take_the_same_number_of_steps_even_when_one_skips_errors() {
    for bad in -1..10 {
        let (mut real, good) = (Vec::new(), Vec::from_iter((0..10).filter(|&x| x != bad)));
        for rank in 0..4 {
            let mine = || failing_at(10, bad).shard(4, rank);
            assert_eq!(all(mine().ignore_errors().drop_to_even()).await.len(), 2);
            assert_eq!(all(mine().drop_to_even().ignore_errors()).await.len(), 2);
            assert_eq!(all(mine().ignore_errors().chunks(2).pad_to_even()).await.len(), 2);
            let padded = all(mine().ignore_errors().pad_to_even()).await;
            assert_eq!(padded.len(), 3);
            real.extend(padded.into_iter().filter_map(|(x, mask)| mask.then_some(x)));
        }
        assert_eq!(sorted(real), good);
    }
}

#[tokio::test]
async fn the_mask_becomes_an_array() {
    let batches = all(Dataset::range(0..5).shard(2, 1).pad_to_even().batch(3)).await;
    assert_eq!(batches, [(ndarray::array![1, 3, 1], ndarray::array![true, true, false])]);
}

#[tokio::test]
async fn counts_that_cannot_be_met_are_errors() {
    let numbers = || Dataset::range(0..3);
    assert_says(&first_error(numbers().pad_to_even()).await, &["no `shard`"]);
    let unknown = numbers().filter(|_| true).shard(2, 0).drop_to_even();
    assert_says(&first_error(unknown).await, &["not known", "pad_to"]);
    assert_says(&first_error(numbers().pad_to(2)).await, &["more than the 2"]);
    assert_says(&first_error(numbers().shard(4, 3).pad_to_even()).await, &["no good one"]);
}
