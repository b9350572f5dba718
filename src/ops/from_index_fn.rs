use std::sync::Arc;

use futures::TryFutureExt;

use super::map_async::{UserFuture, in_tasks};
use crate::{BoxError, Dataset, Error, Parallel, engine::Node, source::in_memory};

impl<T: Send + 'static> Dataset<T> {
    /// The elements `get(0)` to `get(len - 1)`, with random access.
    ///
    /// [`global_shuffle`](crate::DatasetExt::global_shuffle) needs no buffer on it. `shard` and
    /// `skip` right after it fetch only what they keep, and a resume fetches from where it stood.
    /// Each future is a task, and 8 to 256 run at once, as under
    /// [`map_async(Auto, _)`](crate::DatasetExt::map_async). To allow fewer, await a semaphore in `get`.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let squares = Dataset::from_index_fn(6, |index| async move { tensorfeed::ok(index * index) });
    /// assert_eq!(squares.shard(2, 1).to_vec().await?, [1, 9, 25]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// An error from `get` is a bad element whose [`record`](Error::record) is the index, unless it
    /// is an [`Error`] that says otherwise. Give an outage the kind
    /// [`Io`](crate::ErrorKind::Io), so that `ignore_errors` cannot skip it.
    #[doc(alias = "RandomAccessDataSource", alias = "__getitem__")]
    pub fn from_index_fn<E, F>(len: u64, get: impl Fn(u64) -> F + Send + Sync + 'static) -> Self
    where
        E: Into<BoxError>, // If this is unknown, end the future with `tensorfeed::ok(value)`.
        F: Future<Output = Result<T, E>> + Send + 'static,
    {
        let indexes = Node::new("indexes", &[]).params(format!("len={len}"));
        let indexes = in_memory(indexes, len, usize::MAX, Ok);
        let fetch = move |index| {
            UserFuture(get(index)).map_err(move |error: Error| {
                let record = error.record().unwrap_or(index);
                error.with_record(record)
            })
        };
        let node = Node::new("from_index_fn", &[&indexes.node]);
        let mut plan = in_tasks(node, indexes, Parallel::auto(), fetch);
        Arc::make_mut(&mut plan.node).is_skipped_in_order = false;
        Self::from_plan(plan)
    }
}
