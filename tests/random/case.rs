//! A case as plain data, which can be generated, shrunk and printed.

use std::fmt;

use crate::{corpus::FileName, formats::Format};

#[derive(Clone, Debug)]
pub(crate) struct Case {
    pub(crate) pipeline: Pipeline,
    pub(crate) lanes: Option<Sharing>,
    pub(crate) breaks: Vec<Break>,
    /// Whether the broken run finds the disk caches that the unbroken one left.
    pub(crate) warm_caches: bool,
    pub(crate) multi_thread: bool,
}

/// How lanes divide the pipeline's source. Each lane has all the stages.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sharing {
    pub(crate) lanes: usize,
    /// Applies to a source that has a list of files.
    pub(crate) by_file: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Break {
    /// How far the run goes on from the break before.
    pub(crate) after: Distance,
    /// Whether the consumer first idles, so that stages read ahead.
    pub(crate) pause: bool,
    pub(crate) by: Restart,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Distance {
    Items(usize),
    PercentOfRest(usize),
    PastTheEnd,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Restart {
    Resume,
    Clone,
    /// A resume, for lanes on the next world size that divides their count.
    ResumeOnOtherRanks,
}

#[derive(Clone)]
pub(crate) struct Pipeline {
    pub(crate) source: Source,
    pub(crate) stages: Vec<Stage>,
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    /// Inside an inner dataset, its start and length also follow from the outer element.
    Range(usize),
    FromIndexFn(usize),
    FromPages(usize),
    Read(Format, FileName),
    /// An `interleave` of files, with the stages `inner` on each reader.
    Files {
        format: Format,
        list: List,
        order: Vec<Pick>,
        turns: Turns,
        inner: Vec<Stage>,
    },
    Indexed(List, Vec<Pick>),
    /// Parquet files as one dataset: shuffled by a seed or not, and one share or all.
    #[cfg(feature = "parquet")]
    RowGroups(List, Option<u64>, Option<(usize, usize)>),
    /// Indexed records zipped with a pipeline, which keeps random access if that has it.
    IndexedZip(List, Box<Pipeline>, Vec<Pick>),
    /// The same for two pipelines.
    Zip(Box<Pipeline>, Box<Pipeline>, Vec<Pick>),
}

#[derive(Clone, Debug)]
pub(crate) enum List {
    FromFiles(Vec<FileName>),
    /// A pattern that matches only short files.
    ListFiles(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Turns {
    pub(crate) cycle: usize,
    pub(crate) block: usize,
}

/// The stages that use random access where their input has it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pick {
    Skip(usize),
    Take(usize),
    Shard(usize, usize),
    GlobalShuffle(u64),
}

#[derive(Clone, Debug)]
pub(crate) enum Stage {
    IgnoreErrors,
    Prefetch(usize),
    Shuffle {
        buffer: usize,
        seed: u64,
    },
    Pick(Pick),
    Filter {
        drops_one_in: i64,
    },
    TryMap {
        fails_one_in: i64,
    },
    TryParMap {
        threads: usize,
        fails_one_in: i64,
    },
    MapAsync(usize),
    WithRng(u64),
    Scan,
    Unique,
    /// A stage of a user's own, which can save only after each group of this size.
    Sums(usize),
    Through(usize),
    Batch(usize),
    ShuffleChunks {
        size: usize,
        buffer: usize,
    },
    Window {
        size: usize,
        shift: usize,
    },
    GroupByWindow {
        size: usize,
        keys: i64,
    },
    Buckets(usize),
    BudgetedBatch {
        tokens: usize,
        window: usize,
    },
    Pack(usize),
    PackedBatch {
        length: usize,
        size: usize,
    },
    Rebatch(usize),
    ShuffleRows {
        buffer: usize,
        size: usize,
    },
    Repeat(usize),
    RepeatForeverTake(usize),
    Epoch(u64),
    Split(u64),
    Cache,
    CacheOnDisk,
    TakePadTo {
        take: usize,
        filler: usize,
    },
    ShardPadToEven(usize, usize),
    ShardDropToEven(usize, usize),
    FlatMap(Pipeline),
    Interleave(Turns, Pipeline),
    /// The input goes in at index `place` among the others, or last.
    Join {
        by: Join,
        others: Vec<Pipeline>,
        place: usize,
    },
    /// The even and the odd elements, as filters of two clones of the input.
    Branches(Join),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Join {
    Chain,
    /// With ranges around each part, so that there are more than run as nested pairs.
    LongChain,
    Zip,
    Sample {
        seed: u64,
    },
    SampleBySize {
        seed: u64,
    },
    Choose {
        stop_on_empty: bool,
    },
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.source)?;
        self.stages.iter().try_for_each(|stage| write!(f, " -> {stage:?}"))
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pipeline, lanes, breaks, warm_caches, multi_thread } = self;
        writeln!(f, "  pipeline: {pipeline:?}")?;
        lanes.iter().try_for_each(|sharing| writeln!(f, "  in lanes: {sharing:?}"))?;
        breaks.iter().try_for_each(|stop| writeln!(f, "  {stop:?}"))?;
        write!(f, "  warm_caches: {warm_caches}, multi_thread: {multi_thread}")
    }
}
