//! A dataset or lanes in a synchronous loop.

use std::{fmt, iter::FusedIterator};

use futures::{StreamExt, stream::FusedStream};
use tokio::runtime::{Builder, Runtime};

use crate::{
    Checkpoint, Dataset, Error, ErrorKind, Lanes, Result,
    engine::{ProcessBound, cores},
};

/// A stream, and a runtime that stops with it.
struct Driven<S> {
    stream: S,
    runtime: Result<ProcessBound<Runtime>>,
    /// Whether `next` has reported that the runtime is missing, or is the parent's.
    has_failed: bool,
}

impl<S> Driven<S> {
    fn new(stream: S) -> Self {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(cores().min(8)).thread_name("tensorfeed").enable_all();
        let fault =
            |e| Error::new(ErrorKind::Runtime, "cannot start a tokio runtime").with_source(e);
        let runtime = builder.build().map(ProcessBound::new).map_err(fault);
        Self { stream, runtime, has_failed: false }
    }

    fn replace(mut self, reopen: impl AsyncFnOnce(&S) -> Result<S>) -> Result<Self> {
        let runtime = self.runtime.as_ref().map_err(Error::clone)?.get()?;
        self.stream = runtime.block_on(reopen(&self.stream))?;
        Ok(self)
    }

    fn next<T>(&mut self) -> Option<Result<T>>
    where
        S: FusedStream<Item = Result<T>> + Unpin,
    {
        match self.runtime.as_ref().map_err(Error::clone).and_then(ProcessBound::get) {
            Ok(runtime) => runtime.block_on(self.stream.next()),
            Err(_) if self.has_failed || self.stream.is_terminated() => None,
            Err(error) => {
                self.has_failed = true;
                Some(Err(error))
            }
        }
    }
}

impl<S> Drop for Driven<S> {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.as_mut().ok().and_then(ProcessBound::take) {
            // A plain drop would wait for a closure that is still running, and panic in async code.
            runtime.shutdown_background();
        }
    }
}

/// A dataset as an iterator, with a runtime of its own. See [`Dataset::blocking_iter`].
#[must_use = "an iterator does nothing until it is read"]
pub struct BlockingIter<T>(Driven<Dataset<T>>);

/// Lanes as an iterator of steps, with a runtime of its own. See [`Lanes::blocking_iter`].
#[must_use = "an iterator does nothing until it is read"]
pub struct BlockingLanes<T>(Driven<Lanes<T>>);

impl<T: Send + 'static> Dataset<T> {
    /// An iterator for programs that are not async. Background work goes on between its calls.
    ///
    /// It starts a small tokio runtime, which stops when it is dropped. Inside an async program,
    /// use it on a thread of its own or in `spawn_blocking`.
    ///
    /// The runtime's threads do not survive a `fork`. In the child, `next` and `resume` give an error
    /// of kind [`Runtime`](ErrorKind::Runtime), as does a dataset that the parent had begun to read.
    /// A new pass with a new iterator works there.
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
    ///
    /// // The job goes on with larger batches.
    /// let mut small = Dataset::range(0..10).chunks(2).blocking_iter();
    /// assert_eq!(small.next().transpose()?, Some(vec![0, 1]));
    /// let saved = small.dataset().checkpoint()?;
    /// let mut large = Dataset::range(0..10).chunks(3).blocking_iter().resume_with_changes(&saved)?;
    /// assert_eq!(large.next().transpose()?, Some(vec![2, 3, 4]));
    /// # Ok::<(), tensorfeed::Error>(())
    /// ```
    #[doc(alias = "as_numpy_iterator", alias = "into_iter")]
    pub fn blocking_iter(self) -> BlockingIter<T> {
        BlockingIter(Driven::new(self))
    }
}

impl<T: Send + 'static> Lanes<T> {
    /// As [`Dataset::blocking_iter`], for this rank's steps.
    ///
    /// ```
    /// # use tensorfeed::{Lanes, Rank, prelude::*};
    /// let lanes = || Lanes::new(2, Rank::new(1, 0), |lane| Dataset::range(0..4).shard(2, lane));
    /// let mut steps = lanes()?.blocking_iter();
    /// assert_eq!(steps.next().transpose()?, Some(vec![0, 1]));
    /// let mut steps = lanes()?.blocking_iter().resume(&steps.lanes().checkpoint()?)?;
    /// assert_eq!(steps.next().transpose()?, Some(vec![2, 3]));
    /// let mut steps = lanes()?.blocking_iter().resume_with_changes(&steps.lanes().checkpoint()?)?;
    /// assert!(steps.next().is_none());
    /// # Ok::<(), tensorfeed::Error>(())
    /// ```
    pub fn blocking_iter(self) -> BlockingLanes<T> {
        BlockingLanes(Driven::new(self))
    }
}

macro_rules! iterator {
    ($iterator:ident, $stream:ident, $accessor:ident, $item:ty) => {
        impl<T: Send + 'static> $iterator<T> {
            /// What it reads, at the iterator's position, for its `checkpoint`, `stats` or next `epoch`.
            pub fn $accessor(&self) -> &$stream<T> {
                &self.0.stream
            }

            /// Moves to the position that `saved` holds. It blocks, and is otherwise
            #[doc = concat!("[`", stringify!($stream), "::resume`].")]
            ///
            /// # Errors
            /// As for that.
            pub fn resume(self, saved: &Checkpoint) -> Result<Self> {
                self.0.replace(async |stream| stream.resume(saved).await).map(Self)
            }

            /// The blocking form of
            #[doc = concat!("[`", stringify!($stream), "::resume_with_changes`].")]
            ///
            /// # Errors
            /// As for that.
            pub fn resume_with_changes(self, saved: &Checkpoint) -> Result<Self> {
                self.0.replace(async |stream| stream.resume_with_changes(saved).await).map(Self)
            }
        }

        impl<T: Send + 'static> Iterator for $iterator<T> {
            type Item = Result<$item>;

            fn next(&mut self) -> Option<Self::Item> {
                self.0.next()
            }
        }

        impl<T: Send + 'static> FusedIterator for $iterator<T> {}

        impl<T> fmt::Debug for $iterator<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($iterator)).field(&self.0.stream).finish()
            }
        }
    };
}

iterator!(BlockingIter, Dataset, dataset, T);
iterator!(BlockingLanes, Lanes, lanes, Vec<T>);
