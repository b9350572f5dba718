//! The stages that keep random access.

use tensorfeed::{
    ErrorKind::{BadElement, Checkpoint, InvalidInput},
    Parallel, npy, ok,
    prelude::*,
    testing::{check_operator, check_random_access_operator},
};

use crate::{Work, all, assert_error, failure, outcomes};

type Stages = fn(Dataset<i64>) -> Dataset<i64>;

const KEEPING: [Stages; 9] = [
    |d| d.map(|x| x * 2).inspect(|_| ()),
    |d| d.skip(2).enumerate().map(|(position, x)| position as i64 * 1000 + x),
    |d| d.with_rng(1).map(|(x, mut rng)| x * 1000 + rng.below(1000) as i64),
    |d| d.par_map(2, |x| x + 1).prefetch(3),
    |d| d.map_async(3, |x| async move { ok(-x) }).shard(2, 1),
    |d| d.clone().take(3).chain(Dataset::range(0..0)).chain(d.global_shuffle(2).map(|x| -x)),
    |d| Dataset::chain_all((0..12).map(|n| d.clone().skip(n).take(2))),
    |d| d.global_shuffle(3).map(|x| x + 1).cache().map(|x| x * 2),
    |d| d.clone().map(|x| x * 100).zip(d.cache()).map(|(x, y)| x + y),
];

#[tokio::test]
async fn a_global_shuffle_permutes_what_the_stages_give_in_order() {
    for stages in KEEPING {
        let dataset = || stages(Dataset::range(0..200));
        let in_order = all(dataset().epoch(1)).await;
        let shuffled = all(dataset().global_shuffle(7).epoch(1)).await;
        assert_ne!(shuffled, in_order, "{:?}", dataset());
        let [shuffled, in_order] = [shuffled, in_order].map(|mut numbers| {
            numbers.sort();
            numbers
        });
        assert_eq!(shuffled, in_order, "{:?}", dataset());
    }
}

#[tokio::test]
async fn they_pass_the_checker() {
    for stages in KEEPING {
        check_random_access_operator(|d| stages(d).global_shuffle(1).shard(2, 0)).await;
    }
}

#[tokio::test]
async fn a_chain_has_the_order_of_one_source_of_its_length() {
    let parts = [0..3, 3..3, 3..40_000, 40_000..40_001].map(Dataset::range);
    let whole = all(Dataset::range(0..40_001).global_shuffle(7)).await;
    assert!(all(Dataset::chain_all(parts).global_shuffle(7)).await == whole);

    let huge = Dataset::range(0..1).chain(Dataset::range(1..1 << 40)).global_shuffle(7).take(9);
    assert_eq!(all(huge).await, all(Dataset::range(0..1 << 40).global_shuffle(7).take(9)).await);
}

#[tokio::test]
async fn a_cache_asks_for_each_good_row_once() {
    let work = Work::default();
    let counted = work.clone();
    let rows = Dataset::range(0..100).try_map(move |x| {
        counted.add(1);
        if x == 50 { Err("planted") } else { Ok(x) }
    });
    let seen = outcomes(rows.cache().global_shuffle(1).repeat(3)).await;
    assert_eq!(seen.iter().filter(|item| **item == Err(BadElement)).count(), 3);
    assert_eq!((seen.len(), work.done()), (300, 102));
}

#[tokio::test]
async fn a_cache_of_any_input_can_be_shuffled_whole() {
    let streamed = Dataset::from_iter_fn(|_| 0..3_000).cache().global_shuffle(7).repeat(2);
    assert_eq!(
        all(streamed).await,
        all(Dataset::range(0..3_000).global_shuffle(7).repeat(2)).await
    );
    check_operator(|d| d.filter(|x| x % 5 > 0).cache().global_shuffle(1).repeat(2)).await;
    let endless = Dataset::counter(0, 1).cache().global_shuffle(1);
    assert_error(&failure(endless).await, InvalidInput, "no random access");
}

#[tokio::test]
async fn a_streamed_cache_of_another_length_does_not_resume() {
    let shuffled = |len| Dataset::from_iter_fn(move |_| 0..len).cache().global_shuffle(7);
    let mut running = shuffled(100);
    running.try_next().await.unwrap();
    for len in [99, 101] {
        let resumed = shuffled(len).resume(&running.checkpoint().unwrap()).await.unwrap();
        assert_error(&failure(resumed).await, Checkpoint, "another length");
    }
}

#[tokio::test]
async fn a_damaged_part_of_a_chain_cannot_be_skipped_with_all_the_others() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, b"\x93NUMPY").unwrap();
    let shuffled = Dataset::range(0..9).chain(npy::read::<i64>(file.path())).global_shuffle(1);
    for dataset in [shuffled.clone(), shuffled.shard(2, 0)] {
        assert_error(&failure(dataset.ignore_errors()).await, InvalidInput, "every part");
    }
}

#[tokio::test]
async fn errors_and_stats_name_the_map() {
    let rows = Dataset::range(0..9).try_par_map(2, |x| if x == 4 { Err("planted") } else { Ok(x) });
    let mut shuffled = rows.global_shuffle(1);
    assert_error(&failure(shuffled.clone()).await, BadElement, "try_par_map: planted");
    while shuffled.next().await.is_some() {}
    assert_eq!(shuffled.stats().find("try_par_map").and_then(|stage| stage.parallelism()), Some(2));
}

#[tokio::test]
async fn an_unordered_map_has_none() {
    let unordered = Dataset::range(0..9).par_map(Parallel::new(2).unordered(), |x| x);
    assert_error(&failure(unordered.global_shuffle(1)).await, InvalidInput, "no random access");
}
