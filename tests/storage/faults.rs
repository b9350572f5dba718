//! Reads from a store that fails, stalls and changes.

use std::time::Duration;

use bytes::Bytes;
use tensorfeed::{ErrorKind, files, prelude::*, storage::Storage, tfrecord};
use tokio::time::Instant;

use crate::{
    assert_says, assert_yields, failure, framed, records,
    server::{FOREVER, Fault, Response, Server, seeded},
};

const URL: &str = "s3://bucket/a";

async fn serving(count: usize) -> (Server, Vec<Bytes>) {
    let (server, records) = (Server::start(), records(1, count));
    server.put("a", framed(&records).await);
    (server, records)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn seeded_faults_change_nothing() {
    let server = Server::start();
    for shard in 0..6 {
        server.put(&format!("train-{shard}"), framed(&records(shard, 40)).await);
    }
    let run = |storage: Storage| {
        let files = storage.list_files("s3://bucket/train-*");
        files.interleave(4, tfrecord::read).shuffle(50, 1).repeat(2)
    };
    let expected = run(server.storage()).to_vec().await.unwrap();
    assert_eq!(expected.len(), 480);
    for (seed, budget) in [(1, 1 << 20), (2, 1 << 30)] {
        server.misbehave(seeded(seed, FOREVER));
        assert_yields(run(server.settings().read_ahead_bytes(budget).build().unwrap()), &expected)
            .await;
    }
}

#[tokio::test]
async fn a_cut_body_goes_on_where_it_broke() {
    let (server, records) = serving(1).await;
    server.in_turn([Fault::HangUp, Fault::Refuse(429, "SlowDown"), Fault::Cut]);
    let storage = server.settings().hedging(false).build().unwrap();
    assert_yields(tfrecord::read(storage.file(URL)), &records).await;
    let starts: Vec<_> = server.take_log().iter().map(|r| r.range.clone().unwrap().start).collect();
    assert_eq!(starts, [0, 0, 0, ((64 << 10) + 16) / 2]);
}

#[tokio::test]
async fn stalled_requests_are_hedged_and_so_are_hedges() {
    let (server, records) = serving(3).await;
    let storage = server.settings().timeout(FOREVER).build().unwrap();
    assert_yields(tfrecord::read(storage.file(URL)), &records).await;
    let stall = Fault::Stall(FOREVER);
    server.in_turn([Fault::StallBody(FOREVER), stall.clone(), Fault::Refuse(503, ""), stall]);
    assert_yields(tfrecord::read(storage.file(URL)), &records).await;
}

#[tokio::test]
async fn without_hedging_silence_times_out() {
    let (server, records) = serving(3).await;
    let settings = server.settings().hedging(false).timeout(Duration::from_millis(300));
    server.in_turn([Fault::Stall(FOREVER), Fault::Cut, Fault::None, Fault::StallBody(FOREVER)]);
    let files = settings.clone().build().unwrap().list_files("s3://bucket/*");
    assert_yields(files.flat_map(tfrecord::read), &records).await;

    server.misbehave(|_| Fault::Stall(FOREVER));
    let storage = settings.retry_for(Duration::ZERO).build().unwrap();
    assert_says(
        &failure(tfrecord::read(storage.file(URL))).await,
        ErrorKind::Io,
        &["sent nothing"],
    );
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_a_minute_is_ridden_out() {
    let (server, records) = serving(1).await;
    // The clock also jumps while a request is under way, so the outage lasts for as many requests
    // as the shortest pauses would fit into it.
    let mut failures = 0..56;
    server.misbehave(move |_| failures.next().map_or(Fault::None, |_| Fault::Refuse(503, "")));
    let start = Instant::now();
    let storage = server.settings().retry_for(FOREVER).build().unwrap();
    assert_yields(tfrecord::read(storage.file(URL)), &records).await;
    assert!(start.elapsed() > Duration::from_secs(60));
}

#[tokio::test(start_paused = true)]
async fn by_default_retries_last_for_two_minutes() {
    let (server, _) = serving(1).await;
    server.misbehave(|_| Fault::Refuse(503, "SlowDown"));
    let start = Instant::now();
    let error = failure(tfrecord::read(server.storage().file(URL)).ignore_errors()).await;
    assert_says(&error, ErrorKind::Io, &[URL, "gave up", "retry_for", "503 SlowDown"]);
    assert!(start.elapsed() >= Duration::from_secs(120));
}

#[tokio::test]
async fn a_pause_longer_than_any_timeout_does_no_harm() {
    let (server, records) = serving(200).await;
    let settings = server.settings().read_ahead_bytes(4 << 20).retry_for(Duration::ZERO);
    let mut dataset = tfrecord::read(settings.build().unwrap().file(URL));
    assert!(dataset.try_next().await.unwrap().unwrap() == records[0]);
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(3600)).await;
    tokio::time::resume();
    assert_yields(dataset, &records[1..]).await;
}

#[tokio::test]
async fn an_object_replaced_in_mid_read_is_an_error_and_never_mixed() {
    let (old, new) = (records(1, 200), framed(&records(2, 200)).await);
    let server = Server::start();
    for url in [URL.to_owned(), server.url("a")] {
        server.put("a", framed(&old).await);
        let storage = server.settings().read_ahead_bytes(1 << 20).build().unwrap();
        let mut dataset = tfrecord::read(storage.file(&url)).ignore_errors();
        let mut seen = vec![dataset.try_next().await.unwrap().unwrap()];
        server.put("a", new.clone());
        let error = loop {
            match dataset.next().await.expect("an error before the end") {
                Ok(record) => seen.push(record),
                Err(error) => break error,
            }
        };
        assert_says(&error, ErrorKind::Changed, &[&url, "replaced"]);
        assert!(old.starts_with(&seen));
    }
}

#[tokio::test]
async fn a_checkpoint_at_a_failure_resumes_just_before_it() {
    let (server, records) = serving(100).await;
    let storage = server.settings().retry_for(Duration::ZERO).build().unwrap();
    server.misbehave(|request| match &request.range {
        Some(range) if range.start > 2 << 20 => Fault::Refuse(500, "InternalError"),
        _ => Fault::None,
    });
    let (mut dataset, mut seen) = (tfrecord::read(storage.file(URL)), 0);
    while dataset.next().await.expect("an error before the end").is_ok() {
        seen += 1;
    }
    server.misbehave(|_| Fault::None);
    let saved = dataset.checkpoint().unwrap();
    let resumed = tfrecord::read(storage.file(URL)).resume(&saved).await.unwrap();
    assert_yields(resumed, &records[seen..]).await;
}

#[tokio::test]
async fn a_deleted_object_ends_the_pass() {
    let (server, _) = serving(1).await;
    let files = server.storage().list_files("s3://bucket/*");
    files.load_cardinality().await.unwrap();
    server.objects().remove("a");
    let error = failure(files.flat_map(tfrecord::read).ignore_errors()).await;
    assert_says(&error, ErrorKind::NotFound, &[URL]);
}

#[tokio::test]
async fn a_whole_object_may_come_as_200() {
    let (server, records) = serving(1).await;
    server.misbehave(|_| Fault::IgnoreRange);
    assert_yields(tfrecord::read(server.storage().file(URL)), &records).await;
    let error = server.storage().file(URL).read_range(1..2).await.unwrap_err();
    assert_says(&error, ErrorKind::InvalidInput, &["in ranges"]);
}

#[tokio::test]
async fn metadata_need_not_be_ascii() {
    let (server, records) = serving(1).await;
    let storage = server.settings().retry_for(Duration::ZERO).build().unwrap();
    for name in ["x-amz-meta-author", "Content-Disposition"] {
        server.misbehave(move |_| Fault::Header(name, "Zo\u{eb}"));
        assert_yields(tfrecord::read(storage.file(URL)), &records).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_429_is_waited_out_for_as_long_as_it_asks() {
    let (server, records) = serving(1).await;
    let limit = |name, value: &str| Fault::Answer(Response::new(429, "").with(name, value));
    let date = httpdate::fmt_http_date(std::time::SystemTime::now() + Duration::from_secs(3000));
    let settings = server.settings().hedging(false);
    let storage = settings.clone().build().unwrap();
    for url in [URL.to_owned(), server.url("a")] {
        for fault in [
            limit("Retry-After", "900"),
            limit("Retry-After", &date),
            limit("RateLimit", r#""api";r=7;t=1, "resolvers";r=0;t=900"#),
        ] {
            // The pause is longer than `retry_for`, and leaves that time for other failures.
            server.in_turn([fault, Fault::Refuse(503, "")]);
            let start = Instant::now();
            assert_yields(tfrecord::read(storage.file(&url)), &records).await;
            assert!(start.elapsed() >= Duration::from_secs(900));
        }
    }

    let impatient = settings.retry_for(Duration::ZERO).build().unwrap();
    for (storage, seconds, words) in [
        (&storage, "86400", "no more requests for 86400s"),
        (&storage, "100", "gave up"),
        (&impatient, "100", "gave up after 1 tries"),
    ] {
        server.misbehave(move |_| limit("Retry-After", seconds));
        let error = files::load(storage.file(URL)).await.unwrap_err();
        assert_says(&error, ErrorKind::Io, &[words, "429"]);
    }
}
