//! Columns whose values stand in a file's path, as in `label=1/part-0.parquet`.

use std::path::is_separator;

use percent_encoding::percent_decode_str;

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// The keys and values of one file's folders, innermost first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Partition(Vec<(String, Option<String>)>);

impl Partition {
    pub(crate) fn of(path: &str) -> Self {
        let unescape = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let pairs = path.rsplit(is_separator).skip(1).filter_map(|folder| folder.split_once('='));
        let entry = |(key, value)| (unescape(key), (value != NULL).then(|| unescape(value)));
        Self(pairs.map(entry).collect())
    }

    /// The text of a column, or `Some(None)` for a null. It has the type that it is asked for as.
    pub(crate) fn get(&self, name: &str) -> Option<Option<&str>> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_deref())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
