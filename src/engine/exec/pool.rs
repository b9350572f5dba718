//! Blocking threads that poll futures in turn, and leave soon after there is none to poll.
//!
//! A reader waits for storage and for room, and between those it computes. As a task that handed
//! each block to a thread it would pay two more hand-offs for each block, and would stall whenever
//! the consumer kept the runtime's only thread busy.
#![allow(clippy::disallowed_methods)]

use std::{
    collections::VecDeque,
    num::NonZero,
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    task::Waker,
    time::{Duration, Instant},
};

use async_task::{FallibleTask, ScheduleInfo, WithInfo};
use cpu_time::ProcessTime;
use tokio::runtime::Handle;

use super::{
    headroom::Headroom,
    process::PerProcess,
    usage::{Stopwatch, ThreadDemand, Usage},
};
use crate::engine::lock;

/// The longest that a thread waits for another job while a pass runs. Each thread's allocator arena
/// keeps what it once held, so work must stay on the same threads, which tokio would take in turn.
const LINGER: Duration = Duration::from_millis(500);
/// After this long with no job finished and the process idle, the threads are all blocked.
const STALL: Duration = Duration::from_millis(100);
/// The first job that ends this long after a result was ready wakes its consumer.
const LONGEST_UNWOKEN: Duration = Duration::from_millis(2);
/// After this much work, the time that a thread takes to make its `Headroom` is small beside it.
const BUSY: Duration = Duration::from_millis(10);

/// The cores that this process may use.
pub(crate) fn cores() -> usize {
    static CORES: PerProcess<usize> = PerProcess::new();
    *CORES.get_or_init(|| std::thread::available_parallelism().map_or(1, NonZero::get))
}

/// A future that can run in the background.
pub(crate) trait Work: Future<Output: Send + 'static> + Send + 'static {}

impl<F: Future<Output: Send + 'static> + Send + 'static> Work for F {}

/// One poll of a future, and the runtime that it belongs to. Dropping it cancels the future.
type Job = async_task::Runnable<Handle>;

#[derive(Default)]
pub(crate) struct Pool {
    state: Mutex<State>,
    arrival: Condvar,
    departure: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
    /// How many of the threads are waiting for a job.
    idle: usize,
    limit: usize,
    /// What moves the limit, unless it is fixed.
    demand: Option<ThreadDemand>,
    /// The time worked and not yet spent on waiting in vain. A waiting thread holds up a paused
    /// clock, so light work must not earn long waits.
    credit: Duration,
    spare_since: Option<Instant>,
    is_watched: bool,
    has_progressed: bool,
    /// Consumers whose results are ready, and since when the first of them has waited.
    unwoken: Vec<Waker>,
    unwoken_since: Option<Instant>,
}

impl State {
    fn note_load(&mut self) {
        let has_spare = self.jobs.len() + self.threads - self.idle < self.limit;
        self.spare_since = has_spare.then(|| self.spare_since.unwrap_or_else(Instant::now));
    }
}

impl Pool {
    pub(crate) fn fixed(limit: usize) -> Arc<Self> {
        let state = State { limit, spare_since: Some(Instant::now()), ..State::default() };
        Arc::new(Self { state: Mutex::new(state), ..Self::default() })
    }

    /// Keeps `computing` threads at work, and so has more while jobs wait.
    pub(super) fn elastic(computing: usize) -> Arc<Self> {
        let pool = Self::fixed(computing);
        lock(&pool.state).demand = Some(ThreadDemand::new(computing));
        pool
    }

    pub(crate) fn limit(&self) -> usize {
        lock(&self.state).limit
    }

    /// For how long there has been a thread to spare.
    pub(super) fn spare_time(&self) -> Duration {
        lock(&self.state).spare_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Wakes the consumer of a result that one of this pool's threads has made.
    ///
    /// It would take a core from a worker, and a switch costs as much as a small job. So while every
    /// thread has another job queued, results gather. `watch` sees to jobs that turn out to be long.
    pub(crate) fn wake_soon(&self, consumer: Waker) {
        let mut state = lock(&self.state);
        if state.is_watched && state.threads >= cores() && state.jobs.len() >= state.threads {
            state.unwoken_since.get_or_insert_with(Instant::now);
            return state.unwoken.push(consumer);
        }
        drop(state);
        consumer.wake();
    }

    fn wake_now<'a>(&'a self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        if state.unwoken_since.take().is_none() {
            return state;
        }
        let consumers = std::mem::take(&mut state.unwoken);
        drop(state);
        consumers.into_iter().for_each(Waker::wake);
        lock(&self.state)
    }

    /// Lets idle threads go, since a runtime that shuts down would wait for them.
    pub(crate) fn dismiss(&self) {
        lock(&self.state).credit = Duration::ZERO;
        self.arrival.notify_all();
    }

    pub(super) fn run<F: Work>(
        self: &Arc<Self>,
        runtime: Handle,
        future: F,
    ) -> FallibleTask<F::Output, Handle> {
        let pool = self.clone();
        let schedule = WithInfo(move |job, info: ScheduleInfo| {
            let mut state = lock(&pool.state);
            state.jobs.push_back(job);
            state.note_load();
            // Otherwise this is one of the pool's threads, which is about to take a job itself.
            if !info.woken_while_running {
                pool.dispatch(state);
            }
        });
        let builder = async_task::Builder::new().metadata(runtime).propagate_panic(true);
        let (job, task) = builder.spawn(|_| future, schedule);
        job.schedule();
        task.fallible()
    }

    /// Wakes and starts threads for the queued jobs.
    fn dispatch(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let unserved = state.jobs.len().saturating_sub(state.idle);
        let new = state.limit.saturating_sub(state.threads).min(unserved);
        state.threads += new;
        let firsts: Vec<_> = state.jobs.drain(..new).collect();
        if unserved > new && state.demand.is_some() && !state.is_watched {
            let pool = self.clone();
            state.is_watched = std::thread::Builder::new().spawn(move || pool.watch()).is_ok();
        }
        let has_idle = state.idle > 0;
        drop(state);
        if has_idle {
            self.arrival.notify_one();
        }
        firsts.into_iter().for_each(|job| self.start_thread(job));
    }

    /// Does what a finished job would, while none finishes: it wakes consumers, and reports a stall,
    /// in which the threads may be waiting for a job that is still queued.
    fn watch(self: &Arc<Self>) {
        for turn in 1u64.. {
            let (started, state) = (ProcessTime::now(), lock(&self.state));
            let waited = self.departure.wait_timeout_while(state, STALL, |s| s.threads > 0);
            let mut state = self.wake_now(waited.unwrap_or_else(PoisonError::into_inner).0);
            if state.threads == 0 {
                return state.is_watched = false;
            }
            // In a busy process they may be computing, so it takes far longer to add one.
            let is_due = started.elapsed() < STALL / 2 || turn % 30 == 0;
            if is_due && !std::mem::take(&mut state.has_progressed) && !state.jobs.is_empty() {
                state.limit = ThreadDemand::after_stall(state.limit);
                self.dispatch(state);
            }
        }
    }

    fn start_thread(self: &Arc<Self>, first: Job) {
        let runtime = first.metadata().clone();
        // The second reference keeps its drop out of the call, in which tokio may hold a lock.
        let thread = Arc::new(NewThread { pool: self.clone(), first: Mutex::new(Some(first)) });
        let started = thread.clone();
        runtime.spawn_blocking(move || started.work());
    }

    /// Takes what the last job cost, and returns the next. `None` gives up the thread's place.
    fn next_job(self: &Arc<Self>, usage: Usage, is_extra: bool) -> Option<Job> {
        let mut state = lock(&self.state);
        (state.credit, state.has_progressed) = ((state.credit + usage.wall).min(LINGER), true);
        let limit = state.demand.as_mut().map(|demand| demand.update(usage));
        if let Some(limit) = limit.filter(|&limit| limit != state.limit) {
            state.limit = limit;
            self.dispatch(state);
            state = lock(&self.state);
        }
        let is_overdue = |since: Instant| since.elapsed() > LONGEST_UNWOKEN;
        if state.jobs.len() <= state.threads || state.unwoken_since.is_some_and(is_overdue) {
            state = self.wake_now(state);
        }
        let patience = state.credit;
        let is_wanted = |state: &State| !is_extra || state.threads <= state.limit;
        state.idle += 1;
        state.note_load();
        let waits = |s: &mut State| s.jobs.is_empty() && is_wanted(s) && !s.credit.is_zero();
        let waited = self.arrival.wait_timeout_while(state, patience, waits);
        let (mut state, wait) = waited.unwrap_or_else(PoisonError::into_inner);
        state.idle -= 1;
        if wait.timed_out() {
            state.credit = Duration::ZERO;
        }
        let job = if is_wanted(&state) { state.jobs.pop_front() } else { None };
        state.threads -= usize::from(job.is_none());
        if state.threads == 0 {
            self.departure.notify_one();
        }
        if !state.jobs.is_empty() {
            self.dispatch(state);
        }
        job
    }
}

/// A place among the pool's threads, which its runtime has yet to fill.
struct NewThread {
    pool: Arc<Pool>,
    first: Mutex<Option<Job>>,
}

impl NewThread {
    fn work(&self) {
        let mut next = lock(&self.first).take();
        let runtime = Handle::current().id();
        let state = lock(&self.pool.state);
        let is_elastic = state.demand.is_some();
        // When the limit falls, the threads that came last are the ones to leave.
        let is_extra = state.demand.as_ref().is_some_and(|demand| state.threads > demand.computing);
        drop(state);
        let (mut worked, mut headroom) = (Duration::ZERO, None);
        while let Some(job) = next {
            // Work for another runtime would keep this thread's from shutting down.
            if job.metadata().id() != runtime {
                return self.pool.start_thread(job);
            }
            let stopwatch = Stopwatch::start(is_elastic);
            job.run();
            let usage = stopwatch.stop();
            worked += usage.wall;
            if worked > BUSY && !is_extra {
                headroom.get_or_insert_with(Headroom::new);
            }
            next = self.pool.next_job(usage, is_extra);
        }
    }
}

/// A runtime that is shutting down drops the thread's closure without calling it.
impl Drop for NewThread {
    fn drop(&mut self) {
        let Some(first) = lock(&self.first).take() else { return };
        let mut state = lock(&self.pool.state);
        state.threads -= 1;
        let is_lost = |job: &Job| job.metadata().id() == first.metadata().id();
        let _lost: VecDeque<_>;
        (_lost, state.jobs) = state.jobs.drain(..).partition(is_lost);
        self.pool.dispatch(state);
    }
}
