//! Random changes at random steps of a run that mixes files, shuffles, packs, batches and
//! prefetches, with plain resumes between them.
//!
//! `PROPTEST_CASES` is the number of runs, and `PROPTEST_RNG_SEED` gives other ones.

use std::{collections::BTreeMap, fs, path::PathBuf};

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use tensorfeed::{Checkpoint, Packing, prelude::*, text};

use crate::save;

const PASSES: usize = 3;
const LINES: u64 = 40;
const ROW: usize = 4;

/// Which part of the pipeline is repeated.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Repeated {
    EachCorpus,
    EachCorpusForever,
    TheMix,
    TheBatches,
}

#[derive(Clone, Debug)]
enum Event {
    Resume { tuning: u8 },
    BatchSize(usize),
    Weights(Vec<u8>),
    AddCorpus(u8),
    AddFile { corpus: usize },
}

#[derive(Clone)]
struct Job {
    folder: PathBuf,
    repeated: Repeated,
    /// Whether the weights are shares of the tokens.
    by_size: bool,
    buffer: usize,
    size: usize,
    weights: Vec<f64>,
    /// The number of files of each corpus.
    files: Vec<u64>,
    /// Its bits choose among stages that give the same elements.
    tuning: u8,
}

/// A document's number says where it is from, and each of its tokens occurs in no other.
fn tokens(document: u64) -> Vec<u64> {
    (0..=document % 3).map(|place| document * 4 + place + 1).collect()
}

fn corpus_of(token: u64) -> usize {
    (token / 400_000) as usize
}

fn is_bad(document: u64) -> bool {
    document % 17 == 5
}

impl Job {
    fn documents(corpus: usize, file: u64) -> impl Iterator<Item = u64> + Clone {
        (0..LINES).map(move |line| corpus as u64 * 100_000 + file * 100 + line)
    }

    fn add_file(&mut self, corpus: usize) {
        let file = self.files[corpus];
        let line = |n| if is_bad(n) { "bad\n".into() } else { format!("{n}\n") };
        let lines = String::from_iter(Self::documents(corpus, file).map(line));
        fs::write(self.folder.join(format!("{corpus}-{file:03}")), lines).unwrap();
        self.files[corpus] += 1;
    }

    fn add_corpus(&mut self, weight: f64, files: u64) {
        self.weights.push(weight);
        self.files.push(0);
        (0..files).for_each(|_| self.add_file(self.files.len() - 1));
    }

    fn prefetch<T: Send + 'static>(&self, bit: u8, dataset: Dataset<T>) -> Dataset<T> {
        if self.tuning >> bit & 1 == 1 { dataset.prefetch(3) } else { dataset }
    }

    fn repeat<T: Send + 'static>(&self, part: Repeated, dataset: Dataset<T>) -> Dataset<T> {
        match (self.repeated, part) {
            (Repeated::EachCorpusForever, Repeated::EachCorpus) => dataset.repeat_forever(),
            _ if self.repeated == part => dataset.repeat(PASSES),
            _ => dataset,
        }
    }

    fn build(&self) -> Dataset<Vec<u64>> {
        let corpus = |number: usize| {
            let (files, job) =
                (Dataset::list_files(self.folder.join(format!("{number}-*"))), self.clone());
            let lines =
                files.shuffle(9, 1).interleave(2, move |file| job.prefetch(0, text::read(file)));
            let parse = |line: String| line.parse().map(tokens);
            let parsed = if self.tuning & 2 > 0 {
                lines.try_par_map(2, parse)
            } else {
                lines.try_map(parse)
            };
            self.prefetch(2, self.repeat(Repeated::EachCorpus, parsed))
        };
        let corpora = (0..).map(corpus).zip(self.weights.clone());
        let mixed = match self.by_size {
            true => Dataset::sample_from_datasets_by_size(corpora, 2, Vec::len),
            false => Dataset::sample_from_datasets(corpora, 2),
        };
        let mixed = self.prefetch(3, self.repeat(Repeated::TheMix, mixed.ignore_errors()));
        let rows = mixed.shuffle(self.buffer, 3).pack(Packing::concatenated(ROW));
        let batches = self.repeat(Repeated::TheBatches, self.prefetch(4, rows).batch(self.size));
        batches.map(|batch| batch.tokens.into_iter().collect()).prefetch(2)
    }

    /// A pass over a repeated mix would end without a corpus that has no weight.
    fn weight(&self, wanted: u8) -> f64 {
        let may_retire =
            matches!(self.repeated, Repeated::EachCorpus | Repeated::EachCorpusForever);
        wanted.max(u8::from(!may_retire)).into()
    }

    fn apply(&mut self, event: &Event) {
        match *event {
            Event::Resume { tuning } => self.tuning = tuning,
            Event::BatchSize(size) => self.size = size,
            Event::Weights(ref weights) => {
                self.weights =
                    weights[..self.files.len()].iter().map(|&w| self.weight(w)).collect();
                self.weights[0] += f64::from(self.weights.iter().all(|&weight| weight == 0.0));
            }
            Event::AddCorpus(weight) => self.add_corpus(self.weight(weight), 2),
            Event::AddFile { corpus } => self.add_file(corpus % self.files.len()),
        }
    }
}

/// Every run that has been started since the latest change. They must all give the same batches.
struct Runs {
    runs: Vec<Dataset<Vec<u64>>>,
    tokens: Vec<u64>,
}

impl Runs {
    /// Returns the length of the next batch.
    async fn step(&mut self) -> Option<usize> {
        let batch = self.runs[0].try_next().await.unwrap();
        for run in &mut self.runs[1..] {
            assert_eq!(run.try_next().await.unwrap(), batch, "two runs from one checkpoint differ");
        }
        self.tokens.extend(batch.iter().flatten().filter(|&&token| token > 0));
        batch.map(|batch| batch.len())
    }

    fn save(&self) -> Checkpoint {
        let saved = save(self.runs.last().unwrap());
        assert!(saved.to_bytes().len() < 40_000, "{} bytes", saved.to_bytes().len());
        saved
    }

    async fn change(&mut self, job: &Job) {
        let saved = self.save();
        let resume = async || job.build().resume_with_changes(&saved).await.unwrap();
        self.runs = vec![resume().await, resume().await];
    }
}

async fn run(repeated: Repeated, by_size: bool, buffer: usize, events: Vec<(usize, Event)>) {
    let folder = tempfile::tempdir().unwrap();
    let (weights, files) = Default::default();
    let mut job = Job {
        folder: folder.path().into(),
        repeated,
        by_size,
        buffer,
        size: 4,
        weights,
        files,
        tuning: 0,
    };
    job.add_corpus(1.0, 6);
    job.add_corpus(2.0, 3);
    let mut runs = Runs { runs: vec![job.build()], tokens: Vec::new() };
    // For each file, the passes that were sure to be still to come when it was added.
    let mut due = BTreeMap::from_iter(
        (0..6).map(|n| (0, n)).chain((0..3).map(|n| (1, n))).map(|file| (file, PASSES)),
    );
    for (steps, event) in events {
        for _ in 0..steps {
            let len = runs.step().await;
            let may_be_short = repeated != Repeated::EachCorpusForever;
            assert!(len == Some(job.size * ROW) || (may_be_short && len < Some(job.size * ROW)));
        }
        // A mix that has ended takes no more changes, so each corpus keeps some elements back.
        let taken =
            |corpus| runs.tokens.iter().filter(|&&token| corpus_of(token) == corpus).count();
        let left = |corpus| {
            (2 * LINES as usize * job.files[corpus] as usize * 2).saturating_sub(taken(corpus))
        };
        let live = (0..job.files.len()).filter(|&corpus| job.weights[corpus] > 0.0);
        if repeated == Repeated::EachCorpus && live.map(left).sum::<usize>() < 4 * buffer + 100 {
            continue;
        }
        job.apply(&event);
        match event {
            Event::Resume { .. } => runs.runs.push(job.build().resume(&runs.save()).await.unwrap()),
            _ => runs.change(&job).await,
        }
        if let (Event::AddCorpus(_), Repeated::EachCorpus) = (event, repeated) {
            due.extend([0, 1].map(|file| ((job.files.len() - 1, file), PASSES)));
        }
    }
    if repeated == Repeated::EachCorpusForever {
        return assert_proportions(&job, runs).await;
    }
    let is_retired = Vec::from_iter(job.weights.iter().map(|&weight| weight == 0.0));
    while runs.step().await.is_some() {}
    let mut counts = BTreeMap::<u64, usize>::new();
    runs.tokens.iter().for_each(|&token| *counts.entry(token).or_default() += 1);
    for (corpus, &files) in job.files.iter().enumerate() {
        for file in 0..files {
            let good = Job::documents(corpus, file).filter(|&document| !is_bad(document));
            let counts =
                good.flat_map(tokens).map(|token| counts.get(&token).copied().unwrap_or(0));
            let (least, most) = (counts.clone().min().unwrap(), counts.max().unwrap());
            let due = due.get(&(corpus, file)).copied().unwrap_or(0);
            // A retired corpus stops in the middle of a pass.
            let is_whole =
                if is_retired[corpus] { most - least <= 1 } else { least == most && least >= due };
            assert!(
                is_whole && most <= PASSES,
                "file {file} of corpus {corpus} came {least} to {most} times"
            );
        }
    }
}

async fn assert_proportions(job: &Job, mut runs: Runs) {
    // A document has two tokens on average, and the old ones leave a shuffle ever more rarely.
    let first = runs.tokens.len() + 2 * (10 * job.buffer + 1000);
    while runs.tokens.len() < first + 4000 {
        runs.step().await.unwrap();
    }
    let (late, total) = (&runs.tokens[first..], job.weights.iter().sum::<f64>());
    for (corpus, weight) in job.weights.iter().enumerate() {
        let share = late.iter().filter(|&&token| corpus_of(token) == corpus).count() as f64
            / late.len() as f64;
        let tolerance = if *weight == 0.0 { 0.0 } else { 0.06 };
        assert!(
            (share - weight / total).abs() <= tolerance,
            "corpus {corpus} has {share} of {:?}",
            job.weights
        );
    }
}

fn events() -> impl Strategy<Value = Vec<(usize, Event)>> {
    let event = prop_oneof![
        3 => any::<u8>().prop_map(|tuning| Event::Resume { tuning }),
        2 => (1..9usize).prop_map(Event::BatchSize),
        3 => vec(0..4u8, 14).prop_map(Event::Weights),
        1 => (0..4u8).prop_map(Event::AddCorpus),
        1 => (0..9usize).prop_map(|corpus| Event::AddFile { corpus }),
    ];
    vec((prop_oneof![0..3usize, 0..30usize], event), 1..12)
}

fn config() -> ProptestConfig {
    let is_set = |name| std::env::var_os(name).is_some();
    let given = ProptestConfig {
        failure_persistence: None,
        max_shrink_time: 30_000,
        ..ProptestConfig::default()
    };
    ProptestConfig {
        cases: if is_set("PROPTEST_CASES") { given.cases } else { 60 },
        rng_seed: if is_set("PROPTEST_RNG_SEED") { given.rng_seed } else { RngSeed::Fixed(1) },
        ..given
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn a_run_survives_any_changes(
        repeated in prop_oneof![
            Just(Repeated::EachCorpus),
            Just(Repeated::EachCorpusForever),
            Just(Repeated::TheMix),
            Just(Repeated::TheBatches),
        ],
        by_size: bool,
        buffer in 1..60usize,
        events in events(),
    ) {
        tokio::runtime::Runtime::new().unwrap().block_on(run(repeated, by_size, buffer, events));
    }
}
