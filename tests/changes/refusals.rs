//! A refusal names the first difference, and the call that would take it.

use tensorfeed::prelude::*;

use crate::{assert_says, read};

fn build(weight: f64, seed: u64, size: usize) -> Dataset<Vec<i64>> {
    let corpora = [(Dataset::range(0..99), weight), (Dataset::range(0..50), 1.0)];
    Dataset::sample_from_datasets(corpora, 1).shuffle(8, seed).chunks(size).prefetch(2)
}

#[tokio::test]
async fn a_change_under_plain_resume_names_the_other_call() {
    let (_, saved) = read(build(1.0, 1, 4), 3).await;
    let error = build(2.0, 1, 8).resume(&saved).await.unwrap_err();
    assert_says(&error, &["stage 3", "[1, 1]", "[2, 1]", "Call `resume_with_changes`"]);
    let error = build(1.0, 1, 8).resume(&saved).await.unwrap_err();
    assert_says(&error, &["stage 5", "size=4", "size=8", "Call `resume_with_changes`"]);
}

#[tokio::test]
async fn what_no_call_takes_comes_before_what_one_would() {
    let (_, saved) = read(build(1.0, 1, 4), 3).await;
    let changed = build(2.0, 2, 8);
    for error in [changed.resume(&saved).await, changed.resume_with_changes(&saved).await] {
        assert_says(&error.unwrap_err(), &["stage 4", "seed=1", "seed=2", "No call takes"]);
    }
}

#[tokio::test]
async fn a_stage_that_comes_or_goes_is_named() {
    let numbers = || Dataset::range(0..99).prefetch(1).shuffle(8, 1);
    let (_, saved) = read(numbers().map(|x| x), 3).await;
    let refusal =
        async |dataset: Dataset<i64>| dataset.resume_with_changes(&saved).await.unwrap_err();
    assert_says(&refusal(numbers()).await, &["stage 3 was `map` and is now nothing"]);
    assert_says(&refusal(numbers().filter(|_| true).map(|x| x)).await, &["stage 3", "`filter`"]);
    assert_says(
        &refusal(numbers().map(|x| x).skip(1)).await,
        &["`skip(1)`", "add it to the result"],
    );
}

#[tokio::test]
async fn a_refusal_stays_short_however_long_the_pipeline_is() {
    let build =
        |seed| Dataset::sample_from_datasets((0..500).map(|n| (Dataset::range(0..n), 0.5)), seed);
    let (_, saved) = read(build(1), 3).await;
    assert_says(&build(2).resume(&saved).await.unwrap_err(), &["stage 501"]);
}
