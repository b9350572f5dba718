//! Columns whose values come from the folders of a row's file.
//!
//! They are the only dictionary arrays in a table, which marks their text as having no type yet.

use std::{ops::Range, sync::Arc};

use arrow_array::{ArrayRef, builder::StringDictionaryBuilder, types::Int32Type};
use foldhash::HashMap;

use super::origins::Origins;
use crate::format::hive::Partition;

/// The column `name` of these rows, if every one of their files has such a folder.
pub(super) fn column(name: &str, origins: &Origins, rows: Range<usize>) -> Option<ArrayRef> {
    let mut partitions = HashMap::default();
    let mut values = StringDictionaryBuilder::<Int32Type>::with_capacity(rows.len(), 1, 16);
    for row in rows {
        let file = origins.of(row).0;
        let partition = partitions.entry(file.as_ptr()).or_insert_with(|| Partition::of(file));
        values.append_option(partition.get(name)?);
    }
    Some(Arc::new(values.finish()))
}
