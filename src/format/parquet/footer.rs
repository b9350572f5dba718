//! The end of a file, which says what it holds and where.

use std::ops::Range;

use bytes::{Buf, Bytes};
use parquet::{
    arrow::{FieldLevels, ProjectionMask, parquet_to_arrow_field_levels},
    file::metadata::{
        ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
    },
};

use super::{contain, damaged, table::no_column, thrift::Cursor};
use crate::{Error, Result, storage::File};

/// The first request is this long, which holds most footers.
const TAIL: u64 = 64 << 10;
/// The parquet crate recurses on a schema, and a stack overflow cannot be caught.
const MOST_NESTING: usize = 64;

/// Which columns to read.
#[derive(Clone)]
pub(super) enum Choice {
    All,
    Named(Vec<String>),
    /// Those of a struct's fields that the file has. Serde decides whether the rest may be missing.
    Fields(&'static [&'static str]),
}

pub(super) struct Footer {
    pub(super) metadata: ParquetMetaData,
    pub(super) levels: FieldLevels,
    /// The stored columns that make up the chosen ones, in the file's order.
    pub(super) leaves: Vec<usize>,
    /// For each chosen column, its place among the decoded ones.
    pub(super) order: Vec<usize>,
    /// Where the pages end.
    start: u64,
}

/// The bytes of a file's footer, and where they start.
pub(super) async fn fetch(file: &File, limit: u64) -> Result<(Bytes, u64)> {
    let size = file.load_size().await?;
    let from = size.saturating_sub(TAIL);
    let tail = file.read_range(from..size).await?;
    let len = match tail.last_chunk::<8>().map(|end| end.split_at(4)) {
        Some((mut len, b"PAR1")) => u64::from(len.get_u32_le()),
        Some((_, b"PARE")) => {
            return Err(Error::damaged("this file is encrypted: decrypt it first"));
        }
        _ => return Err(not_parquet(&file.read_range(0..size.min(16)).await?)),
    };
    let Some(start) = (size - 8).checked_sub(len) else {
        return Err(damaged(format!("its footer claims {len} of its {size} bytes")));
    };
    check_size("the footer", len, limit)?;
    let footer = match start.checked_sub(from) {
        Some(offset) => tail.slice(offset as usize..tail.len() - 8),
        None => file.read_range(start..size - 8).await?,
    };
    Ok((footer, start))
}

fn not_parquet(head: &[u8]) -> Error {
    let found = match head {
        [b'P', b'A', b'R', b'1', ..] => return damaged("it is cut short, and has lost its footer"),
        [] => "an empty file".into(),
        [0x1F, 0x8B, ..] | [0x28, 0xB5, 0x2F, 0xFD, ..] => {
            "a file that is compressed as a whole: decompress it, since Parquet is read in ranges"
                .into()
        }
        _ => format!("a file that starts \"{}\"", head.escape_ascii()),
    };
    Error::damaged(format!("expected Parquet, and found {found}"))
}

fn check_size(what: &str, size: u64, limit: u64) -> Result<()> {
    if size <= limit {
        return Ok(());
    }
    Err(Error::damaged(format!(
        "{what} takes {size} bytes, and the limit is {limit}: choose fewer columns, write smaller \
         row groups, or raise `max_row_group_bytes`"
    )))
}

impl Footer {
    pub(super) fn parse(bytes: &[u8], start: u64, choice: &Choice) -> Result<Self> {
        check_structure(bytes)?;
        let options = ParquetMetaDataOptions::new()
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let metadata =
            contain(|| ParquetMetaDataReader::decode_metadata_with_options(bytes, Some(&options)))?;
        let schema = metadata.file_metadata().schema_descr();
        let names = || schema.root_schema().get_fields().iter().map(|field| field.name());
        let chosen: Vec<_> = match choice {
            Choice::All => (0..names().len()).collect(),
            Choice::Named(wanted) => {
                let find = |name: &String| {
                    names().position(|known| known == name).ok_or_else(|| no_column(name, names()))
                };
                wanted.iter().map(find).collect::<Result<_>>()?
            }
            Choice::Fields(fields) => {
                let known = names().enumerate().filter(|(_, name)| fields.contains(name));
                let chosen: Vec<_> = known.map(|(index, _)| index).collect();
                if chosen.is_empty() {
                    return Err(no_column(fields.first().unwrap_or(&""), names()));
                }
                chosen
            }
        };
        let mut sorted = chosen.clone();
        sorted.sort_unstable();
        let order =
            chosen.iter().map(|root| sorted.partition_point(|other| other < root)).collect();
        let mask = ProjectionMask::roots(schema, sorted);
        let leaves = (0..schema.num_columns()).filter(|&leaf| mask.leaf_included(leaf)).collect();
        let levels = contain(|| parquet_to_arrow_field_levels(schema, mask, None))?;
        Ok(Self { metadata, levels, leaves, order, start })
    }

    /// The number of rows in each row group.
    pub(super) fn rows(&self) -> Result<Vec<u64>> {
        let groups = self.metadata.row_groups().iter();
        let rows: Option<Vec<u64>> = groups.map(|group| group.num_rows().try_into().ok()).collect();
        let total =
            |rows: &[u64]| rows.iter().try_fold(0i64, |sum, &n| sum.checked_add_unsigned(n));
        // Some writers leave the total at zero.
        let stated = self.metadata.file_metadata().num_rows();
        rows.filter(|rows| total(rows).is_some_and(|total| total == stated || stated == 0))
            .ok_or_else(|| damaged(format!("its row groups do not add up to its {stated} rows")))
    }

    /// Where the chosen columns of a row group lie, and their size when decompressed.
    pub(super) fn locate(&self, group: usize, limit: u64) -> Result<(Vec<Range<u64>>, u64)> {
        let (mut ranges, mut stored, mut size) = (Vec::new(), 0u64, 0u64);
        for &leaf in &self.leaves {
            let column = self.metadata.row_group(group).columns().get(leaf);
            let range = column.filter(|column| column.file_path().is_none()).and_then(|column| {
                let start = column.dictionary_page_offset().unwrap_or(column.data_page_offset());
                let [start, len, full] =
                    [start, column.compressed_size(), column.uncompressed_size()]
                        .map(|number| u64::try_from(number).ok());
                size = size.saturating_add(full?);
                Some(start?..start? + len?).filter(|range| range.end <= self.start)
            });
            let outside =
                || damaged(format!("a column of row group {group} lies outside the file"));
            let range = range.ok_or_else(outside)?;
            stored = stored.saturating_add(range.end - range.start);
            ranges.push(range);
        }
        if stored > self.start || ranges.is_empty() {
            return Err(damaged(format!(
                "the columns of row group {group} overlap or are missing"
            )));
        }
        check_size(&format!("row group {group}"), size.max(stored), limit)?;
        Ok((ranges, size))
    }
}

/// Checks that every list in the footer is as long as it claims, and that the schema is shallow.
pub(super) fn check_structure(bytes: &[u8]) -> Result<()> {
    // For each group of columns that is open, how many of its children are still to come.
    let (mut open, mut children, mut deepest) = (Vec::new(), 0, 0);
    let walked = Cursor(bytes).walk(&mut |field, value| match (field, value) {
        ([2, 5], Some(count)) => children = count,
        ([2], None) => {
            while open.pop_if(|left| *left <= 0).is_some() {}
            open.last_mut().into_iter().for_each(|left| *left -= 1);
            open.push(std::mem::take(&mut children));
            deepest = deepest.max(open.len());
        }
        _ => {}
    });
    walked.ok_or_else(|| damaged("its footer is invalid"))?;
    if deepest > MOST_NESTING {
        return Err(Error::damaged(format!(
            "the schema nests {deepest} levels, and at most {MOST_NESTING} are read: flatten it"
        )));
    }
    Ok(())
}
