//! The memory and the requests that all readers of a pipeline or a storage value share.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

const DEFAULT_BUDGET: usize = 120 << 20;
/// The shortest range worth a request.
pub(super) const LEAST_RANGE: u64 = 64 << 10;
/// The bytes that one permit stands for.
const UNIT: u64 = 1 << 10;
const MOST_REQUESTS: usize = 128;
const FIRST_WINDOW: u64 = 8 << 20;

pub(in crate::storage) struct Budget {
    /// Whether the user chose the limit, which then holds whatever a pipeline's memory budget is.
    pub(super) is_chosen: bool,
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
}

/// Bytes of the budget, which return when this is dropped.
pub(super) struct Grant(OwnedSemaphorePermit);

impl Grant {
    pub(super) fn give_back(&mut self, bytes: usize) {
        drop(self.0.split(bytes / UNIT as usize));
    }
}

impl Budget {
    pub(in crate::storage) fn new(chosen: Option<usize>) -> Arc<Self> {
        let limit = (chosen.unwrap_or(DEFAULT_BUDGET) as u64).min(1 << 38);
        let (ahead, reserve) = (limit - limit / 16, limit / 16);
        Arc::new(Self {
            is_chosen: chosen.is_some(),
            ahead,
            reserve,
            bytes: Arc::new(Semaphore::new((ahead / UNIT) as usize)),
            requests: Semaphore::new(MOST_REQUESTS),
            readers: AtomicU64::new(0),
            asking: AtomicU64::new(0),
            window: AtomicU64::new(FIRST_WINDOW),
        })
    }

    /// Waits its turn, which never comes for more bytes than the budget has.
    pub(super) async fn grant(&self, bytes: u64) -> Option<Grant> {
        if bytes.div_ceil(UNIT) > self.ahead / UNIT {
            // In the queue it would hold up everything behind it.
            return std::future::pending().await;
        }
        self.bytes.clone().acquire_many_owned(bytes.div_ceil(UNIT) as u32).await.ok().map(Grant)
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
        self.readers.fetch_sub(1, Relaxed);
    }

    /// How far one reader of a pipeline with this much `memory` may be ahead. A lone one leaves room
    /// for the next to start.
    pub(super) fn window(&self, memory: usize) -> u64 {
        let all = if self.is_chosen { self.ahead } else { self.ahead.min(memory as u64 / 2) };
        self.window.load(Relaxed).min(all / self.asking.load(Relaxed).max(2))
    }

    pub(super) fn widen(&self) {
        self.window.fetch_max(self.window(usize::MAX).saturating_mul(2), Relaxed);
    }

    pub(super) fn narrow(&self) {
        self.window.store((self.window(usize::MAX) / 2).max(FIRST_WINDOW / 8), Relaxed);
    }

    /// How much one reader may hold without a grant.
    pub(super) fn allowance(&self) -> u64 {
        (self.reserve / self.readers.load(Relaxed).max(4)).max(LEAST_RANGE)
    }
}
