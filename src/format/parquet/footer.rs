//! The end of a file, which says what it holds and where.

use std::ops::Range;

use bytes::{Buf, Bytes};
use parquet::{
    basic::CompressionCodec,
    file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader},
    schema::types::SchemaDescPtr,
};

use super::{
    damage::{contain, damaged},
    projection::Projection,
    thrift::{BINARY, Cursor, I32, I64, Keep, LIST, STRUCT},
};
use crate::{
    Error, Result,
    engine::task,
    format::reader::{Compression, HEAD, refuse_foreign},
    storage::File,
};

/// The most bytes of a footer or a row group, unless the reader says otherwise.
pub(super) const DEFAULT_LIMIT: u64 = 4 << 30;
/// The first request is this long, which holds most footers.
const TAIL: u64 = 64 << 10;
/// The parquet crate recurses on a schema, and a stack overflow cannot be caught.
const MOST_NESTING: usize = 64;

/// Only what reading needs, since a dataset holds one for each of its files.
pub(super) struct Footer {
    pub(super) schema: SchemaDescPtr,
    /// Those that have rows.
    pub(super) groups: Vec<RowGroup>,
    /// Where the pages end.
    pages_end: u64,
    /// The stored columns that are encrypted, under a footer that is not.
    encrypted: Vec<usize>,
    pub(super) checksum: u32,
}

pub(super) struct RowGroup {
    /// Its number and its rows in the file.
    number: usize,
    pub(super) rows: Range<u64>,
    /// One for each stored column. `None` for one that cannot be in this file.
    columns: Vec<Option<ColumnChunk>>,
}

impl RowGroup {
    /// The bytes of a row when decompressed, and at least 1.
    pub(super) fn row_bytes(&self) -> u64 {
        let sizes = self.columns.iter().flatten().map(|column| column.size as u64);
        (sizes.fold(0, u64::saturating_add) / (self.rows.end - self.rows.start)).max(1)
    }
}

/// One stored column of a row group.
#[derive(Clone)]
pub(super) struct ColumnChunk {
    pub(super) bytes: Range<u64>,
    /// Its size when decompressed, and the number of its values.
    pub(super) size: i64,
    pub(super) values: i64,
    pub(super) codec: CompressionCodec,
    pub(super) has_dictionary: bool,
}

impl ColumnChunk {
    fn new(column: &ColumnChunkMetaData) -> Option<Self> {
        // Some writers give 0 for a dictionary that is absent, or that the first page is.
        let dictionary = column.dictionary_page_offset().filter(|&offset| offset != 0);
        let start = dictionary.unwrap_or(column.data_page_offset());
        let [start, len] = [start, column.compressed_size()].map(|n| u64::try_from(n).ok());
        let chunk = Self {
            bytes: start?..start? + len?,
            size: column.uncompressed_size(),
            values: column.num_values(),
            codec: column.compression_codec(),
            has_dictionary: dictionary.is_some(),
        };
        (column.file_path().is_none() && chunk.size >= 0).then_some(chunk)
    }
}

/// The bytes of a file's footer, and where they start.
async fn fetch(file: &File, limit: u64) -> Result<(Bytes, u64)> {
    let size = file.load_size().await?;
    let from = size.saturating_sub(TAIL);
    let tail = file.read_range(from..size).await?;
    let len = match tail.last_chunk::<8>().map(|end| end.split_at(4)) {
        Some((mut len, b"PAR1")) => u64::from(len.get_u32_le()),
        Some((_, b"PARE")) => {
            return Err(Error::invalid("this file is encrypted: decrypt it first"));
        }
        _ => return Err(not_parquet(&file.read_range(0..size.min(HEAD as u64)).await?)),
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
    if head.starts_with(b"PAR1") {
        return damaged("it is cut short, and has lost its footer");
    }
    match refuse_foreign(head).and_then(|()| Compression::detect(head)) {
        Err(foreign) => foreign,
        Ok(Compression::None) if head.is_empty() => {
            Error::damaged("expected Parquet, and found an empty file")
        }
        Ok(Compression::None) => Error::damaged(format!(
            "expected Parquet, and found a file that starts \"{}\"",
            head[..head.len().min(16)].escape_ascii()
        )),
        Ok(_) => Error::invalid(
            "the file is compressed as a whole: decompress it, since Parquet is read in ranges",
        ),
    }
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
    pub(super) async fn load(file: &File, limit: u64) -> Result<Self> {
        let (bytes, pages_end) = fetch(file, limit).await?;
        file.check_entry()?;
        task::offload(move || Self::parse(&bytes, pages_end)).await?
    }

    fn parse(bytes: &[u8], pages_end: u64) -> Result<Self> {
        let encrypted = check_structure(bytes)?;
        let needed = needed_fields(bytes).ok_or_else(|| damaged("its footer is invalid"))?;
        let metadata = contain(|| ParquetMetaDataReader::decode_metadata(&needed))?;
        let stated = metadata.file_metadata().num_rows();
        let misfit = || damaged(format!("its row groups do not add up to its {stated} rows"));
        let (mut groups, mut total) = (Vec::new(), 0i64);
        for (number, group) in metadata.row_groups().iter().enumerate() {
            let first = total;
            total = first
                .checked_add(group.num_rows())
                .filter(|&end| end >= first)
                .ok_or_else(misfit)?;
            if total > first {
                let columns = group.columns().iter().map(ColumnChunk::new).collect();
                groups.push(RowGroup { number, rows: first as u64..total as u64, columns });
            }
        }
        // Some writers leave the total at zero.
        if total != stated && stated != 0 {
            return Err(misfit());
        }
        let schema = metadata.file_metadata().schema_descr_ptr();
        Ok(Self { schema, groups, pages_end, encrypted, checksum: crc_fast::crc32_iscsi(bytes) })
    }

    /// The row groups that hold some of `rows`.
    pub(super) fn groups_of(&self, rows: &Range<u64>) -> &[RowGroup] {
        let later =
            &self.groups[self.groups.partition_point(|group| group.rows.end <= rows.start)..];
        &later[..later.partition_point(|group| group.rows.start < rows.end && !rows.is_empty())]
    }

    /// The chosen columns that a row group stores, and their size when decompressed.
    pub(super) fn locate(
        &self,
        RowGroup { number, columns, .. }: &RowGroup,
        Projection { leaves, folders, .. }: &Projection,
        limit: u64,
    ) -> Result<(Vec<ColumnChunk>, u64)> {
        let (mut chunks, mut stored, mut size) = (Vec::new(), 0u64, 0u64);
        for &leaf in leaves {
            if self.encrypted.contains(&leaf) {
                let name = self.schema.column(leaf).path().string();
                let advice = "decrypt the file, or choose other columns";
                return Err(Error::invalid(format!("the column `{name}` is encrypted: {advice}")));
            }
            let chunk = columns.get(leaf).cloned().flatten();
            let Some(chunk) = chunk.filter(|chunk| chunk.bytes.end <= self.pages_end) else {
                return Err(damaged(format!(
                    "a column of row group {number} lies outside the file"
                )));
            };
            if chunk.codec == CompressionCodec::LZO {
                return Err(Error::invalid(
                    "a column is compressed with LZO: write the file again with zstd or snappy",
                ));
            }
            stored = stored.saturating_add(chunk.bytes.end - chunk.bytes.start);
            size = size.saturating_add(chunk.size as u64);
            chunks.push(chunk);
        }
        if stored > self.pages_end || (chunks.is_empty() && folders.is_empty()) {
            return Err(damaged(format!(
                "the columns of row group {number} overlap or are missing"
            )));
        }
        check_size(&format!("row group {number}"), size.max(stored), limit)?;
        Ok((chunks, size))
    }
}

/// The footer with only what reading needs. The parquet crate takes a field for what its number
/// says, whatever its type, and vendors have used numbers that the format assigned later.
pub(super) fn needed_fields(bytes: &[u8]) -> Option<Vec<u8>> {
    Cursor(bytes).prune(&|field, kind| match (field, kind) {
        // The version, the schema and the number of rows.
        ([1], I32) | ([2], LIST) | ([3], I64) => Keep::All,
        // Row groups, their columns, and the description of each.
        ([4] | [4, 1], LIST) | ([4, 1, 3], STRUCT) => Keep::Part,
        ([4, 2 | 3] | [4, 1, 2], I64) | ([4, 1, 1], BINARY) => Keep::All,
        // Its type, encodings, path, codec, sizes and offsets.
        ([4, 1, 3, 1..=7 | 9], _) | ([4, 1, 3, 11], I64) => Keep::All,
        _ => Keep::Nothing,
    })
}

/// Checks that every list in the footer is as long as it claims, and that the schema is shallow.
/// Returns the encrypted columns of the first row group.
pub(super) fn check_structure(bytes: &[u8]) -> Result<Vec<usize>> {
    let (mut encrypted, mut column, mut is_first_group) = (Vec::new(), 0, true);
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
        ([4, 1, 8, 1 | 2], None) if is_first_group => encrypted.push(column),
        ([4, 1], None) => column += 1,
        ([4], None) => is_first_group = false,
        _ => {}
    });
    walked.ok_or_else(|| damaged("its footer is invalid"))?;
    if deepest > MOST_NESTING {
        return Err(Error::damaged(format!(
            "the schema nests {deepest} levels, and at most {MOST_NESTING} are read: flatten it"
        )));
    }
    Ok(encrypted)
}
