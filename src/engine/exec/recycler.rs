//! Buffers that come back when their bytes are dropped, on whichever thread.
//!
//! An allocator makes a thread that frees wait for the one that allocates, and hands large blocks
//! back to the system, which must then clear new ones.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use foldhash::HashMap;

use super::{Executor, Lease, PerProcess};
use crate::engine::lock;

/// Keeps up to `MOST_BYTES` of spare buffers, or an eighth of the budget, while a pass runs.
#[derive(Default)]
pub(crate) struct Recycler<const MOST_BYTES: usize>(Home);

/// Bytes that a user holds can be dropped in a forked child.
type Home = Arc<PerProcess<Mutex<Spares>>>;

#[derive(Default)]
struct Spares {
    by_capacity: HashMap<usize, Vec<Vec<u8>>>,
    bytes: usize,
    limit: usize,
    lease: Option<Lease>,
}

impl Spares {
    fn set_bytes(&mut self, bytes: usize) {
        self.bytes = bytes;
        // In steps, since every thread writes to the budget.
        let step = (self.limit / 16).max(1);
        if let Some(lease) =
            self.lease.as_mut().filter(|lease| lease.bytes().abs_diff(bytes) > step)
        {
            lease.resize(bytes);
        }
    }
}

impl<const MOST_BYTES: usize> Recycler<MOST_BYTES> {
    /// The one of the current pipeline. Outside any, it keeps nothing.
    pub(crate) fn current() -> Arc<Self> {
        let Some(exec) = Executor::current() else { return Arc::default() };
        let (recycler, resources) = (exec.shared::<Self>(), exec.resources());
        let mut spares = lock(&recycler.0);
        spares.limit = MOST_BYTES.min(resources.memory_limit() / 8);
        spares.lease.get_or_insert_with(|| resources.lease(0));
        drop(spares);
        recycler
    }

    /// A buffer of this capacity, if there is one. It still holds its last contents.
    pub(crate) fn take(&self, capacity: usize) -> Option<Vec<u8>> {
        let mut spares = lock(&self.0);
        let buffer = spares.by_capacity.get_mut(&capacity)?.pop()?;
        let left = spares.bytes - buffer.len();
        spares.set_bytes(left);
        Some(buffer)
    }

    /// An empty buffer of this capacity.
    pub(crate) fn empty(&self, capacity: usize) -> Vec<u8> {
        let mut buffer = self.take(capacity).unwrap_or_else(|| Vec::with_capacity(capacity));
        buffer.clear();
        buffer
    }

    pub(crate) fn lend(&self, buffer: Vec<u8>) -> Bytes {
        Bytes::from_owner(Loan { buffer, home: self.0.clone() })
    }
}

impl<const MOST_BYTES: usize> Drop for Recycler<MOST_BYTES> {
    fn drop(&mut self) {
        let _freed_unlocked = std::mem::take(&mut *lock(&self.0));
    }
}

struct Loan {
    buffer: Vec<u8>,
    home: Home,
}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        &self.buffer
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut spares = lock(&self.home);
        let bytes = spares.bytes + self.buffer.len();
        if bytes <= spares.limit {
            let buffer = std::mem::take(&mut self.buffer);
            spares.by_capacity.entry(buffer.capacity()).or_default().push(buffer);
            spares.set_bytes(bytes);
        }
    }
}
