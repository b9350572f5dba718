//! A manifest gives an exact cardinality.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use tensorfeed::{
    Cardinality::{Exact, Unknown},
    Compression,
    ErrorKind::InvalidInput,
    jsonl,
    prelude::*,
    storage::File,
    text, tfrecord,
    webdataset::{self, Sample},
};

use crate::{Folder, assert_error};

const COUNT: i64 = 60;

/// Seven or more shards of different lengths.
async fn shards(folder: &Folder) -> Dataset<File> {
    let rows = Dataset::range(0..COUNT).map(|n| (n, "x".repeat(n as usize)));
    jsonl::Writer::new().shard_bytes(330).write_shards(folder.path("a"), rows).await.unwrap();
    Dataset::list_files(folder.path("a-*"))
}

fn read(file: File) -> Dataset<i64> {
    jsonl::read(file).map(|(n, _): (i64, String)| n)
}

#[tokio::test]
async fn an_interleave_over_shards_knows_its_length() {
    let folder = Folder::new();
    let files = shards(&folder).await;
    let first = files.clone().to_vec().await.unwrap()[0].records().unwrap();
    for (dataset, expected) in [
        (files.clone().flat_map(read), Exact(60)),
        (files.clone().shuffle(9, 1).prefetch(2).interleave(3, read).repeat(2), Exact(120)),
        (files.clone().skip(1).global_shuffle(1).flat_map(read), Exact(60 - first)),
        (files.clone().take(2).flat_map(|file| read(file).take(1)), Exact(2)),
        (files.clone().flat_map(|file| read(file).filter(|n| n % 2 == 0)), Unknown),
        (files.clone().flat_map(|file| read(file).shard(2, 0)), Unknown),
        (files.clone().shuffle(9, 1).take(2).flat_map(read), Unknown),
        (files.clone().shuffle(9, 1).shard(2, 0).flat_map(read), Unknown),
        (files.clone().flat_map(text::read).map(|_| 0), Unknown),
        (files.clone().flat_map(|f| jsonl::Reader::new().skip_lines(1).read(f)), Unknown),
        (files.clone().repeat_forever().flat_map(read), Unknown),
    ] {
        assert_eq!(dataset.load_cardinality().await.unwrap(), expected, "{dataset:?}");
        if let Exact(count) = expected {
            assert_eq!(dataset.epoch(3).to_vec().await.unwrap().len() as u64, count);
        }
    }
}

#[tokio::test]
async fn compressed_records_and_samples_are_counted() {
    let (folder, numbers) = (Folder::new(), Dataset::range(0..7).map(|n| n.to_string()));
    let writer = tfrecord::Writer::new().compression(Compression::Gzip).shard_records(3);
    let written = writer.write_shards(folder.path("a"), numbers.clone()).await.unwrap();
    let records = Dataset::from_files(written).interleave(2, tfrecord::read);
    assert_eq!(records.load_cardinality().await.unwrap(), Exact(7));

    let samples = numbers.map(|key| Sample::new(key).with("txt", ""));
    webdataset::Writer::new()
        .shard_records(3)
        .write_shards(folder.path("a"), samples)
        .await
        .unwrap();
    let samples = Dataset::list_files(folder.path("a-*.tar")).interleave(2, webdataset::read);
    assert_eq!(samples.load_cardinality().await.unwrap(), Exact(7));
}

#[tokio::test]
async fn ranks_are_evened_by_record_and_by_file_in_every_epoch() {
    type Share = fn(Dataset<File>, usize) -> Dataset<i64>;
    let shares: [Share; 6] = [
        |files, rank| files.shuffle(9, 1).interleave(2, read).shard(3, rank),
        |files, rank| files.shard(3, rank).shuffle(9, 1).interleave(2, read),
        |files, rank| files.shuffle(9, 1).shard(3, rank).interleave(2, read).shuffle(9, 2),
        |files, rank| files.global_shuffle(1).shard(3, rank).prefetch(2).flat_map(read),
        |files, rank| files.shuffle(9, 1).epoch(5).shard(3, rank).flat_map(read),
        |files, rank| files.shuffle(9, 1).shard(3, rank).flat_map(read).epoch(5).map(|n| n),
    ];
    let folder = Folder::new();
    let files = shards(&folder).await;
    for (share, epoch) in shares.into_iter().flat_map(|share| (0..4).map(move |e| (share, e))) {
        let mut own = Vec::new();
        for rank in 0..3 {
            own.push(share(files.clone(), rank).map(|n| n).epoch(epoch).to_vec().await.unwrap());
        }
        let lengths = own.iter().map(Vec::len);
        let (fewest, most) = (lengths.clone().min().unwrap(), lengths.max().unwrap());
        for (rank, own) in own.iter().enumerate() {
            let share = share(files.clone(), rank);
            let padded = share.clone().pad_to_even().epoch(epoch).to_vec().await.unwrap();
            let real: Vec<_> = padded.iter().filter(|(_, real)| *real).map(|(n, _)| *n).collect();
            assert_eq!((padded.len(), &real), (most, own), "{share:?}");
            assert_eq!(share.drop_to_even().epoch(epoch).to_vec().await.unwrap(), own[..fewest]);
        }
    }
}

#[tokio::test]
async fn a_padded_share_of_files_resumes_at_every_step() {
    let folder = Folder::new();
    let files = shards(&folder).await;
    let share = files.shuffle(9, 1).shard(3, 1).interleave(2, read).pad_to_even().repeat(2);
    let steps = share.clone().with_checkpoints().to_vec().await.unwrap();
    for (at, (_, saved)) in steps.iter().enumerate() {
        let rest = share.resume(saved).await.unwrap().to_vec().await.unwrap();
        assert!(rest.iter().eq(steps[at + 1..].iter().map(|(element, _)| element)), "{at}");
    }
}

#[tokio::test]
async fn a_pass_that_began_before_shards_were_added_keeps_its_count() {
    let folder = Folder::new();
    drop(shards(&folder).await);
    let files = || Dataset::list_files(folder.path("*")).shuffle(99, 1);
    let build = || files().shard(3, 1).flat_map(read).pad_to_even();
    let mut before = build();
    before.try_next().await.unwrap();
    let (saved, rest) = (before.checkpoint().unwrap(), before.to_vec().await.unwrap());
    let more = Dataset::range(0..50).map(|n| (n, ""));
    crate::lines(10).write_shards(folder.path("b"), more).await.unwrap();
    assert_eq!(build().resume_with_changes(&saved).await.unwrap().to_vec().await.unwrap(), rest);
}

#[tokio::test]
async fn shares_that_change_within_a_pass_are_not_counted() {
    let folder = Folder::new();
    let twice = shards(&folder).await.shuffle(9, 1).shard(3, 0).flat_map(read).repeat(2);
    assert_error(&twice.pad_to_even().to_vec().await.unwrap_err(), InvalidInput, "not known");
}

#[tokio::test]
async fn a_closure_is_called_no_more_often_for_files_with_no_manifest() {
    let (folder, calls) = (Folder::new(), Arc::new(AtomicUsize::new(0)));
    let counter = calls.clone();
    let files = Dataset::list_files(folder.put("a-00000.jsonl", "1\n"));
    let numbers =
        files.inspect(move |_| _ = counter.fetch_add(1, Relaxed)).flat_map(jsonl::read::<i64>);
    assert_eq!((numbers.load_cardinality().await.unwrap(), calls.load(Relaxed)), (Unknown, 0));
}
