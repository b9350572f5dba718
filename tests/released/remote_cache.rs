//! Stored blocks of the cache of remote bytes are served, and not fetched.
//!
//! A block's key covers the endpoint, so that cannot hold a port that varies. The endpoint is a
//! name that never resolves, and the client sends every request to a loopback server as its proxy.

use std::{
    path::Path,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use futures::{StreamExt, stream};
use tensorfeed::{files, prelude::*, storage::Storage};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};

use crate::{fixtures, inputs::pattern};

/// A whole block and a short one.
const SIZE: usize = (1 << 20) + 1000;
const ETAG: &str = "\"v1\"";

/// Answers one request to a bucket that holds one object, and counts those for its bytes.
async fn answer(stream: TcpStream, fetches: &AtomicUsize) -> Option<()> {
    let (mut stream, mut request) = (BufReader::new(stream), String::new());
    while !request.ends_with("\r\n\r\n") {
        stream.read_line(&mut request).await.ok().filter(|&len| len > 0)?;
    }
    let (status, body) = if request.contains("list-type=") {
        let listing = format!(
            "<ListBucketResult><Contents><Key>data</Key><Size>{SIZE}</Size><ETag>{ETAG}</ETag>\
             <LastModified>2020-01-01T00:00:00Z</LastModified></Contents></ListBucketResult>"
        );
        ("200 OK".to_owned(), listing.into_bytes())
    } else {
        fetches.fetch_add(1, Relaxed);
        let (first, last) = request.split_once("bytes=")?.1.lines().next()?.split_once('-')?;
        let (first, last) = (first.parse().ok()?, last.parse::<usize>().ok()?.min(SIZE - 1));
        let status = format!("206 Partial Content\r\nContent-Range: bytes {first}-{last}/{SIZE}");
        (status, pattern(SIZE)[first..=last].to_vec())
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nETag: {ETAG}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), &body].concat()).await.ok()
}

/// Reads the object through a cache in `folder`, and returns the number of requests for its bytes.
async fn fetches_with(folder: &Path) -> usize {
    let (listener, fetches) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), AtomicUsize::new(0));
    let storage = (Storage::builder().ignore_env().hedging(false).retry_for(Duration::ZERO))
        .option("AWS_PROXY_URL", format!("http://{}", listener.local_addr().unwrap()))
        .option("AWS_ENDPOINT_URL", "http://store.invalid")
        .option("AWS_ACCESS_KEY_ID", "testkey")
        .option("AWS_SECRET_ACCESS_KEY", "testsecret")
        .cache(folder, 1 << 30);
    let pieces = storage.build().unwrap().list_files("s3://bucket/d*").flat_map(files::stream);
    let serving = stream::repeat(())
        .then(async |()| listener.accept().await.unwrap().0)
        .for_each_concurrent(None, async |stream| _ = answer(stream, &fetches).await);
    tokio::select! {
        pieces = pieces.to_vec() => assert!(pieces.unwrap().concat() == pattern(SIZE)),
        () = serving => unreachable!("the server never stops"),
    }
    fetches.into_inner()
}

#[tokio::test]
async fn stored_blocks_are_served_and_not_fetched() {
    let stored = fixtures::folder("remote-cache", async |new| _ = fetches_with(new).await).await;
    assert_eq!(fetches_with(stored.path()).await, 0);

    let empty = tempfile::tempdir().unwrap();
    assert!(fetches_with(empty.path()).await > 0, "the server sees the fetches of a miss");
}
