//! Makes rows, a few neighbours at a time.

use std::{ops::Range, sync::Arc};

use super::{
    Row,
    group::{Group, MOST_BYTES},
    header::Header,
    layout::Checked,
};

/// With this many rows in a group, a shuffle keeps 1 + 1/2 + 1/3 + 1/4 times their size alive.
const MOST_ROWS: usize = 4;

impl Checked<'_> {
    pub(super) fn alone(self, header: &Arc<Header>, line: u64) -> Row {
        let Self { bytes, separator, width } = self;
        let range = 0..bytes.len().min(MOST_BYTES) as u16;
        Row { group: Group::new(header.clone(), bytes), range, line, width, separator }
    }
}

/// Collects rows until they make a group.
#[derive(Default)]
pub(super) struct Grouper {
    bytes: Vec<u8>,
    /// The range, line, width and separator of each row.
    rows: Vec<(Range<u16>, u64, u32, u8)>,
}

impl Grouper {
    /// Adds a row, and emits those that are complete, in order.
    #[inline]
    pub(super) fn push(
        &mut self,
        row: Checked<'_>,
        header: &Arc<Header>,
        line: u64,
        mut emit: impl FnMut(Row),
    ) {
        if self.rows.len() == MOST_ROWS || self.bytes.len() + row.bytes.len() > MOST_BYTES {
            self.flush(header, &mut emit);
        }
        if row.bytes.len() > MOST_BYTES {
            return emit(row.alone(header, line));
        }
        let start = self.bytes.len() as u16;
        self.bytes.extend_from_slice(row.bytes);
        self.rows.push((start..self.bytes.len() as u16, line, row.width, row.separator));
    }

    #[inline]
    pub(super) fn flush(&mut self, header: &Arc<Header>, mut emit: impl FnMut(Row)) {
        let Some(last) = self.rows.pop() else { return };
        let group = Group::new(header.clone(), &self.bytes);
        let row =
            |group, (range, line, width, separator)| Row { group, range, line, width, separator };
        for place in self.rows.drain(..) {
            emit(row(group.clone(), place));
        }
        emit(row(group, last));
        self.bytes.clear();
    }
}
