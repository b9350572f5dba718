//! Makes items of decoded rows, across row groups. It does no I/O.

use std::{ops::Range, sync::Arc};

use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;

use super::{Table, damage::contain, group::Group, origins::Origins, projection::Places};
use crate::{Result, engine::Items};

/// Items cross to the consumer in chunks of about this many bytes, or this many items.
const CHUNK_BYTES: u64 = 512 << 10;
const CHUNK_ITEMS: u64 = 1024;

/// What the items are.
pub(super) struct Shape<T> {
    /// The rows in each item, which is then a table; or `None`, for an item from each row.
    pub(super) table_rows: Option<usize>,
    /// How many tables are decoded at a time. Damage in one costs them all.
    pub(super) tables_in_step: usize,
    pub(super) emit: fn(Table, &mut Items<T>),
}

pub(super) struct Assembler<T> {
    shape: Shape<T>,
    file: Arc<str>,
    /// The start of a table that the next rows will fill up.
    pieces: Vec<RecordBatch>,
    held: usize,
    row_bytes: usize,
    /// The rows that are wanted, and are not in an item yet.
    pub(super) rows: Range<u64>,
    pub(super) places: Arc<Places>,
    /// Rows to pass over, because those that are wanted start inside their row group.
    pub(super) skip: u64,
    pub(super) items: Items<T>,
    /// About how much memory they hold.
    pub(super) bytes: usize,
}

impl<T> Assembler<T> {
    /// Starts at the item with this `position` in `rows`. All before it are whole, so that gives its row.
    pub(super) fn new(shape: &Shape<T>, file: &str, rows: Range<u64>, position: u64) -> Self {
        let done = position.saturating_mul(shape.table_rows.unwrap_or(1) as u64);
        Self {
            shape: Shape { ..*shape },
            file: file.into(),
            pieces: Vec::new(),
            held: 0,
            row_bytes: 0,
            rows: rows.start.saturating_add(done)..rows.end,
            places: Arc::default(),
            skip: 0,
            items: Vec::new(),
            bytes: 0,
        }
    }

    /// How many rows to decode at a time, in a row group of `rows` that takes `bytes`.
    pub(super) fn step(&self, rows: u64, bytes: u64) -> usize {
        let natural = (CHUNK_BYTES / bytes.div_ceil(rows).max(1)).clamp(1, CHUNK_ITEMS);
        self.shape.table_rows.map_or(natural as usize, |rows| rows * self.shape.tables_in_step)
    }

    /// Decodes a chunk's worth of `group`, and returns whether it goes on.
    pub(super) fn decode(&mut self, group: &mut Group<'_>) -> Result<bool> {
        let full = self.bytes + CHUNK_BYTES as usize;
        while let Some(batch) = group.next()? {
            let bytes = batch.get_array_memory_size();
            (self.bytes, self.row_bytes) = (self.bytes + bytes, bytes / batch.num_rows());
            let skipped = self.skip.min(batch.num_rows() as u64) as usize;
            self.skip -= skipped as u64;
            let wanted = self.rows.end - self.rows.start - self.held as u64;
            let len = wanted.min((batch.num_rows() - skipped) as u64);
            self.accept(batch, skipped..skipped + len as usize)?;
            // A damaged row group can also have too many rows, so a whole one is read to its end.
            if len == wanted && !group.is_at_end() {
                return Ok(false);
            }
            if self.bytes >= full || self.items.len() as u64 >= CHUNK_ITEMS {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn accept(&mut self, batch: RecordBatch, mut rows: Range<usize>) -> Result<()> {
        while !rows.is_empty() {
            let room = self.shape.table_rows.map_or(rows.len(), |size| size - self.held);
            let taken = room.min(rows.len());
            let is_whole = taken == batch.num_rows();
            self.pieces.push(if is_whole { batch.clone() } else { batch.slice(rows.start, taken) });
            (rows.start, self.held) = (rows.start + taken, self.held + taken);
            if taken == room {
                self.close_table()?;
            }
        }
        Ok(())
    }

    /// Emits the rows that are held, even if they are fewer than a table's.
    pub(super) fn close_table(&mut self) -> Result<()> {
        let batch = match std::mem::take(&mut self.pieces) {
            pieces if pieces.len() > 1 => {
                contain(|| concat_batches(pieces[0].schema_ref(), &pieces))?
            }
            mut pieces => match pieces.pop() {
                Some(whole) => whole,
                None => return Ok(()),
            },
        };
        let origins = Origins::Consecutive { file: self.file.clone(), first: self.rows.start };
        self.rows.start += std::mem::take(&mut self.held) as u64;
        let table =
            Table { batch, places: self.places.clone(), origins, row_bytes: self.row_bytes };
        (self.shape.emit)(table, &mut self.items);
        Ok(())
    }
}
