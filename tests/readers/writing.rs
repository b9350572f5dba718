use futures::FutureExt;
use tensorfeed::{
    Error,
    ErrorKind::{BadElement, InvalidInput},
    prelude::*,
    storage::File,
    tfrecord::{self, Compression, Writer},
};

use crate::{Folder, assert_error, number, numbered, observe::until};

async fn counts(shards: &[File]) -> Vec<usize> {
    let mut counts = Vec::new();
    for shard in shards {
        counts.push(tfrecord::read(shard).to_vec().await.unwrap().len());
    }
    counts
}

#[tokio::test]
async fn each_compression_reads_back() {
    let folder = Folder::new();
    for compression in [Compression::None, Compression::Gzip, Compression::Zlib, Compression::Zstd]
    {
        for records in [numbered(0..0, 1), numbered(0..3, 0), numbered(0..600, 1000)] {
            let writer = Writer::new().compression(compression);
            let file = writer.write(folder.path("new/a"), records.clone()).await.unwrap();
            assert!(
                tfrecord::read(file).to_vec().await.unwrap() == records.to_vec().await.unwrap()
            );
        }
    }
}

#[tokio::test]
async fn shards_end_at_whichever_limit_comes_first() {
    let folder = Folder::new();
    for (stem, writer, records, expected) in [
        ("a", Writer::new().shard_records(4), 8, &[4, 4][..]),
        ("b", Writer::new().shard_bytes(60), 7, &[3, 3, 1]),
        ("c", Writer::new().shard_bytes(59).shard_records(3), 3, &[2, 1]),
        ("d", Writer::new().shard_bytes(1), 2, &[1, 1]),
        ("e", Writer::new(), 0, &[0]),
    ] {
        let shards = writer.write_shards(folder.path(stem), numbered(0..records, 1)).await.unwrap();
        assert_eq!(counts(&shards).await, expected);
        let all =
            Dataset::list_files(folder.path(&format!("{stem}-*"))).interleave(1, tfrecord::read);
        assert!(all.map(number).to_vec().await.unwrap().into_iter().eq(0..records));
    }
}

#[tokio::test]
async fn shards_left_by_a_longer_run_are_reported() {
    let (folder, writer) = (Folder::new(), Writer::new().shard_records(2));
    writer.write_shards(folder.path("a"), numbered(0..6, 1)).await.unwrap();
    writer.write_shards(folder.path("a"), numbered(0..6, 1)).await.unwrap();
    let error = writer.write_shards(folder.path("a"), numbered(0..4, 1)).await.unwrap_err();
    assert_error(&error, InvalidInput, "a-00002.tfrecord");
}

#[tokio::test]
async fn a_failure_leaves_only_whole_shards() {
    let folder = Folder::new();
    let records = numbered(0..9, 1).try_map(|record| match number(record.clone()) {
        5 => Err(Error::new(BadElement, "planted")),
        _ => Ok(record),
    });
    let writer = Writer::new().shard_records(2);
    assert_error(
        &writer.write_shards(folder.path("a"), records).await.unwrap_err(),
        BadElement,
        "planted",
    );
    let whole = [".manifest-a.tfrecord.json", "a-00000.tfrecord", "a-00001.tfrecord"];
    until("the partial shard is removed", || folder.names() == whole).await;
}

#[tokio::test]
async fn a_dropped_writer_keeps_the_older_file() {
    let folder = Folder::new();
    let mut writer = Writer::new().create(folder.put("a", "older")).await.unwrap();
    for _ in 0..3 {
        writer.write(vec![0; 1 << 20]).await.unwrap();
    }
    drop(writer);
    until("the partial file is removed", || folder.names() == ["a"]).await;
    assert_eq!(std::fs::read(folder.path("a")).unwrap(), b"older");
}

#[tokio::test]
async fn a_write_waits_for_the_store_and_loses_nothing_if_cancelled() {
    let folder = Folder::new();
    let mut writer = Writer::new().create(folder.path("a")).await.unwrap();
    // No task runs during this loop, so the store takes nothing.
    let records = numbered(0..100, 25_000).to_vec().await.unwrap();
    let taken = records.iter().filter_map(|r| writer.write(r.clone()).now_or_never()).count();
    assert!((1..32).contains(&taken), "{taken}");
    for record in &records[taken..] {
        writer.write(record.clone()).await.unwrap();
    }
    assert!(tfrecord::read(writer.finish().await.unwrap()).to_vec().await.unwrap() == records);
}

#[tokio::test]
async fn an_open_writer_can_be_shown_from_another_thread() {
    let folder = Folder::new();
    let writer = tfrecord::Writer::new().create(folder.path("shared")).await.unwrap();
    let shown = std::thread::scope(|scope| scope.spawn(|| format!("{writer:?}")).join().unwrap());
    assert!(shown.contains("shared"), "{shown}");
}
