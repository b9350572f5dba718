//! The memory that bodies are collected in.

use std::sync::Arc;

use bytes::Bytes;

use crate::engine::Recycler;

/// Collects a body in pages of one size. The HTTP client's own chunks can keep twice their length alive.
pub(super) struct Pages {
    size: u64,
    pages: Vec<Vec<u8>>,
    /// For whole pages.
    recycler: Arc<Recycler<{ 32 << 20 }>>,
}

impl Pages {
    pub(super) fn new(size: u64) -> Self {
        Self { size, pages: Vec::new(), recycler: Recycler::current() }
    }

    /// `left` counts `bytes` and all that will follow them.
    pub(super) fn append(&mut self, mut bytes: &[u8], mut left: u64) {
        while !bytes.is_empty() {
            let open = self.pages.pop_if(|page| page.len() < page.capacity());
            let mut page =
                open.unwrap_or_else(|| self.recycler.empty(left.min(self.size) as usize));
            let (now, later) = bytes.split_at(bytes.len().min(page.capacity() - page.len()));
            page.extend_from_slice(now);
            self.pages.push(page);
            (bytes, left) = (later, left - now.len() as u64);
        }
    }

    /// The body in pieces, none of them empty.
    pub(super) fn finish(&mut self) -> Vec<Bytes> {
        let share = |page: Vec<u8>| match page.capacity() as u64 == self.size {
            true => self.recycler.lend(page),
            false => page.into(),
        };
        self.pages.drain(..).map(share).collect()
    }
}
