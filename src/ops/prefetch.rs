//! A task that polls the input, and a pipe from it to the consumer.

use std::{
    future::poll_fn,
    time::{Duration, Instant},
};

use crate::{
    Auto, Result,
    engine::{
        Allowance, DepthTuner, Identity, Input, Node, Plan, Role, Sender, Side, StageContext,
        one_to_one, pipe,
    },
};

const MOST_AUTO: usize = 64;

/// The depth of a [`prefetch`](crate::DatasetExt::prefetch). A number or [`Auto`] converts to this.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Prefetch(Option<usize>);

impl Prefetch {
    /// Room for `depth` elements.
    ///
    /// # Panics
    /// If `depth` is 0.
    #[track_caller]
    pub fn new(depth: usize) -> Self {
        assert!(depth > 0, "the depth of a prefetch must not be 0");
        Self(Some(depth))
    }

    /// As much room as [`Auto`] chooses.
    pub fn auto() -> Self {
        Self(None)
    }
}

impl From<usize> for Prefetch {
    #[track_caller]
    fn from(depth: usize) -> Self {
        Self::new(depth)
    }
}

impl From<Auto> for Prefetch {
    fn from(_: Auto) -> Self {
        Self::auto()
    }
}

pub(crate) fn prefetch<T: Send + 'static>(
    input: Plan<T>,
    Prefetch(depth): Prefetch,
    identity: Identity,
) -> Plan<T> {
    let node = Node::new("prefetch", &[&input.node]).role(Role::Prefetch).keeping_rows();
    one_to_one(node.seen_as(identity), input, move |stage, wanted| {
        let input = wanted.open(stage)?;
        let start_task = |sender| stage.exec.spawn(produce(stage.clone(), input, depth, sender));
        Ok(pipe(&stage.exec, start_task))
    })
}

async fn produce<T: 'static>(
    stage: StageContext,
    mut input: Input<T>,
    depth: Option<usize>,
    sender: Sender<T>,
) -> Result<()> {
    let counts = &stage.exec.meter.counts;
    let mut allowance = Allowance::new::<T>(&stage.exec, stage.node.depth);
    let mut occupancy = allowance.occupancy(Side::Results);
    let mut tuner = DepthTuner::new(DepthTuner::FIRST);
    let (mut level, mut step) = (sender.drain_to(0).await, 1);
    loop {
        let affordable = allowance.update(level.items);
        let capacity = depth.unwrap_or(tuner.depth.min(affordable));
        counts.capacity.set(capacity);
        counts.buffered.set(level.items);
        if level.items >= capacity {
            let full_since = Instant::now();
            level = sender.drain_to(level.chunks - 1).await;
            tuner.was_full(full_since, stage.exec.resources().pool());
            occupancy.set(level.items);
            continue;
        }
        // A chunk takes its room until its last item has gone, so none is a large part of it.
        let wanted = (capacity - level.items).min(capacity.div_ceil(8)).min(step);
        let mut items = Vec::with_capacity(wanted);
        let polled = poll_fn(|cx| {
            let started = Instant::now();
            input.poll_fill(cx, &mut items, wanted).map_ok(|count| (count, started.elapsed()))
        });
        let (count @ 1.., time) = polled.await? else { return Ok(()) };
        // Several items at a time only while that keeps none of them waiting.
        step =
            if time < Duration::from_micros(20) { (step * 2).min(256) } else { step.div_ceil(4) };
        // The allowance counts their bytes.
        level = sender.send(items, 0);
        occupancy.set(level.items);
        tuner.passed = tuner.passed.saturating_add(count as u32);
        // Empty after having been full: more room would have saved that wait.
        if level.has_starved {
            tuner.starve(MOST_AUTO);
        }
    }
}
