//! The memory that bodies are collected in.

use bytes::Bytes;

/// Collects a body in pages of one size. The HTTP client's own chunks can keep twice their length alive.
pub(super) struct Pages {
    size: u64,
    pages: Vec<Vec<u8>>,
}

impl Pages {
    pub(super) fn new(size: u64) -> Self {
        Self { size, pages: Vec::new() }
    }

    /// `left` counts `bytes` and all that will follow them.
    pub(super) fn append(&mut self, mut bytes: &[u8], mut left: u64) {
        while !bytes.is_empty() {
            let open = self.pages.pop_if(|page| page.len() < page.capacity());
            let mut page = open.unwrap_or_else(|| Vec::with_capacity(left.min(self.size) as usize));
            let (now, later) = bytes.split_at(bytes.len().min(page.capacity() - page.len()));
            page.extend_from_slice(now);
            self.pages.push(page);
            (bytes, left) = (later, left - now.len() as u64);
        }
    }

    /// The body in pieces, none of them empty.
    pub(super) fn finish(&mut self) -> Vec<Bytes> {
        self.pages.drain(..).map(Bytes::from).collect()
    }
}
