//! A listing, an index, a header or a client that several readers await.

use std::sync::{Mutex, OnceLock};

use futures::{FutureExt, future::BoxFuture, future::Shared};
use tokio::runtime::Id;

use super::{PerProcess, task};
use crate::{Result, engine::lock};

/// A load, and the runtime that runs it.
type Loading<T> = (Id, Shared<BoxFuture<'static, Result<T>>>);

/// A value that a task of its own loads, which goes on whichever reader is polled or dropped. A
/// failure is not kept, so a later pass tries again.
pub(crate) struct SharedLoad<T> {
    value: OnceLock<T>,
    loading: PerProcess<Mutex<Option<Loading<T>>>>,
}

impl<T: Clone + Send + Sync + 'static> SharedLoad<T> {
    pub(crate) fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// The future must not own this value, which owns its task.
    pub(crate) async fn get_or_load<F>(&self, load: impl FnOnce() -> F) -> Result<&T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        if let Some(value) = self.get() {
            return Ok(value);
        }
        let loading = {
            let (mut loading, runtime) = (lock(&self.loading), task::runtime()?.id());
            // Another runtime may be idle or gone.
            loading.take_if(|(owner, earlier)| {
                earlier.clone().now_or_never().map_or(*owner != runtime, |result| result.is_err())
            });
            let start = || (runtime, task::spawn(load()).map(Result::flatten).boxed().shared());
            loading.get_or_insert_with(start).1.clone()
        };
        loading.await.map(|value| self.value.get_or_init(|| value))
    }
}

impl<T> Default for SharedLoad<T> {
    fn default() -> Self {
        Self { value: OnceLock::new(), loading: PerProcess::new() }
    }
}
