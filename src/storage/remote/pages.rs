//! The memory that bodies are collected in.

use std::sync::{Arc, Weak, atomic::Ordering::Relaxed};

use bytes::Bytes;

use super::Budget;
use crate::engine::lock;

/// Bodies are copied into pages of this size, which are used again. The HTTP client's own chunks
/// can keep twice their length alive, and the allocator holds on to memory that moves between threads.
const PAGE: usize = 256 << 10;

/// Collects a body.
pub(super) struct Pages {
    /// With a budget the body goes into its pages, and without one into a single buffer.
    budget: Option<Arc<Budget>>,
    full: Vec<Bytes>,
    current: Vec<u8>,
}

struct Page(Vec<u8>, Weak<Budget>);

impl AsRef<[u8]> for Page {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        if let Some(budget) = self.1.upgrade().filter(|budget| budget.readers.load(Relaxed) > 0) {
            self.0.clear();
            lock(&budget.spare).push(std::mem::take(&mut self.0));
        }
    }
}

impl Pages {
    pub(super) fn new(budget: Option<&Arc<Budget>>) -> Self {
        Self { budget: budget.cloned(), full: Vec::new(), current: Vec::new() }
    }

    /// `left` counts `bytes` and all that will follow them.
    pub(super) fn append(&mut self, mut bytes: &[u8], mut left: u64) {
        while !bytes.is_empty() {
            if self.current.capacity() == 0 {
                self.current = match &self.budget {
                    Some(budget) if left >= PAGE as u64 => {
                        lock(&budget.spare).pop().unwrap_or_else(|| Vec::with_capacity(PAGE))
                    }
                    _ => Vec::with_capacity(left as usize),
                };
            }
            let room = self.current.capacity() - self.current.len();
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.current.extend_from_slice(now);
            (bytes, left) = (later, left - now.len() as u64);
            if now.len() == room {
                self.turn();
            }
        }
    }

    fn turn(&mut self) {
        let page = std::mem::take(&mut self.current);
        self.full.push(match &self.budget {
            Some(budget) if page.capacity() == PAGE => {
                Bytes::from_owner(Page(page, Arc::downgrade(budget)))
            }
            _ => page.into(),
        });
    }

    /// The body in pieces, none of them empty.
    pub(super) fn finish(&mut self) -> Vec<Bytes> {
        if !self.current.is_empty() {
            self.turn();
        }
        std::mem::take(&mut self.full)
    }
}
