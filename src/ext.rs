//! The combinators that any fallible stream gains.

use std::{hash::Hash, path::Path};

use futures::{Stream, TryStreamExt};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    Batch, BoxError, Buckets, Dataset, ElementRng, Error, Interleave, Packing, PaddedBatch,
    Parallel, Pass, Prefetch, Resources, Result, Stage, TokenBudget, Window,
    engine::Identity,
    ops::{self, batching, even::Steps},
    source,
    tensor::{BatchOf, Collate, CollatePadded, CollateRagged, Packable, Packed, Sequence, Unbatch},
};

mod sealed {
    pub trait Sealed<T> {}
}

impl<T, E, S: Stream<Item = Result<T, E>>> sealed::Sealed<T> for S {}

impl<T, E, S> DatasetExt<T> for S
where
    T: Send + 'static,
    E: Into<BoxError>,
    S: Stream<Item = Result<T, E>> + Send + 'static,
{
    fn into_dataset(self) -> Dataset<T> {
        source::one_pass(self)
    }
}

/// The combinators of tf.data, for a [`Dataset`] and for any other stream of `Result`s.
///
/// Another stream gives a dataset with one pass, and its errors are bad elements. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a dataset or a stream of `Result`s",
    label = "a dataset is needed here",
    note = "for a `Vec` or an iterator, use `Dataset::from_items(items)`, or `.map(f).unbatch()` in place of `.flat_map(f)`"
)]
pub trait DatasetExt<T: Send + 'static>: sealed::Sealed<T> + Sized {
    /// A dataset as it is, or any other stream as a dataset with one pass.
    fn into_dataset(self) -> Dataset<T>;

    /// Folds all the elements into one value, or stops at the first error.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(1..5).reduce(0, |sum, x| sum + x).await?, 10);
    /// # Ok(()) });
    /// ```
    fn reduce<A: Send>(
        self,
        initial: A,
        mut f: impl FnMut(A, T) -> A + Send,
    ) -> impl Future<Output = Result<A>> + Send {
        (self.into_dataset())
            .try_fold(initial, move |sum, element| std::future::ready(Ok(f(sum, element))))
    }

    /// Calls `stages` on the dataset, so that a piece of pipeline of your own fits into a chain.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let evens = |numbers: Dataset<i64>| numbers.filter(|x| x % 2 == 0);
    /// assert_eq!(Dataset::range(0..5).apply(evens).to_vec().await?, [0, 2, 4]);
    /// # Ok(()) });
    /// ```
    fn apply<R>(self, stages: impl FnOnce(Dataset<T>) -> R) -> R {
        stages(self.into_dataset())
    }

    /// Sends each pass through any adaptor of futures or tokio-stream. `adapt` takes the pass, which
    /// can be read once, and returns a fallible stream.
    ///
    /// Epochs, clones and checkpoints go on working. A resume reads the pass again from its start,
    /// so the adaptor's output must not depend on timing, and `repeat` is best put after it. For a
    /// quick resume, write a [`Stage`].
    ///
    /// The adaptor sees bad elements and damaged files. An error that ends the pass goes round it,
    /// so that it cannot be lost. Its own errors are bad elements, as in [`try_map`](Self::try_map).
    /// A checkpoint knows only those that come out, so skip them after `through`, and not in it.
    /// `shard`, `split` and `unzip` are refused inside it.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// use futures::TryStreamExt;
    /// # tensorfeed::__doctest(async {
    /// let pairs = Dataset::range(0..3).through(|pass| pass.try_chunks(2));
    /// assert_eq!(pairs.repeat(2).to_vec().await?, [vec![0, 1], vec![2], vec![0, 1], vec![2]]);
    /// # Ok(()) });
    /// ```
    fn through<U, E, S>(self, adapt: impl Fn(Dataset<T>) -> S + Send + Sync + 'static) -> Dataset<U>
    where
        U: Send + 'static,
        E: Into<BoxError>,
        S: Stream<Item = Result<U, E>> + Send + 'static,
    {
        ops::through::through(self.into_dataset(), adapt)
    }

    /// Adds a [`Stage`] of your own, which `make` builds for each pass.
    ///
    /// Checkpoints and caches know it by `name`, so put in it whatever decides its output. The
    /// cardinality after it is unknown. [`Stage`] has an example.
    fn stage<S: Stage<T>>(
        self,
        name: &str,
        make: impl Fn(Pass) -> S + Send + Sync + 'static,
    ) -> Dataset<S::Output> {
        ops::stage::stage(self.into_dataset(), name, make)
    }

    /// As [`map`](Dataset::map), for a closure that can fail. An error takes its element's place,
    /// and the stream goes on. A closure that uses `?` can end with [`ok(value)`](crate::ok), which
    /// names its error type.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let mut numbers = Dataset::from_items(["x", "2"]).try_map(|s| s.parse::<u8>());
    /// assert!(numbers.try_next().await.is_err());
    /// assert_eq!(numbers.try_next().await?, Some(2));
    /// # Ok(()) });
    /// ```
    fn try_map<U, E>(self, f: impl Fn(T) -> Result<U, E> + Send + Sync + 'static) -> Dataset<U>
    where
        U: Send + 'static,
        E: Into<BoxError>, // If this is unknown, end the closure with `tensorfeed::ok(value)`.
    {
        ops::map::try_map(self.into_dataset(), f)
    }

    /// Changes each element on worker threads, in order. `f` may compute or block.
    ///
    /// `parallel` is a number of threads, [`Auto`](crate::Auto) or a [`Parallel`]. `Auto` keeps to
    /// the pipeline's [`Resources`], and uses up to 64 threads for a closure that mostly waits.
    /// The stage holds 4 elements for each thread. While the consumer has to wait, that grows to
    /// about a millisecond of work, or under `Auto` the time of a slow element, and never beyond 1,024.
    ///
    /// # Panics
    /// If the number is 0. A panic in `f` is raised again in the consumer.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(0..4).par_map(Auto, |x| x * x).to_vec().await?, [0, 1, 4, 9]);
    /// # Ok(()) });
    /// ```
    #[doc(alias = "num_parallel_calls")]
    #[track_caller]
    fn par_map<U: Send + 'static>(
        self,
        parallel: impl Into<Parallel>,
        f: impl Fn(T) -> U + Send + Sync + 'static,
    ) -> Dataset<U> {
        let f = move |(): &mut (), element| Ok(f(element));
        ops::par_map::par_map(self.into_dataset(), false, parallel.into(), || (), f)
    }

    /// As [`par_map`](Self::par_map), for a closure that can fail.
    #[track_caller]
    fn try_par_map<U, E>(
        self,
        parallel: impl Into<Parallel>,
        f: impl Fn(T) -> Result<U, E> + Send + Sync + 'static,
    ) -> Dataset<U>
    where
        U: Send + 'static,
        E: Into<BoxError>, // If this is unknown, end the closure with `tensorfeed::ok(value)`.
    {
        self.try_par_map_init(parallel, || (), move |(), element| f(element))
    }

    /// As [`par_map`](Self::par_map), with mutable state for each worker, such as a tokenizer.
    ///
    /// `init` runs on a worker when no state is free, and states are kept for later epochs. Which
    /// state an element meets depends on timing, so the result must not depend on that.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let lengths = Dataset::range(8..12).par_map_init(2, String::new, |scratch, x| {
    ///     scratch.clear();
    ///     scratch.push_str(&x.to_string());
    ///     scratch.len()
    /// });
    /// assert_eq!(lengths.to_vec().await?, [1, 1, 2, 2]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    fn par_map_init<S: Send + 'static, U: Send + 'static>(
        self,
        parallel: impl Into<Parallel>,
        init: impl Fn() -> S + Send + Sync + 'static,
        f: impl Fn(&mut S, T) -> U + Send + Sync + 'static,
    ) -> Dataset<U> {
        let f = move |state: &mut S, element| Ok(f(state, element));
        ops::par_map::par_map(self.into_dataset(), false, parallel.into(), init, f)
    }

    /// As [`par_map_init`](Self::par_map_init), for a closure that can fail.
    #[track_caller]
    fn try_par_map_init<S: Send + 'static, U: Send + 'static, E: Into<BoxError>>(
        self,
        parallel: impl Into<Parallel>,
        init: impl Fn() -> S + Send + Sync + 'static,
        f: impl Fn(&mut S, T) -> Result<U, E> + Send + Sync + 'static,
    ) -> Dataset<U> {
        let f = move |state: &mut S, element| f(state, element).map_err(Error::from_user);
        ops::par_map::par_map(self.into_dataset(), true, parallel.into(), init, f)
    }

    /// Runs a future for each element as a task, `parallel` at a time, and yields results in order.
    ///
    /// Unlike those of `buffered`, the futures go on while the consumer is busy. The stage holds
    /// twice `parallel` elements. [`Auto`](crate::Auto) runs 8 to 256 futures, as memory allows.
    ///
    /// Each future must own what it uses, so clone that first:
    /// `move |x| { let client = client.clone(); async move { .. } }`.
    ///
    /// # Panics
    /// If the number is 0. A panic in a future is raised again in the consumer.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let doubled = Dataset::range(0..3).map_async(8, |x| async move { tensorfeed::ok(x * 2) });
    /// assert_eq!(doubled.to_vec().await?, [0, 2, 4]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    fn map_async<U, E, F>(
        self,
        parallel: impl Into<Parallel>,
        f: impl Fn(T) -> F + Send + Sync + 'static,
    ) -> Dataset<U>
    where
        U: Send + 'static,
        E: Into<BoxError>, // If this is unknown, end the future with `tensorfeed::ok(value)`.
        F: Future<Output = Result<U, E>> + Send + 'static,
    {
        ops::map_async::map_async(self.into_dataset(), parallel.into(), f)
    }

    /// Makes a dataset or a fallible stream of each element, and takes from several in turn, in
    /// tf.data's order. `cycle` is their number, or an [`Interleave`].
    ///
    /// They read ahead concurrently, and the next ones open before they are needed: one for each
    /// that is near its end, and up to 64 if they are short and slow to start, as memory allows.
    /// The inner datasets run in this one's epoch, and each draws differently.
    ///
    /// # Panics
    /// If the number is 0.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let mixed = Dataset::range(0..3).interleave(2, |x| Dataset::range(10 * x..10 * x + 2));
    /// assert_eq!(mixed.to_vec().await?, [0, 10, 1, 11, 20, 21]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    fn interleave<U: Send + 'static, S: DatasetExt<U>>(
        self,
        cycle: impl Into<Interleave>,
        f: impl Fn(T) -> S + Send + Sync + 'static,
    ) -> Dataset<U> {
        ops::interleave::interleave(self.into_dataset(), cycle.into(), f)
    }

    /// Yields a random item of a sliding buffer, and refills it. Each epoch has another order.
    ///
    /// The buffer grows as it fills, so `usize::MAX` shuffles everything. Errors are shuffled too.
    ///
    /// # Panics
    /// If `buffer` is 0.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let mut shuffled = Dataset::range(0..100).shuffle(10, 7).to_vec().await?;
    /// assert!(!shuffled.is_sorted());
    /// shuffled.sort();
    /// assert_eq!(shuffled, Vec::from_iter(0..100));
    /// # Ok(()) });
    /// ```
    #[track_caller]
    fn shuffle(self, buffer: usize, seed: u64) -> Dataset<T> {
        ops::shuffle::shuffle(self.into_dataset(), buffer, seed)
    }

    /// Shuffles a whole source with no buffer, by a computed permutation. Each epoch has another.
    ///
    /// It needs random access, which in-memory sources, lists of files, indexed TFRecord files, `.npy`
    /// files and [`from_index_fn`](Dataset::from_index_fn) have. Ordered maps, `enumerate`, `with_rng`,
    /// `prefetch`, `shard`, `skip`, `take`, `zip`, `chain` and `cache` keep it. A resume reads nothing again.
    ///
    /// The parts of a `chain` are all read at once, each with its own buffers, so chain before you map.
    ///
    /// Right after a [`cache`](Self::cache) it also takes a finite stream. It then reads the whole
    /// pass first, on a resume too, and holds a second copy. On any other input, and on a compressed
    /// `.npy` file, the pass ends with an error.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let shuffled = Dataset::range(0..1 << 40).global_shuffle(7).take(9).to_vec().await?;
    /// assert!(shuffled.iter().all(|&x| x > 1_000_000));
    /// # Ok(()) });
    /// ```
    fn global_shuffle(self, seed: u64) -> Dataset<T> {
        ops::global_shuffle::global_shuffle(self.into_dataset(), seed)
    }

    /// Gives each element a random generator of its own, for augmentation.
    ///
    /// Its draws follow from the seed, the epoch, the shard and the element's position, so threads
    /// and resumes do not change them.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let noisy = Dataset::range(0..9).with_rng(7).par_map(4, |(x, mut rng)| (x, rng.fraction()));
    /// assert_eq!(noisy.epoch(0).to_vec().await?, noisy.clone().to_vec().await?);
    /// assert_ne!(noisy.epoch(0).to_vec().await?, noisy.epoch(1).to_vec().await?);
    /// # Ok(()) });
    /// ```
    #[doc(alias = "random", alias = "random_map")]
    fn with_rng(self, seed: u64) -> Dataset<(T, ElementRng)> {
        ops::with_rng::with_rng(self.into_dataset(), seed)
    }

    /// Runs everything upstream in a task of its own, which keeps up to `depth` items ready.
    ///
    /// [`Auto`](crate::Auto) starts at 4, and doubles when a buffer that was long full runs empty: up to 64,
    /// or up to 1,024 while more than 200,000 items pass each second.
    ///
    /// # Panics
    /// If the number is 0. A panic upstream is raised again in the consumer.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(0..3).prefetch(Auto).to_vec().await?, [0, 1, 2]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    fn prefetch(self, depth: impl Into<Prefetch>) -> Dataset<T> {
        let depth = depth.into();
        self.into_dataset().then(|input| ops::prefetch::prefetch(input, depth, Identity::Unseen))
    }

    /// Epochs 0 to `count - 1`, joined. The next epoch's files open before this one's end.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(0..2).repeat(2).to_vec().await?, [0, 1, 0, 1]);
    /// # Ok(()) });
    /// ```
    fn repeat(self, count: usize) -> Dataset<T> {
        ops::repeat::repeat(self.into_dataset(), Some(count as u64))
    }

    /// Epochs 0, 1, 2 and so on, joined. It ends only after an epoch with no good element.
    fn repeat_forever(self) -> Dataset<T> {
        ops::repeat::repeat(self.into_dataset(), None)
    }

    /// Every `count`-th item, starting at `index`. The shards together hold each item exactly once.
    ///
    /// Random stages before it draw the same on every shard, and those after it differently. Right
    /// after a source with random access or a `global_shuffle`, it reads only this shard's items. The
    /// pass ends with an error if the input is unordered, or is fewer files than there are shards.
    ///
    /// # Panics
    /// If `index` is not below `count`.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(0..10).shard(4, 1).to_vec().await?, [1, 5, 9]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    fn shard(self, count: usize, index: usize) -> Dataset<T> {
        ops::shard::shard(self.into_dataset(), count, index)
    }

    /// Skips bad elements and damaged files. Errors that end a pass still do.
    ///
    /// Each is counted in the [stats](Dataset::stats) and logged through `tracing`: the first ten
    /// of a pass and then ever fewer as warnings, and the rest at debug level. A misspelt key makes
    /// every element bad, so prefer [`ignore_errors_up_to`](Self::ignore_errors_up_to).
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let numbers = Dataset::from_items(["1", "x", "3"]).try_map(|s| s.parse::<u8>());
    /// assert_eq!(numbers.ignore_errors().to_vec().await?, [1, 3]);
    /// # Ok(()) });
    /// ```
    fn ignore_errors(self) -> Dataset<T> {
        ops::ignore_errors::ignore_errors(self.into_dataset(), None)
    }

    /// As [`ignore_errors`](Self::ignore_errors), but one more than `limit` errors end the pass.
    fn ignore_errors_up_to(self, limit: usize) -> Dataset<T> {
        ops::ignore_errors::ignore_errors(self.into_dataset(), Some(limit as u64))
    }

    /// Drops each element that equals an earlier one of the pass.
    ///
    /// It keeps a copy of every distinct element, and a resume reads the pass again from its start.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::from_items([2, 1, 2, 3]).unique().to_vec().await?, [2, 1, 3]);
    /// # Ok(()) });
    /// ```
    fn unique(self) -> Dataset<T>
    where
        T: Clone + Eq + Hash,
    {
        ops::unique::unique(self.into_dataset())
    }

    /// Sliding windows over the elements. `shape` is a size or a [`Window`].
    ///
    /// It holds one window. An error is yielded at once, and takes no place in a window.
    ///
    /// # Panics
    /// If the size is 0.
    ///
    /// ```
    /// # use tensorfeed::{Window, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let windows = Dataset::range(0..4).window(Window::new(3).shift(1).drop_remainder());
    /// assert_eq!(windows.to_vec().await?, [[0, 1, 2], [1, 2, 3]]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    fn window(self, shape: impl Into<Window>) -> Dataset<Vec<T>>
    where
        T: Clone,
    {
        ops::window::window(self.into_dataset(), shape.into())
    }

    /// Sorts elements into groups by their key, and yields each group with its key when it has `size`.
    ///
    /// The groups that are left at the end come in the order of their keys. It holds one open group
    /// for each key, and a resume reads again from the oldest of them. An error is yielded at once.
    ///
    /// # Panics
    /// If `size` is 0.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let groups = Dataset::range(0..5).group_by_window(2, |x| x % 2).to_vec().await?;
    /// assert_eq!(groups, [(0, vec![0, 2]), (1, vec![1, 3]), (0, vec![4])]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    fn group_by_window<K: Ord + Send + 'static>(
        self,
        size: usize,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
    ) -> Dataset<(K, Vec<T>)> {
        ops::group_by_window::group_by_window(self.into_dataset(), size, key)
    }

    /// Keeps the first whole pass in memory, and serves later epochs and clones from it.
    ///
    /// The input is fixed at epoch 0, so shuffle and augment after the cache. A pass that was not
    /// read from its start to its end, or that had an error in it, is not kept. Under random access,
    /// each good element is kept as it is first read.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let once = Dataset::from_stream(futures::stream::iter([1, 2]));
    /// assert_eq!(once.cache().repeat(2).to_vec().await?, [1, 2, 1, 2]);
    /// # Ok(()) });
    /// ```
    fn cache(self) -> Dataset<T>
    where
        T: Clone + Sync,
    {
        ops::cache::memory::cache(self.into_dataset())
    }

    /// As [`cache`](Self::cache), in a checksummed file in a local `folder`, which later runs reuse.
    ///
    /// The file is tied to the stages upstream, to the names, sizes and versions of the files that
    /// they list, and to `version`. Change `version` when anything changes that only a closure or
    /// memory holds: code, a vocabulary, in-memory items, or paths that were never listed. Pipelines
    /// and processes can share a folder. As for a checkpoint, `prefetch` and `inspect` do not count and
    /// all kinds of map are one, so two pipelines that differ only in those need two versions.
    /// Files of other versions stay there until you remove them.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// # let folder = tempfile::tempdir()?;
    /// let squares = Dataset::range(0..3).map(|x| x * x).cache_on_disk(&folder, "squares 1");
    /// assert_eq!(squares.repeat(2).to_vec().await?, [0, 1, 4, 0, 1, 4]);
    /// # Ok(()) });
    /// ```
    #[doc(alias = "snapshot")]
    fn cache_on_disk(self, folder: impl AsRef<Path>, version: &str) -> Dataset<T>
    where
        T: Serialize + DeserializeOwned,
    {
        ops::cache::on_disk::cache_on_disk(self.into_dataset(), folder.as_ref(), version)
    }

    /// Gives every rank as many good elements as the smallest [shard](Self::shard) has, by dropping
    /// the rest. The cardinality must be exact, or the pass ends with an error.
    ///
    /// A rank that errors leave short repeats its first elements, and logs a warning.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(0..10).shard(4, 0).drop_to_even().to_vec().await?, [0, 4]);
    /// # Ok(()) });
    /// ```
    fn drop_to_even(self) -> Dataset<T> {
        ops::even::even(self.into_dataset(), Steps::Fewest, |element, _| element)
    }

    /// Gives every rank as many good elements as the largest [shard](Self::shard) has, each with a
    /// mask that is false for filler. The cardinality must be exact, or the pass ends with an error.
    ///
    /// Filler is the rank's first elements, read again, so a rank needs at least one. It also makes
    /// up for bad elements.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let padded = Dataset::range(0..10).shard(4, 3).pad_to_even().to_vec().await?;
    /// assert_eq!(padded, [(3, true), (7, true), (3, false)]);
    /// # Ok(()) });
    /// ```
    fn pad_to_even(self) -> Dataset<(T, bool)> {
        ops::even::even(self.into_dataset(), Steps::Most, |element, mask| (element, mask))
    }

    /// As [`pad_to_even`](Self::pad_to_even), to a count that you know. A pass with more elements
    /// than that ends with an error.
    fn pad_to(self, count: usize) -> Dataset<(T, bool)> {
        let steps = Steps::Exactly(count as u64);
        ops::even::even(self.into_dataset(), steps, |element, mask| (element, mask))
    }

    /// Shows a progress bar for each pass on standard error, if that is a terminal.
    ///
    /// It has a length and a time left when the cardinality is exact. It is not a stage, so a
    /// checkpoint fits with or without it. On a partly read dataset it shows from the next pass on.
    #[cfg(feature = "progress")]
    fn with_progress(self, label: &str) -> Dataset<T> {
        ops::progress::with_progress(self.into_dataset(), label)
    }

    /// Runs the whole pipeline, the stages after this call included, within a budget of threads and
    /// memory. Without it, a pipeline has [`Resources::new`] to itself.
    ///
    /// It is not a stage, so checkpoints and caches do not see it. On a partly read dataset it
    /// applies from the next pass on.
    ///
    /// ```
    /// # use tensorfeed::{Resources, prelude::*};
    /// let resources = Resources::new().memory_bytes(64 << 20);
    /// let batches = Dataset::range(0..10).with_resources(&resources).batch(4).prefetch(Auto);
    /// assert_eq!(batches.stats().memory_budget(), 64 << 20);
    /// ```
    #[doc(alias = "with_options")]
    fn with_resources(self, resources: &Resources) -> Dataset<T> {
        self.into_dataset().within(resources)
    }

    /// Names the version of the closures and in-memory data upstream, which checkpoints cannot
    /// see. A checkpoint that was saved with another version is refused.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let saved = Dataset::range(0..9).map(|x| x + 1).version("1").checkpoint()?;
    /// assert!(Dataset::range(0..9).map(|x| x + 2).version("2").resume(&saved).await.is_err());
    /// # Ok(()) });
    /// ```
    fn version(self, version: &str) -> Dataset<T> {
        ops::version::version(self.into_dataset(), version)
    }

    /// All the elements, or the first error.
    fn to_vec(self) -> impl Future<Output = Result<Vec<T>>> + Send + 'static {
        self.into_dataset().try_collect()
    }

    /// Joins consecutive elements into batches: numbers into an `Array1`, arrays into an array with
    /// one more axis, and tuples, maps and structs field by field. See [`Collate`].
    ///
    /// It holds one batch of elements. A batch that copies 512 KiB or more is joined on a worker
    /// thread while the next is gathered, and then it holds two.
    ///
    /// ```
    /// # use tensorfeed::{ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let examples = Dataset::from_items([(array![1.0, 2.0], 0), (array![3.0, 4.0], 1)]);
    /// assert_eq!(examples.batch(2).to_vec().await?, [(array![[1.0, 2.0], [3.0, 4.0]], array![0, 1])]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// An error in the input is yielded at once, and the batch fills up from later elements. A batch
    /// whose arrays differ in shape is one bad element, which names the field and both shapes.
    ///
    /// # Panics
    /// If the size is zero.
    #[track_caller]
    fn batch(self, size: impl Into<Batch>) -> Dataset<T::Batch>
    where
        T: Collate,
    {
        batching::batch("batch", self.into_dataset(), size.into())
    }

    /// As [`batch`](Self::batch), but `collate` joins the elements, of any type, on worker threads.
    ///
    /// It is [`chunks`](Dataset::chunks) and then [`par_map(Auto, collate)`](Self::par_map), and holds
    /// what they do.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let lines = Dataset::from_items(["a", "b", "c"]).batch_with(2, |words| words.join(" "));
    /// assert_eq!(lines.to_vec().await?, ["a b", "c"]);
    ///
    /// let numbers = Dataset::from_items(["1", "2", "3"]).try_batch_with(2, |digits| digits.concat().parse::<u8>());
    /// assert_eq!(numbers.to_vec().await?, [12, 3]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Panics
    /// If the size is zero.
    #[doc(alias = "collate_fn")]
    #[track_caller]
    fn batch_with<B: Send + 'static>(
        self,
        size: impl Into<Batch>,
        collate: impl Fn(Vec<T>) -> B + Send + Sync + 'static,
    ) -> Dataset<B> {
        self.into_dataset().chunks(size).par_map(Parallel::auto(), collate)
    }

    /// As [`batch_with`](Self::batch_with), for a closure that can fail. Its error takes the batch's place.
    /// That method's example shows both.
    #[track_caller]
    fn try_batch_with<B: Send + 'static, E: Into<BoxError>>(
        self,
        size: impl Into<Batch>,
        collate: impl Fn(Vec<T>) -> Result<B, E> + Send + Sync + 'static,
    ) -> Dataset<B> {
        self.into_dataset().chunks(size).try_par_map(Parallel::auto(), collate)
    }

    /// As [`batch`](Self::batch), but pads arrays and `Vec`s to one shape: by default the longest in
    /// the batch, with zeros. [`Batch::padding`] takes other shapes and values.
    ///
    /// ```
    /// # use tensorfeed::{ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let sentences = Dataset::from_items([vec![1, 2, 3], vec![4]]);
    /// assert_eq!(sentences.padded_batch(2).to_vec().await?, [array![[1, 2, 3], [4, 0, 0]]]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// A batch with an element that exceeds a fixed shape is one bad element. A padding that does not
    /// suit the elements' fields or types ends the pass.
    ///
    /// # Panics
    /// If the size is zero.
    #[track_caller]
    fn padded_batch(self, size: impl Into<PaddedBatch>) -> Dataset<T::Batch>
    where
        T: CollatePadded,
    {
        batching::padded_batch(self.into_dataset(), size.into())
    }

    /// As [`padded_batch`](Self::padded_batch), with each padded array paired with the length that
    /// each element's first axis had. A batch struct asks for lengths by its fields' types instead.
    ///
    /// ```
    /// # use tensorfeed::{ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let mut batches = Dataset::from_items([vec![1, 2, 3], vec![4]]).padded_batch_with_lengths(2);
    /// assert_eq!(batches.try_next().await?, Some((array![[1, 2, 3], [4, 0, 0]], array![3, 1])));
    /// # Ok(()) });
    /// ```
    ///
    /// # Panics
    /// If the size is zero.
    #[track_caller]
    fn padded_batch_with_lengths(self, size: impl Into<PaddedBatch>) -> Dataset<T::WithLengths>
    where
        T: CollatePadded,
    {
        batching::padded_batch(self.into_dataset(), size.into())
    }

    /// As [`batch`](Self::batch), but joins arrays and `Vec`s whose first axes differ into a
    /// [`Ragged`](crate::tensor::Ragged), with no padding.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let batches = Dataset::from_items([vec![1, 2, 3], vec![4]]).ragged_batch(2).to_vec().await?;
    /// assert_eq!(batches[0].values(), [1, 2, 3, 4]);
    /// assert_eq!(batches[0].row_splits(), [0, 3, 4]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// A batch whose arrays differ in a later axis is one bad element.
    ///
    /// # Panics
    /// If the size is zero.
    #[track_caller]
    #[doc(alias = "dense_to_ragged_batch")]
    fn ragged_batch(self, size: impl Into<Batch>) -> Dataset<T::Batch>
    where
        T: CollateRagged,
    {
        batching::batch("ragged_batch", self.into_dataset(), size.into())
    }

    /// Makes padded batches of elements that have a similar `length`, and so need little padding.
    ///
    /// A bucket's batch is yielded as soon as it is full. At the end of the input the rest follow,
    /// shortest bucket first, as in tf.data. It holds up to one batch for each bucket. A resume reads
    /// the input again from the oldest element held, so a bucket that rarely fills makes it slow.
    ///
    /// ```
    /// # use tensorfeed::{Buckets, ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let sentences = Dataset::from_items([vec![1], vec![2, 2, 2], vec![3, 3]]);
    /// let batches = sentences.bucket_by_sequence_length(Buckets::new([3], [2, 2]), |s| s.len());
    /// assert_eq!(batches.to_vec().await?, [array![[1, 0], [3, 3]], array![[2, 2, 2]]]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// As for [`padded_batch`](Self::padded_batch).
    fn bucket_by_sequence_length(
        self,
        buckets: Buckets,
        length: impl Fn(&T) -> usize + Send + Sync + 'static,
    ) -> Dataset<T::Batch>
    where
        T: CollatePadded,
    {
        batching::bucket_by_sequence_length(self.into_dataset(), buckets, length)
    }

    /// Makes padded batches that each stay within a `budget` of tokens, so that short elements come
    /// in large batches and long ones in small batches.
    ///
    /// It sorts a window of elements by `length`, cuts it into batches, and yields those in an order
    /// that changes with the epoch. By default at least 90% of each batch is real tokens. It holds one
    /// window, which a resume reads again. [`TokenBudget`] has the options.
    ///
    /// ```
    /// # use tensorfeed::{ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let sentences = Dataset::from_items([vec![1, 1], vec![2; 5], vec![3, 3], vec![4, 4]]);
    /// let batches = sentences.budgeted_batch(6, Vec::len).to_vec().await?;
    /// assert!(batches.len() == 2 && batches.contains(&array![[1, 1], [3, 3], [4, 4]]));
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// An element that is longer than the budget is a bad element, and is yielded at once. The rest
    /// is as for [`padded_batch`](Self::padded_batch).
    ///
    /// # Panics
    /// If the budget is zero.
    #[track_caller]
    #[doc(alias("max_tokens", "dynamic_batch", "group_by_length"))]
    fn budgeted_batch(
        self,
        budget: impl Into<TokenBudget>,
        length: impl Fn(&T) -> usize + Send + Sync + 'static,
    ) -> Dataset<T::Batch>
    where
        T: CollatePadded,
    {
        batching::budgeted_batch(self.into_dataset(), budget.into(), length)
    }

    /// Packs token sequences into rows of one length, with the segment ids and positions that keep
    /// them apart in a model. Empty sequences leave no trace.
    ///
    /// It holds the sequences in its open rows, and a resume reads only those again. Rows of 8 KiB
    /// or more are written on worker threads, each of which is about 512 KiB ahead.
    /// [`packed_batch`](Self::packed_batch) is faster, since it copies each token only once, and
    /// it also packs several fields together.
    ///
    /// ```
    /// # use tensorfeed::{Overlong, Packing, ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let sentences = Dataset::from_items([vec![1, 2], vec![3], vec![4, 5, 6]]);
    /// let batches = sentences.pack(Packing::whole(4, Overlong::Error)).batch(2).to_vec().await?;
    /// assert_eq!(batches[0].tokens, array![[1, 2, 3, 0], [4, 5, 6, 0]]);
    /// assert_eq!(batches[0].segment_ids, array![[1, 1, 2, 0], [1, 1, 1, 0]]);
    /// assert_eq!(batches[0].positions, array![[0, 1, 0, 0], [0, 1, 2, 0]]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// An error in the input is yielded at once, and the rows fill up from later sequences. A pad
    /// value that does not fit the tokens' type ends the pass.
    fn pack(self, packing: Packing) -> Dataset<Packed<T::Token>>
    where
        T: Sequence,
    {
        batching::pack(self.into_dataset(), packing)
    }

    /// The tokens alone of [`pack`](Self::pack) and [`batch`](Self::batch), with their errors. Worker
    /// threads write them straight into the batch, and each is a batch or about 512 KiB ahead.
    ///
    /// An element may also be a tuple or a [struct](crate::packable) of sequences of one length, such
    /// as tokens, labels and a loss mask. They are cut at the same places, and each becomes an array.
    ///
    /// ```
    /// # use tensorfeed::{Packing, ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let sentences = Dataset::from_items([vec![1, 2], vec![3, 4, 5]]);
    /// let batches = sentences.packed_batch(Packing::concatenated(3), 2);
    /// assert_eq!(batches.to_vec().await?, [array![[1, 2, 3], [4, 5, 0]]]);
    ///
    /// let labelled = Dataset::from_items([(vec![1, 2], vec![-100, 2]), (vec![3], vec![3])]);
    /// let batches = labelled.packed_batch(Packing::concatenated(4).field_pad_value(1, -100), 2);
    /// assert_eq!(batches.to_vec().await?, [(array![[1, 2, 3, 0]], array![[-100, 2, 3, -100]])]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// An element whose fields differ in length is a bad element.
    ///
    /// # Panics
    /// If the size is zero.
    #[track_caller]
    fn packed_batch(self, packing: Packing, size: impl Into<Batch>) -> Dataset<T::Batch>
    where
        T: Packable,
    {
        batching::packed_batch(self.into_dataset(), packing, size.into())
    }

    /// As [`packed_batch`](Self::packed_batch), with each token's segment id and position. In a tuple,
    /// the first field has them. A batch struct asks for them by its fields' types instead.
    ///
    /// ```
    /// # use tensorfeed::{Packing, ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let sentences = Dataset::from_items([vec![7, 8], vec![9]]);
    /// let batches = sentences.packed_batch_with_segments(Packing::concatenated(4), 8);
    /// assert_eq!(batches.to_vec().await?[0].segment_ids, array![[1, 1, 2, 0]]);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    fn packed_batch_with_segments(
        self,
        packing: Packing,
        size: impl Into<Batch>,
    ) -> Dataset<T::WithSegments>
    where
        T: Packable,
    {
        batching::packed_batch(self.into_dataset(), packing, size.into())
    }

    /// Yields the rows of each batch, along axis 0. See [`Unbatch`].
    ///
    /// It holds one batch, or up to three if they are large enough to be copied on worker threads.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(0..3).batch(2).unbatch().to_vec().await?, [0, 1, 2]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// A batch whose fields differ in length is one bad element.
    fn unbatch(self) -> Dataset<T::Row>
    where
        T: Unbatch,
    {
        batching::unbatch(self.into_dataset())
    }

    /// Regroups the rows of batches into batches of another size and the same type. It gives what
    /// [`unbatch`](Self::unbatch) and then [`batch`](Self::batch) would, with their errors, but copies
    /// whole runs of rows. It holds the batches that the open one takes rows from.
    ///
    /// ```
    /// # use tensorfeed::{ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let batches = Dataset::range(0..5).batch(2).rebatch(3);
    /// assert_eq!(batches.to_vec().await?, [array![0, 1, 2], array![3, 4]]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Panics
    /// If the size is zero.
    #[track_caller]
    fn rebatch(self, size: impl Into<Batch>) -> Dataset<T>
    where
        T: Unbatch + BatchOf<<T as Unbatch>::Row>,
    {
        batching::rebatch(self.into_dataset(), size.into())
    }

    /// Shuffles the rows of batches, and yields them in batches of `size` and the same type. No row
    /// becomes an object of its own, and worker threads do the copying.
    ///
    /// The rows are cut into blocks of `buffer`, rounded up to whole batches, and each block is
    /// permuted uniformly. `usize::MAX` means all. No row leaves its block, so shuffle the files or
    /// row groups too. The order changes with the epoch, and not with the sizes of the batches that
    /// come in. It holds a block and its copy for each thread, as far as the budget allows, and one
    /// more. A resume reads one block again.
    ///
    /// ```
    /// # use tensorfeed::{ndarray::array, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let columns = Dataset::once((array![[1, 1], [2, 2], [3, 3]], array![1, 2, 3]));
    /// let batches = columns.shuffle_rows(1_000, 2, 7).to_vec().await?;
    /// assert_eq!((batches[0].1.len(), batches[1].1.len()), (2, 1));
    /// assert!(batches.iter().all(|(features, labels)| features.column(0) == labels));
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// An error in the input is yielded at once, and the block fills up from later batches. A batch
    /// whose fields differ in length is one bad element, and so is a block whose rows differ in shape.
    ///
    /// # Panics
    /// If `buffer` or the size is zero, or the size has a timeout.
    #[track_caller]
    fn shuffle_rows(self, buffer: usize, size: impl Into<Batch>, seed: u64) -> Dataset<T>
    where
        T: Unbatch + BatchOf<<T as Unbatch>::Row>,
    {
        batching::shuffle_rows(self.into_dataset(), buffer, size.into(), seed)
    }
}
