//! What a stage is told when it opens, and how it opens its inputs.

use std::{
    any::Any,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::{
    Input, Mark, Marker, Meter, Node, Plan, Track, lock,
    random::{self, Draws},
};
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) node: Arc<Node>,
    pub(crate) track: Arc<Track>,
    pub(crate) meter: Arc<Meter>,
    pub(crate) epoch: u64,
    /// A hash of the index of each enclosing inner dataset; 0 outside any.
    pub(crate) scope: u64,
    /// One more than the lane's index; 0 outside any lane, and upstream of a shard.
    pub(crate) lane: u64,
    /// The name of a stage downstream that would be wrong on an order that can vary.
    pub(crate) needs_order: Option<&'static str>,
    /// Who wants to know that this pass is nearly over.
    pub(crate) end_signal: Option<EndSignal>,
    shared: Arc<Mutex<Vec<Arc<dyn Any + Send + Sync>>>>,
}

/// Tells `repeat` or `chain` that it is time to open the next part.
#[derive(Clone, Default)]
pub(crate) struct EndSignal(Arc<AtomicBool>);

impl EndSignal {
    pub(crate) fn is_raised(&self) -> bool {
        self.0.load(Relaxed)
    }
}

impl Context {
    /// The context of a pipeline's last stage.
    pub(crate) fn root(node: Arc<Node>, track: Arc<Track>, meter: Arc<Meter>, epoch: u64) -> Self {
        Self {
            node,
            track,
            meter,
            epoch,
            scope: 0,
            lane: 0,
            needs_order: None,
            end_signal: None,
            shared: Arc::default(),
        }
    }

    /// A copy with changes, for opening an input.
    pub(crate) fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut copy = self.clone();
        change(&mut copy);
        copy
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
        let cx = self.with(|cx| {
            cx.node = plan.node.clone();
            cx.track = self.track.input(key);
            cx.meter = self.meter.input(slot, &plan.node);
        });
        Input::open(&cx, plan, start)
    }

    /// Declares that the stage is not one-to-one, and returns its last mark at or before `start`.
    pub(crate) fn marker(&self, start: u64) -> (Marker, Mark) {
        Marker::open(&self.track, start)
    }

    /// The draws of the random stage `node` in this pass.
    pub(crate) fn draws(&self, node: &Node, seed: u64) -> Draws {
        let kind = random::hash_bytes(node.name.as_bytes());
        let path = [self.epoch, self.scope, node.shard_path, self.lane];
        Draws(random::hash([seed, kind, node.random_stages].into_iter().chain(path)))
    }

    /// Says that all of this pass has been asked for, so that the next can start to read ahead.
    pub(crate) fn near_end(&self) {
        if let Some(signal) = &self.end_signal {
            signal.0.store(true, Relaxed);
        }
    }

    /// The pipeline's one value of type `S`, such as a budget.
    pub(crate) fn shared<S: Default + Send + Sync + 'static>(&self) -> Arc<S> {
        let mut values = lock(&self.shared);
        let found = values.iter().find_map(|value| value.clone().downcast().ok());
        found.unwrap_or_else(|| {
            let value = Arc::new(S::default());
            values.push(value.clone());
            value
        })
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
