//! The disk cache of remote bytes.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
};

use bytes::Bytes;
use tensorfeed::{prelude::*, tfrecord};

use crate::{
    assert_passes, assert_yields, child_argument, framed, records,
    server::{Server, s3_settings},
    this_test,
};

/// A new storage value each time, as another process would have.
fn read(server: &Server, folder: &Path, limit: u64, key: &str) -> Dataset<Bytes> {
    let storage = server.settings().hedging(false).cache(folder, limit).build().unwrap();
    storage.list_files(format!("s3://bucket/{key}*")).flat_map(tfrecord::read)
}

/// How many requests for data the server has had since the last call.
fn fetches(server: &Server) -> usize {
    server.take_log().iter().filter(|request| !request.is_listing()).count()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder.join("blocks-v1")).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| !path.ends_with("usage")).collect()
}

fn size(folder: &Path) -> u64 {
    entries(folder).iter().map(|path| path.metadata().unwrap().len()).sum()
}

#[tokio::test]
async fn data_is_fetched_once_for_each_version() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    for version in 0..2 {
        let records = records(version, 40);
        server.put("a", framed(&records).await);
        for expected in [3, 0] {
            assert_yields(read(&server, folder.path(), 1 << 30, "a"), &records).await;
            assert_eq!(fetches(&server), expected);
        }
    }
}

#[tokio::test]
async fn servers_are_kept_apart_and_signatures_are_not() {
    let folder = tempfile::tempdir().unwrap();
    let servers = [Server::start(), Server::start()];
    for (seed, server) in (0..).zip(&servers) {
        let records = records(seed, 2);
        server.put("a", framed(&records).await);
        assert_yields(read(server, folder.path(), 1 << 30, "a"), &records).await;

        let storage =
            server.settings().hedging(false).cache(folder.path(), 1 << 30).build().unwrap();
        server.take_log();
        for (query, expected) in [("id=1&sig=a", 2), ("id=1&sig=b", 1), ("id=2&sig=b", 2)] {
            let url = server.url(&format!("a?{query}"));
            assert_yields(tfrecord::read(storage.file(url)), &records).await;
            assert_eq!(fetches(server), expected, "one request finds the version");
        }
    }
}

#[tokio::test]
async fn the_limit_holds_and_old_data_goes_first() {
    let (server, folder, limit) = (Server::start(), tempfile::tempdir().unwrap(), 5 << 20);
    for (key, count) in [("large", 160), ("small", 40)] {
        server.put(key, framed(&records(1, count)).await);
        assert_yields(read(&server, folder.path(), limit, key), &records(1, count)).await;
        assert!((2 << 20..=limit).contains(&size(folder.path())));
    }
    server.take_log();
    assert_yields(read(&server, folder.path(), limit, "small"), &records(1, 40)).await;
    assert_eq!(fetches(&server), 0);
}

#[tokio::test]
async fn damaged_entries_are_fetched_again() {
    let (server, folder, records) = (Server::start(), tempfile::tempdir().unwrap(), records(1, 70));
    server.put("a", framed(&records).await);
    assert_yields(read(&server, folder.path(), 1 << 30, "a"), &records).await;
    let mut paths = entries(folder.path());
    paths.sort();
    let mut flipped = fs::read(&paths[0]).unwrap();
    flipped[1000] ^= 1;
    fs::write(&paths[0], flipped).unwrap();
    fs::write(&paths[1], "cut").unwrap();
    fs::copy(&paths[3], &paths[2]).unwrap();
    fs::write(folder.path().join("blocks-v1/usage"), "?").unwrap();
    server.take_log();
    for expected in [3, 0] {
        assert_yields(read(&server, folder.path(), 1 << 30, "a"), &records).await;
        assert_eq!(fetches(&server), expected);
    }
}

#[tokio::test]
async fn a_folder_that_is_unusable_or_locked_does_not_stop_reading() {
    let (server, folder, records) = (Server::start(), tempfile::tempdir().unwrap(), records(1, 40));
    server.put("a", framed(&records).await);
    fs::create_dir(folder.path().join("blocks-v1")).unwrap();
    let usage = folder.path().join("blocks-v1/usage");
    let lock = fs::File::create(&usage).unwrap();
    lock.lock().unwrap();
    for folder in [folder.path(), &usage] {
        assert_yields(read(&server, folder, 1 << 30, "a"), &records).await;
    }
}

#[tokio::test]
async fn processes_share_it_and_one_may_be_killed() {
    let (records, limit) = (records(1, 160), 6 << 20);
    if let Some(argument) = child_argument() {
        let (endpoint, folder) = argument.split_once(' ').unwrap();
        let storage = s3_settings(endpoint).cache(folder, limit).build().unwrap();
        for _ in 0..3 {
            assert_yields(tfrecord::read(storage.file("s3://bucket/a")), &records).await;
        }
        return;
    }
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    server.put("a", framed(&records).await);
    let child = || this_test(&format!("http://{} {}", server.address, folder.path().display()));

    let mut victim = child().stdout(Stdio::null()).spawn().unwrap();
    server.until(|log| log.len() >= 10).await;
    victim.kill().unwrap();
    victim.wait().unwrap();
    let (mut one, mut other) = (child(), child());
    tokio::join!(assert_passes(&mut one), assert_passes(&mut other));
    assert!((1..=limit).contains(&size(folder.path())));
}
