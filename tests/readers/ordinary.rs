//! Files as common tools write them: each is read, or refused by name in a way that cannot be skipped.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tensorfeed::{
    ErrorKind::InvalidInput,
    codec::LinesCodec,
    csv, files, jsonl, npy,
    prelude::*,
    text,
    tfrecord::{self, Compression},
    webdataset,
};

use crate::{Folder, assert_error, number, numbered};

type Read = fn(PathBuf) -> Dataset<()>;

const FORMATS: &[(&str, Read)] = &[
    ("text", |file| text::read(file).map(drop)),
    ("csv", |file| csv::read(file).map(drop)),
    ("jsonl", |file| jsonl::read::<Value>(file).map(drop)),
    ("tfrecord", |file| tfrecord::read(file).map(drop)),
    ("tar", |file| webdataset::read(file).map(drop)),
    ("npy", |file| npy::read::<f32>(file).map(drop)),
    ("npy by row", |file| npy::read::<f32>(file).shard(2, 0).map(drop)),
    #[cfg(feature = "parquet")]
    ("parquet", |file| tensorfeed::parquet::read(file).map(drop)),
];

const ANY_BYTES: [Read; 4] = [
    |file| files::read(file).map(drop),
    |file| files::stream(file).map(drop),
    |file| files::records(file, 1).map(drop),
    |file| files::frames(file, LinesCodec::new).map(drop),
];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/ordinary").join(name)
}

async fn assert_refused(read: Read, name: &str, cause: &str) {
    let error = read(fixture(name)).ignore_errors().to_vec().await.unwrap_err();
    assert_error(&error, InvalidInput, cause);
    assert_error(&error, InvalidInput, name);
}

#[tokio::test]
async fn xz_bzip2_and_long_zstd_windows_are_read() {
    let texts = ["reed 0", "moss 1", "fern 2", "kelp 3"];
    assert_eq!(text::read(fixture("corpus.txt.xz")).to_vec().await.unwrap(), texts);
    assert_eq!(files::load(fixture("corpus.txt.xz")).await.unwrap(), texts.join("\n") + "\n");
    let rows = async |name| jsonl::read::<Value>(fixture(name)).to_vec().await.unwrap();
    let expected = texts.map(|text| json!({ "text": text }));
    assert_eq!(rows("corpus.jsonl.bz2").await, expected[..3]);
    assert_eq!(rows("long.jsonl.zst").await, expected);
}

#[tokio::test]
async fn records_come_back_from_xz_and_bzip2() {
    let folder = Folder::new();
    for (compression, suffix) in [(Compression::Xz, ".xz"), (Compression::Bzip2, ".bz2")] {
        let writer = tfrecord::Writer::new().compression(compression);
        let shards = writer.write_shards(folder.path("a"), numbered(0..9_000, 9)).await.unwrap();
        assert!(shards[0].name().ends_with(suffix), "{shards:?}");
        let numbers = tfrecord::read(&shards[0]).map(number).to_vec().await.unwrap();
        assert!(numbers.into_iter().eq(0..9_000));
    }
}

#[tokio::test]
async fn every_reader_refuses_a_git_lfs_pointer() {
    for read in FORMATS.iter().map(|format| format.1).chain(ANY_BYTES) {
        assert_refused(read, "pointer.txt", "Git LFS").await;
    }
    let stored = files::Reader::new().raw().load(fixture("pointer.txt")).await.unwrap();
    assert!(stored.starts_with(b"version "));
}

#[tokio::test]
async fn every_format_refuses_an_archive_and_hadoops_snappy() {
    for &(format, read) in FORMATS {
        assert_refused(read, "corpus.jsonl.zip", "a zip archive").await;
        assert_refused(read, "part-00000.txt.snappy", "with snappy").await;
        match format {
            "tar" => assert!(read(fixture("corpus.tar.gz")).to_vec().await.is_ok()),
            "parquet" => assert_refused(read, "corpus.tar.gz", "compressed as a whole").await,
            _ => assert_refused(read, "corpus.tar.gz", "a tar archive").await,
        }
    }
    for read in &ANY_BYTES[..3] {
        assert!(!read(fixture("corpus.jsonl.zip")).to_vec().await.unwrap().is_empty());
    }
}
