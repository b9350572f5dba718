//! How many elements a parallel map holds, and how many go to a worker at a time.

use std::time::Duration;

use crate::engine::Usage;

/// Handing work to a thread costs tens of microseconds, which a chunk of this length hides.
const CHUNK_TIME: Duration = Duration::from_micros(250);
/// The work to keep queued for each thread, so that it outlasts a delay in the polling task.
const QUEUED_TIME: Duration = Duration::from_millis(1);
const LEAST_DEPTH: usize = 4;
const MOST_DEPTH: usize = 1024;
/// The work over which the depth is judged. Older work counts for half, and so on.
const MEMORY: Duration = Duration::from_millis(200);

pub(super) struct Window {
    pub(super) threads: usize,
    /// Elements for each thread.
    depth: usize,
    /// The time of one element just now.
    cost: Option<Duration>,
    recent: Usage,
}

impl Window {
    pub(super) fn new(threads: usize) -> Self {
        Self { threads, depth: LEAST_DEPTH, cost: None, recent: Usage::default() }
    }

    pub(super) fn size(&self) -> usize {
        self.threads.saturating_mul(self.depth)
    }

    pub(super) fn chunk(&self) -> usize {
        let fitting = self.cost.map_or(0, |cost| CHUNK_TIME.as_nanos() / cost.as_nanos().max(1));
        (fitting as usize).clamp(1, self.depth / LEAST_DEPTH)
    }

    pub(super) fn measure(&mut self, usage: Usage) {
        let latest = usage.wall.div_f64(usage.elements as f64);
        self.cost = Some(self.cost.map_or(latest, |cost| (cost * 3 + latest) / 4));
        let Usage { elements, wall, longest, .. } = &mut self.recent;
        if *wall > MEMORY.max(*longest * 8) {
            (*elements, *wall, *longest) = (*elements / 2, *wall / 2, *longest / 2);
        }
        self.recent.add(usage);
        if self.depth > self.wanted().saturating_mul(4) {
            self.depth = (self.depth / 2).max(LEAST_DEPTH);
        }
    }

    /// The consumer waited although the window was full. A slow consumer never causes growth.
    pub(super) fn starve(&mut self) {
        if self.depth < self.wanted() {
            self.depth = (self.depth * 2).min(MOST_DEPTH);
        }
    }

    /// Enough to keep a thread busy while the polling task is away, or one slow element holds up the rest.
    fn wanted(&self) -> usize {
        let Usage { elements, wall, longest, .. } = self.recent;
        (QUEUED_TIME.max(longest).div_duration_f64(wall) * elements as f64) as usize
    }
}
