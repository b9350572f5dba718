//! The only way to start background work. Every task has an owner, and dies with it.
#![allow(clippy::disallowed_methods)]

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    future::poll_fn,
    panic::resume_unwind,
    pin::{Pin, pin},
    sync::{Arc, Mutex, Weak},
    task::{Context, Poll},
    time::Instant,
};

use async_task::FallibleTask;
use futures::FutureExt;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use super::{Meter, PerProcess, Pool, gauge::Gauges, pool::Work, resources::Resources};
use crate::{Error, ErrorKind, Result, engine::lock};

/// What a dataset shares with its clones and epochs, and a rank's lanes with each other.
pub(crate) struct Pipeline {
    pub(crate) resources: Resources,
    pub(super) gauges: PerProcess<Gauges>,
    /// Alive only while a pass runs, so that an idle dataset pools nothing.
    values: PerProcess<Mutex<Weak<SharedValues>>>,
}

struct SharedValues(Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>, Arc<Pool>);

impl Drop for SharedValues {
    fn drop(&mut self) {
        self.1.dismiss();
    }
}

impl Pipeline {
    /// Without `resources`, a dataset that another's stage reads shares that one's.
    pub(crate) fn new(resources: Option<&Resources>) -> Arc<Self> {
        let outer = || Some(Executor::current()?.resources().clone());
        let resources = resources.cloned().or_else(outer).unwrap_or_default();
        Arc::new(Self { resources, gauges: PerProcess::new(), values: PerProcess::new() })
    }
}

/// Runs a stage's work within its pipeline's budget, and counts it in the stage's meter.
#[derive(Clone)]
pub(crate) struct Executor {
    pub(crate) meter: Arc<Meter>,
    pub(super) pipeline: Arc<Pipeline>,
    values: Arc<SharedValues>,
}

tokio::task_local!(static CURRENT: Executor);

impl Executor {
    pub(crate) fn new(pipeline: Arc<Pipeline>, meter: Arc<Meter>) -> Self {
        let mut live = lock(&pipeline.values);
        let new = || Arc::new(SharedValues(Mutex::default(), pipeline.resources.pool().clone()));
        let values = live.upgrade().unwrap_or_else(new);
        *live = Arc::downgrade(&values);
        drop(live);
        Self { meter, pipeline, values }
    }

    /// The executor of the stage that started this task. It is how storage finds the pipeline,
    /// even from a user's future.
    pub(crate) fn current() -> Option<Self> {
        CURRENT.try_with(Self::clone).ok()
    }

    pub(crate) fn resources(&self) -> &Resources {
        &self.pipeline.resources
    }

    /// Whether the budget has room for `bytes` that the stage could do without.
    pub(crate) fn has_room_for(&self, bytes: usize) -> bool {
        self.meter.note_request(bytes < self.resources().memory_free())
    }

    /// The one value of type `S` that the pipeline's running passes share.
    pub(crate) fn shared<S: Default + Send + Sync + 'static>(&self) -> Arc<S> {
        let mut values = lock(&self.values.0);
        let value = values.entry(TypeId::of::<S>()).or_insert_with(|| Arc::new(S::default()));
        value.clone().downcast().expect("values are keyed by their type")
    }

    /// Makes this the current executor of a future.
    pub(crate) fn scope<F: Future>(&self, future: F) -> impl Future<Output = F::Output> + use<F> {
        CURRENT.scope(self.clone(), future)
    }

    /// Makes this the current executor of a call.
    pub(crate) fn enter<R>(&self, call: impl FnOnce() -> R) -> R {
        CURRENT.sync_scope(self.clone(), call)
    }

    /// Runs a future that never blocks as a task of the runtime.
    pub(crate) fn spawn<F: Work>(&self, future: F) -> Task<F::Output> {
        on_runtime(|runtime| runtime.spawn(self.scope(future)))
    }

    /// Runs a future that computes or blocks on the pipeline's pool. While it waits it holds no thread.
    pub(crate) fn compute<F: Work>(&self, future: F) -> Task<F::Output> {
        self.compute_on(self.resources().pool(), self.scope(future))
    }

    /// As `compute`, with no current executor. This suits a user's closure, which could otherwise
    /// block on a job that needs its thread.
    pub(crate) fn compute_on<F: Work>(&self, pool: &Arc<Pool>, future: F) -> Task<F::Output> {
        let meter = self.meter.clone();
        let timed = async move {
            let mut future = pin!(future);
            poll_fn(|cx| {
                let _span = tracing::trace_span!("work", stage = meter.name).entered();
                let started = Instant::now();
                let polled = future.as_mut().poll(cx);
                meter.counts.working.add_time(started.elapsed());
                polled
            })
            .await
        };
        runtime().map_or(Task::ready(None), |runtime| Task::OnPool(pool.run(runtime, timed)))
    }
}

/// As [`Executor::spawn`], for the current stage if there is one.
pub(crate) fn spawn<F: Work>(future: F) -> Task<F::Output> {
    match Executor::current() {
        Some(exec) => exec.spawn(future),
        None => on_runtime(|runtime| runtime.spawn(future)),
    }
}

/// Runs blocking work off the runtime's threads: for the current stage on its pool, and outside
/// any pipeline on a thread of tokio's. Once started, it runs to its end.
pub(crate) fn offload<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Task<T> {
    match Executor::current() {
        Some(exec) => exec.compute(async { work() }),
        None => on_runtime(|runtime| runtime.spawn_blocking(work)),
    }
}

fn on_runtime<T>(start: impl FnOnce(Handle) -> tokio::task::JoinHandle<T>) -> Task<T> {
    runtime().map(start).map(AbortOnDropHandle::new).map_or(Task::ready(None), Task::OnRuntime)
}

pub(crate) fn runtime() -> Result<Handle> {
    Handle::try_current().map_err(|_| no_runtime())
}

fn no_runtime() -> Error {
    let advice = "poll it inside one, or loop over `blocking_iter()`";
    Error::new(ErrorKind::Runtime, format!("this dataset needs a tokio runtime: {advice}"))
}

/// The error for work that the runtime dropped.
pub(crate) fn shut_down() -> Error {
    let message = "the tokio runtime that ran this dataset has shut down: keep it alive, or resume from a checkpoint";
    Error::new(ErrorKind::Runtime, message)
}

/// A running task. Dropping it cancels the task; awaiting it raises the task's panic again.
#[must_use = "dropping a task cancels it"]
pub(crate) enum Task<T> {
    OnRuntime(AbortOnDropHandle<T>),
    OnPool(FallibleTask<T, Handle>),
    Ready(Mutex<Option<T>>),
}

impl<T> Task<T> {
    /// A result that needed no task, or `None` for want of a runtime. The mutex only makes it `Sync`.
    pub(crate) fn ready(output: Option<T>) -> Self {
        Self::Ready(output.into())
    }

    /// Lets the task outlive its handle. For short clean-up, and for work that watches its owner.
    pub(crate) fn detach(self) {
        match self {
            Self::OnRuntime(handle) => drop(handle.detach()),
            Self::OnPool(task) => task.detach(),
            Self::Ready(_) => {}
        }
    }
}

impl<T> Unpin for Task<T> {}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        match self.get_mut() {
            Self::OnRuntime(handle) => handle.poll_unpin(cx).map_err(|error| {
                error.try_into_panic().map_or_else(|_| shut_down(), |panic| resume_unwind(panic))
            }),
            Self::OnPool(task) => task.poll_unpin(cx).map(|output| output.ok_or_else(shut_down)),
            Self::Ready(output) => Poll::Ready(lock(output).take().ok_or_else(no_runtime)),
        }
    }
}
