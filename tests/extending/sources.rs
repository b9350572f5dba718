//! Indexed and paged sources, and iterators.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use serde::{Deserialize, Serialize};
use tensorfeed::{
    Cardinality,
    ErrorKind::{BadElement, Checkpoint, Io},
    ok,
    prelude::*,
    testing::check_source,
};
use tokio::{sync::Barrier, task::yield_now};

use crate::{MANY, Work, all, assert_error, assert_resumes_cheaply, failure, outcomes};

fn indexed(len: u64, work: Work) -> Dataset<u64> {
    Dataset::from_index_fn(len, move |index| {
        work.add(1);
        async move { ok(index) }
    })
}

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    token: String,
    page: u64,
    next: u64,
}

/// Every third page is empty.
fn paged(len: u64, page_size: u64, work: Work) -> Dataset<u64> {
    Dataset::from_pages(Cursor::default(), move |Cursor { page, next, .. }| {
        let end = len.min(next + page_size * (page % 3));
        work.add(end - next);
        let cursor = Cursor { token: "é".repeat(page as usize % 9), page: page + 1, next: end };
        async move {
            yield_now().await;
            ok((Vec::from_iter(next..end), (end < len).then_some(cursor)))
        }
    })
}

#[tokio::test]
async fn an_indexed_source_passes_the_checker() {
    let flaky = || {
        Dataset::from_index_fn(30, |index| async move {
            yield_now().await;
            if index % 7 == 3 { Err("planted") } else { Ok(index) }
        })
    };
    check_source(flaky).await;
    check_source(|| flaky().global_shuffle(1).shard(2, 1).ignore_errors()).await;
    check_source(|| indexed(0, Work::default())).await;
    let error = failure(flaky()).await;
    assert_error(&error, BadElement, "from_index_fn: record 3: planted");
}

#[tokio::test]
async fn an_indexed_source_resumes_at_its_index() {
    assert_resumes_cheaply(|work| indexed(MANY, work)).await;
}

#[tokio::test]
async fn a_rank_fetches_only_its_own_indexes() {
    let shares: [fn(Dataset<u64>) -> Dataset<u64>; 3] = [
        |all| all.shard(4, 1),
        |all| all.global_shuffle(7).shard(4, 1),
        |all| all.par_map(2, |x| x).global_shuffle(7).shard(4, 1),
    ];
    for share in shares {
        let work = Work::default();
        let dataset = share(indexed(1_000, work.clone()));
        assert_eq!(dataset.cardinality(), Cardinality::Exact(250));
        assert_eq!(all(dataset).await, all(share(Dataset::from_items(0..1_000))).await);
        assert_eq!(work.done(), 250);
    }
}

#[tokio::test]
async fn fetches_run_at_once() {
    let together = Arc::new(Barrier::new(8));
    let source = Dataset::from_index_fn(8, move |index| {
        let together = together.clone();
        async move { ok((together.wait().await, index).1) }
    });
    let deadline = std::time::Duration::from_secs(60);
    assert_eq!(
        tokio::time::timeout(deadline, all(source.global_shuffle(1))).await.unwrap().len(),
        8
    );
}

#[tokio::test]
async fn a_paged_source_passes_the_checker() {
    assert_eq!(all(paged(40, 3, Work::default())).await, Vec::from_iter(0..40));
    for len in [0, 1, 40] {
        check_source(|| paged(len, 3, Work::default())).await;
    }
}

#[tokio::test]
async fn a_paged_source_resumes_at_its_cursor() {
    assert_resumes_cheaply(|work| paged(MANY, 500, work)).await;
}

#[tokio::test]
async fn a_page_that_fails_ends_the_pass_and_is_fetched_again_on_a_resume() {
    let (is_down, asked) = (Arc::new(AtomicBool::new(true)), Arc::new(Mutex::new(Vec::new())));
    let (outage, noted) = (is_down.clone(), asked.clone());
    let mut pages = Dataset::from_pages(0u8, move |page| {
        noted.lock().unwrap().push(page);
        std::future::ready(match page == 2 && outage.load(SeqCst) {
            true => Err("timed out"),
            false => Ok((vec![page], (page < 3).then_some(page + 1))),
        })
    });
    assert_eq!(outcomes(pages.clone().ignore_errors()).await, [Ok(0), Ok(1), Err(Io)]);
    while pages.try_next().await.is_ok() {}
    is_down.store(false, SeqCst);
    asked.lock().unwrap().clear();
    assert_eq!(all(pages.resume(&pages.checkpoint().unwrap()).await.unwrap()).await, [2, 3]);
    assert_eq!(*asked.lock().unwrap(), [2, 3]);
}

#[tokio::test]
async fn a_checkpoint_does_not_fit_other_pages() {
    let pages = |first: u8, size: usize| {
        let page =
            move |page| async move { ok((vec![page; size], (page < 50).then_some(page + 1))) };
        Dataset::from_pages(first, page).shuffle(20, 1)
    };
    let mut running = pages(0, 2);
    for _ in 0..30 {
        running.try_next().await.unwrap();
    }
    let saved = running.checkpoint().unwrap();
    assert_eq!(pages(1, 2).resume(&saved).await.unwrap_err().kind(), Checkpoint);
    let longer = pages(0, 99).resume(&saved).await.unwrap();
    assert_error(&failure(longer).await, Checkpoint, "another length");
}

#[tokio::test]
async fn a_cursor_may_come_round_again() {
    let round = |page: u8| async move { ok((vec![page; 10], Some((page + 1) % 3))) };
    check_source(|| Dataset::from_pages(0, round).shuffle(40, 1).skip(100).take(20)).await;
}

#[tokio::test]
async fn an_iterator_passes_the_checker() {
    check_source(|| Dataset::from_iter_fn(|pass| pass.epoch()..20)).await;
    check_source(|| Dataset::try_from_iter_fn(|_| ["1", "x", "3"].map(str::parse::<u8>))).await;
}
