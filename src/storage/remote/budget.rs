//! The memory and the requests that all readers of a pipeline or a storage value share.

use std::sync::{
    Arc, Mutex, Weak,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use crate::engine::lock;

pub(in crate::storage) const DEFAULT_BUDGET: usize = 120 << 20;
/// The shortest range worth a request.
pub(super) const LEAST_RANGE: u64 = 64 << 10;
/// Bodies are copied into pages of this size, which are used again. The HTTP client's own chunks
/// can keep twice their length alive, and the allocator holds on to memory that moves between threads.
const PAGE: usize = 256 << 10;
/// The bytes that one permit stands for.
const UNIT: u64 = 1 << 10;
const MOST_REQUESTS: usize = 128;
const FIRST_WINDOW: u64 = 8 << 20;

pub(in crate::storage) struct Budget {
    /// What read-ahead may hold. The rest of the limit is for readers that cannot wait their turn.
    ahead: u64,
    reserve: u64,
    bytes: Arc<Semaphore>,
    requests: Semaphore,
    readers: AtomicU64,
    /// The readers that have not asked for their file's last byte yet.
    asking: AtomicU64,
    /// The window that readers have found they need, from which the next one starts.
    window: AtomicU64,
    spare: Mutex<Vec<Vec<u8>>>,
}

/// Bytes of the budget, which return when this is dropped.
pub(super) struct Lease(OwnedSemaphorePermit);

impl Lease {
    pub(super) fn give_back(&mut self, bytes: usize) {
        drop(self.0.split(bytes / UNIT as usize));
    }
}

impl Budget {
    pub(in crate::storage) fn new(limit: usize) -> Arc<Self> {
        let limit = (limit as u64).min(1 << 38);
        let (ahead, reserve) = (limit - limit / 16, limit / 16);
        Arc::new(Self {
            ahead,
            reserve,
            bytes: Arc::new(Semaphore::new((ahead / UNIT) as usize)),
            requests: Semaphore::new(MOST_REQUESTS),
            readers: AtomicU64::new(0),
            asking: AtomicU64::new(0),
            window: AtomicU64::new(FIRST_WINDOW),
            spare: Mutex::default(),
        })
    }

    /// Waits its turn, which never comes for more bytes than the budget has.
    pub(super) async fn lease(&self, bytes: u64) -> Option<Lease> {
        if bytes.div_ceil(UNIT) > self.ahead / UNIT {
            // In the queue it would hold up everything behind it.
            return std::future::pending().await;
        }
        self.bytes.clone().acquire_many_owned(bytes.div_ceil(UNIT) as u32).await.ok().map(Lease)
    }

    /// Only tasks hold these, and only while they transfer, so waiting for one cannot deadlock.
    pub(super) async fn request(&self) -> Option<SemaphorePermit<'_>> {
        self.requests.acquire().await.ok()
    }

    pub(super) fn join(&self) {
        self.readers.fetch_add(1, Relaxed);
        self.asking.fetch_add(1, Relaxed);
    }

    pub(super) fn stop_asking(&self) {
        self.asking.fetch_sub(1, Relaxed);
    }

    pub(super) fn leave(&self) {
        if self.readers.fetch_sub(1, Relaxed) == 1 {
            // A storage value can sit idle in a service for days.
            lock(&self.spare).truncate(16);
        }
    }

    /// How far one reader may be ahead. A lone one leaves room for the next to start.
    pub(super) fn window(&self) -> u64 {
        self.window.load(Relaxed).min(self.ahead / self.asking.load(Relaxed).max(2))
    }

    pub(super) fn widen(&self) {
        self.window.fetch_max(self.window().saturating_mul(2), Relaxed);
    }

    pub(super) fn narrow(&self) {
        self.window.store((self.window() / 2).max(FIRST_WINDOW / 8), Relaxed);
    }

    /// How much one reader may hold without a lease.
    pub(super) fn allowance(&self) -> u64 {
        (self.reserve / self.readers.load(Relaxed).max(4)).max(LEAST_RANGE)
    }
}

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
