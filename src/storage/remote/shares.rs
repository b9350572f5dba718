//! How the readers of one budget divide it: how far each may be ahead, and what it may hold out of turn.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The shortest range worth a request.
pub(super) const LEAST_RANGE: u64 = 64 << 10;
const FIRST_WINDOW: u64 = 8 << 20;

pub(super) struct Shares {
    /// Whether the user chose the limit, which then holds whatever a pipeline's memory budget is.
    pub(super) is_chosen: bool,
    /// What read-ahead may hold. The rest of the limit is for readers that cannot wait their turn.
    pub(super) ahead: u64,
    reserve: u64,
    readers: AtomicU64,
    /// The readers that have not asked for their file's last byte yet.
    asking: AtomicU64,
    /// The window that readers have found they need, from which the next one starts.
    window: AtomicU64,
}

impl Shares {
    pub(super) fn new(limit: u64, is_chosen: bool) -> Self {
        let (ahead, reserve) = (limit - limit / 16, limit / 16);
        let [readers, asking, window] = [0, 0, FIRST_WINDOW].map(AtomicU64::new);
        Self { is_chosen, ahead, reserve, readers, asking, window }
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
