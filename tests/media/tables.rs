//! Parquet files for the tests to read.

use std::{path::PathBuf, sync::Arc};

use arrow_array::{ArrayRef, Int64Array, ListArray, RecordBatch, StringArray, types::Float32Type};
use parquet::{
    arrow::ArrowWriter,
    file::properties::{WriterProperties, WriterPropertiesBuilder},
};
use tempfile::TempDir;

/// `id` counts from 0, `name` is `row {id}`, and `pair` is `[id, -id]`.
pub(crate) fn numbered(rows: i64) -> Vec<(&'static str, ArrayRef)> {
    let pairs = (0..rows).map(|id| Some([Some(id as f32), Some(-id as f32)]));
    vec![
        ("id", Arc::new(Int64Array::from_iter_values(0..rows))),
        ("name", Arc::new(StringArray::from_iter_values((0..rows).map(|id| format!("row {id}"))))),
        ("pair", Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(pairs))),
    ]
}

pub(crate) fn groups_of(rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder().set_max_row_group_row_count(Some(rows))
}

pub(crate) fn encode(columns: Vec<(&str, ArrayRef)>, how: WriterPropertiesBuilder) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(how.build())).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

pub(crate) fn store(bytes: &[u8]) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data.parquet");
    std::fs::write(&path, bytes).unwrap();
    (folder, path)
}

/// Where a column of a row group lies in `file`.
pub(crate) fn place(file: &[u8], group: usize, column: usize) -> std::ops::Range<usize> {
    let reader = parquet::file::metadata::ParquetMetaDataReader::new();
    let metadata = reader.parse_and_finish(&bytes::Bytes::copy_from_slice(file)).unwrap();
    let (start, len) = metadata.row_group(group).column(column).byte_range();
    start as usize..(start + len) as usize
}
