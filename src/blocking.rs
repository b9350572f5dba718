//! A dataset in a synchronous loop.

use std::{fmt, iter::FusedIterator};

use tokio::runtime::{Builder, Runtime};

use crate::{Checkpoint, Dataset, Error, ErrorKind, Result, engine::cores};

/// A dataset as an iterator, with a runtime of its own. See [`Dataset::blocking_iter`].
#[must_use = "an iterator does nothing until it is read"]
pub struct BlockingIter<T> {
    dataset: Dataset<T>,
    /// Gone if it could not start, once that has been reported.
    runtime: Option<Result<Runtime>>,
}

impl<T: Send + 'static> Dataset<T> {
    /// An iterator for programs that are not async. Background work goes on between its calls.
    ///
    /// It starts a small tokio runtime, which stops when it is dropped. Inside an async program,
    /// use it on a thread of its own or in `spawn_blocking`.
    ///
    /// # Panics
    /// Its `next` panics if it is called from async code, which it would block.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// let mut sum = 0;
    /// for batch in Dataset::range(0..10).batch(4).prefetch(2).blocking_iter() {
    ///     sum += batch?.sum();
    /// }
    /// assert_eq!(sum, 45);
    /// # Ok::<(), tensorfeed::Error>(())
    /// ```
    #[doc(alias = "as_numpy_iterator", alias = "into_iter")]
    pub fn blocking_iter(self) -> BlockingIter<T> {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(cores().min(8)).thread_name("tensorfeed").enable_all();
        let fault =
            |e| Error::new(ErrorKind::Runtime, "cannot start a tokio runtime").with_source(e);
        BlockingIter { dataset: self, runtime: Some(builder.build().map_err(fault)) }
    }
}

impl<T: Send + 'static> BlockingIter<T> {
    /// The dataset at the iterator's position, for its `checkpoint`, `stats` or next `epoch`.
    pub fn dataset(&self) -> &Dataset<T> {
        &self.dataset
    }

    /// Moves to the position that `saved` holds. It blocks, and is otherwise [`Dataset::resume`].
    ///
    /// # Errors
    /// As `Dataset::resume`.
    pub fn resume(mut self, saved: &Checkpoint) -> Result<Self> {
        if let Some(runtime) = &self.runtime {
            let runtime = runtime.as_ref().map_err(Error::clone)?;
            self.dataset = runtime.block_on(self.dataset.resume(saved))?;
        }
        Ok(self)
    }
}

impl<T: Send + 'static> Iterator for BlockingIter<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        match self.runtime.as_ref()? {
            Ok(runtime) => runtime.block_on(self.dataset.next()),
            Err(_) => self.runtime.take()?.err().map(Err),
        }
    }
}

impl<T: Send + 'static> FusedIterator for BlockingIter<T> {}

impl<T> Drop for BlockingIter<T> {
    fn drop(&mut self) {
        if let Some(Ok(runtime)) = self.runtime.take() {
            // A plain drop would wait for a closure that is still running, and panic in async code.
            runtime.shutdown_background();
        }
    }
}

impl<T> fmt::Debug for BlockingIter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("BlockingIter").field(&self.dataset).finish()
    }
}
