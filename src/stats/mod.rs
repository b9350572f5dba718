//! Where a pipeline's time goes.

mod bottleneck;
mod display;
mod stage;

use std::{fmt, sync::Arc, time::Duration};

use serde::Serialize;

use self::stage::seconds;
pub use self::{
    bottleneck::{Bottleneck, BottleneckKind},
    stage::StageStats,
};
use crate::{
    Dataset,
    engine::{Meter, Resources},
};

impl<T: Send + 'static> Dataset<T> {
    /// What each stage has done so far, and what holds the pipeline back. Print it to see a tree.
    ///
    /// The counters are always on, and are shared with this dataset's clones and epochs, and with
    /// any dataset that is [resumed](Self::resume) from it.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let mut batches = Dataset::range(0..10).batch(4);
    /// while batches.try_next().await?.is_some() {}
    /// let stats = batches.stats();
    /// assert_eq!(stats.root().elements(), 3);
    /// assert_eq!(stats.find("range").map(|stage| stage.elements()), Some(10));
    /// println!("{stats}");
    /// # Ok(()) });
    /// ```
    pub fn stats(&self) -> Stats {
        self.monitor().stats()
    }

    /// A handle that reads this dataset's [`stats`](Self::stats) from another task or thread. Take
    /// it after the last stage has been added. It does not keep the pipeline running.
    pub fn monitor(&self) -> Monitor {
        Monitor(self.meter().clone(), self.pipeline().resources.clone())
    }
}

/// Reads a dataset's stats while something else reads the dataset. See [`Dataset::monitor`].
#[derive(Clone)]
pub struct Monitor(Arc<Meter>, Resources);

impl Monitor {
    /// The stats at this moment.
    pub fn stats(&self) -> Stats {
        let root = StageStats::of(&self.0);
        let (elapsed, waiting) = (root.elapsed, root.delay().min(root.elapsed));
        let (memory_held, memory_budget) = (self.1.memory_held(), self.1.memory_limit());
        let bottleneck = Bottleneck::of(&root, self.1.thread_count());
        Stats { elapsed, waiting, memory_held, memory_budget, bottleneck, root }
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").finish_non_exhaustive()
    }
}

/// The counters of a pipeline at one moment. `Display` gives a tree, and serde gives the data.
#[derive(Clone, Debug, Serialize)]
pub struct Stats {
    #[serde(rename = "elapsed_seconds", serialize_with = "seconds")]
    elapsed: Duration,
    #[serde(rename = "waiting_seconds", serialize_with = "seconds")]
    waiting: Duration,
    memory_held: usize,
    memory_budget: usize,
    bottleneck: Option<Bottleneck>,
    root: StageStats,
}

impl Stats {
    /// The time from the consumer's first poll of a pass to its latest, over all passes.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The part of [`elapsed`](Self::elapsed) in which the consumer was waiting for an item.
    pub fn waiting(&self) -> Duration {
        self.waiting
    }

    /// The bytes that count against the [budget](Resources) now, from all pipelines that share it.
    /// The part in buffers of your own elements is an estimate.
    pub fn memory_held(&self) -> usize {
        self.memory_held
    }

    /// The budget's [`memory_bytes`](Resources::memory_bytes).
    pub fn memory_budget(&self) -> usize {
        self.memory_budget
    }

    /// What holds the pipeline back, or `None` before the first item.
    pub fn bottleneck(&self) -> Option<&Bottleneck> {
        self.bottleneck.as_ref()
    }

    /// The last stage.
    pub fn root(&self) -> &StageStats {
        &self.root
    }

    /// Every stage that has been opened, each before its inputs.
    pub fn stages(&self) -> impl Iterator<Item = &StageStats> {
        let mut pending = vec![&self.root];
        std::iter::from_fn(move || {
            let stage = pending.pop()?;
            pending.extend(stage.inputs.iter().rev());
            Some(stage)
        })
    }

    /// The stage with this name that is nearest to the consumer.
    pub fn find(&self, name: &str) -> Option<&StageStats> {
        self.stages().find(|stage| stage.name == name)
    }

    /// The errors that all `ignore_errors` stages have skipped.
    pub fn skipped(&self) -> u64 {
        self.stages().map(StageStats::skipped).sum()
    }

    /// The sequences that [`Overlong`](crate::Overlong) has split or truncated, in all stages that pack.
    /// Like every counter it adds up over epochs, and covers what has been read ahead or read again.
    ///
    /// ```
    /// # use tensorfeed::{Overlong, Packing, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let sentences = Dataset::from_items([vec![1, 2, 3], vec![4]]);
    /// let rows = sentences.pack(Packing::whole(2, Overlong::Truncate));
    /// rows.clone().to_vec().await?;
    /// assert_eq!((rows.stats().cut_sequences(), rows.stats().dropped_sequences()), (1, 0));
    /// # Ok(()) });
    /// ```
    pub fn cut_sequences(&self) -> u64 {
        self.stages().map(|stage| stage.cut_sequences).sum()
    }

    /// As [`cut_sequences`](Self::cut_sequences), for those that it has dropped.
    pub fn dropped_sequences(&self) -> u64 {
        self.stages().map(|stage| stage.dropped_sequences).sum()
    }
}
