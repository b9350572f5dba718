//! Long folds and deep pipelines. A test's thread has the 2 MiB of stack that a tokio worker has.

use tensorfeed::{Cardinality, Checkpoint, ErrorKind, prelude::*};

use crate::{all, assert_says, first_error, observe::save};

const MOST_DEPTH: usize = 2048;

fn parts(count: i64) -> impl Iterator<Item = Dataset<i64>> {
    (0..count).map(|part| Dataset::range(part * 10..part * 10 + 10))
}

fn format(saved: &Checkpoint) -> u64 {
    serde_json::to_value(saved).unwrap()["format"].as_u64().unwrap()
}

#[tokio::test]
async fn an_element_of_a_long_fold_passes_through_one_chain() {
    let mut fold = parts(10_000).reduce(Dataset::chain).unwrap();
    assert_eq!(fold.cardinality(), Cardinality::Exact(100_000));
    for expected in 0..55_555 {
        assert_eq!(fold.try_next().await.unwrap(), Some(expected));
    }
    assert_eq!(fold.stats().stages().map(|stage| stage.elements()).sum::<u64>() / 55_555, 2);
    let resumed = Dataset::chain_all(parts(10_000)).resume(&save(&fold)).await.unwrap();
    assert_eq!(all(resumed).await, Vec::from_iter(55_555..100_000));
}

#[tokio::test]
async fn only_a_fold_of_over_eight_parts_needs_format_2() {
    for (count, expected) in [(8, 1), (9, 2)] {
        let mut fold = Dataset::chain_all(parts(count));
        fold.try_next().await.unwrap();
        assert_eq!(format(&fold.checkpoint().unwrap()), expected);
    }
    assert!(all(Dataset::chain_all(parts(0))).await.is_empty());
}

#[tokio::test]
async fn the_deepest_pipeline_runs_resumes_and_is_shown() {
    type Stage = fn(Dataset<i64>) -> Dataset<i64>;
    let stages: [Stage; 5] = [
        |d| d.map(|x| x),
        |d| d.filter(|_| true),
        |d| d.skip(0),
        |d| Dataset::range(0..0).chain(d),
        |d| d.flat_map(Dataset::once),
    ];
    for stage in stages {
        let build = || (2..MOST_DEPTH).fold(Dataset::range(0..3), |deep, _| stage(deep));
        let mut deep = build();
        assert_eq!(deep.try_next().await.unwrap(), Some(0));
        assert!(format!("{deep:?}").contains("range"));
        assert!(deep.stats().to_string().contains("elements"));
        assert_eq!(all(build().resume(&save(&deep)).await.unwrap()).await, [1, 2]);
    }
}

#[tokio::test]
async fn a_zip_of_a_thousand_datasets_runs() {
    let rows = all(tensorfeed::zip(parts(1_000).collect::<Vec<_>>())).await;
    assert_eq!(rows[9], Vec::from_iter((9..10_000).step_by(10)));
}

#[tokio::test]
async fn a_deeper_one_is_an_error() {
    fn bottomless() -> Dataset<i64> {
        Dataset::once(0).flat_map(|_| bottomless())
    }
    let folded = (0..50_000).fold(Dataset::range(0..3), |deep, _| deep.map(|x| x));
    for deep in [folded, bottomless()] {
        let error = first_error(deep).await;
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert_says(&error, &[&format!("{MOST_DEPTH} stages deep"), "chain_all"]);
    }
}
