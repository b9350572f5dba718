//! Writing to a store that is slow or fails.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use tensorfeed::{ErrorKind, prelude::*, storage::Storage, tfrecord};

use crate::{
    assert_says, framed, records,
    server::{FOREVER, Fault, Request, Server},
    write,
};

const URL: &str = "s3://bucket/a";

/// Hashing each part is most of the time that a debug build takes.
fn storage(server: &Server) -> Storage {
    server.settings().option("AWS_UNSIGNED_PAYLOAD", "true").build().unwrap()
}

fn count(log: &[Request], method: &str) -> usize {
    log.iter().filter(|request| request.method == method).count()
}

#[tokio::test]
async fn every_step_is_retried() {
    let server = Server::start();
    let mut faults = [Fault::Refuse(503, "SlowDown"), Fault::None].into_iter().cycle();
    server.misbehave(move |_| faults.next().unwrap());
    for records in [records(1, 1), records(1, 150)] {
        write(storage(&server).file(URL), &records).await;
        assert!(server.objects().get("a").unwrap() == framed(&records).await);
    }
    assert_eq!(server.objects().unfinished_uploads(), 0);
}

#[tokio::test]
async fn a_refused_part_aborts_the_upload() {
    let server = Server::start();
    server.misbehave(|request| match request.query.get("partNumber").map(String::as_str) {
        Some("2") => Fault::Refuse(403, "AccessDenied"),
        _ => Fault::None,
    });
    let source = Dataset::from_items(records(1, 150));
    let error = tfrecord::write(storage(&server).file(URL), source).await.unwrap_err();
    assert_says(&error, ErrorKind::PermissionDenied, &[URL]);
    server.until(|log| count(log, "DELETE") == 1).await;
    assert_eq!((server.objects().unfinished_uploads(), server.objects().get("a")), (0, None));
}

#[tokio::test]
async fn a_stalled_store_holds_the_source_back_and_a_drop_aborts() {
    let server = Server::start();
    server.misbehave(|r| if r.method == "PUT" { Fault::Stall(FOREVER) } else { Fault::None });
    let (pulled, record) = (Arc::new(AtomicUsize::new(0)), records(1, 1).remove(0));
    let counter = pulled.clone();
    let endless = Dataset::once(record).repeat_forever().inspect(move |record| {
        assert!(counter.fetch_add(record.len(), SeqCst) < 48 << 20, "no back-pressure");
    });
    tokio::select! {
        _ = tfrecord::write(storage(&server).file(URL), endless) => panic!("the write ended"),
        () = server.until(|log| count(log, "PUT") == 4) => {}
    }
    assert!(pulled.load(SeqCst) >= 32 << 20);
    server.until(|log| count(log, "DELETE") == 1).await;
    assert_eq!((server.objects().unfinished_uploads(), server.objects().get("a")), (0, None));
}

#[tokio::test]
async fn a_local_file_is_hidden_until_it_is_whole_and_a_drop_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = tfrecord::Writer::new().create(folder.path().join("a")).await.unwrap();
    for record in records(1, 100) {
        writer.write(record).await.unwrap();
    }
    assert!(Dataset::list_files(folder.path().join("*")).to_vec().await.is_err());
    drop(writer);
    while folder.path().read_dir().unwrap().next().is_some() {
        tokio::task::yield_now().await;
    }
}

#[tokio::test]
async fn a_part_that_times_out_is_sent_again() {
    let (server, records) = (Server::start(), records(1, 2));
    server.in_turn([Fault::None, Fault::Refuse(400, "RequestTimeout")]);
    write(server.settings().part_bytes(100_000).build().unwrap().file(URL), &records).await;
    assert!(server.objects().get("a").unwrap() == framed(&records).await);
    assert_eq!(count(&server.take_log(), "PUT"), 3);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn parts_have_one_size_up_to_a_limit_that_names_its_setting() {
    let server = Server::start();
    // Google's client signs nothing, which saves most of the time.
    let settings = server.settings().option("GOOGLE_BASE_URL", server.endpoint());
    let storage = settings.option("GOOGLE_BEARER_TOKEN", "token").part_bytes(2).build().unwrap();
    let source = Dataset::once(vec![0; 20_000]);
    let error = tfrecord::write(storage.file("gs://bucket/a"), source).await.unwrap_err();
    assert_says(&error, ErrorKind::InvalidInput, &["10000 parts", "part_bytes"]);
    server.until(|log| log.iter().rev().any(|request| request.method == "DELETE")).await;
    let log = server.take_log();
    // The abort cancels the parts that are still in flight.
    assert!((9_996..=10_000).contains(&count(&log, "PUT")));
    assert!(log.iter().all(|r| r.method != "PUT" || r.headers["content-length"] == "2"));
    assert_eq!(server.objects().unfinished_uploads(), 0);
}
