//! What a stage with random access is asked for.

use std::{ops::Range, sync::Arc};

/// Row numbers to read from a source with random access, in the order wanted.
#[derive(Clone)]
pub(crate) struct Rows {
    positions: Range<u64>,
    row: Arc<dyn Fn(u64) -> u64 + Send + Sync>,
}

impl Rows {
    pub(crate) fn new(rows: Range<u64>) -> Self {
        Self { positions: rows, row: Arc::new(|row| row) }
    }

    pub(crate) fn listed(rows: Vec<u64>) -> Self {
        Self { positions: 0..rows.len() as u64, row: Arc::new(move |at| rows[at as usize]) }
    }

    /// The rows that `source` gives for these.
    pub(crate) fn through(self, source: impl Fn(u64) -> u64 + Send + Sync + 'static) -> Self {
        Self { positions: self.positions, row: Arc::new(move |at| source((self.row)(at))) }
    }
}

impl Iterator for Rows {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        self.positions.next().map(&*self.row)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.positions.size_hint()
    }
}
