//! How many elements a parallel map holds, and how many go to a worker at a time.

use std::time::Duration;

use crate::engine::Usage;

/// Handing work to a thread costs tens of microseconds, which a chunk of this length hides.
const CHUNK_TIME: Duration = Duration::from_micros(250);
/// The work to keep queued for each thread, so that it outlasts a delay in the polling task.
const QUEUED_TIME: Duration = Duration::from_millis(1);
const LEAST_DEPTH: usize = 4;
const MOST_DEPTH: usize = 1024;

pub(super) struct Window {
    pub(super) threads: usize,
    /// Elements for each thread.
    depth: usize,
    /// The recent time of one element.
    cost: Option<Duration>,
}

impl Window {
    pub(super) fn new(threads: usize) -> Self {
        Self { threads, depth: LEAST_DEPTH, cost: None }
    }

    pub(super) fn size(&self) -> usize {
        self.threads.saturating_mul(self.depth)
    }

    pub(super) fn chunk(&self) -> usize {
        self.elements_in(CHUNK_TIME).clamp(1, self.depth / LEAST_DEPTH)
    }

    pub(super) fn measure(&mut self, usage: Usage) {
        let latest = usage.wall.div_f64(usage.elements as f64);
        self.cost = Some(self.cost.map_or(latest, |cost| (cost * 3 + latest) / 4));
        if self.depth > self.elements_in(QUEUED_TIME * 4) {
            self.depth = (self.depth / 2).max(LEAST_DEPTH);
        }
    }

    /// The consumer waited although the window was full. A slow consumer never causes growth.
    pub(super) fn starve(&mut self) {
        if self.depth < self.elements_in(QUEUED_TIME) {
            self.depth = (self.depth * 2).min(MOST_DEPTH);
        }
    }

    fn elements_in(&self, time: Duration) -> usize {
        self.cost.map_or(0, |cost| (time.as_nanos() / cost.as_nanos().max(1)) as usize)
    }
}
