//! Where rows keep their bytes. An allocation for each row, freed on another thread, cost more
//! than parsing it, so a few neighbours share one.

use std::{ops::Range, sync::Arc};

use super::{Row, header::Header};

/// With this many rows in a group, a shuffle keeps 1 + 1/2 + 1/3 + 1/4 times their size alive.
const MOST_ROWS: usize = 4;
/// A row that is longer than this gains nothing from sharing.
const MOST_BYTES: usize = 1024;

/// The bytes of a few rows and their header, in one allocation.
pub(super) struct Group<Short: ?Sized = [u8]> {
    pub(super) header: Arc<Header>,
    /// A long row, which is then the only one.
    long: Box<[u8]>,
    short: Short,
}

impl Group {
    /// An `Arc` of a struct that ends in a slice can only be made from one that ends in an array.
    fn new(header: Arc<Header>, bytes: &[u8]) -> Arc<Self> {
        macro_rules! smallest_of {
            ($($size:literal)*) => {$(
                if bytes.len() <= $size {
                    let mut short = [0; $size];
                    short[..bytes.len()].copy_from_slice(bytes);
                    return Arc::new(Group { header, long: Box::default(), short });
                }
            )*};
        }
        smallest_of!(32 64 96 128 192 256 320 384 448 512 640 768 896 1024);
        Arc::new(Group { header, long: bytes.into(), short: [] })
    }

    #[inline]
    pub(super) fn bytes(&self, range: &Range<u16>) -> &[u8] {
        if self.long.is_empty() {
            &self.short[range.start.into()..range.end.into()]
        } else {
            &self.long
        }
    }
}

/// A row that has been checked against its table, and still borrows its bytes.
#[derive(Clone, Copy)]
pub(super) struct Checked<'a> {
    /// UTF-8 fields with `separator` between them.
    pub(super) bytes: &'a [u8],
    pub(super) separator: u8,
    pub(super) width: u32,
}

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
