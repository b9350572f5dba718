//! Where workers leave their results.

use std::{
    any::Any,
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
    task::Waker,
};

use crate::{
    Result,
    engine::{Items, Stopwatch, Usage, lock},
};

/// Why a chunk will not be finished.
pub(super) enum Failure {
    Panic(Box<dyn Any + Send>),
    /// The runtime dropped the job.
    Dropped,
}

pub(super) struct Tray<U>(Mutex<Contents<U>>);

struct Contents<U> {
    results: VecDeque<Result<U>>,
    failure: Option<Failure>,
    consumer: Option<Waker>,
    abandoned: bool,
}

impl<U> Tray<U> {
    pub(super) fn new(capacity: usize) -> Arc<Self> {
        let results = VecDeque::with_capacity(capacity);
        Arc::new(Self(Mutex::new(Contents {
            results,
            failure: None,
            consumer: None,
            abandoned: false,
        })))
    }

    /// Moves the results so far to `ready`, which is empty. If there are none, returns the failure
    /// or arranges to wake the consumer.
    pub(super) fn collect(
        &self,
        ready: &mut VecDeque<Result<U>>,
        waker: &Waker,
    ) -> Option<Failure> {
        let mut contents = lock(&self.0);
        if contents.results.is_empty() {
            contents.consumer = Some(waker.clone());
            return contents.failure.take();
        }
        ready.append(&mut contents.results);
        None
    }

    /// Tells workers to stop after the element that they are on.
    pub(super) fn abandon(&self) {
        lock(&self.0).abandoned = true;
    }

    /// Returns whether more is wanted.
    #[inline]
    fn change(&self, change: impl FnOnce(&mut Contents<U>)) -> bool {
        let mut contents = lock(&self.0);
        change(&mut contents);
        let (consumer, wanted) = (contents.consumer.take(), !contents.abandoned);
        drop(contents);
        if let Some(consumer) = consumer {
            consumer.wake();
        }
        wanted
    }
}

/// A user's closure, and the states of the workers that are not running it.
pub(super) struct Mapper<S, I, F> {
    pub(super) idle: Mutex<Vec<S>>,
    pub(super) init: I,
    pub(super) map: F,
}

/// Elements for one worker.
pub(super) struct Chunk<T, U> {
    pub(super) items: Items<T>,
    /// Taken when the work starts.
    pub(super) tray: Option<Arc<Tray<U>>>,
    pub(super) usage: Arc<Mutex<Usage>>,
    pub(super) is_tuned: bool,
}

impl<T, U> Chunk<T, U> {
    pub(super) fn run<S>(
        mut self,
        mapper: &Mapper<S, impl Fn() -> S, impl Fn(&mut S, T) -> Result<U>>,
    ) {
        let Some(tray) = self.tray.take() else { return };
        let (stopwatch, elements) = (Stopwatch::start(self.is_tuned), self.items.len() as u64);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let state = lock(&mapper.idle).pop();
            let mut state = state.unwrap_or_else(&mapper.init);
            for item in self.items.drain(..) {
                let result = item.and_then(|element| (mapper.map)(&mut state, element));
                // One at a time, because the next element may take any length of time.
                if !tray.change(|contents| contents.results.push_back(result)) {
                    break;
                }
            }
            lock(&mapper.idle).push(state);
        }));
        if let Err(payload) = outcome {
            tray.change(|contents| contents.failure = Some(Failure::Panic(payload)));
        }
        let usage = stopwatch.stop(elements);
        lock(&self.usage).add(usage);
    }
}

impl<T, U> Drop for Chunk<T, U> {
    fn drop(&mut self) {
        if let Some(tray) = &self.tray {
            tray.change(|contents| {
                contents.failure.get_or_insert(Failure::Dropped);
            });
        }
    }
}
