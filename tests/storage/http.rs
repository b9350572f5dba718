//! Plain HTTP servers.

use tensorfeed::{ErrorKind, prelude::*, storage::Storage, tfrecord};

use crate::{
    assert_says, assert_yields, failure, framed, records,
    server::{Fault, Server},
};

fn unhedged() -> Storage {
    Storage::builder().hedging(false).build().unwrap()
}

#[tokio::test]
async fn a_server_that_ignores_ranges_is_asked_once() {
    let (server, records) = (Server::start(), records(1, 100));
    server.put("a", framed(&records).await);
    server.misbehave(|_| Fault::IgnoreRange);
    for budget in [100_000, 1 << 30] {
        let storage = Storage::builder().hedging(false).read_ahead_bytes(budget).build().unwrap();
        assert_yields(tfrecord::read(storage.file(server.url("a"))), &records).await;
        assert_eq!(server.take_log().len(), 1);
    }
}

#[tokio::test]
async fn such_a_server_can_be_resumed_from_and_need_state_no_length() {
    let server = Server::start();
    for (fault, count) in [(Fault::IgnoreRange, 30), (Fault::Chunked, 3), (Fault::Chunked, 80)] {
        let records = records(1, count);
        server.put("a", framed(&records).await);
        server.misbehave(move |_| fault.clone());
        let mut dataset = tfrecord::read(server.url("a"));
        for record in &records[..count - 1] {
            assert!(dataset.try_next().await.unwrap().unwrap() == record);
        }
        let saved = dataset.checkpoint().unwrap();
        let resumed = tfrecord::read(server.url("a")).resume(&saved).await.unwrap();
        assert_yields(resumed, &records[count - 1..]).await;
    }
}

#[tokio::test]
async fn a_query_and_a_password_are_sent_with_every_range() {
    let (server, records) = (Server::start(), records(1, 10));
    (0..2).for_each(|at| server.put(&format!("{at}"), ""));
    server.put("1", framed(&records).await);
    let url = server.url("{0..1}?sig=a%2Bb&se=*").replace("://", "://me:p%40ss+@");
    assert_yields(unhedged().list_files(url).flat_map(tfrecord::read), &records).await;
    let log = server.take_log();
    assert!(log.len() >= 3);
    for request in log {
        assert_eq!((&*request.method, &*request.query["sig"]), ("GET", "a+b"));
        assert_eq!(request.headers["authorization"], "Basic bWU6cEBzcys=");
    }
}

#[tokio::test]
async fn http_can_be_neither_listed_nor_written() {
    let server = Server::start();
    let error = failure(Dataset::list_files(server.url("*.tar"))).await;
    assert_says(&error, ErrorKind::InvalidInput, &["cannot be listed", "from_files"]);
    let error = tfrecord::write(server.url("a"), Dataset::once("x")).await.unwrap_err();
    assert_says(&error, ErrorKind::InvalidInput, &["cannot be written"]);
    assert!(server.take_log().is_empty());
}

#[tokio::test]
async fn a_pipeline_keeps_its_connections_between_urls() {
    let server = Server::start();
    server.put("a", "content");
    // One at a time, so that no file outlives the gap between two loads.
    let loads = Dataset::once(server.url("a")).repeat(40).map_async(1, tensorfeed::files::load);
    assert_eq!(loads.to_vec().await.unwrap(), ["content"; 40]);
    assert!(server.connections() < 20, "{} connections", server.connections());
}
