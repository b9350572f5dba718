//! Learns the size of opaque elements, so that buffers of them can count against the budget.
//!
//! If the process had grown by `g` bytes when a stage first held `n` elements, they take at most
//! `g / n` each. Whatever else grows makes such a bound too high, so the lowest one counts.

use std::{
    any::TypeId,
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use crate::engine::lock;

/// How often to look at the process until a stage first holds two elements.
const STALE: Duration = Duration::from_millis(50);

/// One for each stage and type of element, which all lanes, epochs and inner datasets share.
pub(super) type Gauges = Mutex<HashMap<(TypeId, &'static str, usize), Arc<Mutex<Gauge>>>>;

#[derive(Clone, Copy)]
pub(crate) enum Side {
    Inputs,
    Results,
}

#[derive(Default)]
pub(super) struct Gauge {
    /// The size of the process at the last sample. The first comes with the first element, by when
    /// the stages upstream have filled their own buffers.
    resident: Option<(usize, Instant)>,
    reused: usize,
    sides: [Tally; 2],
}

#[derive(Default)]
struct Tally {
    held: usize,
    /// The most that were held at a sample, and the growth of the process that counts against them.
    sampled: usize,
    growth: usize,
    size: Option<Size>,
}

/// The bytes of one element.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub(super) likely: usize,
    pub(super) most: usize,
}

impl Gauge {
    pub(super) fn new(reused: usize) -> Self {
        Self { reused, ..Self::default() }
    }

    /// Those of an input and of a result, once they have been measured.
    pub(super) fn sizes(&self) -> [Option<Size>; 2] {
        self.sides.each_ref().map(|tally| tally.size)
    }

    fn add(&mut self, side: Side, count: usize, resident: impl FnOnce() -> usize) {
        let tally = &mut self.sides[side as usize];
        tally.held += count;
        let is_peak = tally.held > tally.sampled + tally.sampled / 8;
        let is_stale = || self.resident.is_some_and(|(_, at)| at.elapsed() >= STALE);
        if !(is_peak || tally.size.is_none() && is_stale()) {
            return;
        }
        let now = resident();
        tally.sampled = if is_peak { tally.held } else { tally.sampled };
        // Without a peak, the growth since the last look is someone else's.
        let last = self.resident.replace((now, Instant::now()));
        let Some((before, _)) = last.filter(|_| is_peak) else { return };
        tally.growth += now.saturating_sub(before);
        let [likely, most] = [0, self.reused].map(|more| (tally.growth + more) / tally.held);
        if tally.size.is_none_or(|size| most < size.most) {
            tally.size = Some(Size { likely, most });
        }
    }
}

/// A number of elements that are in memory until this is dropped.
pub(crate) struct Occupancy {
    gauge: Arc<Mutex<Gauge>>,
    side: Side,
    count: usize,
}

impl Occupancy {
    pub(super) fn new(gauge: Arc<Mutex<Gauge>>, side: Side) -> Self {
        Self { gauge, side, count: 0 }
    }

    pub(crate) fn set(&mut self, count: usize) {
        let before = std::mem::replace(&mut self.count, count);
        if count != before {
            let mut gauge = lock(&self.gauge);
            gauge.sides[self.side as usize].held -= before;
            gauge.add(self.side, count, || {
                memory_stats::memory_stats().map_or(0, |m| m.physical_mem)
            });
        }
    }
}

impl Drop for Occupancy {
    fn drop(&mut self) {
        self.set(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: usize = 1 << 20;

    /// The likely and the greatest size in MB, after the process had these as each result arrived.
    fn learnt(residents: &[usize]) -> (usize, usize) {
        let mut gauge = Gauge::new(16 * MB);
        gauge.add(Side::Inputs, 1, || 100 * MB);
        residents.iter().for_each(|resident| gauge.add(Side::Results, 1, || resident * MB));
        gauge.sides[1].size.map(|size| (size.likely / MB, size.most / MB)).unwrap()
    }

    #[test]
    fn the_bound_closes_in_on_the_size() {
        assert_eq!(learnt(&[108]), (8, 24));
        assert_eq!(learnt(&[108, 116, 124, 132]), (8, 12));
    }

    #[test]
    fn growth_while_a_stage_holds_no_more_is_not_its_own() {
        let mut gauge = Gauge::default();
        gauge.add(Side::Results, 1, || 100 * MB);
        gauge.resident = Some((100 * MB, Instant::now() - STALE));
        gauge.add(Side::Results, 0, || 5_000 * MB);
        gauge.add(Side::Results, 1, || 5_008 * MB);
        assert_eq!(gauge.sides[1].size.unwrap().likely, 4 * MB);
    }

    #[test]
    fn neither_the_hosts_growth_nor_reused_memory_misleads_it() {
        assert_eq!(learnt(&[108, 116, 5_000, 9_000]), (8, 16));
        assert_eq!(learnt(&[100, 100, 108, 116]).1, 8);
    }
}
