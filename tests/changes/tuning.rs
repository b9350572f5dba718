//! Plain `resume` and disk caches take any pipeline that gives the same elements.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use tensorfeed::{Lanes, Rank, ok, prelude::*};

use crate::{all, assert_says, read, save};

type Stage = fn(Dataset<i64>) -> Dataset<i64>;

/// Ways to double each number.
const FORMS: [Stage; 7] = [
    |d| d.map(|x| x * 2),
    |d| d.try_map(|x| ok(x * 2)),
    |d| d.par_map(2, |x| x * 2),
    |d| d.try_par_map(Auto, |x| ok(x * 2)),
    |d| d.map_async(3, async |x| ok(x * 2)),
    |d| d.prefetch(2).map(|x| x * 2).prefetch(Auto),
    |d| d.inspect(|_| ()).par_map(1, |x| x * 2).inspect(|_| ()).prefetch(1),
];

fn base() -> Dataset<i64> {
    let tried = Dataset::range(0..200).try_map(|x| if x % 9 == 4 { Err("planted") } else { Ok(x) });
    tried.ignore_errors().shuffle(10, 1)
}

#[tokio::test]
async fn any_form_goes_on_from_any_other_wherever_it_stands() {
    let places: [fn(Stage) -> Dataset<i64>; 6] = [
        |form| form(base()),
        |form| form(base()).shuffle(20, 2).repeat(2),
        |form| Dataset::range(0..5).interleave(2, move |_| form(base().take(40))).shuffle(20, 2),
        |form| form(form(base()).chain(base())).chain(form(base())).shuffle(20, 2),
        |form| form(base().epoch(3)).zip(form(base()).epoch(2)).map(|(a, b)| a * 1000 + b),
        |form| Dataset::sample_from_datasets([(form(base()), 1.0), (base(), 2.0)], 3).shuffle(9, 1),
    ];
    for (place, build) in places.into_iter().enumerate() {
        let whole = all(build(FORMS[0])).await;
        for (first, second) in FORMS.into_iter().flat_map(|a| FORMS.map(|b| (a, b))) {
            let (_, saved) = read(build(first), 70).await;
            let (next, saved) = read(build(second).resume(&saved).await.unwrap(), 3).await;
            let rest = all(build(first).resume(&saved).await.unwrap()).await;
            assert_eq!([next, rest].concat(), whole[70..], "place {place}");
        }
    }
}

#[tokio::test]
async fn prefetch_may_come_and_go_inside_a_long_chain() {
    let build = |prefetched: usize| {
        let parts = (0..24).map(|n| base().skip(n).take(10)).enumerate();
        let chain = parts.fold(Dataset::range(0..10), |chain, (place, part)| {
            if place == prefetched { chain.prefetch(2) } else { chain }.chain(part)
        });
        chain.shuffle(4, 1)
    };
    let (whole, places) = (all(build(99)).await, [99, 1, 5, 12, 20, 23]);
    for (first, second) in places.into_iter().flat_map(|a| places.map(|b| (a, b))) {
        for steps in [0, 15, 58, 128, 200, 245] {
            let (_, saved) = read(build(first), steps).await;
            let (next, saved) = read(build(second).resume(&saved).await.unwrap(), 3).await;
            let rest = all(build(first).resume(&saved).await.unwrap()).await;
            assert_eq!([next, rest].concat(), whole[steps..], "{first} to {second} at {steps}");
        }
    }
}

#[tokio::test]
async fn prefetch_may_come_and_go_after_the_choice_of_an_epoch() {
    let rest = &all(base().epoch(2)).await[5..];
    let (_, plain) = read(base().epoch(2), 5).await;
    assert_eq!(all(base().epoch(2).prefetch(2).resume(&plain).await.unwrap()).await, rest);
    let (_, prefetched) = read(base().epoch(2).prefetch(2), 5).await;
    assert_eq!(all(base().epoch(2).resume(&prefetched).await.unwrap()).await, rest);
    let error = base().epoch(3).prefetch(2).resume(&prefetched).await.unwrap_err();
    assert_says(&error, &["epoch 2", "epoch 3"]);
    // Its `epoch()` is 0, so a loop over epochs from there would read two of them again.
    assert_says(&base().resume(&prefetched).await.unwrap_err(), &["call `epoch(2)` first"]);
}

#[tokio::test]
async fn a_failure_that_a_buffer_held_is_reported_after_its_map_is_replaced() {
    let tried = Dataset::range(0..20).try_map(|x| if x == 0 { Err("planted") } else { Ok(x) });
    let mut running = tried.shuffle(20, 1);
    assert!(running.next().await.unwrap().is_ok());
    let replaced = Dataset::range(0..20).map(|x| x).shuffle(20, 1);
    let error = replaced.resume(&save(&running)).await.unwrap().to_vec().await.unwrap_err();
    assert_says(&error, &["failed before the checkpoint"]);
}

#[tokio::test]
async fn a_take_may_change_until_it_is_passed() {
    let build = |n| base().repeat_forever().take(n).prefetch(4);
    for (steps, count) in [(10, 10), (10, 11), (10, 500), (50, 500)] {
        let (_, saved) = read(build(50), steps).await;
        assert_eq!(
            all(build(count).resume(&saved).await.unwrap()).await,
            all(build(count)).await[steps..]
        );
    }
    let (_, saved) = read(build(50), 10).await;
    assert_says(&build(9).resume(&saved).await.unwrap_err(), &["take(50)", "take(9)"]);
}

#[tokio::test]
async fn a_take_before_other_stages_may_change_unless_they_acted_on_its_end() {
    let batched = |n| base().take(n).chunks(10).prefetch(4);
    let (_, saved) = read(batched(55), 5).await;
    assert_eq!(all(batched(90).resume(&saved).await.unwrap()).await, all(batched(90)).await[5..]);
    let (_, short_batch) = read(batched(55), 6).await;
    assert_says(&batched(90).resume(&short_batch).await.unwrap_err(), &["take(55)"]);

    let after: [Stage; 4] =
        [|d| d.shuffle(5, 1), |d| d.chain(base()), |d| d.repeat(2), |d| d.repeat(2).shuffle(3, 1)];
    for (stage, late) in after.into_iter().zip([48, 60, 60, 60]) {
        let build = |n| stage(base().take(n));
        let (_, saved) = read(build(50), 10).await;
        assert_eq!(all(build(90).resume(&saved).await.unwrap()).await, all(build(90)).await[10..]);
        let (_, saved) = read(build(50), late).await;
        assert_says(&build(90).resume(&saved).await.unwrap_err(), &["take(50)", "take(90)"]);
    }
}

#[tokio::test]
async fn a_take_may_change_under_random_access() {
    let build = |n| Dataset::range(0..1000).take(n).skip(3).shard(2, 1);
    let (_, saved) = read(build(500), 100).await;
    assert_eq!(all(build(800).resume(&saved).await.unwrap()).await, all(build(800)).await[100..]);
    assert_says(&build(150).resume(&saved).await.unwrap_err(), &["take(150)"]);
}

#[tokio::test]
async fn lanes_that_had_ended_go_on_under_a_longer_take() {
    let build = |n| Lanes::new(2, Rank::new(1, 0), |_| Dataset::range(0..9).take(n)).unwrap();
    let mut lanes = build(2);
    while lanes.try_next().await.unwrap().is_some() {}
    let resumed = build(3).resume(&lanes.checkpoint().unwrap()).await.unwrap();
    assert_eq!(resumed.to_vec().await.unwrap(), [[2, 2]]);
}

#[tokio::test]
async fn every_form_shares_one_disk_cache_and_nothing_else_does() {
    let (folder, reads) = (tempfile::tempdir().unwrap(), Arc::new(AtomicUsize::new(0)));
    let source = || {
        let reads = reads.clone();
        Dataset::range(0..50).inspect(move |_| _ = reads.fetch_add(1, SeqCst))
    };
    for form in FORMS {
        let doubled = all(form(source()).cache_on_disk(&folder, "1")).await;
        assert_eq!((doubled.len(), doubled[7], reads.load(SeqCst)), (50, 14, 50));
    }
    for count in [10, 20] {
        assert_eq!(
            all(FORMS[0](source().take(count)).cache_on_disk(&folder, "1")).await.len(),
            count
        );
    }
    let mut begun = source();
    begun.try_next().await.unwrap();
    assert_eq!(all(FORMS[0](begun).cache_on_disk(&folder, "1")).await.len(), 49);
}
