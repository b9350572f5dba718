//! The families of cases, and the weights of their parts. A choice shrinks towards the first listed.

use proptest::{collection::vec, prelude::*, sample::select};

use crate::{
    case::{
        Break, Case, Distance, Join, List, Pick, Pipeline, Restart, Sharing, Source, Stage, Turns,
    },
    corpus::{Codec, Content, FileName},
    formats::Format,
    size::Size,
};

pub(crate) type Cases = BoxedStrategy<Case>;

const MOST_WORK: usize = 2_500;
const MOST_WORK_ON_LONG_FILES: usize = 50_000;

pub(crate) fn any_pipeline() -> Cases {
    cases(pipeline(source(2), vec(stage(2), 0..6)), Just(None), MOST_WORK)
}

/// Stages that replay a stretch in which errors were skipped, inside or outside inner datasets.
pub(crate) fn skipped_errors() -> Cases {
    let skipping = || prop_oneof![2 => Just(Stage::IgnoreErrors), 3 => replaying(), 1 => stage(0)];
    let source = files(format(), list(), vec(skipping(), 0..3));
    cases(pipeline(source, vec(skipping(), 1..5)), Just(None), MOST_WORK)
}

/// Sources with random access alone, joined with others, and as inner datasets.
pub(crate) fn random_access() -> Cases {
    let npy_files = files(Just(Format::Npy), list(), vec(pick().prop_map(Stage::Pick), 0..3));
    let start = prop_oneof![4 => table(), 1 => pipeline(npy_files, Just(vec![]))];
    let joined = (join(), vec(table(), 1..4), 0..4usize)
        .prop_map(|(by, others, place)| Stage::Join { by, others, place });
    let after = vec(prop_oneof![2 => Just(Stage::IgnoreErrors), 2 => joined, 3 => stage(1)], 0..4);
    cases(extended(start, after), Just(None), MOST_WORK)
}

/// A global shuffle behind the stages that keep random access.
pub(crate) fn kept_random_access() -> Cases {
    let chained = (select(&[Join::Chain, Join::LongChain]), vec(table(), 1..3), 0..3usize);
    let keeping = prop_oneof![
        (2..8i64).prop_map(|fails_one_in| Stage::TryMap { fails_one_in }),
        (2..8i64).prop_map(|fails_one_in| Stage::TryParMap { threads: 2, fails_one_in }),
        select(vec![Stage::MapAsync(2), Stage::WithRng(1), Stage::Prefetch(3), Stage::Cache]),
        pick().prop_map(Stage::Pick),
        chained.prop_map(|(by, others, place)| Stage::Join { by, others, place }),
    ];
    let shuffled = extended(table(), vec(keeping, 1..4));
    let shuffled = extended(shuffled, Just(vec![Stage::Pick(Pick::GlobalShuffle(1))]));
    cases(extended(shuffled, vec(stage(0), 0..4)), Just(None), MOST_WORK)
}

/// Clones of one dataset, which share its listing, index, header or cache.
pub(crate) fn shared_branches() -> Cases {
    let shared = prop_oneof![
        pipeline(files(format(), list(), vec(stage(0), 0..2)), vec(stage(0), 0..2)),
        table(),
    ];
    let branches = join().prop_map(|by| vec![Stage::Branches(by)]);
    cases(extended(extended(shared, branches), vec(stage(0), 0..3)), Just(None), MOST_WORK)
}

pub(crate) fn lanes() -> Cases {
    let sharing = (select(&[2, 3, 4]), any::<bool>())
        .prop_map(|(lanes, by_file)| Some(Sharing { lanes, by_file }));
    cases(pipeline(source(1), vec(stage(1), 0..4)), sharing, MOST_WORK / 2)
}

/// Readers that resume from a mark in the middle of a file.
pub(crate) fn long_files() -> Cases {
    let long = || name(select(&Content::LONG), select(&Codec::OF_LONG_FILES));
    let list = (long(), vec(prop_oneof![3 => short_name(), 1 => long()], 0..3))
        .prop_map(|(long, others)| List::FromFiles([others, vec![long]].concat()));
    let indexed = name(select(&[Content::LongGood, Content::LongBad]), Just(Codec::Plain));
    let stages = |most| vec(prop_oneof![Just(Stage::IgnoreErrors), replaying(), stage(0)], 0..most);
    let source = prop_oneof![
        4 => (format(), long()).prop_map(|(format, name)| Source::Read(format, name)),
        4 => files(format(), list, stages(2)),
        1 => (indexed, vec(pick(), 0..3))
            .prop_map(|(name, picks)| Source::Indexed(List::FromFiles(vec![name]), picks)),
    ];
    // The mark at record 4,096 lies near the end of a file.
    let late = (88..100usize, any::<bool>(), restart()).prop_map(|(percent, pause, by)| Break {
        after: Distance::PercentOfRest(percent),
        pause,
        by,
    });
    let cases = cases(pipeline(source, stages(3)), Just(None), MOST_WORK_ON_LONG_FILES);
    let broken_late = (cases, late).prop_map(|(mut case, late)| {
        case.breaks[0] = late;
        case
    });
    broken_late.boxed()
}

fn cases(
    pipelines: impl Strategy<Value = Pipeline> + 'static,
    lanes: impl Strategy<Value = Option<Sharing>> + 'static,
    most_work: usize,
) -> Cases {
    let distance = prop_oneof![
        5 => (0..7usize).prop_map(Distance::Items),
        1 => Just(Distance::Items(0)),
        6 => (0..=100usize).prop_map(Distance::PercentOfRest),
        1 => Just(Distance::PastTheEnd),
    ];
    let stop = (distance, any::<bool>(), restart()).prop_map(|(after, pause, by)| Break {
        after,
        pause,
        by,
    });
    let bounded = pipelines.prop_filter("too much work", move |p| Size::of(p).work <= most_work);
    (vec(stop, 1..=4), bounded, lanes, any::<[bool; 2]>())
        .prop_map(|(breaks, pipeline, lanes, [warm_caches, multi_thread])| Case {
            pipeline,
            lanes,
            breaks,
            warm_caches,
            multi_thread,
        })
        .boxed()
}

fn restart() -> impl Strategy<Value = Restart> {
    select(&[Restart::Resume, Restart::Clone, Restart::ResumeOnOtherRanks])
}

fn pipeline(
    source: impl Strategy<Value = Source> + 'static,
    stages: impl Strategy<Value = Vec<Stage>> + 'static,
) -> BoxedStrategy<Pipeline> {
    (stages, source).prop_map(|(stages, source)| Pipeline { source, stages }).boxed()
}

fn extended(
    start: impl Strategy<Value = Pipeline> + 'static,
    more: impl Strategy<Value = Vec<Stage>> + 'static,
) -> BoxedStrategy<Pipeline> {
    let extend = |(more, mut pipeline): (Vec<Stage>, Pipeline)| {
        pipeline.stages.extend(more);
        pipeline
    };
    (more, start).prop_map(extend).boxed()
}

/// `depth` is how many levels of pipelines may lie within it.
fn source(depth: usize) -> BoxedStrategy<Source> {
    let single = prop_oneof![
        2 => (0..25usize).prop_map(Source::Range),
        1 => prop_oneof![(0..25usize).prop_map(Source::FromIndexFn), (0..25usize).prop_map(Source::FromPages)],
        3 => (format(), short_name()).prop_map(|(format, name)| Source::Read(format, name)),
        1 => (indexed_list(), vec(pick(), 0..3)).prop_map(|(list, picks)| Source::Indexed(list, picks)),
    ];
    #[cfg(feature = "parquet")]
    let single = {
        use proptest::option;

        let groups = (indexed_list(), option::of(0..4u64), option::of(shard()));
        prop_oneof![6 => single, 1 => groups.prop_map(|(list, seed, share)| Source::RowGroups(list, seed, share))]
    };
    match depth {
        0 => single.boxed(),
        _ => prop_oneof![single, files(format(), list(), vec(stage(depth - 1), 0..3))].boxed(),
    }
}

fn files(
    format: impl Strategy<Value = Format> + 'static,
    list: impl Strategy<Value = List> + 'static,
    inner: impl Strategy<Value = Vec<Stage>> + 'static,
) -> BoxedStrategy<Source> {
    let order = prop_oneof![Just(vec![]), vec(pick(), 1..2)];
    (inner, order, list, format, turns())
        .prop_map(|(inner, order, list, format, turns)| Source::Files {
            format,
            list,
            order,
            turns,
            inner,
        })
        .boxed()
}

/// A source with random access, and stages that use it.
fn table() -> BoxedStrategy<Pipeline> {
    let picks = || vec(pick(), 0..3);
    let numbers = prop_oneof![
        1 => (0..25usize).prop_map(Source::Range),
        1 => (0..25usize).prop_map(Source::FromIndexFn),
        3 => short_name().prop_map(|name| Source::Read(Format::Npy, name)),
    ];
    let single = pipeline(numbers, vec(pick().prop_map(Stage::Pick), 0..3));
    let side = || single.clone().prop_map(Box::new);
    let others = prop_oneof![
        (indexed_list(), picks()).prop_map(|(list, picks)| Source::Indexed(list, picks)),
        (side(), side(), picks()).prop_map(|(left, right, picks)| Source::Zip(left, right, picks)),
        (indexed_list(), side(), picks())
            .prop_map(|(list, right, picks)| Source::IndexedZip(list, right, picks)),
    ];
    prop_oneof![single, pipeline(others, Just(vec![]))].boxed()
}

fn format() -> impl Strategy<Value = Format> {
    select(Format::ALL)
}

fn name(
    content: impl Strategy<Value = Content>,
    codec: impl Strategy<Value = Codec>,
) -> impl Strategy<Value = FileName> {
    (content, codec).prop_map(|(content, codec)| FileName { content, codec })
}

fn uncut() -> impl Strategy<Value = Content> {
    prop_oneof![1 => Just(Content::Good), 1 => select(&Content::WHOLE), 3 => select(&Content::BAD)]
}

fn short_name() -> BoxedStrategy<FileName> {
    let content = prop_oneof![4 => uncut(), 1 => select(&Content::CUT)];
    name(content, prop_oneof![Just(Codec::Plain), select(&Codec::ALL)]).boxed()
}

fn list() -> impl Strategy<Value = List> {
    let patterns =
        &["Good*.Plain", "Bad*.Plain", "BadFirst.*", "Cut*.Plain", "[BCEG]*.Plain", "[BCEG]*.Gzip"];
    prop_oneof![
        vec(short_name(), 1..6).prop_map(List::FromFiles),
        select(patterns).prop_map(List::ListFiles)
    ]
}

/// An index does not fit a file that is compressed or cut.
fn indexed_list() -> impl Strategy<Value = List> {
    prop_oneof![
        vec(name(uncut(), Just(Codec::Plain)), 1..4).prop_map(List::FromFiles),
        select(&["Good*.Plain", "[BEG]*.Plain"]).prop_map(List::ListFiles),
    ]
}

fn turns() -> impl Strategy<Value = Turns> {
    (1..5usize, 1..4usize).prop_map(|(cycle, block)| Turns { cycle, block })
}

fn shard() -> impl Strategy<Value = (usize, usize)> {
    select(&[(2, 0), (2, 1), (3, 0), (3, 2)])
}

fn pick() -> BoxedStrategy<Pick> {
    prop_oneof![3 => pick_in_order(), 1 => (0..4u64).prop_map(Pick::GlobalShuffle)].boxed()
}

fn pick_in_order() -> impl Strategy<Value = Pick> {
    prop_oneof![
        (1..4usize).prop_map(Pick::Skip),
        (0..25usize).prop_map(Pick::Take),
        shard().prop_map(|(count, index)| Pick::Shard(count, index)),
    ]
}

fn join() -> impl Strategy<Value = Join> {
    prop_oneof![
        3 => Just(Join::Chain),
        1 => Just(Join::LongChain),
        2 => Just(Join::Zip),
        3 => (0..8u64).prop_map(|seed| Join::Sample { seed }),
        2 => (0..8u64).prop_map(|seed| Join::SampleBySize { seed }),
        2 => any::<bool>().prop_map(|stop_on_empty| Join::Choose { stop_on_empty }),
    ]
}

/// The stages behind which a resume starts well before the consumer's position.
fn replaying() -> BoxedStrategy<Stage> {
    prop_oneof![
        2 => (1..12usize).prop_map(Stage::Prefetch),
        3 => (1..30usize, 0..4u64).prop_map(|(buffer, seed)| Stage::Shuffle { buffer, seed }),
        1 => (2..4usize).prop_map(Stage::Repeat),
    ]
    .boxed()
}

/// `depth` is how many levels of pipelines may lie within it.
fn stage(depth: usize) -> BoxedStrategy<Stage> {
    let (small, seed, one_in) = (|| 1..5usize, || 0..4u64, || 2..8i64);
    let elementwise = prop_oneof![
        one_in().prop_map(|drops_one_in| Stage::Filter { drops_one_in }),
        one_in().prop_map(|fails_one_in| Stage::TryMap { fails_one_in }),
        (small(), one_in())
            .prop_map(|(threads, fails_one_in)| Stage::TryParMap { threads, fails_one_in }),
        small().prop_map(Stage::MapAsync),
        seed().prop_map(Stage::WithRng),
        seed().prop_map(Stage::Split),
        select(vec![Stage::Scan, Stage::Unique]),
    ];
    let grouping = prop_oneof![
        small().prop_map(Stage::Batch),
        (small(), small()).prop_map(|(size, buffer)| Stage::ShuffleChunks { size, buffer }),
        (small(), small()).prop_map(|(size, shift)| Stage::Window { size, shift }),
        (small(), one_in()).prop_map(|(size, keys)| Stage::GroupByWindow { size, keys }),
        small().prop_map(Stage::Buckets),
        (2..7usize, 1..30usize)
            .prop_map(|(tokens, window)| Stage::BudgetedBatch { tokens, window }),
        prop_oneof![small().prop_map(Stage::Sums), small().prop_map(Stage::Through)],
        (2..6usize).prop_map(Stage::Pack),
        (2..6usize, small()).prop_map(|(length, size)| Stage::PackedBatch { length, size }),
        small().prop_map(Stage::Rebatch),
        (1..9usize, small()).prop_map(|(buffer, size)| Stage::ShuffleRows { buffer, size }),
    ];
    let of_whole_passes = prop_oneof![
        2 => Just(Stage::Cache),
        2 => Just(Stage::CacheOnDisk),
        2 => seed().prop_map(Stage::Epoch),
        2 => (1..40usize).prop_map(Stage::RepeatForeverTake),
        1 => (1..13usize, small()).prop_map(|(take, filler)| Stage::TakePadTo { take, filler }),
        1 => shard().prop_map(|(count, index)| Stage::ShardPadToEven(count, index)),
        1 => shard().prop_map(|(count, index)| Stage::ShardDropToEven(count, index)),
    ];
    let simple = prop_oneof![
        4 => Just(Stage::IgnoreErrors),
        6 => replaying(),
        3 => pick_in_order().prop_map(Stage::Pick),
        7 => elementwise,
        6 => grouping,
        5 => of_whole_passes,
        1 => join().prop_map(Stage::Branches),
    ];
    if depth == 0 {
        return simple.boxed();
    }
    let nested = pipeline(source(depth - 1), vec(stage(depth - 1), 0..3));
    prop_oneof![
        15 => simple,
        1 => nested.clone().prop_map(Stage::FlatMap),
        2 => (turns(), nested.clone()).prop_map(|(turns, inner)| Stage::Interleave(turns, inner)),
        3 => (join(), vec(nested, 1..4), 0..4usize)
            .prop_map(|(by, others, place)| Stage::Join { by, others, place }),
    ]
    .boxed()
}
