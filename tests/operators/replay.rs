//! Resumes after resumes, over elements that fail in some runs and not in others.

use std::sync::{
    Arc,
    atomic::{AtomicI64, AtomicUsize, Ordering::SeqCst},
};

use tensorfeed::prelude::*;

use crate::{
    all, failing_at,
    observe::{save, until},
};

/// Reads as far as each of `steps`, and resumes there.
async fn with_resumes(build: impl Fn() -> Dataset<i64>, steps: &[usize]) -> Vec<i64> {
    let (mut running, mut items) = (build(), Vec::new());
    for &count in steps {
        for _ in 0..count {
            items.extend(running.try_next().await.unwrap());
        }
        running = build().resume(&save(&running)).await.unwrap();
    }
    items.extend(all(running).await);
    items
}

#[tokio::test]
async fn a_second_resume_repeats_nothing_after_errors_in_inner_datasets() {
    let inner = |outer| failing_at(6, 0).ignore_errors().map(move |x| outer * 10 + x);
    let builds: [&dyn Fn() -> Dataset<i64>; 2] =
        [&|| Dataset::range(0..8).interleave(2, inner).shuffle(10, 1), &|| {
            failing_at(12, 0).ignore_errors().repeat(4).shuffle(30, 1)
        }];
    for build in builds {
        let whole = all(build()).await;
        for first in 0..whole.len() {
            for second in [0, 1, 6] {
                assert_eq!(with_resumes(build, &[first, second]).await, whole, "{first} {second}");
            }
        }
    }
}

#[tokio::test]
async fn epochs_that_a_cache_served_resume_although_their_input_has_errors() {
    let build = || failing_at(9, 2).ignore_errors().cache().repeat(4).shuffle(20, 1);
    let whole = all(build()).await;
    for first in 0..whole.len() {
        assert_eq!(with_resumes(build, &[first, 1]).await, whole, "{first}");
    }
}

#[tokio::test]
async fn an_error_that_was_skipped_in_one_resume_never_shows_in_the_next() {
    let (bad, pulls) = (Arc::new(AtomicI64::new(-1)), Arc::new(AtomicUsize::new(0)));
    let build = || {
        let (bad, pulls) = (bad.clone(), pulls.clone());
        let flaky = Dataset::range(0..60).try_map(move |x| {
            pulls.fetch_max(x as usize, SeqCst);
            if x == bad.load(SeqCst) { Err("flaky") } else { Ok(x) }
        });
        flaky.ignore_errors().filter(|x| x % 7 != 6).prefetch(16)
    };
    for planted in 1..14 {
        let mut running = build();
        for now in [planted, -1] {
            running.try_next().await.unwrap();
            until("it has read ahead", || pulls.load(SeqCst) >= 14).await;
            let saved = save(&running);
            drop(running);
            tokio::task::yield_now().await;
            bad.store(now, SeqCst);
            pulls.store(0, SeqCst);
            running = build().resume(&saved).await.unwrap();
        }
        let rest = all(running).await;
        assert!(rest.is_sorted() && rest.len() >= 49, "{planted}: {rest:?}");
    }
}

#[tokio::test]
async fn a_failure_in_every_inner_dataset_resumes_behind_a_long_shuffle() {
    let build = || {
        let inner = |outer| failing_at(3, 1).map(move |x| outer * 10 + x);
        Dataset::range(0..3_000).flat_map(inner).ignore_errors().shuffle(2_000, 1)
    };
    assert_eq!(with_resumes(build, &[3_000, 1]).await, all(build()).await);
}
