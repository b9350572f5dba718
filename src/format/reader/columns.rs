//! Rows that are stored column after column. They are gathered in bands, with a range or more from
//! each column.

use std::{ops::Range, sync::Arc};

use crate::{
    Result,
    engine::{Rows, Run, Sender, StageContext, read_ahead},
    storage::{File, LOCAL_GAP, REMOTE_GAP},
};

/// A band has at most this many rows, and this many times the bytes of a block.
const BAND_ROWS: usize = 64 << 10;
const BAND_BLOCKS: usize = 128;
/// One read ends with the range that takes it to either of these.
const READ_RANGES: usize = 4096;
const READ_BYTES: u64 = 8 << 20;

type DecodeRow<T> = dyn Fn(&[u8]) -> T + Send + Sync;

pub(crate) struct Columns<T> {
    /// The offset of the first column.
    pub(crate) start: u64,
    pub(crate) rows: u64,
    pub(crate) row_bytes: usize,
    pub(crate) cell_bytes: usize,
    /// Takes the cells of one row, joined.
    pub(crate) decode: Arc<DecodeRow<T>>,
}

impl<T: Send + 'static> Columns<T> {
    /// The row at `index` in `band`, which holds the same rows of every column.
    pub(crate) fn row(&self, band: &[u8], index: usize) -> T {
        let column_bytes = band.len() / self.row_bytes * self.cell_bytes;
        let mut row = Vec::with_capacity(self.row_bytes);
        for column in band.chunks_exact(column_bytes) {
            row.extend_from_slice(&column[index * self.cell_bytes..][..self.cell_bytes]);
        }
        (self.decode)(&row)
    }

    /// Random access: yields one item for each of `rows`.
    pub(crate) fn read_rows(self, stage: &StageContext, file: File, rows: Rows) -> Box<dyn Run<T>> {
        let near_end = stage.clone();
        Box::new(read_ahead(&stage.exec, |mut sender| async move {
            self.send(&near_end, &file, rows, &mut sender, |_| {}).await
        }))
    }

    /// Sends `rows`, and tells `on_chunk` how many will have been sent with each chunk.
    pub(super) async fn send(
        &self,
        stage: &StageContext,
        file: &File,
        mut rows: Rows,
        sender: &mut Sender<T>,
        on_chunk: impl Fn(u64),
    ) -> Result<()> {
        let mut sent = 0;
        while rows.size_hint().0 > 0 {
            let rows_in = |bytes: usize| (bytes / self.row_bytes).clamp(1, BAND_ROWS);
            let block = sender.block_size();
            let wanted = Vec::from_iter(rows.by_ref().take(rows_in(block * BAND_BLOCKS)));
            if rows.size_hint().0 == 0 {
                stage.near_end();
            }
            let mut sorted = wanted.clone();
            sorted.sort_unstable();
            sender.hold(wanted.len() * (self.row_bytes + 2 * size_of::<u64>()));
            let band = self.read_band(file, &sorted).await?;
            for chunk in wanted.chunks(rows_in(block).min(4096)) {
                let row = |row: &u64| Ok(self.row(&band, sorted.partition_point(|at| at < row)));
                let items = chunk.iter().map(row).collect();
                sent += chunk.len() as u64;
                on_chunk(sent);
                let weight = chunk.len() * (self.row_bytes + size_of::<Result<T>>());
                sender.deliver(items, weight).await;
            }
        }
        Ok(())
    }

    /// These rows, which are sorted, of every column.
    async fn read_band(&self, file: &File, rows: &[u64]) -> Result<Vec<u8>> {
        let cell = self.cell_bytes as u64;
        // Near rows share a range, which never crosses a multiple of `READ_BYTES` in its column.
        let is_near = |a: &u64, b: &u64| {
            (b - a) * cell <= LOCAL_GAP && a * cell / READ_BYTES == b * cell / READ_BYTES
        };
        let runs = Vec::from_iter(rows.chunk_by(is_near));
        let mut band = Vec::with_capacity(rows.len() * self.row_bytes);
        // Each piece is one run of one column, and they are numbered in the order of the file.
        let (mut next, pieces) = (0, self.row_bytes / self.cell_bytes * runs.len());
        while next < pieces {
            let (mut ranges, mut held) = (Vec::<Range<u64>>::new(), 0);
            for piece in (next..pieces).take(READ_RANGES) {
                let column = self.start + (piece / runs.len()) as u64 * self.rows * cell;
                let run = runs[piece % runs.len()];
                let range = column + run[0] * cell..column + (run[run.len() - 1] + 1) * cell;
                let gap = ranges.last().map_or(0, |last| range.start - last.end);
                // Storage reads, and holds, a gap of up to that length.
                held += gap.min(REMOTE_GAP) + (range.end - range.start);
                ranges.push(range);
                if held >= READ_BYTES {
                    break;
                }
            }
            for bytes in file.read_ranges(ranges).await? {
                let run = runs[next % runs.len()];
                for row in run {
                    let at = ((row - run[0]) * cell) as usize;
                    band.extend_from_slice(&bytes[at..at + self.cell_bytes]);
                }
                next += 1;
            }
        }
        Ok(band)
    }
}
