//! Checkpoints: what they refuse, what they allow, and what they cost.

use std::sync::{
    Arc,
    atomic::{AtomicI64, AtomicUsize, Ordering::SeqCst},
};

use tensorfeed::{Checkpoint, ErrorKind, prelude::*};

use crate::{all, assert_says, observe::save};

async fn after<T: Send + 'static>(steps: usize, mut dataset: Dataset<T>) -> Dataset<T> {
    for _ in 0..steps {
        dataset.next().await.unwrap().unwrap();
    }
    dataset
}

#[tokio::test]
async fn other_stages_or_seeds_are_refused_by_name() {
    let build = |seed| Dataset::range(0..99).shuffle(8, seed).map(|x| x);
    let saved = save(&after(5, build(1)).await);
    let error = build(2).resume(&saved).await.unwrap_err();
    assert_says(&error, &["stage 2", "seed=1", "seed=2"]);
    assert_says(&build(1).take(9).resume(&saved).await.unwrap_err(), &["stage 4", "take(9)"]);

    let nested = |seed| Dataset::range(0..2).flat_map(move |_| build(seed));
    let resumed = nested(2).resume(&save(&after(5, nested(1)).await)).await.unwrap();
    assert_says(&resumed.to_vec().await.unwrap_err(), &["inner dataset", "seed=2"]);
}

#[tokio::test]
async fn parallelism_and_prefetch_depth_may_change() {
    let build = |n| Dataset::range(0..99).shuffle(8, 1).par_map(n, |x| x).prefetch(n);
    let running = after(5, build(1)).await;
    let resumed = build(7).resume(&save(&running)).await.unwrap();
    assert_eq!(all(resumed).await, all(running).await);
}

#[tokio::test]
async fn items_that_a_quick_consumer_has_not_received_do_not_count() {
    let running = after(9_001, Dataset::range(0..10_000)).await;
    let rest = Vec::from_iter(9_001..10_000);
    assert_eq!(all(running.resume(&save(&running)).await.unwrap()).await, rest);
    assert_eq!(all(running.map(|x| x)).await, rest);
}

#[tokio::test]
async fn the_saved_epoch_goes_on_and_later_ones_are_whole() {
    let train = Dataset::range(0..9).shuffle(9, 1);
    let saved = save(&after(4, train.epoch(2)).await);
    assert_eq!((saved.epoch(), saved.position()), (2, 4));
    let resumed = train.resume(&saved).await.unwrap();
    let mut seen = Vec::new();
    for epoch in saved.epoch()..4 {
        seen.extend(all(resumed.epoch(epoch)).await);
    }
    assert_eq!(seen, all(train.repeat(4).skip(22)).await);
    assert_eq!(all(resumed.clone().repeat(2)).await, seen);
    assert_eq!(all(resumed.map(|x| x)).await, seen[..5]);
}

#[tokio::test]
async fn any_damage_to_a_checkpoint_is_an_error() {
    let saved = save(&after(5, Dataset::range(0..99).shuffle(8, 1)).await);
    let json = serde_json::to_string(&saved).unwrap();
    assert_eq!(serde_json::from_str::<Checkpoint>(&json).unwrap(), saved);
    let later =
        serde_json::from_str::<Checkpoint>(&json.replace(r#""format":1"#, r#""format":99"#));
    assert!(later.unwrap_err().to_string().contains("upgrade"));
    let bytes = saved.to_bytes();
    for at in 0..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[at] ^= 1;
        for damaged in [&flipped, &bytes[..at]] {
            assert_says(&Checkpoint::from_bytes(damaged).unwrap_err(), &["damaged"]);
        }
    }
}

/// Fails on the element that `bad` holds at the time.
fn flaky(bad: &Arc<AtomicI64>) -> Dataset<Vec<i64>> {
    let bad = bad.clone();
    let tried = Dataset::range(0..60)
        .try_map(move |x| if x == bad.load(SeqCst) { Err("planted") } else { Ok(x) });
    tried.ignore_errors().shuffle(8, 1).chunks(3)
}

#[tokio::test]
async fn a_failure_that_does_not_recur_shifts_nothing() {
    for element in 0..15 {
        let bad = Arc::new(AtomicI64::new(element));
        let running = after(5, flaky(&bad)).await;
        let (saved, expected) = (save(&running), all(running).await);
        bad.store(-1, SeqCst);
        assert_eq!(all(flaky(&bad).resume(&saved).await.unwrap()).await, expected);
    }
}

#[tokio::test]
async fn a_new_failure_loses_only_its_own_element() {
    for element in 0..22 {
        let bad = Arc::new(AtomicI64::new(-1));
        let running = after(5, flaky(&bad)).await;
        let (saved, mut expected) = (save(&running), all(running).await.concat());
        expected.retain(|&x| x != element);
        bad.store(element, SeqCst);
        assert_eq!(all(flaky(&bad).resume(&saved).await.unwrap()).await.concat(), expected);
    }
}

#[tokio::test]
async fn a_replay_that_goes_another_way_is_an_error() {
    let build = |divisor| Dataset::range(0..4000).filter(move |x| x % divisor != 0).shuffle(500, 1);
    let saved = save(&after(1000, build(2)).await);
    let error = build(3).resume(&saved).await.unwrap().to_vec().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Checkpoint);
}

#[tokio::test]
async fn a_resume_costs_the_same_however_far_the_job_has_come() {
    const BUFFER: usize = 200;
    let reads = Arc::new(AtomicUsize::new(0));
    let build = || {
        let corpus = |reads: Arc<AtomicUsize>| {
            let file = move |_| {
                let reads = reads.clone();
                Dataset::range(0..2500).inspect(move |_| _ = reads.fetch_add(1, SeqCst))
            };
            Dataset::range(0..8).interleave(4, file)
        };
        let mixed = Dataset::sample_from_datasets(
            [(corpus(reads.clone()), 1.0), (corpus(reads.clone()), 1.0)],
            1,
        );
        let tried = mixed.try_map(|x| if x % 1000 == 7 { Err("planted") } else { Ok(x) });
        tried.ignore_errors().shuffle(BUFFER, 1).chunks(100).repeat(2)
    };
    let mut running = after(760, build()).await;
    let (saved, next) = (save(&running), running.try_next().await.unwrap());
    assert!(saved.to_bytes().len() < 4096);
    reads.store(0, SeqCst);
    assert_eq!(build().resume(&saved).await.unwrap().try_next().await.unwrap(), next);
    assert!(reads.load(SeqCst) < 20 * BUFFER, "{reads:?} read again");
}
