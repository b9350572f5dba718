//! The budget of threads and memory, and the leases that count against it.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::{PerProcess, Pool, cores};

fn default_memory() -> usize {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let container = system.cgroup_limits().map_or(0, |limits| limits.total_memory);
    let known = [system.total_memory(), container].into_iter().filter(|&bytes| bytes > 0);
    (known.fold(16 << 30, u64::min) / 4).try_into().unwrap_or(1 << 30)
}

/// A budget of threads and memory, which pipelines can share. It never changes their output.
///
/// Pass it to [`with_resources`](crate::DatasetExt::with_resources). Clones are one budget, and
/// each setter returns a separate one, so set it up before you clone it.
///
/// ```
/// # use tensorfeed::{Resources, prelude::*};
/// # tensorfeed::__doctest(async {
/// let resources = Resources::new().threads(2).memory_bytes(256 << 20);
/// let train = Dataset::range(0..90).par_map(Auto, |x| x * x).with_resources(&resources);
/// let held_out = Dataset::range(90..100).prefetch(Auto).with_resources(&resources);
/// assert_eq!(train.stats().memory_budget(), 256 << 20);
/// println!("both hold {} bytes", held_out.stats().memory_held());
/// assert_eq!(train.to_vec().await?.len() + held_out.to_vec().await?.len(), 100);
/// # Ok(()) });
/// ```
#[derive(Clone)]
#[must_use]
#[doc(alias = "ram_budget", alias = "private_threadpool_size")]
pub struct Resources(Arc<Budget>);

struct Budget {
    threads: usize,
    pool: PerProcess<Arc<Pool>>,
    limit: usize,
    held: AtomicUsize,
}

impl Resources {
    /// The default: the cores, and a quarter of the memory of the machine or container, up to 4 GiB.
    pub fn new() -> Self {
        static MEMORY: PerProcess<usize> = PerProcess::new();
        Self::of(cores(), *MEMORY.get_or_init(default_memory))
    }

    /// The threads that compute for readers, large batches and `par_map(Auto, _)`. While jobs
    /// mostly wait, as for a slow disk, there can be up to 64.
    ///
    /// A `par_map` that is given a number has that many threads of its own. One under `Auto` must
    /// not block on another pipeline with this budget, whose work needs the same threads.
    ///
    /// # Panics
    /// If `count` is 0.
    #[track_caller]
    pub fn threads(self, count: usize) -> Self {
        assert!(count > 0, "the number of threads must not be 0");
        Self::of(count, self.0.limit)
    }

    /// The bytes that pipelines may choose to hold: read-ahead, decoded records, whole files, row
    /// groups, pooled memory and every `Auto` buffer.
    ///
    /// A size that you wrote down is obeyed, and each buffer may always hold one element, so no
    /// budget is too small to make progress. Shuffle buffers, open batches and caches come on top.
    ///
    /// # Panics
    /// If `bytes` is 0.
    #[track_caller]
    pub fn memory_bytes(self, bytes: usize) -> Self {
        assert!(bytes > 0, "the memory budget must be at least 1 byte");
        Self::of(self.0.threads, bytes)
    }

    fn of(threads: usize, limit: usize) -> Self {
        Self(Arc::new(Budget { threads, pool: PerProcess::new(), limit, held: 0.into() }))
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn thread_count(&self) -> usize {
        self.0.threads
    }

    pub(crate) fn pool(&self) -> &Arc<Pool> {
        self.0.pool.get_or_init(|| Pool::elastic(self.0.threads))
    }

    pub(crate) fn memory_limit(&self) -> usize {
        self.0.limit
    }

    pub(crate) fn memory_held(&self) -> usize {
        self.0.held.load(Relaxed)
    }

    pub(crate) fn memory_free(&self) -> usize {
        self.0.limit.saturating_sub(self.memory_held())
    }

    /// Counts `bytes` as held, whether or not they fit. Nothing ever waits for the budget: a buffer
    /// that finds it spent waits for its own consumer, and so cannot deadlock with another.
    pub(crate) fn lease(&self, bytes: usize) -> Lease {
        let mut lease = Lease { resources: self.clone(), bytes: 0 };
        lease.resize(bytes);
        lease
    }
}

default_is_new!(Resources);

impl fmt::Debug for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Resources").field("threads", &self.0.threads))
            .field("memory_bytes", &self.0.limit)
            .finish()
    }
}

/// Bytes that count against a budget until this is dropped.
pub(crate) struct Lease {
    resources: Resources,
    bytes: usize,
}

impl Lease {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn resize(&mut self, bytes: usize) {
        // A size may come from damaged data, and the sum must not wrap.
        let bytes = bytes.min(usize::MAX >> (usize::BITS / 16));
        let before = std::mem::replace(&mut self.bytes, bytes);
        self.resources.0.held.fetch_add(bytes.wrapping_sub(before), Relaxed);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.resize(0);
    }
}
