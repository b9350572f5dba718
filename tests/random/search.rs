//! Runs cases until one fails, and shrinks that one.

use std::{
    env,
    hash::{DefaultHasher, Hash, Hasher},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use proptest::{
    strategy::{Strategy, ValueTree},
    test_runner::{Config, RngSeed, TestRunner},
};
use tokio::runtime;

use crate::{
    case::Case,
    corpus::Corpus,
    generate::Cases,
    verify::{Fault, FaultKind, verify},
};

const DEFAULT_CASES: u64 = 1_000;
/// A deadline that only turns a hang into a failure.
const HANG: Duration = Duration::from_secs(60);
/// The test has failed by then, so a wrong guess only spoils the report.
const HANG_WHILE_SHRINKING: Duration = Duration::from_secs(1);
const SHRINKING_TIME: Duration = Duration::from_secs(40);
/// A fault may rest on how far stages have read ahead, so it need not show in every run.
const TRIES_WHILE_SHRINKING: usize = 3;

/// Runs `percent` of the cases that were asked for, and describes the first that fails.
pub(crate) fn search(
    family: &str,
    percent: u64,
    cases: Cases,
    corpus: &Corpus,
) -> Result<(), String> {
    let seed = setting("PROPTEST_RNG_SEED", 1);
    for number in 0..(setting("PROPTEST_CASES", DEFAULT_CASES) * percent).div_ceil(100) {
        let mut hasher = DefaultHasher::new();
        (seed, family, number).hash(&mut hasher);
        let config = Config { rng_seed: RngSeed::Fixed(hasher.finish()), ..Config::default() };
        let tree = cases.new_tree(&mut TestRunner::new(config)).unwrap();
        if let Err(fault) = run(tree.current(), corpus, HANG) {
            let (case, Fault { kind, details }) = shrink(tree, fault, corpus);
            return Err(format!(
                "{family}, seed {seed}, case {number}: {kind:?}\n{case}\n  {details}"
            ));
        }
    }
    Ok(())
}

fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |value| value.parse().expect("a setting is a number"))
}

/// The simplest case found that has a fault of the same kind.
fn shrink(mut tree: impl ValueTree<Value = Case>, fault: Fault, corpus: &Corpus) -> (Case, Fault) {
    let (kind, started) = (fault.kind, Instant::now());
    let deadline = if kind == FaultKind::Hang { HANG_WHILE_SHRINKING } else { SHRINKING_TIME / 8 };
    let mut simplest = (tree.current(), fault);
    let mut has_candidate = tree.simplify();
    while has_candidate && started.elapsed() < SHRINKING_TIME {
        let mut tries = (0..TRIES_WHILE_SHRINKING).map(|_| run(tree.current(), corpus, deadline));
        has_candidate = match tries.find_map(Result::err).filter(|fault| fault.kind == kind) {
            Some(fault) => {
                simplest = (tree.current(), fault);
                tree.simplify()
            }
            None => tree.complicate(),
        };
    }
    simplest
}

/// A case has a thread of its own, so that the deadline also holds if it blocks or never yields.
fn run(case: Case, corpus: &Corpus, deadline: Duration) -> Result<(), Fault> {
    let (scratch, (sender, outcome)) = (tempfile::tempdir().unwrap(), mpsc::channel());
    let (corpus, folder) = (corpus.clone(), scratch.path().to_owned());
    let running = thread::Builder::new().spawn(move || {
        let mut builder = match case.multi_thread {
            true => runtime::Builder::new_multi_thread(),
            false => runtime::Builder::new_current_thread(),
        };
        let runtime = builder.worker_threads(2).enable_all().build().unwrap();
        let verdict = runtime.block_on(verify(&case, &corpus, &folder));
        // This waits for blocking work, so work that outlives its pipeline counts as a hang.
        drop(runtime);
        sender.send(verdict).ok();
    });
    let running = running.unwrap();
    outcome.recv_timeout(deadline).unwrap_or_else(|error| match error {
        RecvTimeoutError::Timeout => Err(FaultKind::Hang.with("it does not end")),
        RecvTimeoutError::Disconnected => {
            let panic = running.join().unwrap_err();
            let message = panic.downcast_ref::<String>().map(String::as_str);
            Err(FaultKind::Panic.with(message.or(panic.downcast_ref().copied()).unwrap_or("")))
        }
    })
}
