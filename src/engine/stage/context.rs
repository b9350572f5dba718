//! What a stage is told when it opens, and how it opens its inputs.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use super::{Input, Opened, Plan, ReadRows};
use crate::{
    Error, Result,
    engine::{
        Executor, Mark, Marker, Meter, Node, ResumeLog, Rows, Run,
        random::{self, Draws},
    },
};

#[derive(Clone)]
pub(crate) struct StageContext {
    pub(crate) node: Arc<Node>,
    pub(crate) log: Arc<ResumeLog>,
    pub(crate) exec: Executor,
    pub(crate) epoch: u64,
    /// A hash of the index of each enclosing inner dataset; 0 outside any.
    pub(crate) scope: u64,
    /// One more than the lane's index; 0 outside any lane, and upstream of a shard.
    pub(crate) lane: u64,
    /// The name of a stage downstream that would be wrong on an order that can vary.
    pub(crate) needs_order: Option<&'static str>,
    /// Who wants to know that this pass is nearly over.
    pub(crate) end_signal: Option<EndSignal>,
    /// The name of a random stage downstream that draws the same on every rank.
    unsharded: Option<&'static str>,
    /// The number of stages downstream.
    pub(super) distance: usize,
}

/// Tells `repeat`, `chain` or `interleave` that it is time to open the next part.
#[derive(Clone, Default)]
pub(crate) struct EndSignal(Arc<AtomicBool>);

impl EndSignal {
    pub(crate) fn is_raised(&self) -> bool {
        self.0.load(Relaxed)
    }
}

impl StageContext {
    /// The context of a pipeline's last stage, in epoch 0.
    pub(crate) fn root(node: Arc<Node>, log: Arc<ResumeLog>, exec: Executor) -> Self {
        let (epoch, scope, lane, needs_order, end_signal, unsharded, distance) = Default::default();
        Self { node, log, exec, epoch, scope, lane, needs_order, end_signal, unsharded, distance }
    }

    /// A copy with changes, for opening an input.
    pub(crate) fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut copy = self.clone();
        change(&mut copy);
        copy
    }

    /// Makes this the context of an input that has no log or meter of its own, as in random access.
    pub(crate) fn descend(&mut self, input: &Arc<Node>) {
        if self.node.is_random && self.node.share == 0 && self.lane == 0 {
            self.unsharded = Some(self.node.name);
        }
        (self.node, self.distance) = (input.clone(), self.distance + 1);
    }

    /// Opens the stage's only input.
    pub(crate) fn input<T>(&self, plan: &Plan<T>, start: u64) -> Input<T> {
        self.open(0, 0, plan, start)
    }

    /// Opens one of several inputs.
    ///
    /// `key` names it in marks: each is opened once, and higher keys are opened later. Inputs
    /// with the same `slot` add up in the stats.
    pub(crate) fn open<T>(&self, key: u64, slot: usize, plan: &Plan<T>, start: u64) -> Input<T> {
        let input = self.with(|stage| {
            stage.descend(&plan.node);
            stage.log = self.log.input(key);
            stage.exec.meter =
                self.exec.meter.input(slot, plan.node.name, || plan.node.new_meter());
        });
        Input::open(&input, || (plan.open)(&input, start), start)
    }

    /// Opens this stage by random access, at the row `start`.
    pub(crate) fn open_rows<T>(&self, read_rows: &ReadRows<T>, start: u64) -> Result<Opened<T>> {
        let rows = Rows::new(start..self.node.len()?);
        Ok(Opened::Running(start, read_rows(self, rows)?))
    }

    /// Rows that were asked for by random access, as an input that no checkpoint or stats see.
    pub(crate) fn unlogged<T>(&self, rows: Box<dyn Run<T>>) -> Input<T> {
        let meter = Meter::new(self.exec.meter.name, self.exec.meter.role, None);
        let stage = self.with(|stage| (stage.log, stage.exec.meter) = (Arc::default(), meter));
        Input::open(&stage, || Ok(Opened::Running(0, rows)), 0)
    }

    /// Declares that the stage is not one-to-one, and returns its last mark at or before `start`.
    pub(crate) fn marker(&self, start: u64) -> (Marker, Mark) {
        Marker::open(&self.log, start)
    }

    /// The stage's draws in this pass.
    pub(crate) fn draws(&self, seed: u64) -> Draws {
        let kind = random::hash_bytes(self.node.name.as_bytes());
        let path = [self.epoch, self.scope, self.node.share, self.lane];
        Draws(random::hash([seed, kind, self.node.random_stages].into_iter().chain(path)))
    }

    /// Warns if `inner`, which this stage reads but the plan cannot see, is one rank's share.
    pub(crate) fn check_hidden_share(&self, inner: &Node) {
        let warnings = &self.exec.meter.counts.warnings;
        if let Some(random) = self.unsharded.filter(|_| inner.share != 0 && warnings.get() == 0) {
            warnings.add(1);
            tracing::warn!(
                "`{random}` draws the same on every rank, because it cannot see the `shard` inside \
                 `{0}`: move that `shard` out of `{0}`, or add the rank to the seed",
                self.node.name
            );
        }
    }

    /// Says that all of this pass has been asked for, so that the next can start to read ahead.
    pub(crate) fn near_end(&self) {
        if let Some(signal) = &self.end_signal {
            signal.0.store(true, Relaxed);
        }
    }

    pub(super) fn check_order(&self) -> Result<()> {
        match (self.needs_order, self.node.unordered) {
            (Some(stage), Some(unordered)) => Err(Error::invalid(format!(
                "the order of `{unordered}` depends on timing, so elements would be lost or \
                 repeated: put `{stage}` before it, or keep it ordered"
            ))
            .with_stage(stage)),
            _ => Ok(()),
        }
    }
}
