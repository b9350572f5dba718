//! Blocking threads that drain a queue of jobs and leave soon after it is empty.

use std::{
    collections::VecDeque,
    sync::{Arc, Condvar, Mutex, PoisonError},
    time::{Duration, Instant},
};

use super::{Meter, allocator, lock, task};
use crate::Result;

/// The longest that a thread waits for another job. Work that stays on the same threads finds its
/// memory in their caches and allocator arenas, where tokio would hand it to each thread in turn.
const LINGER: Duration = Duration::from_millis(20);

type Job = Box<dyn FnOnce() + Send>;

/// Runs jobs in order, at most `limit` at a time. A job that cannot run, because the runtime has
/// shut down or this value is gone, is dropped, so its owner must notice that.
pub(crate) struct Workers(Arc<Shared>);

struct Shared {
    queue: Mutex<Queue>,
    arrival: Condvar,
    meter: Arc<Meter>,
}

struct Queue {
    jobs: VecDeque<Job>,
    threads: usize,
    /// How many of the threads are waiting for a job.
    idle: usize,
    limit: usize,
    /// The time worked and not yet spent on waiting in vain. A waiting thread holds up a paused
    /// clock, so light work must not earn long waits.
    credit: Duration,
}

impl Workers {
    pub(crate) fn new(limit: usize, meter: Arc<Meter>) -> Self {
        allocator::keep_free_memory();
        meter.counts.parallelism.set(limit);
        let queue = Mutex::new(Queue {
            jobs: VecDeque::new(),
            threads: 0,
            idle: 0,
            limit,
            credit: Duration::ZERO,
        });
        Self(Arc::new(Shared { queue, arrival: Condvar::new(), meter }))
    }

    pub(crate) fn set_limit(&self, limit: usize) {
        self.0.meter.counts.parallelism.set(limit);
        lock(&self.0.queue).limit = limit;
    }

    /// Whether any job is waiting for a thread.
    pub(crate) fn has_queued(&self) -> bool {
        !lock(&self.0.queue).jobs.is_empty()
    }

    /// Queues a job, which must catch its own panics.
    pub(crate) fn submit(&self, job: impl FnOnce() + Send + 'static) -> Result<()> {
        task::runtime()?;
        let mut queue = lock(&self.0.queue);
        queue.jobs.push_back(Box::new(job));
        let unserved = queue.jobs.len().saturating_sub(queue.idle);
        let new = queue.limit.saturating_sub(queue.threads).min(unserved);
        queue.threads += new;
        let has_idle = queue.idle > 0;
        drop(queue);
        if has_idle {
            self.0.arrival.notify_one();
        }
        for _ in 0..new {
            let thread = Thread(Some(self.0.clone()));
            task::blocking(move || thread.work()).detach();
        }
        Ok(())
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        lock(&self.0.queue).limit = 0;
        self.0.abandon();
        self.0.arrival.notify_all();
    }
}

impl Shared {
    /// `None` gives up the thread's place.
    fn next_job(&self, worked: Duration) -> Option<Job> {
        let mut queue = lock(&self.queue);
        queue.credit = (queue.credit + worked).min(LINGER);
        let (patience, is_wanted) = (queue.credit, |queue: &Queue| queue.threads <= queue.limit);
        queue.idle += 1;
        let waited =
            self.arrival.wait_timeout_while(queue, patience, |q| q.jobs.is_empty() && is_wanted(q));
        let (mut queue, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        queue.idle -= 1;
        if wait.timed_out() {
            queue.credit = Duration::ZERO;
        }
        let job = if is_wanted(&queue) { queue.jobs.pop_front() } else { None };
        if job.is_none() {
            queue.threads -= 1;
            // This thread may have been woken for a job that it is one too many to take.
            if !queue.jobs.is_empty() {
                self.arrival.notify_one();
            }
        }
        job
    }

    fn abandon(&self) {
        let jobs = std::mem::take(&mut lock(&self.queue).jobs);
        drop(jobs);
    }
}

/// A place among the running threads.
struct Thread(Option<Arc<Shared>>);

impl Thread {
    fn work(mut self) {
        let Some(shared) = self.0.take() else { return };
        let mut worked = Duration::ZERO;
        while let Some(job) = shared.next_job(worked) {
            let _span = tracing::trace_span!("work", stage = shared.meter.name).entered();
            let started = Instant::now();
            job();
            worked = started.elapsed();
            shared.meter.counts.working.add_time(worked);
        }
    }
}

/// A runtime that is shutting down drops the thread's closure without calling it.
impl Drop for Thread {
    fn drop(&mut self) {
        if let Some(shared) = self.0.take() {
            lock(&shared.queue).threads -= 1;
            shared.abandon();
        }
    }
}
