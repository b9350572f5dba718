//! Adaptors of futures as stages.

use std::{
    future::ready,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use futures::{StreamExt, TryStreamExt};
use tensorfeed::{
    Error,
    ErrorKind::{self, BadElement, Checkpoint, InvalidInput, Io},
    ok,
    prelude::*,
    testing::check_operator,
};
use tokio::task::yield_now;

use crate::{all, assert_error, failure, outcomes};

fn failing_at_4(kind: ErrorKind) -> Dataset<i64> {
    Dataset::range(0..7)
        .try_map(move |x| if x == 4 { Err(Error::new(kind, "planted")) } else { Ok(x) })
}

#[tokio::test]
async fn adaptors_pass_the_checker() {
    check_operator(|numbers| numbers.through(|pass| pass)).await;
    check_operator(|numbers| numbers.through(|pass| pass.try_chunks(3))).await;
    check_operator(|numbers| numbers.through(|pass| pass.shuffle(3, 1).prefetch(2))).await;
    let later = |item| async move { (yield_now().await, item).1 };
    check_operator(|numbers| numbers.through(move |pass| StreamExt::map(pass, later).buffered(3)))
        .await;
}

#[tokio::test]
async fn stages_before_and_inside_an_adaptor_follow_the_epoch() {
    let numbers = || Dataset::range(0..50).shuffle(9, 1);
    let adapted = numbers().through(|pass| pass.shuffle(9, 2));
    assert_eq!(all(adapted.repeat(3)).await, all(numbers().shuffle(9, 2).repeat(3)).await);
}

#[tokio::test]
async fn an_adaptor_can_drop_a_bad_element_but_not_an_outage() {
    let careless = |pass: Dataset<i64>| {
        StreamExt::map(
            StreamExt::chunks(StreamExt::filter_map(pass, |item| ready(item.ok())), 3),
            ok,
        )
    };
    let seen = async |kind| outcomes(failing_at_4(kind).through(careless)).await;
    assert_eq!(seen(BadElement).await, [Ok(vec![0, 1, 2]), Ok(vec![3, 5, 6])]);
    assert_eq!(seen(Io).await, [Ok(vec![0, 1, 2]), Err(Io)]);
}

#[tokio::test]
async fn a_replay_that_loses_an_element_is_refused() {
    let is_broken = Arc::new(AtomicBool::new(false));
    let breaks = is_broken.clone();
    let numbers = Dataset::range(0..9)
        .try_map(move |x| if x == 1 && breaks.load(SeqCst) { Err("gone") } else { Ok(x) });
    let mut pairs = numbers.ignore_errors().through(|pass| pass.try_chunks(2));
    pairs.try_next().await.unwrap();
    pairs.try_next().await.unwrap();
    is_broken.store(true, SeqCst);
    let resumed = pairs.resume(&pairs.checkpoint().unwrap()).await.unwrap();
    assert_error(&failure(resumed).await, Checkpoint, "was good has failed");
}

#[tokio::test]
async fn a_second_reading_of_the_pass_says_what_to_do() {
    let twice = Dataset::range(0..3).through(|pass| pass.repeat(2));
    assert_error(&failure(twice).await, InvalidInput, "outside `through`");
}

#[tokio::test]
async fn a_shard_inside_is_refused() {
    let inside = Dataset::range(0..9).shuffle(9, 1).through(|pass| pass.shard(2, 0));
    assert_error(&failure(inside).await, InvalidInput, "put `shard` outside `through`");
}

#[tokio::test]
async fn a_shuffle_inside_replays_as_it_was_when_a_corpus_is_added() {
    let run = |corpora| {
        let corpus = |n: i64| (Dataset::range(n * 300..(n + 1) * 300).shuffle(9, 1), 1.0);
        Dataset::sample_from_datasets((0..corpora).map(corpus), 7)
            .through(|pass| pass.shuffle(50, 1))
    };
    let (mut running, mut seen) = (run(2), Vec::new());
    for _ in 0..100 {
        seen.extend(running.try_next().await.unwrap());
    }
    seen.extend(
        all(run(3).resume_with_changes(&running.checkpoint().unwrap()).await.unwrap()).await,
    );
    seen.sort();
    assert_eq!(seen, Vec::from_iter(0..900));
}
