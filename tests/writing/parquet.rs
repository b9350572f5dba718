//! Parquet from rows and from tables.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tensorfeed::{
    Cardinality::Exact,
    Compression,
    ErrorKind::{DamagedFile, InvalidInput},
    parquet::{self, Table, Writer},
    prelude::*,
    storage::File,
};

use crate::{
    Folder, assert_error, failing,
    resuming::{assert_goes_on, shuffled},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Row {
    id: u64,
    score: f32,
    text: String,
    late: Option<i16>,
    tokens: Vec<Vec<i32>>,
    raw: Bytes,
    tags: BTreeMap<String, bool>,
    split: Split,
    place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Split {
    Train,
    Test,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Place {
    x: f64,
}

/// read_back.py makes the same rows.
pub(crate) fn row(n: i64) -> Row {
    Row {
        id: u64::MAX - n as u64,
        score: n as f32 / 4.0,
        text: "é".repeat(n as usize % 9),
        late: (n >= 2500).then_some(n as i16),
        tokens: vec![vec![n as i32; n as usize % 3]; n as usize % 4],
        raw: vec![255; n as usize % 5].into(),
        tags: (0..n % 3).map(|key| (key.to_string(), key == 1)).collect(),
        split: if n % 2 == 0 { Split::Train } else { Split::Test },
        place: (n % 5 > 0).then_some(Place { x: n as f64 }),
    }
}

async fn read(shards: Vec<File>) -> Vec<Row> {
    Dataset::from_files(shards).flat_map(parquet::read_as).to_vec().await.unwrap()
}

async fn tables(folder: &Folder, batch_size: usize) -> Dataset<Table> {
    let file = Writer::new().write(folder.path("rows"), Dataset::range(0..3000).map(row)).await;
    parquet::Reader::new().batch_size(batch_size).read(file.unwrap())
}

#[tokio::test]
async fn rows_read_back() {
    for compression in [Compression::None, Compression::Gzip, Compression::Zstd] {
        for count in [0, 3000] {
            let (folder, writer) = (Folder::new(), Writer::new().compression(compression));
            let rows = Dataset::range(0..count).map(row);
            let shards =
                writer.shard_records(1100).write_shards(folder.path("a"), rows).await.unwrap();
            assert!(read(shards).await.into_iter().eq((0..count).map(row)));
            let files = Dataset::list_files(folder.path("a-*.parquet"));
            let tables = files.flat_map(parquet::read).load_cardinality().await.unwrap();
            assert_eq!(tables, Exact(if count == 0 { 0 } else { 2 + 2 + 1 }));
        }
    }
}

#[tokio::test]
async fn shards_do_not_depend_on_the_size_of_the_tables() {
    let (source, mut all) = (Folder::new(), Vec::new());
    for batch_size in [7, 1000, 5000] {
        let (folder, writer) =
            (Folder::new(), Writer::new().shard_bytes(70_000).row_group_bytes(20_000));
        let shards =
            writer.write_shards(folder.path("a"), tables(&source, batch_size).await).await.unwrap();
        assert!(read(shards.clone()).await.into_iter().eq((0..3000).map(row)));
        let first = std::fs::File::open(shards[0].path()).unwrap();
        let footer =
            ::parquet::file::metadata::ParquetMetaDataReader::new().parse_and_finish(&first);
        assert_eq!(footer.unwrap().num_row_groups(), 4);
        all.push(folder.shards());
    }
    assert!(all[0].len() > 2 && all[0] == all[1] && all[0] == all[2]);
}

#[tokio::test]
async fn a_write_goes_on_inside_a_table_and_between_rows() {
    let source = Folder::new();
    let tables = tables(&source, 170).await;
    assert_goes_on([0, 1, 4, 5, 17], async |folder, stop| {
        let tables = tables.clone().zip(failing(0..99, stop)).map(|(table, _)| table);
        Writer::new().shard_records(400).write_or_resume(folder.path("a"), tables).await.map(drop)
    })
    .await;
    assert_goes_on([3, 1100, 2999], async |folder, stop| {
        let (writer, rows) = (Writer::new().shard_bytes(50_000), shuffled(3000, stop).map(row));
        writer.write_or_resume(folder.path("a"), rows).await.map(drop)
    })
    .await;
}

#[tokio::test]
async fn what_parquet_cannot_hold_is_refused() {
    #[derive(Serialize, Deserialize)]
    struct Lossy {
        kept: u8,
        #[serde(skip_deserializing)]
        derived: Option<u8>,
    }

    #[derive(Serialize, Deserialize)]
    struct Either {
        outcome: Result<u8, String>,
    }

    let (folder, writer) = (Folder::new(), Writer::new());
    let (path, one) = (folder.path("a"), || Dataset::range(0..1));
    let other = writer.write(folder.path("other"), one().map(|n| (n,))).await.unwrap();
    let mixed = tables(&folder, 500).await.chain(parquet::read(other));
    for (written, words) in [
        (writer.write(&path, one().map(|_| Lossy { kept: 1, derived: None })).await, "`derived`"),
        (writer.write(&path, one().map(|_| Either { outcome: Ok(1) })).await, "`outcome`"),
        (writer.write(&path, one().map(|n| serde_json::json!({"n": n}))).await, "its type"),
        (writer.write(&path, mixed).await, "the column `0`"),
        (writer.clone().compression(Compression::Xz).write(&path, one().map(row)).await, "xz"),
    ] {
        assert_error(&written.unwrap_err(), InvalidInput, words);
    }
    assert!(!path.exists());
}

#[tokio::test]
async fn a_smaller_file_in_a_shards_place_is_damage() {
    let (folder, writer) = (Folder::new(), Writer::new());
    writer.write_shards(folder.path("a"), Dataset::range(0..99).map(row)).await.unwrap();
    writer.write(folder.path("a-00000.parquet"), Dataset::once(row(0))).await.unwrap();
    let tables = Dataset::list_files(folder.path("a-*")).flat_map(parquet::read);
    assert_error(&tables.to_vec().await.unwrap_err(), DamagedFile, "another run");
}

#[cfg(feature = "arrow-60")]
#[tokio::test]
async fn times_are_stored_as_times_or_refused() {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, RecordBatch, StringViewArray, TimestampSecondArray};

    let table = |column: ArrayRef| {
        Table::from_arrow_60(RecordBatch::try_from_iter([("at", column)]).unwrap())
    };
    let seconds =
        |count| Dataset::once(table(Arc::new(TimestampSecondArray::from(vec![count]))).unwrap());
    let folder = Folder::new();
    let file = Writer::new().write(folder.path("a"), seconds(7)).await.unwrap();
    let reader = parquet::Reader::new().timestamps(parquet::TimeUnit::Microseconds);
    assert_eq!(reader.read_as::<(i64,)>(file).to_vec().await.unwrap(), [(7_000_000,)]);

    let error = Writer::new().write(folder.path("a"), seconds(1 << 60)).await.unwrap_err();
    assert_error(&error, tensorfeed::ErrorKind::BadElement, "column `at`");
    let view = table(Arc::new(StringViewArray::from(vec!["x"])));
    assert_error(&view.unwrap_err(), InvalidInput, "`at` as Utf8View");
}
