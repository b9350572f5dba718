//! The pages of one column in one row group, checked before they are decoded.
//!
//! The parquet crate allocates whatever a page claims to need. Running out of memory cannot be
//! caught as a panic can, so each claim is first compared with what the footer says.

use bytes::{Buf, Bytes};
use crc_fast::CrcAlgorithm;
use parquet::{
    basic::{Encoding, Type},
    column::page::{Page, PageIterator, PageMetadata, PageReader},
    errors::{ParquetError, Result},
    file::{metadata::ColumnChunkMetaData, serialized_reader::SerializedPageReader},
    schema::types::ColumnDescPtr,
};

use super::{footer::ColumnChunk, thrift::Cursor};

/// Some writers understate a column's size, so a page up to this size is always believed.
const ALWAYS_BELIEVED: i64 = 4 << 20;

/// Checks every page's header and checksum, and returns the pages.
pub(super) fn open(
    descriptor: ColumnDescPtr,
    column: &ColumnChunk,
    data: Bytes,
    rows: usize,
) -> Result<Box<dyn PageIterator>> {
    let name = descriptor.path().string();
    let fail = |cause| ParquetError::General(format!("in column `{name}`, {cause}"));
    let width = match descriptor.physical_type() {
        Type::FIXED_LEN_BYTE_ARRAY => descriptor.type_length().into(),
        _ => 0,
    };
    if width > column.size.max(1 << 12) {
        return Err(fail(format!("a value claims {width} bytes")));
    }
    check_headers(&data, column.bytes.start, column.size, column.values).map_err(fail)?;
    let levels = [descriptor.max_rep_level(), descriptor.max_def_level()];
    let metadata = ColumnChunkMetaData::builder(descriptor)
        .set_compression_codec(column.codec)
        .set_dictionary_page_offset(column.has_dictionary.then_some(0))
        .set_total_compressed_size(data.len() as i64)
        .build()?;
    let pages =
        Pages { inner: SerializedPageReader::new(data.into(), &metadata, rows, None)?, levels };
    Ok(Box::new(Once(Some(Box::new(pages)))))
}

/// `data` lies at `start` in its file. The footer gives its full size and its number of values.
pub(super) fn check_headers(
    data: &[u8],
    start: u64,
    most_bytes: i64,
    most_values: i64,
) -> Result<(), String> {
    let (mut cursor, mut values) = (Cursor(data), 0i64);
    while !cursor.0.is_empty() {
        let at = start + (data.len() - cursor.0.len()) as u64;
        let (mut size, mut stored, mut checksum, mut negative) = (0, 0, None, false);
        let header = cursor.walk(&mut |field, value| {
            let Some(value) = value else { return };
            negative |= value < 0 && matches!(field, [2 | 3] | [5 | 8, 1]);
            match field {
                [2] => size = value,
                [3] => stored = value,
                [4] => checksum = Some(value as u32),
                [5 | 8, 1] => values = values.saturating_add(value),
                _ => {}
            }
        });
        let Some(body) = header.filter(|()| !negative).and_then(|()| cursor.take(stored as u64))
        else {
            return Err(format!("the page at byte {at} has an invalid header"));
        };
        if size > most_bytes.max(ALWAYS_BELIEVED) || values > most_values {
            return Err(format!("the page at byte {at} claims more than its whole column holds"));
        }
        let actual = || crc_fast::checksum(CrcAlgorithm::Crc32IsoHdlc, body) as u32;
        if checksum.is_some_and(|checksum| checksum != actual()) {
            return Err(format!("the page at byte {at} does not match its checksum"));
        }
    }
    Ok(())
}

struct Pages {
    inner: SerializedPageReader<Bytes>,
    /// The highest repetition and definition levels.
    levels: [i16; 2],
}

impl Pages {
    /// `None` if a count inside the page cannot be true.
    fn check(&self, page: &Page) -> Option<()> {
        let (mut cursor, most) = (Cursor(page.buffer()), u64::from(page.num_values()));
        let runs = match (page, page.encoding()) {
            (Page::DictionaryPage { buf, .. }, _) => {
                return (most <= buf.len() as u64 * 8).then_some(());
            }
            (_, Encoding::DELTA_LENGTH_BYTE_ARRAY) => 1,
            (_, Encoding::DELTA_BYTE_ARRAY) => 2,
            _ => return Some(()),
        };
        if let Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } = page {
            cursor.take(u64::from(*def_levels_byte_len) + u64::from(*rep_levels_byte_len))?;
        } else if let Page::DataPage { rep_level_encoding, def_level_encoding, .. } = page {
            for (highest, encoding) in
                self.levels.iter().zip([rep_level_encoding, def_level_encoding])
            {
                let len = match (highest, encoding) {
                    (..=0, _) => 0,
                    (_, Encoding::RLE) => cursor.take(4)?.get_u32_le().into(),
                    _ => (most * u64::from(highest.ilog2() + 1)).div_ceil(8),
                };
                cursor.take(len)?;
            }
        }
        // A page of nulls may hold no lengths at all.
        if cursor.0.is_empty() {
            return Some(());
        }
        if runs == 2 {
            skip_deltas(&mut cursor, most)?;
        }
        delta_header(&mut cursor, most).map(drop)
    }
}

/// The values in a block, the miniblocks in a block, and the count, which may be at most `most`.
fn delta_header(cursor: &mut Cursor<'_>, most: u64) -> Option<[u64; 3]> {
    let [block, miniblocks, count] = [cursor.varint()?, cursor.varint()?, cursor.varint()?];
    (count <= most && (1..=block).contains(&miniblocks)).then_some([block, miniblocks, count])
}

pub(super) fn skip_deltas(cursor: &mut Cursor<'_>, most: u64) -> Option<()> {
    let [block, miniblocks, count] = delta_header(cursor, most)?;
    let (per_miniblock, mut left) = (block / miniblocks, count.saturating_sub(1));
    let _first_value = cursor.varint()?;
    while left > 0 {
        let _least_delta = cursor.varint()?;
        for &bits in cursor.take(miniblocks)? {
            if left > 0 {
                cursor.take(per_miniblock.checked_mul(bits.into())? / 8)?;
                left = left.saturating_sub(per_miniblock);
            }
        }
    }
    Some(())
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        match self.inner.get_next_page()? {
            Some(page) if self.check(&page).is_none() => {
                Err(ParquetError::General("a page claims more values than it can hold".into()))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.inner.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.inner.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.inner.at_record_boundary()
    }
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

/// The one row group's worth of pages that a reader gets.
struct Once(Option<Box<dyn PageReader>>);

impl Iterator for Once {
    type Item = Result<Box<dyn PageReader>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.take().map(Ok)
    }
}

impl PageIterator for Once {}
