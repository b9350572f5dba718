//! Where rows keep their bytes. An allocation for each row, freed on another thread, costs more
//! than parsing it, so a few neighbours share one.

use std::{ops::Range, sync::Arc};

use super::header::Header;

/// A row that is longer than this gains nothing from sharing.
pub(super) const MOST_BYTES: usize = 1024;

/// The bytes of a few rows and their header, in one allocation.
pub(super) struct Group<Short: ?Sized = [u8]> {
    pub(super) header: Arc<Header>,
    /// A long row, which is then the only one.
    long: Box<[u8]>,
    short: Short,
}

impl Group {
    /// An `Arc` of a struct that ends in a slice can only be made from one that ends in an array.
    pub(super) fn new(header: Arc<Header>, bytes: &[u8]) -> Arc<Self> {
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
