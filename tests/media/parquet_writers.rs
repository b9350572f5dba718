//! Parquet as Spark, Hive, pandas and other writers leave it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use arrow_array::{
    ArrayRef, Float32Array, Float64Array, ListArray, types::TimestampMillisecondType,
};
use bytes::Bytes;
use ndarray::array;
use parquet::{
    basic::{Compression, CompressionCodec},
    file::metadata::{ColumnChunkMetaDataBuilder, ParquetMetaDataReader, ParquetMetaDataWriter},
};
use serde::Deserialize;
use serde_json::{Value, json};
use tensorfeed::{
    ErrorKind::{BadElement, InvalidInput},
    Result,
    parquet::{Reader, RowGroups, Table, TimeUnit, read, read_all, read_all_as, read_as},
    prelude::*,
};

use crate::tables::{encode, groups_of, numbered, store};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/ordinary").join(name)
}

fn in_order(pattern: &str) -> RowGroups {
    RowGroups::new(Dataset::list_files(fixture(pattern))).interleave(1)
}

async fn first(mut tables: Dataset<Table>) -> Table {
    tables.try_next().await.unwrap().unwrap()
}

#[derive(Debug, PartialEq, Deserialize)]
struct Labelled<L> {
    text: String,
    label: L,
}

const TEXTS: [&str; 4] = ["reed 0", "moss 1", "fern 10", "kelp 11"];

#[tokio::test]
async fn a_marker_among_the_parts_has_no_rows() -> Result<()> {
    let by_file = Dataset::list_files(fixture("spark/*")).flat_map(read_as::<(String,)>);
    for rows in [by_file, read_all_as(in_order("spark/*"))] {
        assert_eq!(rows.map(|row| row.0).to_vec().await?, TEXTS);
    }
    Ok(())
}

#[tokio::test]
async fn folders_give_the_columns_that_are_asked_for_by_name() -> Result<()> {
    let hive = || in_order("hive/**/*.parquet");
    let rows =
        read_all_as::<Labelled<u8>>(hive()).map(|row| (row.text, row.label)).to_vec().await?;
    assert_eq!(rows, Vec::from_iter(TEXTS.map(String::from).into_iter().zip([0, 0, 1, 1])));
    let texts = read_all_as::<Labelled<String>>(hive()).map(|row| row.label).to_vec().await?;
    assert_eq!(texts, ["0", "0", "1", "1"]);

    let both = Reader::new().columns(["label", "text"]);
    assert_eq!(
        both.read_all_as::<Value>(hive()).to_vec().await?[2],
        json!({"label": 1, "text": "fern 10"})
    );
    assert!(first(both.read_all(hive())).await.names().eq(["label", "text"]));
    assert!(first(read_all(hive())).await.names().eq(["text"]));
    for tables in [both.read_all(hive()), read_all(hive())] {
        let table = first(tables.clone().shuffle_rows(4, 4, 1)).await;
        let labels = table.array::<String>("text")?.mapv(|text| f32::from(text.len() == 7));
        assert_eq!(table.array::<f32>("label")?, labels);
        assert_eq!(table.matrix::<f32>(["label"])?.column(0), labels);
        assert_eq!(
            tables.unbatch().try_map(|row| row.get::<i8>("label")).to_vec().await?,
            [0, 0, 1, 1]
        );
        assert_eq!(table.array::<f32>("other").unwrap_err().kind(), InvalidInput);
    }
    let alone = Reader::new().columns(["label"]).read_all(hive());
    assert_eq!(first(alone).await.array::<bool>("label")?, array![false, false, true, true]);
    Ok(())
}

#[tokio::test]
async fn a_folder_may_hold_a_null_or_an_escape_and_never_hides_a_stored_column() -> Result<()> {
    let root = tempfile::tempdir()?;
    let folder = root.path().join("id=9/gap=__HIVE_DEFAULT_PARTITION__/day=10%3A30");
    std::fs::create_dir_all(&folder)?;
    std::fs::write(folder.join("0.parquet"), encode(numbered(2), groups_of(1)))?;
    let reader = Reader::new().columns(["gap", "id", "day"]);
    let rows = reader.read_as::<(Option<String>, u8, String)>(folder.join("0.parquet"));
    assert_eq!(rows.to_vec().await?, [(None, 0, "10:30".into()), (None, 1, "10:30".into())]);
    let error = first(reader.read(folder.join("0.parquet"))).await.array::<i64>("day").unwrap_err();
    assert!(error.to_string().contains("the folder's value \"10:30\""), "{error}");
    Ok(())
}

#[tokio::test]
async fn whole_floats_are_integers_while_they_are_exact() -> Result<()> {
    let rows = read_as::<Labelled<Option<u8>>>(fixture("float_labels.parquet"));
    assert_eq!(rows.map(|row| row.label).to_vec().await?, [Some(1), None, Some(0)]);
    let table = first(read(fixture("float_labels.parquet"))).await;
    assert_eq!(table.array::<Option<i64>>("label")?, array![Some(1), None, Some(0)]);

    let single: ArrayRef = Arc::new(Float32Array::from(vec![2f32.powi(24)]));
    for ids in [single, Arc::new(Float64Array::from(vec![2f64.powi(53)]))] {
        let (_folder, path) = store(&encode(vec![("id", ids)], groups_of(1)));
        let error = first(read(path)).await.array::<i64>("id").unwrap_err();
        assert!(error.to_string().contains("last digits"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn far_dates_never_wrap() -> Result<()> {
    let times =
        |reader: Reader| reader.read_as::<(i64,)>(fixture("int96.parquet")).map(|row| row.0);
    let in_unit = times(Reader::new().timestamps(TimeUnit::Microseconds)).to_vec().await?;
    assert_eq!(in_unit, [1_714_521_600_000_000, 253_402_214_400_000_000, -11_676_096_000_000_000]);
    assert_eq!(times(Reader::new()).ignore_errors().to_vec().await?, [1_714_521_600_000_000_000]);

    let table = first(read(fixture("int96.parquet"))).await;
    let errors = [
        table.array::<Option<i64>>(table.names().next().unwrap()).unwrap_err(),
        read_as::<Value>(fixture("int96.parquet")).to_vec().await.unwrap_err(),
    ];
    for error in errors {
        assert_eq!((error.kind(), error.record()), (BadElement, Some(1)));
        assert!(error.to_string().contains("TimeUnit::Microseconds"), "{error}");
    }
    Ok(())
}

#[tokio::test]
async fn timestamps_come_in_one_unit_on_request() -> Result<()> {
    let table =
        first(Reader::new().timestamps(TimeUnit::Nanoseconds).read_all(in_order("units/*"))).await;
    let counts = table.array::<i64>(table.names().next().unwrap())?;
    assert_eq!(counts, array![1_714_521_600_000_000_000, 1_714_608_000_000_000_000]);

    let lists = [Some([Some(-1), None, Some(2_999)])];
    let mut columns = numbered(1);
    columns.push((
        "times",
        Arc::new(ListArray::from_iter_primitive::<TimestampMillisecondType, _, _>(lists)),
    ));
    let (_folder, path) = store(&encode(columns, groups_of(1)));
    let reader = Reader::new().columns(["times", "name"]).timestamps(TimeUnit::Seconds);
    assert_eq!(
        reader.read_as::<Value>(path).to_vec().await?,
        [json!({"times": [-1, null, 2], "name": "row 0"})]
    );
    Ok(())
}

/// The file with another description of each column in its footer.
fn described(
    file: Vec<u8>,
    change: fn(ColumnChunkMetaDataBuilder, i64) -> ColumnChunkMetaDataBuilder,
) -> Vec<u8> {
    let mut metadata = ParquetMetaDataReader::new()
        .parse_and_finish(&Bytes::from(file.clone()))
        .unwrap()
        .into_builder();
    for mut group in metadata.take_row_groups() {
        for column in group.columns_mut() {
            let start = column.byte_range().0 as i64;
            *column = change(column.clone().into_builder(), start).build().unwrap();
        }
        metadata = metadata.add_row_group(group);
    }
    let mut file = file;
    ParquetMetaDataWriter::new(&mut file, &metadata.build()).finish().unwrap();
    file
}

#[tokio::test]
async fn odd_footers_are_read() -> Result<()> {
    let numbers = read_as::<(i32,)>(fixture("vendor_field.parquet")).map(|row| row.0);
    assert_eq!(numbers.to_vec().await?, [0, 1, 2, 3, 4]);

    for has_dictionary in [false, true] {
        let how = groups_of(2)
            .set_dictionary_enabled(has_dictionary)
            .set_compression(Compression::SNAPPY);
        let (_folder, path) = store(&described(encode(numbered(3), how), |column, start| {
            column.set_dictionary_page_offset(Some(0)).set_data_page_offset(start)
        }));
        assert_eq!(
            first(read(path)).await.array::<String>("name")?.to_vec(),
            ["row 0", "row 1", "row 2"]
        );
    }
    Ok(())
}

#[tokio::test]
async fn lzo_and_encrypted_columns_cannot_be_skipped() {
    let lzo = described(encode(numbered(3), groups_of(2)), |column, _| {
        column.set_compression_codec(CompressionCodec::LZO)
    });
    let encrypted = include_bytes!("data/encrypted_column.parquet");
    for (file, cause) in [(&lzo[..], "LZO"), (encrypted, "`secret` is encrypted")] {
        let (_folder, path) = store(file);
        let error = read(path).ignore_errors().to_vec().await.unwrap_err();
        assert!(error.kind() == InvalidInput && error.to_string().contains(cause), "{error}");
    }
    let (_folder, path) = store(encrypted);
    let open = first(Reader::new().columns(["open"]).read(path)).await;
    assert_eq!(open.array::<i64>("open").unwrap(), array![1, 2]);
}

#[cfg(feature = "arrow-60")]
#[tokio::test]
async fn arrow_gets_the_usual_types_for_text_and_bytes() {
    use arrow_array::{BinaryArray, StringArray, cast::AsArray};

    let mut columns = numbered(4);
    columns.push((
        "blob",
        Arc::new(BinaryArray::from_iter([Some(b"a"), Some(b"b"), None, Some(b"d")])),
    ));
    let (_folder, path) = store(&encode(columns, groups_of(4)));
    let batch = first(read(path).rebatch(2).skip(1)).await.into_arrow_60();
    assert_eq!(batch["name"].as_string::<i32>(), &StringArray::from(vec!["row 2", "row 3"]));
    assert_eq!(batch["blob"].as_binary::<i32>(), &BinaryArray::from_iter([None, Some(b"d")]));
}
