//! The only way to start background work. Every task has an owner, and dies with it.
#![allow(clippy::disallowed_methods)]

use std::{
    panic::resume_unwind,
    pin::Pin,
    task::{Context, Poll},
};

use tokio::{runtime::Handle, task::JoinHandle};

use crate::{Error, ErrorKind, Result};

/// A running task. Dropping it cancels the task; awaiting it raises the task's panic again.
#[must_use = "dropping a task cancels it"]
#[derive(Debug)]
pub(crate) struct Task<T>(Option<JoinHandle<T>>);

/// Runs a future in the background. Outside a runtime, the task's result is an error.
pub(crate) fn spawn<F>(future: F) -> Task<F::Output>
where
    F: Future<Output: Send + 'static> + Send + 'static,
{
    Task(runtime().ok().map(|runtime| runtime.spawn(future)))
}

/// Runs blocking work off the runtime's threads. Once started, it runs to its end.
pub(crate) fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Task<T> {
    Task(runtime().ok().map(|runtime| runtime.spawn_blocking(work)))
}

pub(crate) fn runtime() -> Result<Handle> {
    Handle::try_current().map_err(|_| no_runtime())
}

fn no_runtime() -> Error {
    Error::new(
        ErrorKind::Runtime,
        "this dataset needs a tokio runtime: poll it inside one, or loop over `blocking_iter()`",
    )
}

/// The error for work that the runtime dropped.
pub(crate) fn shut_down() -> Error {
    Error::new(
        ErrorKind::Runtime,
        "the tokio runtime that ran this dataset has shut down: keep it alive, or resume from a checkpoint",
    )
}

impl<T> Task<T> {
    /// Lets the task outlive its handle. For short clean-up, and for work that watches its owner.
    pub(crate) fn detach(mut self) {
        self.0 = None;
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<T>> {
        let handle = self.0.as_mut().ok_or_else(no_runtime)?;
        Pin::new(handle).poll(cx).map_err(|error| match error.try_into_panic() {
            Ok(payload) => resume_unwind(payload),
            Err(_) => shut_down(),
        })
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        if let Some(handle) = &self.0 {
            handle.abort();
        }
    }
}
