//! Files that are added, and files that are rewritten with the same size.

use std::{fs, io::Write, path::Path};

use tensorfeed::{
    Checkpoint, ErrorKind, Lanes, Rank, csv, ndarray::Array1, npy, prelude::*, storage::File, text,
    tfrecord,
};

use crate::{all, assert_says, read, read_numbers, sorted, write_numbers};

fn write_shards(folder: &Path, numbers: std::ops::Range<i64>) {
    numbers.for_each(|n| write_numbers(folder.join(format!("{n:02}.txt")), 50 * n..50 * n + 50));
}

#[tokio::test]
async fn new_files_come_with_the_next_pass_over_their_listing() {
    let orders: [fn(Dataset<File>) -> Dataset<File>; 4] = [
        |files| files,
        |files| files.shuffle(100, 1),
        |files| files.global_shuffle(1).skip(0),
        |files| files.clone().zip(files).global_shuffle(1).map(|(_, file)| file),
    ];
    for (order, steps) in orders.into_iter().flat_map(|order| [(order, 30), (order, 230)]) {
        let folder = tempfile::tempdir().unwrap();
        let pass = || read_numbers(order(Dataset::list_files(folder.path().join("*.txt"))));
        let build = || pass().repeat(3).prefetch(4);
        write_shards(folder.path(), 0..4);
        let mut expected = all(pass().repeat(steps / 200 + 1)).await;
        let (mut seen, saved) = read(build(), steps).await;

        write_shards(folder.path(), 4..6);
        let error = build().resume(&saved).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Changed);
        assert_says(&error, &["04.txt", "resume_with_changes"]);
        let (more, saved) = read(build().resume_with_changes(&saved).await.unwrap(), 10).await;
        seen.extend(more);
        seen.extend(all(build().resume(&saved).await.unwrap()).await);
        for epoch in steps as u64 / 200 + 1..3 {
            expected.extend(all(pass().epoch(epoch)).await);
        }
        assert_eq!(seen, expected);
    }
}

#[tokio::test]
async fn files_may_be_added_in_a_new_folder_but_not_among_the_old_ones() {
    let folder = tempfile::tempdir().unwrap();
    let build = || read_numbers(Dataset::list_files(folder.path().join("**/*.txt")));
    write_shards(&folder.path().join("2025"), 0..2);
    let (_, saved) = read(build(), 30).await;
    write_shards(&folder.path().join("2026"), 2..4);
    let resumed = build().resume_with_changes(&saved).await.unwrap();
    assert_eq!((all(resumed.epoch(0)).await.len(), all(resumed.epoch(1)).await.len()), (70, 200));
    write_shards(&folder.path().join("2024"), 4..5);
    assert_says(
        &build().resume_with_changes(&saved).await.unwrap_err(),
        &["2024/04.txt", "sort after"],
    );
}

#[tokio::test]
async fn new_files_are_refused_where_they_would_move_elements_across_a_split() {
    let folder = tempfile::tempdir().unwrap();
    let build = || read_numbers(Dataset::list_files(folder.path().join("*.txt"))).split(0.9, 1).0;
    write_shards(folder.path(), 0..3);
    let (_, saved) = read(build(), 30).await;
    write_shards(folder.path(), 3..4);
    assert_says(&build().resume_with_changes(&saved).await.unwrap_err(), &["03.txt", "`split`"]);
}

#[tokio::test]
async fn lanes_in_different_passes_share_out_each_pass_alike() {
    let folder = tempfile::tempdir().unwrap();
    let lanes = |rank| {
        let files = Dataset::list_files(folder.path().join("*.txt"));
        Lanes::new(2, rank, |lane| {
            read_numbers(files.clone().shuffle(9, 1).shard(2, lane)).repeat(4)
        })
    };
    // One lane has two files in each pass, and the other has one.
    write_shards(folder.path(), 0..3);
    let (mut first, mut seen) = (lanes(Rank::new(1, 0)).unwrap(), Vec::new());
    for _ in 0..60 {
        seen.extend(first.try_next().await.unwrap().unwrap());
    }
    write_shards(folder.path(), 3..6);
    for index in 0..2 {
        let (rank, saved) = (lanes(Rank::new(2, index)).unwrap(), first.checkpoint().unwrap());
        seen.extend(
            rank.resume_with_changes(&saved).await.unwrap().to_vec().await.unwrap().concat(),
        );
    }
    assert_eq!(sorted(seen), sorted([0..150, 0..150, 0..300, 0..300].into_iter().flatten()));
}

#[tokio::test]
async fn indexed_files_keep_their_order_and_even_counts_until_the_next_epoch() {
    let folder = tempfile::tempdir().unwrap();
    let write = async |shard: i64| {
        let records = Dataset::range(10 * shard..10 * shard + 10).map(|n| n.to_string());
        tfrecord::build_index(
            tfrecord::write(folder.path().join(shard.to_string()), records).await?,
        )
        .await
    };
    let build = || {
        let records = tfrecord::indexed(Dataset::list_files(folder.path().join("*")));
        records.global_shuffle(1).shard(3, 2).pad_to_even()
    };
    write(0).await.unwrap();
    write(1).await.unwrap();
    let (whole, (_, saved)) = (all(build()).await, read(build(), 2).await);
    write(2).await.unwrap();
    let resumed = build().resume_with_changes(&saved).await.unwrap();
    assert_eq!(all(resumed.epoch(0)).await, whole[2..]);
    assert_eq!(all(resumed.epoch(1)).await, all(build().epoch(1)).await);
}

async fn assert_is_changed<T: Send + 'static>(dataset: Dataset<T>, saved: &Checkpoint, name: &str) {
    let error = async { dataset.resume(saved).await?.try_next().await }.await.err().expect(name);
    assert_eq!(error.kind(), ErrorKind::Changed, "{error}");
    assert_says(&error, &[name, "other content"]);
}

#[tokio::test]
async fn a_file_with_other_content_of_the_same_size_is_refused_and_a_copy_is_not() {
    let lines = Vec::from_iter((0..60_000).map(|n| format!("a{n},b{}\n", "x".repeat(n / 1000))));
    let mut late = lines.clone();
    late[20_000..].reverse();
    let mut early = lines.clone();
    early.swap(1, 2);
    let stored = |lines: &[String]| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
        gzip.write_all(lines.concat().as_bytes()).unwrap();
        gzip.finish().unwrap()
    };
    type Encode<'a> = &'a dyn Fn(&[String]) -> Vec<u8>;
    type Read = fn(File) -> Dataset<()>;
    let forms: [(Encode<'_>, Read); 3] = [
        (&|lines| lines.concat().into(), |file| text::read(file).map(drop)),
        (&|lines| lines.concat().into(), |file| csv::read(file).map(drop)),
        (&stored, |file| text::read(file).map(drop)),
    ];
    for (encode, reader) in forms {
        let build = |lines: &[String]| {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("a.txt"), encode(lines)).unwrap();
            (Dataset::list_files(folder.path().join("*")).flat_map(reader).ignore_errors(), folder)
        };
        let [first, copy, late, early] = [&lines, &lines, &late, &early].map(|lines| build(lines));
        let (_, saved) = read(first.0, 30_000).await;
        let (_, again) = read(copy.0.resume(&saved).await.unwrap(), 1).await;
        for (other, saved) in [(&late, &saved), (&early, &saved), (&early, &again)] {
            assert_is_changed(other.0.clone(), saved, "a.txt").await;
        }
    }
}

#[tokio::test]
async fn other_content_is_refused_under_random_access_too() {
    let folder = tempfile::tempdir().unwrap();
    let (array, records) = (folder.path().join("a.npy"), folder.path().join("a.tfrecord"));
    let write = async |first: i64| {
        ndarray_npy::write_npy(&array, &Array1::from_iter(first..first + 50)).unwrap();
        tfrecord::write(&records, Dataset::range(first..first + 50).map(|n| n.to_string())).await?;
        tfrecord::build_index(&records).await
    };
    let rows = || npy::read::<i64>(&array).global_shuffle(1);
    let indexed = || tfrecord::indexed(Dataset::from_files([&records])).global_shuffle(1);
    write(100).await.unwrap();
    let (in_rows, in_records) = (read(rows(), 5).await.1, read(indexed(), 5).await.1);
    write(200).await.unwrap();
    assert_is_changed(rows(), &in_rows, "a.npy").await;
    assert_is_changed(indexed(), &in_records, "a.tfrecord").await;
}
