//! Several ranks write one set.

use futures::future::try_join_all;
use tensorfeed::{ErrorKind::InvalidInput, Rank, Result, prelude::*, storage::File};

use crate::{Folder, assert_error, failing, lines};

/// One rank's share of some numbers from `first` on. It stops at its element `stop`.
async fn write(
    folder: &Folder,
    (world_size, index): (usize, usize),
    first: i64,
    stop: i64,
) -> Result<Vec<File>> {
    let share = Dataset::range(first..first + 20).shard(world_size, index);
    let share = share.zip(failing(0..20, stop)).map(|(n, _)| n);
    let writer = lines(3).replace(true).rank(Rank::new(world_size, index), format!("from {first}"));
    writer.write_or_resume(folder.path("a"), share).await
}

async fn assert_holds(folder: &Folder, first: i64) {
    let mut numbers = folder.numbers("a-*").await.unwrap();
    numbers.sort();
    assert_eq!(numbers, Vec::from_iter(first..first + 20));
}

async fn assert_unfinished(folder: &Folder) {
    assert_error(&folder.numbers("a-*").await.unwrap_err(), InvalidInput, "did not finish");
}

#[tokio::test]
async fn the_set_is_whole_when_the_last_rank_finishes() {
    let folder = Folder::new();
    let shards = write(&folder, (3, 2), 0, -1).await.unwrap();
    assert_eq!(Vec::from_iter(shards.iter().map(File::name)), ["a-00002.jsonl", "a-00005.jsonl"]);
    write(&folder, (3, 0), 0, 5).await.unwrap_err();
    write(&folder, (3, 1), 0, -1).await.unwrap();
    assert_unfinished(&folder).await;
    for index in 0..3 {
        write(&folder, (3, index), 0, -1).await.unwrap();
        assert_holds(&folder, 0).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn ranks_that_finish_together_leave_a_whole_set() {
    for world_size in [2, 5, 8, 25] {
        let folder = Folder::new();
        try_join_all((0..world_size).map(|index| write(&folder, (world_size, index), 0, -1)))
            .await
            .unwrap();
        assert_holds(&folder, 0).await;
    }
}

#[tokio::test]
async fn the_parts_of_two_jobs_never_make_a_set() {
    for (before, after) in [(3, 3), (4, 2), (2, 3)] {
        let folder = Folder::new();
        for index in 0..before {
            write(&folder, (before, index), 100, -1).await.unwrap();
        }
        write(&folder, (after, 0), 0, -1).await.unwrap();
        for index in 1..after {
            assert_unfinished(&folder).await;
            write(&folder, (after, index), 0, -1).await.unwrap();
        }
        assert_holds(&folder, 0).await;
    }
}

#[tokio::test]
async fn streams_with_no_checkpoints_can_be_written_by_ranks_too() {
    let folder = Folder::new();
    for (index, numbers) in [(1, 7..20), (0, 0..7)] {
        let numbers = futures::stream::iter(numbers.map(tensorfeed::ok));
        lines(3)
            .rank(Rank::new(2, index), "job")
            .write_shards(folder.path("a"), numbers)
            .await
            .unwrap();
    }
    assert_holds(&folder, 0).await;
}

#[tokio::test]
async fn no_rank_spoils_an_older_set_unasked() {
    let folder = Folder::new();
    lines(10).write_shards(folder.path("a"), Dataset::range(0..20)).await.unwrap();
    let writer = lines(3).rank(Rank::new(4, 3), "job");
    let error = writer.write_shards(folder.path("a"), Dataset::range(0..9)).await.unwrap_err();
    assert_error(&error, InvalidInput, "replace(true)");
    assert_holds(&folder, 0).await;
}
