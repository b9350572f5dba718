//! Batching, column selection, resume and stores.

use std::{fs, path::Path};

use parquet::basic::Compression;
use serde::Deserialize;
use tensorfeed::{
    ErrorKind,
    parquet::{Reader, read_as},
    prelude::*,
    testing::check_resumes,
};

use crate::{
    observe::{run, save},
    tables::{encode, groups_of, numbered, place, store},
};

#[derive(Debug, Deserialize, PartialEq)]
struct Id {
    id: i64,
}

fn ids(reader: Reader, path: &Path) -> Dataset<Vec<i64>> {
    reader.read(path).try_map(|table| table.array("id").map(|ids| ids.to_vec()))
}

#[tokio::test]
async fn tables_are_full_whatever_the_row_groups() {
    let all: Vec<_> = (0..23).collect();
    for group in [1, 4, 7, 100] {
        let (_folder, path) = store(&encode(numbered(23), groups_of(group)));
        for size in [1, 4, 10, 23, usize::MAX] {
            let tables = ids(Reader::new().batch_size(size), &path).to_vec().await.unwrap();
            assert_eq!(tables, all.chunks(size).collect::<Vec<_>>(), "{group} {size}");
        }
    }
    let (_folder, empty) = store(&encode(numbered(0), groups_of(4)));
    assert_eq!(run(ids(Reader::new(), &empty)).await, []);
}

#[tokio::test]
async fn every_codec_is_read() {
    use Compression::*;
    let (gzip, brotli, zstd) = Default::default();
    for codec in [SNAPPY, GZIP(gzip), BROTLI(brotli), LZ4, LZ4_RAW, ZSTD(zstd)] {
        let (_folder, path) = store(&encode(numbered(3), groups_of(2).set_compression(codec)));
        assert_eq!(ids(Reader::new(), &path).to_vec().await.unwrap(), [[0, 1, 2]]);
    }
}

#[tokio::test]
async fn only_the_chosen_columns_are_read_in_the_order_given() {
    let mut file = encode(numbered(5), groups_of(9));
    let name = place(&file, 0, 1);
    file[name].fill(0xFF);
    let (_folder, path) = store(&file);
    let table = Reader::new().columns(["pair", "id"]).read(&path).to_vec().await.unwrap().remove(0);
    assert_eq!(table.names().collect::<Vec<_>>(), ["pair", "id"]);
    assert_eq!(read_as::<Id>(&path).to_vec().await.unwrap().len(), 5);
    assert_eq!(run(ids(Reader::new(), &path)).await, [Err(ErrorKind::DamagedFile)]);
}

#[tokio::test]
async fn a_missing_file_or_column_ends_the_pass() {
    let (folder, path) = store(&encode(numbered(5), groups_of(9)));
    let error =
        ids(Reader::new().columns(["ID"]), &path).ignore_errors().to_vec().await.unwrap_err();
    assert!(error.to_string().contains(r#"no column `ID`: choose from ["id", "name", "pair"]"#));
    let missing = ids(Reader::new(), &folder.path().join("none")).ignore_errors();
    assert_eq!(run(missing).await, [Err(ErrorKind::NotFound)]);
}

#[tokio::test]
async fn a_resume_is_exact_at_every_step() {
    let whole = encode(numbered(14), groups_of(4));
    let mut damaged = whole.clone();
    damaged[place(&whole, 2, 0)].fill(0xFF);
    for file in [whole, damaged] {
        let (_folder, path) = store(&file);
        check_resumes(|| read_as::<Id>(&path)).await;
        for size in [3, 4, 9] {
            check_resumes(|| ids(Reader::new().batch_size(size), &path)).await;
        }
        let files = || Dataset::from_files([&path, &path]);
        check_resumes(|| files().interleave(2, read_as::<Id>).ignore_errors().shuffle(5, 1)).await;
    }
}

#[tokio::test]
async fn a_resume_reads_no_earlier_row_group() {
    let mut file = encode(numbered(6000), groups_of(2500));
    let (_folder, path) = store(&file);
    let mut first = read_as::<Id>(&path);
    for _ in 0..4000 {
        first.try_next().await.unwrap();
    }
    let (saved, earlier) = (save(&first), place(&file, 0, 0));
    file[earlier].fill(0xFF);
    fs::write(&path, file).unwrap();
    let rest = read_as::<Id>(&path).resume(&saved).await.unwrap().to_vec().await.unwrap();
    assert!(rest.iter().map(|row| row.id).eq(4000..6000));
}

#[tokio::test]
#[should_panic(expected = "in a user's code")]
async fn a_panic_in_deserialize_reaches_the_consumer() {
    #[derive(Deserialize)]
    #[serde(from = "Id")]
    struct Fragile;
    impl From<Id> for Fragile {
        fn from(_: Id) -> Self {
            panic!("in a user's code")
        }
    }
    let (_folder, path) = store(&encode(numbered(1), groups_of(1)));
    _ = read_as::<Fragile>(path).ignore_errors().next().await;
}
