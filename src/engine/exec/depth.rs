//! How deep `Auto` makes a buffer.

use std::time::{Duration, Instant};

use super::Pool;

/// The least time over which it judges whether more room would help.
const PERIOD: Duration = Duration::from_millis(50);
/// Elements that pass this quickly have hand-offs as their main cost.
const QUICK: Duration = Duration::from_micros(5);

/// Doubles a depth while the lack of room wastes an eighth of the time. Less than that is the noise
/// of a busy machine, in which a long run would otherwise grow every buffer to its bound.
pub(crate) struct DepthTuner {
    pub(crate) depth: usize,
    /// When the depth was last considered, and what has happened since.
    since: Instant,
    pub(crate) passed: u32,
    wasted: Duration,
}

impl DepthTuner {
    pub(crate) const FIRST: usize = 4;
    pub(crate) const MOST: usize = 1024;

    pub(crate) fn new(depth: usize) -> Self {
        Self { depth, since: Instant::now(), passed: 0, wasted: Duration::ZERO }
    }

    /// The stage has been full since then, which was a waste as far as `pool` ran out of work.
    pub(crate) fn was_full(&mut self, since: Instant, pool: &Pool) {
        self.wasted += since.elapsed().min(pool.spare_time());
    }

    /// The consumer has waited. The depth stays within `most`, unless elements are quick.
    pub(crate) fn starve(&mut self, most: usize) {
        let period = self.since.elapsed();
        let is_quick = period < QUICK * self.passed;
        if !self.wasted.is_zero() && (is_quick || period >= PERIOD) {
            let helps = is_quick || self.wasted > period / 8;
            let most = if is_quick { Self::MOST } else { most };
            *self = Self::new((self.depth << u8::from(helps)).min(most));
        }
    }
}
