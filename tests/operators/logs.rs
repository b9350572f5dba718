//! The warnings that pipelines give.

use std::sync::Once;

use futures::executor::block_on;
use tensorfeed::prelude::*;

use crate::{all, failing_at, log::Log};

fn warnings<T>(work: impl FnOnce() -> T) -> String {
    // With only one subscriber, tracing lets another test's thread switch a warning off for all.
    static SECOND: Once = Once::new();
    SECOND.call_once(|| std::mem::forget(tracing::Dispatch::new(tracing_subscriber::registry())));
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_writer(move || writer.clone()).finish();
    tracing::subscriber::with_default(subscriber, work);
    log.text()
}

#[test]
fn pipelines_that_may_not_do_what_was_meant_warn() {
    let shuffled = || Dataset::range(0..9).shuffle(4, 1);
    assert!(warnings(|| shuffled().map(|x| x).skip(2)).contains("use `split`"));
    assert!(warnings(|| shuffled().split(0.5, 1)).contains("`split` fixes its input"));
    assert!(warnings(|| shuffled().cache()).contains("`cache` fixes its input"));
    assert!(
        warnings(|| shuffled().shard(2, 0).drop_to_even().filter(|_| true))
            .contains("even them last")
    );
    assert_eq!(warnings(|| shuffled().epoch(0).skip(2)), "");
    assert_eq!(warnings(|| Dataset::range(0..9).cache().split(0.5, 1).0.skip(1).shuffle(4, 1)), "");
}

#[test]
fn what_is_skipped_or_repeated_is_logged() {
    let log =
        warnings(|| block_on(all(failing_at(8, 2).shard(2, 0).ignore_errors().drop_to_even())));
    assert!(log.contains("skipping an error: try_map: planted"), "{log}");
    assert!(log.contains("1 elements short"), "{log}");
    assert!(warnings(|| block_on(all(failing_at(1, 0).ignore_errors()))).contains("all 1 items"));
}

#[test]
fn draws_that_cannot_see_a_shard_warn_once() {
    let hidden = || Dataset::range(0..4).flat_map(|_| Dataset::range(0..4).shard(2, 1));
    let log = warnings(|| block_on(all(hidden().shuffle(4, 1))));
    assert_eq!(log.matches("`shuffle` draws the same on every rank").count(), 1, "{log}");
    assert_eq!(warnings(|| block_on(all(hidden()))), "");
    assert_eq!(warnings(|| block_on(all(hidden().shard(2, 1).shuffle(4, 1)))), "");
}

#[test]
fn a_rank_is_logged() {
    let log = warnings(|| tensorfeed::Rank::from_env().unwrap());
    assert!(log.contains("rank 0 of 1"), "{log}");
}
