//! Runs a future on blocking threads, and holds none while it waits.
//!
//! A reader waits for storage and for room, and between those it computes. As a task that handed
//! each block to a thread it would pay two more hand-offs for each block, and would stall whenever
//! the consumer kept the runtime's only thread busy.

use std::{
    sync::{Arc, Mutex},
    task::{Context as TaskContext, Poll, Wake, Waker},
    time::Instant,
};

use futures::future::BoxFuture;
use tokio::runtime::Handle;

use super::pool::Pool;
use crate::{
    Result,
    engine::{Context, Meter, lock, task},
};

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
        let pool = Pool::of(cx);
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
        self.submit(future);
    }
}

impl Shared {
    fn submit(self: &Arc<Self>, future: BoxFuture<'static, ()>) {
        let (shared, _runtime) = (self.clone(), self.runtime.enter());
        self.pool.submit(move || shared.run(future));
    }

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
                    drop(state);
                    if self.pool.has_waiting() {
                        return self.submit(future);
                    }
                }
                (Poll::Pending, State::Running { .. }) => return *state = State::Waiting(future),
                _ => return *state = State::Gone,
            }
        }
    }
}

/// Lets other readers have the thread, if any are waiting for one.
pub(super) async fn take_turns() {
    let mut yielded = false;
    std::future::poll_fn(|cx| match std::mem::replace(&mut yielded, true) {
        true => Poll::Ready(()),
        false => {
            cx.waker().wake_by_ref();
            Poll::Pending
        }
    })
    .await;
}
