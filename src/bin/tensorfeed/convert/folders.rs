//! Columns that stand in a file's path, as in `label=1/part-0.parquet`.

use std::{collections::HashMap, path::is_separator};

use percent_encoding::percent_decode_str;
use tensorfeed::storage::File;

use crate::{Result, value::Value};

/// The names and values, innermost first, as they are written.
fn pairs(path: &str) -> impl Iterator<Item = (&str, &str)> {
    path.rsplit(is_separator).skip(1).filter_map(|folder| folder.split_once('='))
}

/// Shards have no such folders, so what tells the files apart would be gone.
pub(super) fn refuse_to_lose(files: &[File]) -> Result {
    let mut first = HashMap::new();
    let mut all = files.iter().flat_map(|file| pairs(file.path()));
    match all.find(|&(name, value)| *first.entry(name).or_insert(value) != value) {
        Some((name, _)) => Err(format!(
            "the column `{name}` stands only in folders' names: list the columns to keep in \
             --columns, with or without it"
        )
        .into()),
        None => Ok(()),
    }
}

/// Adds those of `columns` that the record lacks and its path has, as the Parquet reader does.
pub(super) fn complete(fields: &mut Vec<(String, Value)>, columns: &[String], path: &str) {
    for (name, written) in pairs(path).filter(|_| !columns.is_empty()) {
        let [name, text] =
            [name, written].map(|text| percent_decode_str(text).decode_utf8_lossy().into_owned());
        if columns.contains(&name) && fields.iter().all(|(own, _)| *own != name) {
            let value = match text.parse::<i64>() {
                _ if text == "__HIVE_DEFAULT_PARTITION__" => Value::Null,
                Ok(int) if int.to_string() == text => Value::Int(int.into()),
                _ => Value::Text(text),
            };
            fields.push((name, value));
        }
    }
}
