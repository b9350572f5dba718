//! Columns as arrays, and rows as serde types.

use std::{collections::BTreeMap, fmt::Debug, sync::Arc};

use arrow_array::{
    builder::{Int32Builder, ListBuilder, MapBuilder, StringBuilder},
    types::{Int8Type, Int32Type},
    *,
};
use bytes::Bytes;
use ndarray::array;
use serde::Deserialize;
use serde_json::json;
use tensorfeed::{
    ErrorKind::{self, BadElement, InvalidInput},
    Result,
    parquet::{self, Reader, Table},
    prelude::*,
};

use crate::tables::{encode, groups_of, numbered, store};

fn assorted() -> Vec<u8> {
    let lists = |rows: [Option<Vec<Option<i32>>>; 3]| {
        Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(rows))
    };
    let mut nested = ListBuilder::new(ListBuilder::new(Int32Builder::new()));
    let mut map = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for row in 0..3 {
        nested.append_value((0..row).map(|len| Some(vec![Some(row); len as usize + 1])));
        map.keys().append_value("k");
        map.values().append_value(row);
        map.append(true).unwrap();
    }
    let cents = Decimal128Array::from(vec![150, -5, 0]).with_precision_and_scale(9, 2).unwrap();
    let image = StructArray::try_from(vec![(
        "bytes",
        Arc::new(BinaryArray::from_vec(vec![b"ok", b"", b"\xFF"])) as ArrayRef,
    )]);
    let columns: Vec<(_, ArrayRef)> = vec![
        ("int", Arc::new(Int64Array::from(vec![1, -2, (1 << 24) + 1]))),
        ("big", Arc::new(UInt64Array::from(vec![0, 1 << 63, u64::MAX]))),
        ("float", Arc::new(Float64Array::from(vec![0.1, f64::INFINITY, 1e300]))),
        ("flag", Arc::new(BooleanArray::from(vec![true, false, true]))),
        ("gap", Arc::new(Int16Array::from(vec![Some(1), Some(2), None]))),
        ("kind", Arc::new(DictionaryArray::<Int8Type>::from_iter(["cat", "dog", "cat"]))),
        ("price", Arc::new(cents)),
        ("time", Arc::new(TimestampMillisecondArray::from(vec![5, 6, 7]).with_timezone("UTC"))),
        ("list", lists([Some(vec![Some(1), Some(2)]), Some(vec![]), Some(vec![Some(300)])])),
        ("holes", lists([Some(vec![Some(1)]), None, Some(vec![None])])),
        ("nested", Arc::new(nested.finish())),
        ("map", Arc::new(map.finish())),
        ("image", Arc::new(image.unwrap())),
    ];
    encode(columns, groups_of(2))
}

async fn table(file: &[u8]) -> Table {
    let (_folder, path) = store(file);
    parquet::read(path).try_next().await.unwrap().unwrap()
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, kind: ErrorKind, row: Option<u64>, words: &str) {
    let error = result.unwrap_err();
    assert_eq!((error.kind(), error.record()), (kind, row), "{error}");
    assert!(error.file().unwrap().ends_with("data.parquet"));
    assert!(error.to_string().contains(words), "{error}");
}

#[tokio::test]
async fn single_values_convert_where_nothing_is_lost() -> Result<()> {
    let t = table(&assorted()).await;
    assert_eq!(t.array::<i32>("int")?, array![1, -2, 16_777_217]);
    assert_eq!(t.array::<f64>("int")?, array![1.0, -2.0, 16_777_217.0]);
    assert_eq!(t.array::<u64>("big")?[2], u64::MAX);
    assert_eq!(t.array::<f64>("float")?, array![0.1, f64::INFINITY, 1e300]);
    assert_eq!(t.array::<u8>("flag")?, array![1, 0, 1]);
    assert_eq!(t.array::<Option<f32>>("gap")?, array![Some(1.0), Some(2.0), None]);
    assert_eq!(t.array::<String>("kind")?.to_vec(), ["cat", "dog", "cat"]);
    assert_eq!(t.array::<Bytes>("kind")?[1], "dog");
    assert_eq!(t.array::<f32>("price")?, array![1.5, -0.05, 0.0]);
    assert_eq!(t.array::<String>("price")?[0], "1.50");
    assert_eq!(t.array::<i64>("time")?, array![5, 6, 7]);
    Ok(())
}

#[tokio::test]
async fn nulls_and_lossy_casts_name_the_row_and_the_column() {
    let t = table(&assorted()).await;
    assert_fails(
        t.array::<i16>("gap"),
        BadElement,
        Some(2),
        "`gap`, found a null: ask for `Option",
    );
    assert_fails(t.array::<u32>("int"), BadElement, Some(1), "-2 does not fit in `u32`");
    assert_fails(t.array::<f32>("int"), BadElement, Some(2), "16777217 does not fit in `f32`");
    assert_fails(t.array::<f64>("big"), BadElement, Some(2), "does not fit");
    assert_fails(t.array::<f32>("float"), BadElement, Some(2), "1e300 does not fit");
    assert_fails(t.ragged::<u8>("list"), BadElement, Some(2), "300 does not fit");
    assert_fails(t.ragged::<i32>("holes"), BadElement, Some(1), "null");
    assert_fails(t.matrix::<i32>(["list"]), BadElement, Some(1), "0 values after one of 2");
    assert_fails(t.array::<i64>("float"), InvalidInput, Some(0), "0.1 cannot be read as `i64`");
    assert_fails(t.array::<f32>("kind"), InvalidInput, Some(0), "the text \"cat\"");
    assert_fails(t.array::<i32>("list"), InvalidInput, None, "`ragged`");
    assert_fails(t.ragged::<i32>("int"), InvalidInput, None, "`array`");
    assert_fails(t.array::<i32>("map"), InvalidInput, None, "`read_as`");
    assert_fails(
        t.array::<i32>("Int"),
        InvalidInput,
        None,
        "no column `Int`: choose from [\"int\"",
    );
}

#[tokio::test]
async fn lists_are_ragged_or_side_by_side() -> Result<()> {
    let t = table(&assorted()).await;
    assert_eq!(t.ragged::<i64>("list")?.rows().collect::<Vec<_>>(), [&[1, 2][..], &[], &[300]]);
    let holes = t.ragged::<Option<i32>>("holes")?;
    assert_eq!(holes.rows().collect::<Vec<_>>(), [&[Some(1)][..], &[], &[None]]);
    let nested = t.ragged::<i32>("nested")?;
    assert_eq!(nested.values(), [1, 2, 2, 2]);
    assert_eq!(nested.nested_row_splits(), [vec![0, 0, 1, 3], vec![0, 1, 2, 4]]);

    // The last table is a slice from the middle of a row group.
    let (_folder, path) = store(&encode(numbered(6), groups_of(3)));
    let last = Reader::new().batch_size(2).read(path).to_vec().await?.remove(2);
    assert_eq!(last.matrix::<f32>(["pair"])?, array![[4.0, -4.0], [5.0, -5.0]]);
    assert_eq!(last.matrix::<f32>(["pair", "id"])?, array![[4.0, -4.0, 4.0], [5.0, -5.0, 5.0]]);
    assert_fails(last.matrix::<u8>(["pair"]), BadElement, Some(4), "-4.0 does not fit");
    Ok(())
}

#[tokio::test]
async fn rows_become_serde_types() -> Result<()> {
    #[derive(Debug, Deserialize, PartialEq)]
    #[serde(rename_all = "lowercase")]
    enum Kind {
        Cat,
        Dog,
    }
    #[derive(Debug, Deserialize, PartialEq)]
    struct Image<B> {
        bytes: B,
    }
    #[derive(Debug, Deserialize, PartialEq)]
    struct Row {
        kind: Kind,
        #[serde(rename = "gap")]
        count: Option<u8>,
        price: f32,
        nested: Vec<Vec<i64>>,
        map: BTreeMap<String, u8>,
        image: Image<Vec<u8>>,
        absent: Option<bool>,
    }

    let (_folder, path) = store(&assorted());
    let expected = Row {
        kind: Kind::Cat,
        count: None,
        price: 0.0,
        nested: vec![vec![2], vec![2, 2]],
        map: [("k".into(), 2)].into(),
        image: Image { bytes: vec![255] },
        absent: None,
    };
    assert_eq!(parquet::read_as::<Row>(&path).to_vec().await?[2], expected);

    let tuples = Reader::new().columns(["image", "int"]).read_as::<(Image<Bytes>, i64)>(&path);
    assert_eq!(tuples.to_vec().await?[0], (Image { bytes: "ok".into() }, 1));
    let values =
        Reader::new().columns(["holes", "image", "price"]).read_as::<serde_json::Value>(&path);
    let last = json!({"holes": [null], "image": {"bytes": [255]}, "price": "0.00"});
    assert_eq!(values.to_vec().await?[2], last);
    Ok(())
}

#[tokio::test]
async fn a_row_that_does_not_fit_is_one_bad_element() {
    #[derive(Debug, Deserialize)]
    struct Row {
        int: u32,
    }
    let (_folder, path) = store(&assorted());
    let mut rows = parquet::read_as::<Row>(&path).map(|row| row.int);
    assert_eq!(rows.try_next().await.unwrap(), Some(1));
    assert_fails(rows.try_next().await, BadElement, Some(1), "in column `int`, the integer -2");
    assert_eq!(rows.try_next().await.unwrap(), Some(16_777_217));

    let mut short = Reader::new().columns(["int", "flag"]).read_as::<(i64,)>(&path);
    assert_fails(short.try_next().await, BadElement, Some(0), "invalid length 2");
}

#[cfg(feature = "arrow-60")]
#[tokio::test]
async fn a_table_is_an_arrow_batch() {
    let batch = table(&encode(numbered(5), groups_of(2))).await.into_arrow_60();
    assert_eq!(batch, RecordBatch::try_from_iter(numbered(5)).unwrap());
}
