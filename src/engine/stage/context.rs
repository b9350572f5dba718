//! What a stage is told when it opens, and how it opens its inputs.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use super::{Input, Opened, Plan, ReadRows, continued::past_continuation};
use crate::{
    Error, Result,
    engine::{
        Cardinality, Changes, Executor, Mark, Marker, Meter, Node, ResumeLog, Rows, Run, Setting,
        random::{self, Draws},
        with_stack,
    },
};

#[derive(Clone)]
pub(crate) struct StageContext {
    pub(crate) node: Arc<Node>,
    pub(crate) log: Arc<ResumeLog>,
    pub(crate) exec: Executor,
    pub(crate) epoch: u64,
    pub(crate) changes: Changes,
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
        let mut changes = Changes::default();
        changes.add_older(log.changes());
        Self {
            node,
            log,
            exec,
            epoch,
            changes,
            scope,
            lane,
            needs_order,
            end_signal,
            unsharded,
            distance,
        }
    }

    pub(super) fn set_log(&mut self, log: Arc<ResumeLog>) {
        self.changes.add_older(log.changes());
        self.log = log;
    }

    /// Draws as a dataset does that is read on its own.
    pub(super) fn leave_scope(&mut self) {
        (self.scope, self.lane) = (0, 0);
    }

    /// A copy with changes, for opening an input.
    pub(crate) fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut copy = self.clone();
        change(&mut copy);
        copy
    }

    /// Makes this the context of an input that has no log or meter of its own, as in random access.
    pub(crate) fn descend(&mut self, key: u64, input: &Arc<Node>) {
        self.changes = self.changes.of_input(&self.node, key);
        if self.node.is_random && self.node.share == 0 && self.lane == 0 {
            self.unsharded = Some(self.node.name);
        }
        (self.node, self.distance) = (input.clone(), self.distance + 1);
    }

    /// Opens the stage's only input.
    pub(crate) fn input<T: Send + 'static>(&self, plan: &Plan<T>, start: u64) -> Input<T> {
        self.open(0, 0, plan, start)
    }

    /// Opens one of several inputs.
    ///
    /// `key` names it in marks: each is opened once, and higher keys are opened later. Inputs
    /// with the same `slot` add up in the stats.
    pub(crate) fn open<T: Send + 'static>(
        &self,
        key: u64,
        slot: usize,
        plan: &Plan<T>,
        start: u64,
    ) -> Input<T> {
        let input = self.with(|stage| {
            stage.descend(key, &plan.node);
            if self.node.is_numbered() {
                stage.set_log(self.log.input(key));
            }
            stage.exec.meter =
                self.exec.meter.input(slot, plan.node.name, || plan.node.new_meter());
        });
        input.enter(plan, start)
    }

    /// Opens the stage's only input for a look at its items, which no log and no stats see.
    pub(crate) fn aside<T: Send + 'static>(&self, plan: &Plan<T>) -> Input<T> {
        let unseen = self.with(|stage| {
            (stage.log, stage.end_signal) = (Arc::default(), None);
            stage.exec.meter = self.node.new_meter();
        });
        unseen.input(plan, 0)
    }

    /// Opens the stage whose own context this is.
    pub(super) fn enter<T: Send + 'static>(&self, plan: &Plan<T>, start: u64) -> Input<T> {
        if self.node.is_numbered() && self.log.continuation().is_some() {
            return past_continuation(self, start, |stage, start| stage.enter(plan, start));
        }
        Input::open(self, || (plan.open)(self, start), start)
    }

    /// The length in this pass of a stage with random access, whose files are loaded.
    pub(crate) fn len_of(&self, node: &Node) -> Result<u64> {
        let unknown = || Error::invalid(format!("the length of `{node}` is not known"));
        self.count(node, &Node::count_from).exact().ok_or_else(unknown)
    }

    /// As `Node::count_with`, for this pass. `node` reads no files but this stage's.
    pub(crate) fn count(
        &self,
        node: &Node,
        count: &dyn Fn(&Node, &[Cardinality]) -> Cardinality,
    ) -> Cardinality {
        self.changes.count(&self.node, node, count)
    }

    /// The settings that this stage has before its present one, each with the position of its end.
    pub(crate) fn earlier(&self) -> impl Iterator<Item = (u64, &Setting)> {
        self.changes.earlier(&self.node)
    }

    /// The number of random stages and the share, as they were when this pass began.
    pub(crate) fn draw_key(&self) -> (u64, u64) {
        let earlier = self.earlier().find_map(|(_, setting)| match *setting {
            Setting::DrawKey { random_stages, share } => Some((random_stages, share)),
            _ => None,
        });
        earlier.unwrap_or((self.node.random_stages, self.node.share))
    }

    /// Opens this stage by random access, at the row `start`.
    pub(crate) fn open_rows<T>(&self, read_rows: &ReadRows<T>, start: u64) -> Result<Opened<T>> {
        let rows = Rows::new(start..self.len_of(&self.node)?);
        Ok(Opened::Running(start, read_rows(self, rows)?))
    }

    /// Opens some rows of the input with this key, which has random access.
    pub(crate) fn rows_of<T>(&self, key: u64, plan: &Plan<T>, rows: Rows) -> Result<Input<T>> {
        let (node, read_rows) = (&plan.node, plan.read_rows.as_ref().expect("random access"));
        let input = self.with(|stage| {
            stage.descend(key, node);
            stage.exec.meter = self.exec.meter.input(key as usize, node.name, || node.new_meter());
        });
        Ok(Input::unlogged(&input, with_stack(|| read_rows(&input, rows))?))
    }

    /// Rows that have been opened in this stage's name, as an input that the stats do not see.
    pub(crate) fn unmetered<T>(&self, rows: Box<dyn Run<T>>) -> Input<T> {
        let meter = Meter::new(self.exec.meter.name, self.exec.meter.role, None);
        Input::unlogged(&self.with(|stage| stage.exec.meter = meter), rows)
    }

    /// Declares that the stage is not one-to-one, and returns its last mark at or before `start`.
    pub(crate) fn marker(&self, start: u64) -> (Marker, Mark) {
        Marker::open(&self.log, start)
    }

    /// The stage's draws in this pass.
    pub(crate) fn draws(&self, seed: u64) -> Draws {
        let kind = random::hash_bytes(self.node.name.as_bytes());
        let (random_stages, share) = self.draw_key();
        Draws(random::hash([seed, kind, random_stages, self.epoch, self.scope, share, self.lane]))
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
