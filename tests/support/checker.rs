//! The checks that every operator must pass.
//!
//! Include it with `#[path = "../support/checker.rs"] mod checker;`.

use std::{
    fmt::Debug,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use futures::{FutureExt, Stream, StreamExt, stream};
use tensorfeed::{Cardinality, Checkpoint, Error, ErrorKind, prelude::*};
use tokio::{runtime::Handle, task::yield_now};

/// The source is `0..LEN`.
const LEN: i64 = 13;

/// An element as `Debug` shows it, or the kind of an error.
pub(crate) type Seen = Result<String, ErrorKind>;

pub(crate) fn seen<T: Debug>(item: Result<T, Error>) -> Seen {
    item.map(|element| format!("{element:?}")).map_err(|error| error.kind())
}

pub(crate) async fn run<T: Debug>(items: impl Stream<Item = Result<T, Error>>) -> Vec<Seen> {
    items.map(seen).collect().await
}

/// Runs the ordered, finite pipeline that `build` makes of the numbers 0 to 12: with `Pending`
/// injected, with an error and a drop at each position, and with a resume and a clone at each step.
pub(crate) async fn check<T: Debug + Send + 'static>(build: impl Fn(Dataset<i64>) -> Dataset<T>) {
    let expected = check_on_range(&build).await;
    assert_eq!(run(build(sequential())).await, expected, "without random access");
    assert_eq!(run(build(hesitant(Arc::default()))).await, expected, "with Pending injected");
    check_cancelling(build(hesitant(Arc::default())), &expected).await;
    for position in 0..LEN {
        for kind in [ErrorKind::BadElement, ErrorKind::DamagedFile] {
            check_resumes(|| build(failing(position, kind, Arc::default()))).await;
        }
        check_fatal(&build, position, &expected).await;
    }
    check_drops(&build, expected.len()).await;
}

/// As [`check`], for a pipeline that needs random access. The sources that inject faults have none,
/// so it runs on a range alone, and must refuse any other input.
#[allow(dead_code, reason = "not every test target has such an operator")]
pub(crate) async fn check_needing_random_access<T: Debug + Send + 'static>(
    build: impl Fn(Dataset<i64>) -> Dataset<T>,
) {
    check_on_range(&build).await;
    let refusal = [Err(ErrorKind::InvalidInput)];
    assert_eq!(run(build(sequential())).await, refusal, "without random access");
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
    Dataset::range(0..LEN).map(|x| x)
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

fn failing(position: i64, kind: ErrorKind, mended: Arc<AtomicBool>) -> Dataset<i64> {
    Dataset::range(0..LEN).try_map(move |x| match x == position && !mended.load(SeqCst) {
        true => Err(Error::new(kind, "planted")),
        false => Ok(x),
    })
}

async fn check_counts<T: Debug + Send + 'static>(mut dataset: Dataset<T>, expected: &[Seen]) {
    if expected.iter().all(Result::is_ok) {
        let honest = [Cardinality::Exact(expected.len() as u64), Cardinality::Unknown];
        assert!(honest.contains(&dataset.cardinality()), "{:?}", dataset.cardinality());
    }
    for left in (0..=expected.len()).rev() {
        let (least, most) = dataset.size_hint();
        assert!(
            least <= left && most.is_none_or(|most| left <= most),
            "size_hint with {left} left"
        );
        assert_eq!(dataset.next().await.is_some(), left > 0);
    }
    assert!(dataset.next().await.is_none(), "polled after the end");
}

/// Takes a checkpoint through its stored form.
pub(crate) fn save<T: Send + 'static>(dataset: &Dataset<T>) -> Checkpoint {
    Checkpoint::from_bytes(&dataset.checkpoint().unwrap().to_bytes()).unwrap()
}

/// Resumes at each step, and again at a later one, and compares with the unbroken run.
pub(crate) async fn check_resumes<T: Debug + Send + 'static>(build: impl Fn() -> Dataset<T>) {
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

async fn check_drops<T: Debug + Send + 'static>(
    build: impl Fn(Dataset<i64>) -> Dataset<T>,
    steps: usize,
) {
    for step in 0..=steps {
        let token = Arc::new(());
        let mut dataset = build(hesitant(token.clone()));
        run(dataset.by_ref().take(step)).await;
        drop(dataset);
        let tasks = || Handle::current().metrics().num_alive_tasks();
        until("a dropped dataset lets go", || Arc::strong_count(&token) == 1 && tasks() == 0).await;
    }
}

/// Lets other tasks and threads run until `holds`. The deadline only turns a hang into a failure.
pub(crate) async fn until(what: &str, holds: impl Fn() -> bool) {
    let started = std::time::Instant::now();
    while !holds() {
        assert!(started.elapsed().as_secs() < 60, "never happened: {what}");
        std::thread::yield_now();
        yield_now().await;
    }
}
