//! The counters that every stage has.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use super::PerProcess;
use crate::engine::lock;

/// Where a stage's work runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Role {
    /// On the task that polls it.
    #[default]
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
    /// What to try if the stage is the bottleneck, where its role does not tell.
    pub(crate) advice: Option<&'static str>,
    pub(crate) counts: Counts,
    inputs: PerProcess<Mutex<Inputs>>,
}

type Inputs = BTreeMap<(usize, &'static str), Arc<Meter>>;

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
    /// Sequences that were too long for a packed row.
    pub(crate) cut_sequences: Counter,
    pub(crate) dropped_sequences: Counter,
    /// Bytes read from storage.
    pub(crate) bytes: Counter,
    pub(crate) buffered: Counter,
    pub(crate) capacity: Counter,
    pub(crate) parallelism: Counter,
    /// The thousandths of its recent requests for memory that the budget has refused.
    pub(crate) refused: Counter,
    pub(crate) warnings: Counter,
}

crate::engine::drops_with_stack!(Meter, inputs);

impl Meter {
    pub(crate) fn new(name: &'static str, role: Role, advice: Option<&'static str>) -> Arc<Self> {
        Arc::new(Self { name, role, advice, counts: Counts::default(), inputs: PerProcess::new() })
    }

    /// The meter of an input. Inputs with one `slot` and one `name` add up.
    pub(crate) fn input(
        &self,
        slot: usize,
        name: &'static str,
        new: impl FnOnce() -> Arc<Self>,
    ) -> Arc<Self> {
        lock(&self.inputs).entry((slot, name)).or_insert_with(new).clone()
    }

    pub(crate) fn inputs(&self) -> Vec<Arc<Self>> {
        lock(&self.inputs).values().cloned().collect()
    }

    /// For a map that has room for `capacity` elements, and would work on `parallelism` at once.
    pub(crate) fn note_capacity(&self, capacity: usize, parallelism: usize) {
        self.note_request(capacity > parallelism);
        self.counts.parallelism.set(parallelism.min(capacity));
        self.counts.capacity.set(capacity);
    }

    /// Notes and returns whether the budget has granted memory.
    pub(crate) fn note_request(&self, is_granted: bool) -> bool {
        let refused = self.counts.refused.get() * 15 / 16 + if is_granted { 0 } else { 62 };
        self.counts.refused.set(refused as usize);
        is_granted
    }
}
