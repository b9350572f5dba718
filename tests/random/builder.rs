//! Makes a dataset of a pipeline's description.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use futures::TryStreamExt;
use ndarray::Array2;
use tensorfeed::{
    BoxError, Buckets, Choices, Packing, TokenBudget, Window, ok, prelude::*, storage::File,
    tfrecord,
};

use crate::{
    case::{Join, List, Pick, Pipeline, Sharing, Source, Stage, Turns},
    corpus::Corpus,
    formats::{Format, number},
};

#[derive(Clone)]
pub(crate) struct Builder {
    corpus: Corpus,
    caches: PathBuf,
    hides_random_access: bool,
    may_refuse: Arc<AtomicBool>,
    /// The element for which an inner dataset is built, or else 0.
    element: i64,
    /// Differs for each place in the pipeline and each inner dataset. A disk cache cannot see
    /// closures, so this is its version.
    place: u64,
    /// Unless it is 0, it chooses where to add stages that checkpoints do not see.
    tuning: u64,
}

impl Builder {
    pub(crate) fn new(corpus: &Corpus, caches: &Path) -> Self {
        Self {
            corpus: corpus.clone(),
            caches: caches.to_owned(),
            hides_random_access: false,
            may_refuse: Arc::default(),
            element: 0,
            place: 0,
            tuning: 0,
        }
    }

    /// Builds the same pipelines, except that every source is read in order.
    pub(crate) fn without_random_access(self) -> Self {
        Self { hides_random_access: true, ..self }
    }

    /// Builds the same pipelines, with `prefetch` and `inspect` in other places.
    pub(crate) fn retuned(&self, tuning: u64) -> Self {
        Self { tuning, ..self.clone() }
    }

    /// Whether a stage has been built whose documentation lets it end the pass on some inputs.
    pub(crate) fn may_refuse(&self) -> bool {
        self.may_refuse.load(SeqCst)
    }

    pub(crate) fn pipeline(&self, pipeline: &Pipeline) -> Dataset<i64> {
        self.stages(self.source(&pipeline.source), &pipeline.stages)
    }

    /// The pipeline of each lane. They all read clones of one source, as those of one rank do.
    pub(crate) fn lanes(&self, pipeline: &Pipeline, sharing: Sharing) -> Vec<Dataset<i64>> {
        let lanes = 0..sharing.lanes;
        let shares: Vec<_> = match &pipeline.source {
            Source::Files { format, list, order, turns, inner } if sharing.by_file => {
                let files = self.files(*format, list, order);
                let share = |lane| self.picks(files.clone(), &[Pick::Shard(sharing.lanes, lane)]);
                self.allow_refusal();
                lanes.map(|lane| self.read_each(share(lane), *format, *turns, inner)).collect()
            }
            source => {
                let whole = self.source(source);
                lanes.map(|lane| whole.clone().shard(sharing.lanes, lane)).collect()
            }
        };
        shares.into_iter().map(|share| self.stages(share, &pipeline.stages)).collect()
    }

    fn source(&self, source: &Source) -> Dataset<i64> {
        match source {
            Source::Range(most) => {
                let len = (*most as i64 + self.element) % (*most as i64 + 1);
                self.opened(Dataset::range(self.element..self.element + len))
            }
            Source::FromIndexFn(len) => self.opened(Dataset::from_index_fn(*len as u64, |index| {
                std::future::ready(if index % 5 == 3 { Err("planted") } else { Ok(index as i64) })
            })),
            &Source::FromPages(len) => Dataset::from_pages((0, 0), move |(first, page)| {
                let end = (len as i64).min(first + page % 4);
                let next = (end < len as i64).then_some((end, page + 1));
                std::future::ready(ok((Vec::from_iter(first..end), next)))
            }),
            Source::Read(format, name) => {
                self.opened(format.read(self.corpus.path(*format, *name)))
            }
            Source::Files { format, list, order, turns, inner } => {
                self.read_each(self.files(*format, list, order), *format, *turns, inner)
            }
            Source::Indexed(list, picks) => self.picks(self.indexed(list), picks).map(number),
            #[cfg(feature = "parquet")]
            Source::RowGroups(list, seed, share) => {
                use tensorfeed::parquet::{Reader, RowGroups};

                let groups = RowGroups::new(self.files(Format::ParquetTables, list, &[]));
                let groups = seed.iter().fold(groups, |all, &seed| all.shuffle(seed));
                let groups = share.iter().fold(groups, |all, share| all.shard(share.0, share.1));
                let tables = Reader::new().batch_size(2).read_all(groups);
                tables.try_map(|table| table.array::<i64>("number").map(digest))
            }
            Source::IndexedZip(list, right, picks) => {
                let pairs = self.indexed(list).zip(self.at("right").pipeline(right));
                self.picks(pairs, picks).map(|(record, y)| digest([number(record), y]))
            }
            Source::Zip(left, right, picks) => {
                let pairs = self.at("left").pipeline(left).zip(self.at("right").pipeline(right));
                self.picks(pairs, picks).map(|(x, y)| digest([x, y]))
            }
        }
    }

    fn opened<T: Send + 'static>(&self, source: Dataset<T>) -> Dataset<T> {
        if self.hides_random_access { source.filter(|_| true) } else { source }
    }

    fn files(&self, format: Format, list: &List, order: &[Pick]) -> Dataset<File> {
        if order.iter().any(|pick| matches!(pick, Pick::Shard(..))) {
            self.allow_refusal();
        }
        let files = match list {
            List::ListFiles(pattern) => {
                Dataset::list_files(self.corpus.folder(format).join(pattern))
            }
            List::FromFiles(names) => {
                Dataset::from_files(names.iter().map(|name| self.corpus.path(format, *name)))
            }
        };
        self.picks(files, order)
    }

    fn indexed(&self, list: &List) -> Dataset<bytes::Bytes> {
        self.opened(tfrecord::indexed(self.files(Format::TfRecord, list, &[])))
    }

    fn read_each(
        &self,
        files: Dataset<File>,
        format: Format,
        turns: Turns,
        inner: &[Stage],
    ) -> Dataset<i64> {
        let (builder, inner) = (self.clone(), inner.to_vec());
        files.interleave(Interleave::cycle(turns.cycle).block(turns.block), move |file| {
            builder.at(file.name()).stages(builder.opened(format.read(file)), &inner)
        })
    }

    fn picks<T: Send + 'static>(&self, input: Dataset<T>, picks: &[Pick]) -> Dataset<T> {
        picks.iter().fold(input, |input, pick| match *pick {
            Pick::Skip(count) => input.skip(count),
            Pick::Take(count) => input.take(count),
            Pick::Shard(count, index) => input.shard(count, index),
            Pick::GlobalShuffle(seed) => {
                self.allow_refusal();
                input.global_shuffle(seed)
            }
        })
    }

    fn stages(&self, source: Dataset<i64>, stages: &[Stage]) -> Dataset<i64> {
        let numbered = stages.iter().enumerate();
        numbered.fold(source, |input, (index, stage)| self.at(index).stage(input, stage))
    }

    fn stage(&self, input: Dataset<i64>, stage: &Stage) -> Dataset<i64> {
        let input = match self.at(self.tuning).place % 5 {
            // Behind those, `skip` and `shard` read in order.
            _ if self.tuning == 0
                || matches!(stage, Stage::Pick(pick) if !matches!(pick, Pick::GlobalShuffle(_))) =>
            {
                input
            }
            0 => input.prefetch(2),
            1 => input.inspect(|_| ()),
            _ => input,
        };
        let failing = |one_in| move |x| if x % one_in == 1 { Err("planted") } else { Ok(x) };
        let masked = |(x, is_real)| digest([x, i64::from(is_real)]);
        let sequence = |x: i64| vec![x; x as usize % 4];
        let matrix = |x: i64| Array2::from_shape_fn((x as usize % 4, 1), |(row, _)| x + row as i64);
        if let Stage::TakePadTo { .. } | Stage::ShardPadToEven(..) | Stage::ShardDropToEven(..) =
            stage
        {
            self.allow_refusal();
        }
        match *stage {
            Stage::IgnoreErrors => input.ignore_errors(),
            Stage::Prefetch(depth) => input.prefetch(depth),
            Stage::Shuffle { buffer, seed } => input.shuffle(buffer, seed),
            Stage::Pick(pick) => self.picks(input, &[pick]),
            Stage::Filter { drops_one_in } => input.filter(move |x| x % drops_one_in != 0),
            Stage::TryMap { fails_one_in } => input.try_map(failing(fails_one_in)),
            Stage::TryParMap { threads, fails_one_in } => {
                input.try_par_map(threads, failing(fails_one_in))
            }
            Stage::MapAsync(futures) => input.map_async(futures, |x| async move { ok(x + 1) }),
            Stage::WithRng(seed) => {
                input.with_rng(seed).map(|(x, mut rng)| x + rng.below(9) as i64)
            }
            Stage::Scan => input.scan(0, |sum, x| std::mem::replace(sum, digest([*sum, x]))),
            Stage::Unique => input.unique(),
            Stage::Sums(size) => input.stage("sums", move |_| Sums { size, held: 0, sum: 0 }),
            Stage::Through(size) => input.through(move |pass| pass.try_chunks(size)).map(digest),
            Stage::Batch(size) => input.batch(size).map(digest),
            Stage::ShuffleChunks { size, buffer } => {
                input.chunks(size).shuffle(buffer, 1).unbatch()
            }
            Stage::Window { size, shift } => {
                input.window(Window::new(size).shift(shift)).map(digest)
            }
            Stage::GroupByWindow { size, keys } => {
                input.group_by_window(size, move |x| x % keys).map(|(_, group)| digest(group))
            }
            Stage::Buckets(size) => {
                let buckets = Buckets::new([2, 3], [size, 2, size + 1]);
                input.map(sequence).bucket_by_sequence_length(buckets, Vec::len).map(digest)
            }
            Stage::BudgetedBatch { tokens, window } => {
                let budget = TokenBudget::new(tokens).window(window).max_padding(0.3);
                input.map(sequence).budgeted_batch(budget, Vec::len).map(digest)
            }
            Stage::Pack(length) => {
                let rows = input.map(sequence).pack(Packing::concatenated(length));
                rows.map(|row| digest(format!("{row:?}").bytes().map(i64::from)))
            }
            Stage::PackedBatch { length, size } => {
                input.map(sequence).packed_batch(Packing::concatenated(length), size).map(digest)
            }
            Stage::Rebatch(size) => input.map(matrix).rebatch(size).map(digest),
            Stage::ShuffleRows { buffer, size } => {
                input.map(matrix).shuffle_rows(buffer, size, 1).map(digest)
            }
            Stage::Repeat(count) => input.repeat(count),
            Stage::RepeatForeverTake(count) => input.repeat_forever().take(count),
            Stage::Epoch(epoch) => input.epoch(epoch),
            Stage::Split(seed) => input.split(0.7, seed).0,
            Stage::Cache => input.cache(),
            Stage::CacheOnDisk => input.cache_on_disk(&self.caches, &self.place.to_string()),
            Stage::TakePadTo { take, filler } => input.take(take).pad_to(take + filler).map(masked),
            Stage::ShardPadToEven(count, index) => {
                input.shard(count, index).pad_to_even().map(masked)
            }
            Stage::ShardDropToEven(count, index) => input.shard(count, index).drop_to_even(),
            Stage::FlatMap(ref inner) => input.flat_map(self.inner(inner)),
            Stage::Interleave(Turns { cycle, block }, ref inner) => {
                input.interleave(Interleave::cycle(cycle).block(block), self.inner(inner))
            }
            Stage::Join { by, ref others, place } => {
                let build = |(index, other)| self.at(index).pipeline(other);
                let mut all: Vec<_> = others.iter().enumerate().map(build).collect();
                all.insert(place.min(others.len()), input);
                join(by, all)
            }
            Stage::Branches(by) => {
                join(by, vec![input.clone().filter(|x| x % 2 == 0), input.filter(|x| x % 2 == 1)])
            }
        }
    }

    fn inner(&self, pipeline: &Pipeline) -> impl Fn(i64) -> Dataset<i64> + use<> {
        let (builder, pipeline) = (self.clone(), pipeline.clone());
        move |element| {
            let inner = Self { element, ..builder.at(element) }.pipeline(&pipeline);
            // Inner datasets that read one file would otherwise pass for each other.
            inner.map(move |x| digest([element, x]))
        }
    }

    fn at(&self, step: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.place, step).hash(&mut hasher);
        Self { place: hasher.finish(), ..self.clone() }
    }

    fn allow_refusal(&self) {
        self.may_refuse.store(true, SeqCst);
    }
}

/// The running digest, after each group of `size`.
struct Sums {
    size: usize,
    held: usize,
    sum: i64,
}

impl tensorfeed::Stage<i64> for Sums {
    type Output = i64;
    type State = i64;

    fn push(&mut self, number: i64, out: &mut Vec<i64>) -> Result<(), BoxError> {
        (self.sum, self.held) = (digest([self.sum, number]), (self.held + 1) % self.size);
        out.extend((self.held == 0).then_some(self.sum));
        Ok(())
    }

    fn flush(&mut self, out: &mut Vec<i64>) -> Result<(), BoxError> {
        out.extend((self.held > 0).then_some(self.sum));
        Ok(())
    }

    fn save(&self) -> Option<i64> {
        (self.held == 0).then_some(self.sum)
    }

    fn restore(&mut self, sum: i64) {
        self.sum = sum;
    }
}

fn join(by: Join, datasets: Vec<Dataset<i64>>) -> Dataset<i64> {
    let count = datasets.len();
    match by {
        Join::Chain => datasets.into_iter().reduce(|all, next| all.chain(next)).unwrap(),
        Join::LongChain => Dataset::chain_all(datasets.into_iter().flat_map(|part| {
            [0, 1, 0, 2].map(|len| Dataset::range(0..len)).into_iter().chain([part])
        })),
        Join::Zip => tensorfeed::zip(datasets).map(digest),
        Join::Sample { seed } => {
            Dataset::sample_from_datasets(datasets.into_iter().zip([2.0, 1.0].repeat(count)), seed)
        }
        Join::SampleBySize { seed } => {
            let weighted = datasets.into_iter().zip([2.0, 1.0].repeat(count));
            Dataset::sample_from_datasets_by_size(weighted, seed, |x| *x as usize % 9)
        }
        Join::Choose { stop_on_empty } => {
            let indexes =
                Dataset::range(0..60).map(move |pick| (pick * pick / 3 + 1) as usize % count);
            Dataset::choose_from_datasets(
                datasets,
                Choices::new(indexes).stop_on_empty(stop_on_empty),
            )
        }
    }
}

/// One small number that depends on each of `numbers` and on their order.
fn digest(numbers: impl IntoIterator<Item = i64>) -> i64 {
    numbers.into_iter().fold(1, |sum, x| (sum * 31 + x) % 1_000_003)
}
