//! Free memory that a busy thread keeps for its next allocations.

use std::hint::black_box;

/// glibc gives allocations from 128 KiB on a mapping of their own, which is no part of a heap.
const PIECE: usize = 120 << 10;
const MOST_BYTES: usize = 16 << 20;

/// An allocation with free space below it, in the heap of the thread that made it.
///
/// glibc hands the top of a heap back to the kernel whenever a few batches there have been freed,
/// and the kernel must clear those pages again for the next. Below a live allocation it cannot.
/// No setting of the allocator changes, the space takes memory only as it is used, and all of it
/// goes back when this is dropped.
pub(super) struct Headroom {
    _top: Option<Vec<u8>>,
}

impl Headroom {
    pub(super) fn new() -> Self {
        let count = if cfg!(target_env = "gnu") { MOST_BYTES / PIECE } else { 0 };
        let pieces: Vec<Vec<u8>> =
            black_box((0..count).map(|_| Vec::with_capacity(PIECE)).collect());
        Self { _top: pieces.into_iter().next_back() }
    }
}
