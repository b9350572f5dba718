//! What runs at the same time, and how much is held.

use std::{
    ops::RangeBounds,
    sync::{
        Arc, Barrier, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    time::Duration,
};

use futures::{StreamExt, stream};
use tensorfeed::{Error, ErrorKind, Resources, ok, prelude::*};
use tokio::time::{Instant, sleep};

use crate::{all, observe::until, sorted};

/// An endless source, and the number of elements that have been taken from it.
fn counted() -> (Dataset<i64>, impl Fn() -> usize) {
    let pulls = Arc::new(AtomicUsize::new(0));
    let counter = pulls.clone();
    let source = Dataset::counter(0, 1).inspect(move |_| {
        counter.fetch_add(1, SeqCst);
    });
    (source, move || pulls.load(SeqCst))
}

/// On a paused clock this returns once nothing else can run.
async fn settle() {
    sleep(Duration::from_secs(1)).await;
}

/// A closure that blocks on the numbers in `held` until the sender is dropped.
fn gate(
    held: impl RangeBounds<i64> + Send + Sync,
) -> (mpsc::Sender<()>, impl Fn(i64) -> i64 + Send + Sync) {
    let (sender, receiver) = mpsc::channel();
    let receiver = Mutex::new(receiver);
    (sender, move |x| {
        if held.contains(&x) {
            let _ = receiver.lock().unwrap().recv();
        }
        x
    })
}

#[tokio::test]
async fn a_result_arrives_although_every_worker_goes_on_to_a_job_that_blocks() {
    let (release, held) = gate(1..);
    // The first job ends when the others are queued, so that its consumer is not woken at once.
    let (source, pulls) = counted();
    let first_waits = move |x| {
        while x == 0 && pulls() < 8 {
            std::thread::yield_now();
        }
        held(x)
    };
    let resources = Resources::new().threads(2);
    let mut results = source.par_map(Auto, first_waits).with_resources(&resources);
    let first = tokio::time::timeout(Duration::from_secs(60), results.try_next()).await;
    assert_eq!(first.unwrap().unwrap(), Some(0));
    drop(release);
}

#[tokio::test(start_paused = true)]
async fn buffers_fill_behind_a_stalled_consumer_and_keep_their_bounds() {
    type Stage = fn(Dataset<i64>) -> Dataset<i64>;
    let stages: [(Stage, usize, usize); 2] =
        [(|d| d.prefetch(5), 5, 5), (|d| d.prefetch(Auto), 4, 8)];
    for (stage, least, most) in stages {
        let (source, pulls) = counted();
        let mut dataset = stage(source);
        settle().await;
        assert_eq!(pulls(), 0, "before the first poll");
        dataset.next().await;
        settle().await;
        let held = pulls() - 1;
        assert!((least..=most).contains(&held), "{held} held by {dataset:?}");
    }
}

/// A map is fed only while it is polled. No result is ready, so none of these polls yields one.
async fn poll_in_vain(mapped: &mut Dataset<i64>) {
    for _ in 0..1_000 {
        assert!(futures::poll!(mapped.next()).is_pending());
        tokio::task::yield_now().await;
    }
}

#[tokio::test]
async fn an_async_map_holds_twice_its_futures() {
    for (parallel, most) in [(Parallel::from(3), 6), (Parallel::from(Auto), 16)] {
        let (source, pulls) = counted();
        let mut mapped =
            source.map_async(parallel, |_| std::future::pending::<Result<i64, Error>>());
        poll_in_vain(&mut mapped).await;
        assert_eq!(pulls(), most, "held by {mapped:?}");
    }
}

#[tokio::test]
async fn a_parallel_map_starts_with_four_items_a_thread() {
    let cores = std::thread::available_parallelism().unwrap().get();
    for (parallel, threads) in [(Parallel::from(2), 2), (Parallel::from(Auto), cores)] {
        let ((source, pulls), (_closed, blocked)) = (counted(), gate(..));
        let mut mapped = source.par_map(parallel, blocked);
        tokio::task::yield_now().await;
        assert_eq!(pulls(), 0, "before the first poll");
        poll_in_vain(&mut mapped).await;
        // No result has shown how large they are, so `Auto` stops at 16.
        assert_eq!(pulls(), (4 * threads).min(16), "held by {mapped:?}");
    }
}

#[tokio::test]
async fn a_parallel_map_keeps_to_four_items_a_thread_behind_a_slow_consumer() {
    let ((source, pulls), begun) = (counted(), Arc::new(AtomicUsize::new(0)));
    let (opens, gates): (Vec<_>, Vec<_>) = (0..20).map(|x| gate(x..=x)).unzip();
    let (counter, (_closed, rest)) = (begun.clone(), gate(20..));
    let mut mapped = source.par_map(2, move |x| {
        counter.fetch_add(1, SeqCst);
        gates.iter().fold(rest(x), |x, gate| gate(x))
    });
    poll_in_vain(&mut mapped).await;
    for (index, open) in opens.into_iter().enumerate() {
        drop(open);
        // The consumer asks only for a result that is there, because waiting may earn more room.
        until("the worker takes another element", || begun.load(SeqCst) == index + 3).await;
        assert_eq!(mapped.try_next().await.unwrap(), Some(index as i64));
        let held = pulls() - (index + 1);
        assert!(held <= 8, "{held} held after element {index}");
    }
}

#[tokio::test]
async fn a_parallel_map_uses_all_its_threads_and_no_more_states() {
    let (barrier, states) = (Barrier::new(3), Arc::new(AtomicUsize::new(0)));
    let made = states.clone();
    let init = move || made.fetch_add(1, SeqCst);
    let met = Dataset::range(0..200).par_map_init(3, init, move |_, x| {
        if x < 3 {
            barrier.wait();
        }
        x
    });
    assert_eq!(all(met).await, Vec::from_iter(0..200));
    assert_eq!(states.load(SeqCst), 3);
}

#[tokio::test]
async fn a_slow_element_holds_back_none_before_it_and_bounds_those_behind() {
    let ((source, pulls), (open, slow)) = (counted(), gate(20_000..20_001));
    let mut mapped = source.par_map(2, slow);
    for expected in 0..20_000 {
        assert_eq!(mapped.try_next().await.unwrap(), Some(expected));
    }
    for _ in 0..100 {
        assert!(futures::poll!(mapped.next()).is_pending());
    }
    assert!(pulls() <= 20_000 + 2 * 1024);
    drop(open);
    assert_eq!(mapped.try_next().await.unwrap(), Some(20_000));
}

#[tokio::test]
async fn an_unordered_map_passes_a_slow_element() {
    let (open, slow) = gate(0..1);
    let mut mapped = Dataset::range(0..50).par_map(Parallel::new(2).unordered(), slow);
    for expected in 1..50 {
        assert_eq!(mapped.try_next().await.unwrap(), Some(expected));
    }
    drop(open);
    assert_eq!(all(mapped).await, [0]);
}

#[tokio::test(start_paused = true)]
async fn an_async_map_runs_as_many_futures_as_asked() {
    let nap = |x: i64| async move {
        sleep(Duration::from_secs(if x == 0 { 2 } else { 1 })).await;
        ok(x)
    };
    let started = Instant::now();
    assert_eq!(all(Dataset::range(0..11).map_async(4, nap)).await, Vec::from_iter(0..11));
    assert_eq!(started.elapsed().as_secs(), 3);
    let unordered = all(Dataset::range(0..4).map_async(Parallel::new(4).unordered(), nap)).await;
    assert_eq!(unordered[3], 0);

    let started = Instant::now();
    all(Dataset::range(0..5000).map_async(Auto, nap)).await;
    assert!(started.elapsed().as_secs() < 5000 / 128, "`Auto` grows for a waiting consumer");
}

fn ticking(seconds: i64) -> impl futures::Stream<Item = Result<i64, tensorfeed::BoxError>> {
    stream::iter(0..3).then(move |_| async move {
        sleep(Duration::from_secs(seconds as u64)).await;
        ok(seconds)
    })
}

#[tokio::test(start_paused = true)]
async fn an_interleave_reads_its_inputs_at_once_and_opens_the_next_early() {
    let started = Instant::now();
    assert_eq!(all(Dataset::from_items([1; 8]).interleave(4, ticking)).await.len(), 24);
    assert_eq!(started.elapsed().as_secs(), 3);
}

#[tokio::test(start_paused = true)]
async fn an_unordered_interleave_takes_what_is_ready() {
    let turns = Interleave::cycle(2).unordered();
    let mixed = all(Dataset::from_items([10, 1, 2]).interleave(turns, ticking)).await;
    assert_eq!(mixed, [1, 1, 1, 2, 2, 2, 10, 10, 10]);

    let turns = Interleave::cycle(usize::MAX).unordered();
    let mixed = all(ticking(2).interleave(turns, ticking)).await;
    assert_eq!(sorted(mixed), [2; 9]);
}

#[tokio::test]
async fn work_goes_on_while_the_consumer_is_busy() {
    let done = Arc::new(AtomicUsize::new(0));
    let counter = done.clone();
    let ((source, pulls), (open, slow)) = (counted(), gate(0..1));
    let mut mapped = source.par_map(1, move |x| (slow(x), counter.fetch_add(1, SeqCst)));
    while pulls() < 4 {
        assert!(futures::poll!(mapped.next()).is_pending());
    }
    drop(open);
    until("the queued elements are mapped", || done.load(SeqCst) == 4).await;
}

#[tokio::test(start_paused = true)]
async fn an_unordered_interleave_keeps_its_cycle_and_its_blocks() {
    let turns = Interleave::cycle(2).block(2).unordered();
    let inner = |x: i64| Dataset::range(10 * x..10 * x + 3);
    let mixed = all(Dataset::range(0..4).interleave(turns, inner)).await;
    assert_eq!(sorted(mixed.clone()), [0, 1, 2, 10, 11, 12, 20, 21, 22, 30, 31, 32]);
    let place = |number| mixed.iter().position(|&x| x == number).unwrap();
    assert!(place(20) > place(2).min(place(12)), "a third input was open: {mixed:?}");

    let endless = |x| Dataset::counter(x, 0);
    let shares = all(Dataset::range(0..2).interleave(turns, endless).take(4_000)).await;
    let runs = Vec::from_iter(shares.chunk_by(|a, b| a == b).map(<[i64]>::len));
    assert!(runs.iter().filter(|&&len| len == 2).count() > runs.len() / 2, "{runs:?}");
}

#[tokio::test]
async fn an_unordered_interleave_passes_errors_on_by_their_kind() {
    let failing = |kind| {
        let inner = move |x| match x {
            1 => Dataset::once(x).try_map(move |_| Err(Error::new(kind, "planted"))),
            _ => Dataset::once(x),
        };
        Dataset::range(0..3).interleave(Interleave::cycle(2).unordered(), inner).ignore_errors()
    };
    assert_eq!(sorted(all(failing(ErrorKind::DamagedFile)).await), [0, 2]);
    assert_eq!(failing(ErrorKind::Io).to_vec().await.unwrap_err().kind(), ErrorKind::Io);
}
