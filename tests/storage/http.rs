//! Plain HTTP servers.

use tensorfeed::{ErrorKind, prelude::*, storage::Storage, tfrecord};

use crate::{
    assert_says, assert_yields, failure, framed, records,
    server::{Fault, Response, Server},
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

fn redirect(to: &str) -> Fault {
    Fault::Answer(Response::new(302, "moved").with("Location", to))
}

#[tokio::test]
async fn a_redirect_to_another_server_is_told_no_signature_password_or_token() {
    let (first, second) = (Server::start(), Server::start());
    second.put("b", "content");
    let target = second.url("b");
    first.misbehave(move |r| redirect(if r.path.ends_with("/a") { "near" } else { &target }));
    let settings = Storage::builder().hedging(false).bearer_token(first.endpoint(), "hunter2");
    let (storage, signed) = (settings.build().unwrap(), first.url("a?sig=hunter2"));
    for (url, sent) in
        [(&signed, "Bearer hunter2"), (&signed.replace("://", "://a:b@"), "Basic YTpi")]
    {
        assert_eq!(storage.file(url).read_range(1..4).await.unwrap(), "ont");
        let log = first.take_log();
        assert!(log.len() == 2 && log.iter().all(|r| r.headers["authorization"] == sent));
        for request in second.take_log() {
            assert!(!request.headers.contains_key("referer"));
            assert!(!request.headers.contains_key("authorization"));
        }
    }
    storage.file(second.url("b")).load_size().await.unwrap();
    assert!(!second.take_log()[0].headers.contains_key("authorization"));

    for server in ["hunter2", &first.url("")] {
        let error = Storage::builder().bearer_token(server, "x").build().unwrap_err();
        assert_says(&error, ErrorKind::InvalidInput, &["`https://host`"]);
    }
    first.misbehave(|_| redirect("a"));
    let error = failure(tfrecord::read(storage.file(&signed))).await;
    assert_says(&error, ErrorKind::Io, &["too many redirects"]);
}

#[tokio::test]
async fn a_redirect_is_kept_until_it_expires() {
    let (first, second) = (Server::start(), Server::start());
    second.put("b", "content");
    let (target, mut serial) = (second.url("b"), 0..);
    first.misbehave(move |_| redirect(&format!("{target}?sig={}", serial.next().unwrap())));
    let file = unhedged().file(first.url("a"));
    for signature in ["0", "1"] {
        second.misbehave(move |request| match request.query["sig"] == signature {
            true => Fault::None,
            false => Fault::Refuse(403, "AccessDenied"),
        });
        for _ in 0..3 {
            assert_eq!(file.read_range(1..4).await.unwrap(), "ont");
        }
        assert_eq!(first.take_log().len(), 1);
    }
    second.in_turn([]);
    second.put("b", "changed");
    assert_says(&file.read_range(1..4).await.unwrap_err(), ErrorKind::Changed, &["replaced"]);
}
