//! How far ahead remote files are read.

use std::time::Duration;

use futures::FutureExt;
use tensorfeed::{files, prelude::*, tfrecord};
use tokio::{runtime::Runtime, time::timeout};

use crate::{
    assert_yields, framed, records,
    server::{FOREVER, Fault, Request, Server},
};

/// A deadline that only turns a hang into a failure.
const HANG: Duration = Duration::from_secs(60);

async fn serving(files: usize, count: usize) -> Server {
    let (server, content) = (Server::start(), framed(&records(1, count)).await);
    (0..files).for_each(|at| server.put(&format!("{at:03}"), content.clone()));
    server
}

fn asked_for(log: &[Request]) -> usize {
    log.iter().filter_map(|request| request.range.as_ref()).map(ExactSizeIterator::len).sum()
}

#[tokio::test]
async fn the_first_range_is_short_and_others_go_out_with_it() {
    let server = serving(2, 100).await;
    server.misbehave(
        |request| if request.is_listing() { Fault::None } else { Fault::Stall(FOREVER) },
    );
    let storage = server.settings().hedging(false).build().unwrap();
    let mut dataset = storage.list_files("s3://bucket/*").interleave(2, tfrecord::read);
    let of = |log: &[Request], path: &str| log.iter().filter(|r| r.path == path).count();
    tokio::select! {
        _ = dataset.next() => panic!("nothing was answered"),
        () = server.until(|log| of(log, "/bucket/000") >= 4 && of(log, "/bucket/001") >= 4) => {}
    }
    let ranges = server.take_log().into_iter().filter_map(|request| request.range);
    assert!(ranges.filter(|range| range.start == 0).all(|range| range.len() <= 256 << 10));
}

#[tokio::test]
async fn the_budget_bounds_a_wide_interleave() {
    let (files, budget) = (24, 2 << 20);
    let server = serving(files, 40).await;
    let storage = server.settings().hedging(false).read_ahead_bytes(budget).build().unwrap();
    let mut dataset = storage.list_files("s3://bucket/*").interleave(files, tfrecord::read);
    let (mut asked, mut count) = (0, 0);
    while dataset.try_next().await.unwrap().is_some() {
        asked += asked_for(&server.take_log());
        let handed_on = dataset.stats().stages().map(|stage| stage.bytes() as usize).sum::<usize>();
        assert!(asked <= handed_on + budget + files * (64 << 10), "{asked} and {handed_on}");
        count += 1;
    }
    assert_eq!(count, files * 40);
    assert_eq!(asked + asked_for(&server.take_log()), files * 40 * ((64 << 10) + 16));
}

#[tokio::test]
async fn no_budget_is_too_small() {
    let server = serving(5, 4).await;
    let expected: Vec<_> = records(1, 4).into_iter().flat_map(|record| vec![record; 5]).collect();
    for budget in [1, 1000, 70_000, 300_000, usize::MAX] {
        let storage = server.settings().read_ahead_bytes(budget).build().unwrap();
        assert_yields(storage.list_files("s3://bucket/*").interleave(5, tfrecord::read), &expected)
            .await;
    }
}

#[tokio::test]
async fn a_pipeline_that_is_not_polled_does_not_starve_another() {
    let server = serving(8, 100).await;
    let storage = server.settings().read_ahead_bytes(1 << 20).build().unwrap();
    let mut idle = storage.list_files("s3://bucket/*").interleave(8, tfrecord::read);
    for _ in 0..8 {
        idle.try_next().await.unwrap();
    }
    assert_yields(tfrecord::read(storage.file("s3://bucket/000")), &records(1, 100)).await;
}

#[tokio::test]
async fn the_next_epoch_opens_before_this_one_ends() {
    let server = serving(1, 20).await;
    let storage = server.settings().hedging(false).build().unwrap();
    let mut epochs = storage.list_files("s3://bucket/*").interleave(1, tfrecord::read).repeat(2);
    // The end of the first epoch never comes.
    server.misbehave(|request| match &request.range {
        Some(range) if range.start > 0 => Fault::Stall(FOREVER),
        _ => Fault::None,
    });
    let starts =
        |log: &[Request]| log.iter().flat_map(|r| &r.range).filter(|r| r.start == 0).count();
    let reading = async {
        while !matches!(epochs.next().now_or_never(), Some(None)) {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! {
        () = reading => panic!("the epochs ended"),
        () = server.until(|log| starts(log) == 2) => {}
    }
}

#[test]
fn dropping_a_pipeline_ends_its_requests() {
    // The server has a runtime of its own and stays up, so only the client can end a request.
    let (servers, client) = (Runtime::new().unwrap(), Runtime::new().unwrap());
    let server = servers.block_on(serving(4, 100));
    let is_late = |request: &Request| request.range.as_ref().is_some_and(|range| range.start > 0);
    server.misbehave(move |request| match is_late(request) {
        true => Fault::Stall(FOREVER),
        false => Fault::None,
    });
    let tasks = || client.metrics().num_alive_tasks();
    client.block_on(async {
        let mut dataset =
            server.storage().list_files("s3://bucket/*").interleave(4, tfrecord::read);
        let stalling = async {
            dataset.try_next().await.unwrap();
            server.until(|log| log.iter().any(is_late)).await;
        };
        timeout(HANG, stalling).await.expect("a request stalls");
        assert!(tasks() > 0, "the open requests are tasks of this runtime");

        drop(dataset);
        let ending = async {
            while tasks() > 0 {
                tokio::task::yield_now().await;
            }
        };
        assert!(timeout(HANG, ending).await.is_ok(), "{} tasks outlive the pipeline", tasks());
    });
}

#[tokio::test]
async fn small_objects_take_one_request_each_and_go_out_together() {
    let server = serving(100, 1).await;
    let storage = server.settings().hedging(false).build().unwrap();
    for (pattern, listings) in [("s3://bucket/*", 1), ("s3://bucket/{000..099}", 0)] {
        let contents = storage.list_files(pattern).map_async(64, files::load);
        assert_eq!(contents.to_vec().await.unwrap().len(), 100);
        assert_eq!(server.take_log().len(), 100 + listings);
    }
    server.misbehave(|_| Fault::Stall(FOREVER));
    let mut contents = storage.list_files("s3://bucket/{000..099}").map_async(64, files::load);
    tokio::select! {
        _ = contents.next() => panic!("nothing was answered"),
        () = server.until(|log| log.len() == 64) => {}
    }
}
