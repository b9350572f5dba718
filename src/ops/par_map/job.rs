//! Elements for one worker, and where it leaves their results.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, Mutex},
    task::Waker,
    thread,
    time::{Duration, Instant},
};

use crate::{
    Result,
    engine::{Items, Occupancy, PerProcess, Pool, lock, task},
};

/// Results that their consumer can take before the job has ended.
pub(super) struct Results<U>(Mutex<Pending<U>>);

struct Pending<U> {
    results: VecDeque<Result<U>>,
    counted: Occupancy,
    /// Why no more will come: a panic, or else that the runtime dropped the job.
    failure: Option<thread::Result<()>>,
    consumer: Option<Waker>,
    is_abandoned: bool,
}

impl<U> Results<U> {
    pub(super) fn new(capacity: usize, counted: Occupancy) -> Arc<Self> {
        let results = VecDeque::with_capacity(capacity);
        let (failure, consumer, is_abandoned) = (None, None, false);
        Arc::new(Self(Mutex::new(Pending { results, counted, failure, consumer, is_abandoned })))
    }

    /// Moves the results so far to `ready`. If there are none, raises the failure or arranges to wake the consumer.
    pub(super) fn collect(&self, ready: &mut VecDeque<Result<U>>, waker: &Waker) -> Result<()> {
        let mut pending = lock(&self.0);
        if pending.results.is_empty() {
            pending.consumer = Some(waker.clone());
            let Some(failure) = pending.failure.take() else { return Ok(()) };
            return Err(failure.map_or_else(|panic| resume_unwind(panic), |()| task::shut_down()));
        }
        ready.append(&mut pending.results);
        pending.counted.set(0);
        Ok(())
    }

    /// Tells workers to stop after the element that they are on.
    pub(super) fn abandon(&self) {
        lock(&self.0).is_abandoned = true;
    }

    /// Returns whether more is wanted.
    #[inline]
    fn change(&self, wake: impl FnOnce(Waker), change: impl FnOnce(&mut Pending<U>)) -> bool {
        let mut pending = lock(&self.0);
        change(&mut pending);
        let (consumer, is_wanted) = (pending.consumer.take(), !pending.is_abandoned);
        drop(pending);
        consumer.map(wake);
        is_wanted
    }
}

/// A user's closure, and the states of the workers that are not running it.
pub(super) struct Mapper<S, I, F> {
    pub(super) idle: PerProcess<Mutex<Vec<S>>>,
    pub(super) init: I,
    pub(super) map: F,
}

pub(super) struct Job<T, U> {
    pub(super) items: Items<T>,
    pub(super) counted: Occupancy,
    pub(super) pool: Arc<Pool>,
    /// Taken when the work starts.
    pub(super) results: Option<Arc<Results<U>>>,
    /// Where it leaves the time that each element took.
    pub(super) cost: Arc<Mutex<Option<Duration>>>,
}

impl<T, U> Job<T, U> {
    pub(super) fn run<S>(
        mut self,
        mapper: &Mapper<S, impl Fn() -> S, impl Fn(&mut S, T) -> Result<U>>,
    ) {
        let Some(results) = self.results.take().filter(|to| !lock(&to.0).is_abandoned) else {
            return;
        };
        let (started, count) = (Instant::now(), self.items.len());
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let state = lock(&mapper.idle).pop();
            let mut state = state.unwrap_or_else(&mapper.init);
            for (left, item) in (0..count).rev().zip(self.items.drain(..)) {
                let result = item.and_then(|element| (mapper.map)(&mut state, element));
                // One at a time, because the next element may take any length of time.
                let push = |pending: &mut Pending<U>| {
                    pending.results.push_back(result);
                    if left == 0 {
                        pending.counted.set(pending.results.len());
                    }
                };
                if !results.change(|consumer| self.pool.wake_soon(consumer), push) {
                    break;
                }
            }
            lock(&mapper.idle).push(state);
        }));
        if outcome.is_err() {
            results.change(Waker::wake, |pending| pending.failure = Some(outcome));
        }
        *lock(&self.cost) = Some(started.elapsed() / count as u32);
        self.counted.set(0);
    }
}

impl<T, U> Drop for Job<T, U> {
    fn drop(&mut self) {
        if let Some(results) = &self.results {
            results.change(Waker::wake, |pending| _ = pending.failure.get_or_insert(Ok(())));
        }
    }
}
