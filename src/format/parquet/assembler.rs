//! Makes items of decoded rows, across row groups. It does no I/O.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;

use super::{Table, contain, group::Group};
use crate::{Result, engine::Items};

/// Items cross to the consumer in chunks of about this many bytes, or this many items.
const CHUNK_BYTES: u64 = 512 << 10;
const CHUNK_ITEMS: u64 = 1024;

/// What the items are.
pub(super) struct Shape<T> {
    /// The rows in each item, which is then a table; or `None`, for an item from each row.
    pub(super) table_rows: Option<usize>,
    pub(super) emit: fn(Table, &mut Items<T>),
}

pub(super) struct Assembler<T> {
    shape: Shape<T>,
    file: Arc<str>,
    /// The start of a table that the next rows will fill up.
    pieces: Vec<RecordBatch>,
    /// The first row that is not in an item yet.
    pub(super) row: u64,
    /// Rows to pass over, because a resume starts inside their row group.
    pub(super) skip: u64,
    pub(super) items: Items<T>,
    /// About how much memory they hold.
    pub(super) bytes: usize,
}

impl<T> Assembler<T> {
    /// Starts at the item with this `position`. All before it are whole, so that gives its row.
    pub(super) fn new(shape: &Shape<T>, file: &str, position: u64) -> Self {
        Self {
            shape: Shape { ..*shape },
            file: file.into(),
            pieces: Vec::new(),
            row: position.saturating_mul(shape.table_rows.unwrap_or(1) as u64),
            skip: 0,
            items: Vec::new(),
            bytes: 0,
        }
    }

    /// How many rows to decode at a time, in a row group of `rows` that takes `bytes`.
    pub(super) fn step(&self, rows: u64, bytes: u64) -> usize {
        let natural = (CHUNK_BYTES / bytes.div_ceil(rows).max(1)).clamp(1, CHUNK_ITEMS);
        self.shape.table_rows.unwrap_or(natural as usize)
    }

    /// Decodes a chunk's worth of `group`, and returns whether it goes on.
    pub(super) fn decode(&mut self, group: &mut Group) -> Result<bool> {
        let full = self.bytes + CHUNK_BYTES as usize;
        while let Some(batch) = group.next()? {
            self.bytes += batch.get_array_memory_size();
            let skipped = self.skip.min(batch.num_rows() as u64) as usize;
            self.skip -= skipped as u64;
            self.accept(batch.slice(skipped, batch.num_rows() - skipped))?;
            if self.bytes >= full || self.items.len() as u64 >= CHUNK_ITEMS {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn accept(&mut self, mut batch: RecordBatch) -> Result<()> {
        while batch.num_rows() > 0 {
            let held: usize = self.pieces.iter().map(RecordBatch::num_rows).sum();
            let room = self.shape.table_rows.map_or(batch.num_rows(), |rows| rows - held);
            let taken = room.min(batch.num_rows());
            self.pieces.push(batch.slice(0, taken));
            batch = batch.slice(taken, batch.num_rows() - taken);
            if taken == room {
                self.close_table()?;
            }
        }
        Ok(())
    }

    /// Emits the rows that are held, even if they are fewer than a table's.
    pub(super) fn close_table(&mut self) -> Result<()> {
        let batch = match std::mem::take(&mut self.pieces).as_slice() {
            [] => return Ok(()),
            [whole] => whole.clone(),
            pieces => contain(|| concat_batches(pieces[0].schema_ref(), pieces))?,
        };
        let table = Table { batch, file: self.file.clone(), first: self.row };
        self.row += table.len() as u64;
        (self.shape.emit)(table, &mut self.items);
        Ok(())
    }
}
