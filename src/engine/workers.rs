//! Blocking threads that drain a queue of jobs and leave when it is empty.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::Instant,
};

use super::{Meter, allocator, lock, task};
use crate::Result;

type Job = Box<dyn FnOnce() + Send>;

/// Runs jobs in order, at most `limit` at a time. A job that cannot run, because the runtime has
/// shut down or this value is gone, is dropped, so its owner must notice that.
pub(crate) struct Workers(Arc<Shared>);

struct Shared {
    queue: Mutex<Queue>,
    meter: Arc<Meter>,
}

struct Queue {
    jobs: VecDeque<Job>,
    threads: usize,
    limit: usize,
}

impl Workers {
    pub(crate) fn new(limit: usize, meter: Arc<Meter>) -> Self {
        allocator::keep_free_memory();
        meter.counts.parallelism.set(limit);
        let queue = Mutex::new(Queue { jobs: VecDeque::new(), threads: 0, limit });
        Self(Arc::new(Shared { queue, meter }))
    }

    pub(crate) fn set_limit(&self, limit: usize) {
        self.0.meter.counts.parallelism.set(limit);
        lock(&self.0.queue).limit = limit;
    }

    /// Queues a job, which must catch its own panics.
    pub(crate) fn submit(&self, job: impl FnOnce() + Send + 'static) -> Result<()> {
        task::runtime()?;
        let mut queue = lock(&self.0.queue);
        queue.jobs.push_back(Box::new(job));
        let new = queue.limit.saturating_sub(queue.threads).min(queue.jobs.len());
        queue.threads += new;
        drop(queue);
        for _ in 0..new {
            let thread = Thread(Some(self.0.clone()));
            task::blocking(move || thread.work()).detach();
        }
        Ok(())
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        self.0.abandon();
    }
}

impl Shared {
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
        loop {
            let mut queue = lock(&shared.queue);
            let job = if queue.threads > queue.limit { None } else { queue.jobs.pop_front() };
            let Some(job) = job else {
                queue.threads -= 1;
                return;
            };
            drop(queue);
            let _span = tracing::trace_span!("work", stage = shared.meter.name).entered();
            let started = Instant::now();
            job();
            shared.meter.counts.working.add_time(started.elapsed());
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
