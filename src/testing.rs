//! The checks that this crate's operators and sources pass, to run on yours.
//!
//! Each panics at the first fault, and says what it was doing. Elements are compared as `Debug`
//! prints them, and errors by their kind. A dataset must be ordered and finite, and is read once for
//! each of its elements, so keep it to a few hundred.
//!
//! ```
//! use tensorfeed::{prelude::*, testing};
//! # tensorfeed::__doctest(async {
//! testing::check_operator(|numbers| numbers.filter(|x| x % 3 > 0).batch(2)).await;
//! testing::check_source(|| Dataset::from_iter_fn(|pass| pass.epoch()..9)).await;
//! testing::check_random_access_operator(|numbers| numbers.global_shuffle(7)).await;
//! testing::check_resumes(|| Dataset::range(0..9).shuffle(4, 7).repeat(2)).await;
//! # Ok(()) });
//! ```

use std::{
    fmt::Debug,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::Instant,
};

use futures::{FutureExt, Stream, StreamExt, stream};
use tokio::{runtime::Handle, task::yield_now};

use crate::{Cardinality, Checkpoint, Dataset, DatasetExt, Error, ErrorKind, Resources};

/// The source is `0..LEN`.
const LEN: i64 = 13;

/// An element as `Debug` shows it, or the kind of an error.
type Seen = Result<String, ErrorKind>;

fn seen<T: Debug>(item: Result<T, Error>) -> Seen {
    item.map(|element| format!("{element:?}")).map_err(|error| error.kind())
}

async fn run<T: Debug>(items: impl Stream<Item = Result<T, Error>>) -> Vec<Seen> {
    items.map(seen).collect().await
}

/// Checks the pipeline that `build` makes of the numbers 0 to 12.
///
/// It is run with waits injected, with each kind of error at each position, dropped at each step,
/// and resumed and cloned at each step. No task that it starts may outlive it.
pub async fn check_operator<T: Debug + Send + 'static>(build: impl Fn(Dataset<i64>) -> Dataset<T>) {
    let expected = check_on_range(&build).await;
    assert_eq!(run(build(sequential())).await, expected, "without random access");
    assert_eq!(run(build(hesitant(Arc::default()))).await, expected, "with Pending injected");
    check_cancelling(build(hesitant(Arc::default())), &expected).await;
    check_errors(&build, &expected).await;
    check_drops(|token| build(hesitant(token)), expected.len()).await;
}

/// As [`check_operator`], for a pipeline that needs random access. It must refuse any other input.
pub async fn check_random_access_operator<T: Debug + Send + 'static>(
    build: impl Fn(Dataset<i64>) -> Dataset<T>,
) {
    let expected = check_on_range(&build).await;
    let refusal = [Err(ErrorKind::InvalidInput)];
    assert_eq!(run(build(sequential())).await, refusal, "without random access");
    assert_eq!(run(build(fetched(Arc::default()))).await, expected, "with Pending injected");
    check_cancelling(build(fetched(Arc::default())), &expected).await;
    check_errors(&build, &expected).await;
    check_drops(|token| build(fetched(token)), expected.len()).await;
}

/// Checks the source that `build` makes, as a job would each time it starts.
///
/// It is resumed and cloned at each step, alone and behind a shuffle in a later epoch. Its counts
/// must be true, and a cancelled `next` must lose nothing. Bad elements and damaged files are
/// welcome, and an error that ends the pass fails the check.
pub async fn check_source<T: Debug + Send + 'static>(build: impl Fn() -> Dataset<T>) {
    let mut dataset = build();
    let mut expected = Vec::new();
    while let Some(item) = dataset.next().await {
        let fatal = item.as_ref().err().filter(|error| !error.kind().is_skippable());
        assert!(fatal.is_none(), "the pass ends with {fatal:?}");
        expected.push(seen(item));
    }
    check_counts(build(), &expected).await;
    check_cancelling(build(), &expected).await;
    check_resumes(&build).await;
    // With no memory to spare, a reader takes one record at a time, and can restart at each.
    check_resumes(|| build().with_resources(&Resources::new().memory_bytes(1))).await;
    check_resumes(|| build().shuffle(4, 1).epoch(3)).await;
}

async fn check_errors<T: Debug + Send + 'static>(
    build: impl Fn(Dataset<i64>) -> Dataset<T>,
    expected: &[Seen],
) {
    for position in 0..LEN {
        for kind in [ErrorKind::BadElement, ErrorKind::DamagedFile] {
            check_resumes(|| build(failing(position, kind, Arc::default()))).await;
        }
        check_fatal(&build, position, expected).await;
    }
}

/// Returns the items of the unbroken run.
async fn check_on_range<T: Debug + Send + 'static>(
    build: impl Fn(Dataset<i64>) -> Dataset<T>,
) -> Vec<Seen> {
    let plain = || build(Dataset::range(0..LEN));
    let expected = run(plain()).await;
    // A refusal is the same in every run, so it would pass each comparison.
    assert!(!expected.contains(&Err(ErrorKind::InvalidInput)), "refused: {:?}", plain());
    check_counts(plain(), &expected).await;
    check_resumes(plain).await;
    check_resumes(|| plain().epoch(3)).await;
    check_resumes(|| build(Dataset::range(0..0))).await;
    assert_eq!(run(plain().prefetch(64)).await, expected, "read in blocks");
    expected
}

/// The numbers, without random access.
fn sequential() -> Dataset<i64> {
    Dataset::range(0..LEN).scan((), |(), x| x)
}

/// The numbers, each after a `Pending`. A running pass holds a copy of `token`.
fn hesitant(token: Arc<()>) -> Dataset<i64> {
    let pauses = Dataset::from_fn(move |_| {
        let token = token.clone();
        stream::repeat(()).then(move |()| {
            let _held = &token;
            yield_now()
        })
    });
    // `pad_to` adds nothing here but the cardinality, which some operators need.
    pauses.zip(Dataset::range(0..LEN)).map(|((), x)| x).pad_to(LEN as usize).map(|(x, _)| x)
}

/// As `hesitant`, with random access.
fn fetched(token: Arc<()>) -> Dataset<i64> {
    Dataset::from_index_fn(LEN as u64, move |index| {
        let token = token.clone();
        yield_now().map(move |()| {
            drop(token);
            crate::ok(index as i64)
        })
    })
}

fn failing(position: i64, kind: ErrorKind, mended: Arc<AtomicBool>) -> Dataset<i64> {
    Dataset::range(0..LEN).try_map(move |x| match x == position && !mended.load(SeqCst) {
        true => Err(Error::new(kind, "planted")),
        false => Ok(x),
    })
}

async fn check_counts<T: Debug + Send + 'static>(mut dataset: Dataset<T>, expected: &[Seen]) {
    let count = dataset.cardinality();
    for left in (0..=expected.len()).rev() {
        let (least, most) = dataset.size_hint();
        assert!(
            least <= left && most.is_none_or(|most| left <= most),
            "size_hint with {left} left"
        );
        assert_eq!(dataset.next().await.is_some(), left > 0);
    }
    assert!(dataset.next().await.is_none(), "polled after the end");
    if expected.iter().all(Result::is_ok) && dataset.stats().skipped() == 0 {
        let honest = [Cardinality::Exact(expected.len() as u64), Cardinality::Unknown];
        assert!(honest.contains(&count), "{} elements are counted as {count:?}", expected.len());
    }
}

/// Takes a checkpoint through its stored form.
fn save<T: Send + 'static>(dataset: &Dataset<T>) -> Checkpoint {
    Checkpoint::from_bytes(&dataset.checkpoint().unwrap().to_bytes()).unwrap()
}

/// The part of the checks that suits any pipeline: it is resumed at each step and again at a later
/// one, and cloned at each step, and must go on as the unbroken run does.
pub async fn check_resumes<T: Debug + Send + 'static>(build: impl Fn() -> Dataset<T>) {
    let mut unbroken = build();
    let (mut expected, mut saves) = (Vec::new(), vec![save(&unbroken)]);
    let mut clones = vec![unbroken.clone()];
    while let Some(item) = unbroken.next().await {
        expected.push(seen(item));
        saves.push(save(&unbroken));
        clones.push(unbroken.clone());
    }
    let stages = format!("{unbroken:?}");
    let is_fatal = |item: &Seen| item.as_ref().is_err_and(|kind| !kind.is_skippable());
    let end = expected.len() - usize::from(expected.last().is_some_and(is_fatal));
    for (step, (saved, clone)) in saves.iter().zip(clones).enumerate() {
        // A checkpoint after the error that ends a pass lies just before it.
        let rest = &expected[step.min(end)..];
        assert_eq!(run(clone).await, rest, "cloned at {step}: {stages}");
        let mut resumed = build().resume(saved).await.unwrap();
        let second = (step % 4).min(end - step.min(end));
        let mut items = run(resumed.by_ref().take(second)).await;
        items.extend(run(build().resume(&save(&resumed)).await.unwrap()).await);
        assert_eq!(items, rest, "resumed at {step}, and {second} later: {stages}");
    }
    let after_end = run(build().resume(&save(&unbroken)).await.unwrap()).await;
    assert_eq!(after_end, &expected[end..], "resumed after the end: {stages}");
}

/// Drops the future of `next` whenever it is pending.
async fn check_cancelling<T: Debug + Send + 'static>(mut dataset: Dataset<T>, expected: &[Seen]) {
    let mut items = Vec::new();
    loop {
        match dataset.next().now_or_never() {
            Some(Some(item)) => items.push(seen(item)),
            Some(None) => break,
            None => yield_now().await,
        }
    }
    assert_eq!(items, expected, "with every pending call cancelled");
}

/// A store that fails ends the pass, and the job goes on from there once it is back.
async fn check_fatal<T: Debug + Send + 'static>(
    build: impl Fn(Dataset<i64>) -> Dataset<T>,
    position: i64,
    expected: &[Seen],
) {
    let mended = Arc::new(AtomicBool::new(false));
    let mut dataset = build(failing(position, ErrorKind::Io, mended.clone()));
    let mut items = run(dataset.by_ref()).await;
    if items.last() == Some(&Err(ErrorKind::Io)) {
        items.pop();
        mended.store(true, SeqCst);
        items.extend(run(dataset.resume(&save(&dataset)).await.unwrap()).await);
    }
    assert_eq!(items, expected, "with the store failing at {position}");
}

/// `build` is given a token, which a running pass holds.
async fn check_drops<T: Debug + Send + 'static>(
    build: impl Fn(Arc<()>) -> Dataset<T>,
    steps: usize,
) {
    let tasks = || Handle::current().metrics().num_alive_tasks();
    for step in 0..=steps {
        let (token, others) = (Arc::new(()), tasks());
        let mut dataset = build(token.clone());
        run(dataset.by_ref().take(step)).await;
        drop(dataset);
        // The deadline only turns a hang into a failure.
        let dropped = Instant::now();
        while Arc::strong_count(&token) > 1 || tasks() > others {
            assert!(dropped.elapsed().as_secs() < 60, "work goes on after a drop at {step}");
            std::thread::yield_now();
            yield_now().await;
        }
    }
}
