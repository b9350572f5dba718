//! Runs a future on blocking threads, and holds none while it waits.
//!
//! A reader waits for storage and for room, and between those it computes. As a task that handed
//! each block to a thread it would pay two more hand-offs for each block, and would stall whenever
//! the consumer kept the runtime's only thread busy.

use std::{
    sync::{Arc, Mutex, OnceLock},
    task::{Context as TaskContext, Poll, Wake, Waker},
    time::Instant,
};

use futures::future::BoxFuture;
use tokio::runtime::Handle;

use crate::{
    Result,
    engine::{Context, Meter, Workers, lock, task},
};

/// The threads of all readers in a pipeline.
#[derive(Default)]
struct Pool(OnceLock<Workers>);

/// Owns a future. Dropping this drops the future, as soon as it next waits.
pub(super) struct Background {
    shared: Arc<Shared>,
    started: bool,
}

struct Shared {
    state: Mutex<State>,
    pool: Arc<Pool>,
    runtime: Handle,
    meter: Arc<Meter>,
}

enum State {
    Waiting(BoxFuture<'static, ()>),
    Running { woken: bool },
    Gone,
}

impl Background {
    /// The future must catch its own panics. It is dropped unfinished if the runtime shuts down.
    pub(super) fn new(
        cx: &Context,
        future: impl Future<Output = ()> + Send + 'static,
    ) -> Result<Self> {
        let pool = cx.shared::<Pool>();
        pool.0.get_or_init(|| Workers::new(most_threads(), Meter::new(&cx.node)));
        let state = Mutex::new(State::Waiting(Box::pin(future)));
        let shared = Shared { state, pool, runtime: task::runtime()?, meter: cx.meter.clone() };
        Ok(Self { shared: Arc::new(shared), started: false })
    }

    /// Starts the future, unless that has been done.
    pub(super) fn start(&mut self) {
        if !std::mem::replace(&mut self.started, true) {
            self.shared.wake_by_ref();
        }
    }
}

/// More than the cores, because a thread may wait for a disk.
fn most_threads() -> usize {
    static THREADS: OnceLock<usize> = OnceLock::new();
    *THREADS.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from).max(8) * 2)
}

impl Drop for Background {
    fn drop(&mut self) {
        let state = std::mem::replace(&mut *lock(&self.shared.state), State::Gone);
        drop(state);
    }
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        let mut state = lock(&self.state);
        let future = match std::mem::replace(&mut *state, State::Running { woken: false }) {
            State::Waiting(future) => future,
            State::Running { .. } => return *state = State::Running { woken: true },
            other => return *state = other,
        };
        drop(state);
        let (shared, _runtime) = (self.clone(), self.runtime.enter());
        if let Some(workers) = self.pool.0.get() {
            // A job that is refused drops the future, which is how its owner finds out.
            workers.submit(move || shared.run(future)).ok();
        }
    }
}

impl Shared {
    fn run(self: Arc<Self>, mut future: BoxFuture<'static, ()>) {
        let waker = Waker::from(self.clone());
        loop {
            let started = Instant::now();
            let polled = future.as_mut().poll(&mut TaskContext::from_waker(&waker));
            self.meter.counts.working.add_time(started.elapsed());
            let mut state = lock(&self.state);
            match (polled, &*state) {
                (Poll::Pending, State::Running { woken: true }) => {
                    *state = State::Running { woken: false };
                }
                (Poll::Pending, State::Running { .. }) => return *state = State::Waiting(future),
                _ => return *state = State::Gone,
            }
        }
    }
}
