//! Turns the budget and the learnt size of an element into a number of elements.

use std::{
    any::TypeId,
    sync::{Arc, Mutex},
};

use super::{Executor, Lease, Occupancy, Side, gauge::Gauge};
use crate::engine::lock;

/// Memory that the allocator had free, and that elements can fill without the process growing.
const REUSED: usize = 16 << 20;
/// The most elements to hold before a result has been measured.
const UNMEASURED: usize = 16;

/// How many elements one running stage may hold.
pub(crate) struct Allowance {
    exec: Executor,
    gauge: Arc<Mutex<Gauge>>,
    lease: Lease,
}

impl Allowance {
    /// `depth` tells the stage from others of its name in the pipeline.
    pub(crate) fn new<T: 'static>(exec: &Executor, depth: usize) -> Self {
        let reused = REUSED.min(exec.resources().memory_limit() / 16);
        let new = || Arc::new(Mutex::new(Gauge::new(reused)));
        let key = (TypeId::of::<T>(), exec.meter.name, depth);
        let gauge = lock(&exec.pipeline.gauges).entry(key).or_insert_with(new).clone();
        let (exec, lease) = (exec.clone(), exec.resources().lease(0));
        Self { exec, gauge, lease }
    }

    /// A count of none yet, for elements on one side of the stage.
    pub(crate) fn occupancy(&self, side: Side) -> Occupancy {
        Occupancy::new(self.gauge.clone(), side)
    }

    /// Counts `held` elements against the budget, and returns how many it has room for in all.
    pub(crate) fn update(&mut self, held: usize) -> usize {
        let [input, result] = lock(&self.gauge).sizes();
        let (limit, sizes) =
            (result.map_or(UNMEASURED, |_| usize::MAX), input.iter().chain(&result));
        self.lease.resize(held * sizes.clone().map(|size| size.likely).max().unwrap_or(0));
        let room = self.exec.resources().memory_free() + self.lease.bytes();
        (room / sizes.map(|size| size.most).sum::<usize>().max(1)).clamp(1, limit)
    }
}
