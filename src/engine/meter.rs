//! The counters that every stage has.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use super::{Node, lock};

/// Where a stage's work runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// On the task that polls it.
    Inline,
    /// On worker threads or tasks.
    Parallel,
    /// Its input is polled by a task of its own.
    Prefetch,
    /// It waits for storage or for a user's stream.
    Reader,
}

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub(crate) fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub(crate) fn add_time(&self, time: Duration) {
        self.add(time.as_nanos() as u64);
    }

    #[inline]
    pub(crate) fn set(&self, value: usize) {
        self.0.store(value as u64, Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub(crate) fn time(&self) -> Duration {
        Duration::from_nanos(self.get())
    }
}

/// The engine fills in `elements` to `span`. A stage fills in those of the rest that it has.
#[derive(Debug)]
pub(crate) struct Meter {
    pub(crate) name: &'static str,
    pub(crate) role: Role,
    pub(crate) counts: Counts,
    inputs: Mutex<Vec<(usize, Arc<Meter>)>>,
}

#[derive(Debug, Default)]
pub(crate) struct Counts {
    pub(crate) elements: Counter,
    /// Errors that arose in this stage.
    pub(crate) errors: Counter,
    /// Time inside the stage's polls, those of its inputs included.
    pub(crate) polling: Counter,
    /// Time from a pending poll to the next one.
    pub(crate) waiting: Counter,
    /// Time from the first poll to the latest.
    pub(crate) span: Counter,
    /// Time spent on worker threads or tasks.
    pub(crate) working: Counter,
    pub(crate) skipped: Counter,
    /// Bytes read from storage.
    pub(crate) bytes: Counter,
    pub(crate) buffered: Counter,
    pub(crate) capacity: Counter,
    pub(crate) parallelism: Counter,
}

impl Meter {
    pub(crate) fn new(node: &Node) -> Arc<Self> {
        Arc::new(Self {
            name: node.name,
            role: node.role,
            counts: Counts::default(),
            inputs: Mutex::default(),
        })
    }

    pub(super) fn input(&self, slot: usize, node: &Node) -> Arc<Self> {
        let mut inputs = lock(&self.inputs);
        let same = |(at, meter): &&(usize, Arc<Self>)| *at == slot && meter.name == node.name;
        if let Some((_, meter)) = inputs.iter().find(same) {
            return meter.clone();
        }
        let meter = Self::new(node);
        inputs.push((slot, meter.clone()));
        meter
    }

    /// Takes over the counters of an input that is already running.
    pub(crate) fn adopt(&self, input: &Arc<Self>) {
        let mut inputs = lock(&self.inputs);
        if inputs.is_empty() {
            inputs.push((0, input.clone()));
        }
    }

    pub(crate) fn inputs(&self) -> Vec<Arc<Self>> {
        let mut inputs = lock(&self.inputs).clone();
        inputs.sort_by_key(|(slot, _)| *slot);
        inputs.into_iter().map(|(_, meter)| meter).collect()
    }
}
