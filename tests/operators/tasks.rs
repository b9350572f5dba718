//! Living in a tokio program: yielding, dropping, and runtimes that are missing or gone.

use std::{sync::Arc, time::Duration};

use futures::executor::block_on;
use tensorfeed::{ErrorKind, ok, prelude::*};
use tokio::runtime::{Builder, Handle};

use crate::{all, observe::until};

fn with_background_work() -> [Dataset<i64>; 3] {
    let numbers = || Dataset::range(0..100_000);
    [
        numbers().prefetch(2),
        numbers().par_map(2, |x| x),
        numbers().map_async(2, |x| async move { ok(x) }),
    ]
}

#[tokio::test]
async fn a_timeout_fires_around_an_endless_loop() {
    let endless = || Dataset::counter(0, 1);
    for mut dataset in [
        endless().filter(|_| false),
        endless().filter(|_| false).prefetch(1),
        endless().flat_map(|_| Dataset::range(0..0)),
        endless().skip(usize::MAX),
        endless().try_map(|_| Err("planted")).ignore_errors(),
        Dataset::range(0..0).repeat(usize::MAX),
    ] {
        assert!(tokio::time::timeout(Duration::from_millis(2), dataset.next()).await.is_err());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_stops_all_work_and_frees_all_elements() {
    let token = Arc::new(());
    for _ in 0..1000 {
        let token = token.clone();
        let inner = move |_| Dataset::once(token.clone()).repeat_forever().prefetch(2);
        let nested = Dataset::counter(0, 1).interleave(2, inner).par_map(2, |x| x).shuffle(4, 1);
        let mut nested = nested.map_async(2, |x| async { ok(x) }).prefetch(2);
        nested.next().await.unwrap().unwrap();
    }
    let tasks = || Handle::current().metrics().num_alive_tasks();
    until("all is gone", || Arc::strong_count(&token) == 1 && tasks() == 0).await;
}

#[test]
fn outside_a_runtime_the_result_is_an_error() {
    for dataset in with_background_work() {
        assert_eq!(block_on(dataset.to_vec()).unwrap_err().kind(), ErrorKind::Runtime);
    }
    let plain = Dataset::range(0..100_000).shuffle(9, 1).filter(|&x| x < 5);
    assert_eq!(block_on(all(plain)).len(), 5, "stages with no background work need none");
}

#[test]
fn a_runtime_that_shuts_down_ends_the_pass_with_an_error() {
    for mut dataset in with_background_work() {
        let runtime = Builder::new_multi_thread().build().unwrap();
        runtime.block_on(dataset.next()).unwrap().unwrap();
        let handle = runtime.handle().clone();
        drop(runtime);
        let mut received = 1;
        let error = loop {
            match handle.block_on(dataset.next()).expect("no clean end") {
                Ok(_) => received += 1,
                Err(error) => break error,
            }
        };
        assert_eq!(error.kind(), ErrorKind::Runtime);
        let saved = dataset.checkpoint().unwrap();
        let next = dataset.blocking_iter().resume(&saved).unwrap().next();
        assert_eq!(next.unwrap().unwrap(), received);
    }
}
