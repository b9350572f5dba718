//! The memory and the requests that all readers of a pipeline or a storage value share.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::shares::Shares;

const DEFAULT_BUDGET: usize = 120 << 20;
/// The bytes that one permit stands for.
const UNIT: u64 = 1 << 10;
const MOST_REQUESTS: usize = 128;

pub(in crate::storage) struct Budget {
    bytes: Arc<Semaphore>,
    requests: Semaphore,
    pub(super) shares: Shares,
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
        let shares = Shares::new(limit, chosen.is_some());
        let bytes = Arc::new(Semaphore::new((shares.ahead / UNIT) as usize));
        Arc::new(Self { bytes, requests: Semaphore::new(MOST_REQUESTS), shares })
    }

    /// Waits its turn, which never comes for more bytes than the budget has.
    pub(super) async fn grant(&self, bytes: u64) -> Option<Grant> {
        if bytes.div_ceil(UNIT) > self.shares.ahead / UNIT {
            // In the queue it would hold up everything behind it.
            return std::future::pending().await;
        }
        self.bytes.clone().acquire_many_owned(bytes.div_ceil(UNIT) as u32).await.ok().map(Grant)
    }

    /// Only tasks hold these, and only while they transfer, so waiting for one cannot deadlock.
    pub(super) async fn request(&self) -> Option<SemaphorePermit<'_>> {
        self.requests.acquire().await.ok()
    }
}
