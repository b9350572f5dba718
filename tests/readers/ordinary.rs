//! Files as common tools write them: each is read, or refused by name in a way that cannot be skipped.

use std::path::{Path, PathBuf};

use ndarray::array;
use serde::{Deserialize, de::DeserializeOwned};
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

#[tokio::test]
async fn a_jobs_markers_have_no_rows_in_any_format() {
    let folder = Folder::new();
    for name in ["_SUCCESS", "_metadata", "_started_17", "_committed_17"] {
        std::fs::write(folder.path(name), if name.ends_with('7') { "{}" } else { "" }).unwrap();
    }
    let listed = Dataset::list_files(folder.path("*"));
    assert_eq!(listed.clone().to_vec().await.unwrap().len(), 4);
    for &(format, read) in FORMATS {
        assert_eq!(read(folder.path("_SUCCESS")).to_vec().await.unwrap(), [], "{format}");
    }
    let empty = [
        listed.clone().flat_map(csv::read).map(drop),
        listed.clone().flat_map(jsonl::read::<Value>).map(drop),
        listed.clone().flat_map(|file| npy::read::<f32>(file).shard(2, 1)).map(drop),
        tfrecord::indexed(listed.clone()).map(drop),
        #[cfg(feature = "parquet")]
        tensorfeed::parquet::read_all(listed.clone()).map(drop),
    ];
    for rows in empty {
        assert_eq!(rows.to_vec().await.unwrap(), []);
    }
    assert_eq!(listed.flat_map(files::read).to_vec().await.unwrap().len(), 4);
    assert_eq!(text::read(folder.path("_committed_17")).to_vec().await.unwrap(), ["{}"]);
}

#[derive(Debug, PartialEq, Deserialize)]
struct Labelled {
    text: String,
    label: Option<u8>,
}

fn labelled<const N: usize>(rows: [(&str, Option<u8>); N]) -> [Labelled; N] {
    rows.map(|(text, label)| Labelled { text: text.into(), label })
}

async fn lines<T: DeserializeOwned + Send + 'static>(name: &str) -> Vec<T> {
    jsonl::read(fixture(name)).to_vec().await.unwrap()
}

#[tokio::test]
async fn json_as_python_writes_it() {
    #[derive(Deserialize)]
    struct Scored {
        score: f32,
    }

    let expected = labelled([("reed 0", Some(1)), ("moss 1", None), ("fern 2", Some(0))]);
    assert_eq!(lines::<Labelled>("float_labels.jsonl").await, expected);
    let scores = lines::<Scored>("nan.jsonl").await.into_iter().map(|row| row.score.to_string());
    assert_eq!(Vec::from_iter(scores), ["0.5", "NaN", "2"]);
    assert_eq!(lines::<Value>("surrogate.jsonl").await[1], json!({ "text": "moss 1\u{FFFD}" }));

    let elements = jsonl::Reader::new().array().read::<Labelled>(fixture("array.json"));
    let expected = labelled([("reed 0", None), ("moss 1", None), ("fern 2", None)]);
    assert_eq!(elements.to_vec().await.unwrap(), expected);
    assert_refused(|file| jsonl::read::<Labelled>(file).map(drop), "array.json", "Reader::array")
        .await;
}

#[tokio::test]
async fn tables_as_pandas_writes_them() -> tensorfeed::Result<()> {
    let expected = [("reed 0", Some(0)), ("moss 1\nsecond line", Some(1)), ("fern 2", Some(2))];
    assert_eq!(csv::read_as::<Labelled>(fixture("breaks.tsv")).to_vec().await?, labelled(expected));

    let rows = csv::read(fixture("dummies.csv")).to_vec().await?;
    let (features, labels) = csv::Columns::<f32>::all().label::<i64>("label").parse(&rows)?;
    assert_eq!(features, array![[0.5, 1.0, 0.0], [1.5, 0.0, 1.0], [2.5, 1.0, 0.0]]);
    assert_eq!(labels, array![0, 1, 0]);
    assert_eq!(rows[1].deserialize::<(f32, u8, u8, u8)>()?, (1.5, 1, 0, 1));
    assert_eq!(rows[1].deserialize::<Value>()?["kind_b"], "True");
    Ok(())
}

#[tokio::test]
async fn folders_give_the_columns_that_text_files_lack() -> tensorfeed::Result<()> {
    let folder = Folder::new();
    for label in ["07", "__HIVE_DEFAULT_PARTITION__"] {
        let inner = folder.path(&format!("label=1/text=a%2Fb/size=9/label={label}"));
        std::fs::create_dir_all(&inner)?;
        std::fs::write(inner.join("0.csv"), "size;weight\n0,5;2\n")?;
        std::fs::write(inner.join("0.json"), "{\"size\": NaN}\n{\"text\": \"own\"}\n")?;
    }
    let files = |ending: &str| Dataset::list_files(folder.path(&format!("**/*.{ending}")));
    let expected = labelled([("a/b", Some(7)), ("own", Some(7)), ("a/b", None), ("own", None)]);
    assert_eq!(files("json").flat_map(jsonl::read::<Labelled>).to_vec().await?, expected);
    let expected = labelled([("a/b", Some(7)), ("a/b", None)]);
    assert_eq!(files("csv").flat_map(csv::read_as::<Labelled>).to_vec().await?, expected);

    let rows = files("csv").flat_map(csv::read).to_vec().await?;
    assert_eq!((rows[0].get("label")?, rows[0].get("size")?), ("07", "0,5"));
    assert_eq!((rows[0].parse("label")?, rows[1].parse::<u8>("label")?), (Some(7), None));
    let columns = csv::Columns::<f32>::new(["label", "size"]).default_for("label", -1.0);
    let (features, classes) = columns.classes("text", ["c", "a/b"]).parse(&rows)?;
    assert_eq!((features, classes), (array![[7.0, 0.5], [-1.0, 0.5]], array![1, 1]));
    let all = csv::Columns::<f32>::all().label::<i64>("label");
    assert_eq!(all.parse(&rows[..1])?, (array![[0.5, 2.0]], array![7]));
    assert!(all.parse(&rows).unwrap_err().to_string().contains("default_label"));
    assert!(rows[0].parse::<f32>("text").unwrap_err().to_string().contains("folder"));
    Ok(())
}

#[cfg(feature = "parquet")]
#[tokio::test]
#[ignore = "takes 3 GB of memory"]
async fn a_parquet_table_may_hold_over_2_gib() -> tensorfeed::Result<()> {
    let rows = tensorfeed::parquet::read(fixture("large_values.parquet")).unbatch();
    let lengths = rows.try_map(|row| row.get::<bytes::Bytes>("blob").map(|blob| blob.len()));
    assert_eq!(lengths.to_vec().await?, [5_000_000; 450]);
    Ok(())
}
