//! What a listing costs, and what it promises to checkpoints and caches.

use std::fs;

use tensorfeed::{Cardinality, ErrorKind, prelude::*, tfrecord};

use crate::{
    assert_says, failure, names,
    server::{Fault, Server},
    write,
};

#[tokio::test]
async fn a_listing_is_narrowed_paged_sorted_and_made_once() {
    let server = Server::start();
    let expected: Vec<_> = (0..1205).map(|at| format!("train-{at:04}")).collect();
    expected.iter().for_each(|name| server.put(&format!("data/{name}"), "x"));
    server.put("data/test-0", "x");
    let mut faults = [Fault::None, Fault::Cut, Fault::Refuse(503, "")].into_iter();
    server.misbehave(move |_| faults.next().unwrap_or(Fault::None));

    let files = server.storage().list_files("s3://bucket/data/train-*");
    assert_eq!(files.cardinality(), Cardinality::Unknown);
    assert_eq!(names(files.clone(), "s3://bucket/data/").await, expected);
    server.put("data/train-new", "x");
    assert_eq!(names(files.epoch(1), "s3://bucket/data/").await, expected);
    assert_eq!(files.cardinality(), Cardinality::Exact(1205));

    let log = server.take_log();
    assert_eq!(log.len(), 4, "two pages, one of them three times");
    assert!(log.iter().all(|r| r.query["prefix"] == "data/train-" && r.query["delimiter"] == "/"));
}

#[tokio::test]
async fn brace_ranges_need_no_request() {
    let server = Server::start();
    let list = |pattern: &str| {
        names(server.storage().list_files(format!("s3://bucket/{pattern}")), "s3://bucket/")
    };
    assert_eq!(list("t-{0098..0100}.tar").await, ["t-0098.tar", "t-0099.tar", "t-0100.tar"]);
    assert_eq!(list("{b,a}{9..10}").await, ["a10", "a9", "b10", "b9"]);
    assert_eq!(list("{x}{a,{b,c}}{1..z}").await, ["{x}a{1..z}", "{x}b{1..z}", "{x}c{1..z}"]);
    assert!(server.take_log().is_empty());
}

#[tokio::test]
async fn folder_markers_are_skipped_and_empty_files_are_not() {
    let server = Server::start();
    for key in ["d/", "d/empty", "d/hollow/", "d/sub/", "d/sub/a"] {
        server.put(key, "");
    }
    let list = |pattern| names(server.storage().list_files(pattern), "s3://bucket/");
    assert_eq!(list("s3://bucket/d/*").await, ["d/empty"]);
    assert_eq!(list("s3://bucket/**").await, ["d/empty", "d/sub/a"]);
    for folder in ["s3://bucket", "s3://bucket/d", "s3://bucket/d/"] {
        assert_eq!(list(folder).await, ["d/empty", "d/sub/a"]);
    }
    server.put("d", "an object comes before a folder of its name");
    assert_eq!(list("s3://bucket/d").await, ["d"]);
}

#[tokio::test]
async fn a_directory_bucket_is_listed_by_whole_folders() {
    let server = Server::start();
    for key in ["data/train-0", "data/test-0"] {
        server.put(key, "x");
    }
    server.misbehave(|request| match request.query["prefix"].ends_with('/') {
        true => Fault::None,
        false => Fault::Refuse(400, "InvalidRequest"),
    });
    // The endpoint names the bucket, so any name leads to this server's.
    let settings = server.settings().option("AWS_ENDPOINT_URL", server.endpoint() + "/bucket");
    let storage = settings.option("AWS_VIRTUAL_HOSTED_STYLE_REQUEST", "true").build().unwrap();
    let base = "s3://b--usw2-az1--x-s3/data/";
    assert_eq!(names(storage.list_files(format!("{base}train-*")), base).await, ["train-0"]);
}

#[cfg(feature = "azure")]
#[tokio::test]
async fn azure_lists_a_blob_whose_name_is_the_fixed_start() {
    let server = Server::start();
    server.misbehave(|request| {
        let prefix = request.query.get("prefix").cloned().unwrap_or_default();
        let blobs = ["a.txt", "a.txt.1", "b"].into_iter().filter(|name| name.starts_with(&prefix));
        let properties = "<Properties><Last-Modified>Wed, 01 Jan 2020 00:00:00 GMT</Last-Modified>\
            <Content-Length>1</Content-Length><Content-Type>text/plain</Content-Type></Properties>";
        let blobs: String =
            blobs.map(|name| format!("<Blob><Name>{name}</Name>{properties}</Blob>")).collect();
        let xml = format!("<EnumerationResults><Blobs>{blobs}</Blobs></EnumerationResults>");
        Fault::Answer(crate::server::Response::new(200, xml))
    });
    let storage = (server.settings().option("AZURE_STORAGE_ENDPOINT", server.endpoint()))
        .option("AZURE_STORAGE_ACCOUNT_NAME", "account")
        .option("AZURE_STORAGE_TOKEN", "token")
        .build()
        .unwrap();
    assert_eq!(names(storage.list_files("az://c/a.txt*"), "az://c/").await, ["a.txt", "a.txt.1"]);
    assert_eq!(names(storage.list_files("az://c/b*"), "az://c/").await, ["b"]);
}

#[tokio::test]
async fn names_that_cannot_work_are_errors() {
    let server = Server::start();
    server.put("odd/a//b", "x");
    let long = format!("s3://bucket/{}", "\u{e9}".repeat(8000));
    for (pattern, word) in [
        ("s3://bucket/{0..99999999999}", "more than"),
        (&format!("s3://bucket/{{0..99999}}{}", "x".repeat(4000)), "more than"),
        ("s3://bucket/{0..9999}*", "wildcard"),
        ("s3://bucket/[z-a]", "not valid"),
        ("s3://bucket//a", "doubled slash"),
        ("s3://bucket/odd/**", "empty segment"),
        ("s3:///a", "s3://bucket/key"),
        ("ftp://host/a", "scheme `ftp`"),
        ("file://relative/a", "absolute"),
        ("http://[", "not a valid URL"),
        (&long, "too long"),
        (&format!("{long}*"), "longer than any key"),
    ] {
        let error = failure(server.storage().list_files(pattern)).await;
        assert_says(&error, ErrorKind::InvalidInput, &[word]);
    }
}

#[tokio::test]
async fn a_given_list_keeps_its_order_and_has_random_access() {
    let files = Dataset::from_files(["s3://b/z", "s3://b/*", "s3://b/z", "s3://b/a"]);
    assert_eq!(files.cardinality(), Cardinality::Exact(4));
    assert_eq!(names(files.clone(), "s3://b/").await, ["z", "*", "z", "a"]);
    assert_eq!(names(files.shard(2, 1), "s3://b/").await, ["*", "a"]);
    let missing = failure(Dataset::from_files(["no/such/file"])).await;
    assert_says(&missing, ErrorKind::NotFound, &["no/such/file", "starts from"]);
}

#[tokio::test]
async fn a_checkpoint_follows_files_to_another_store_but_not_through_a_change() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    for name in ["a", "b", "c"] {
        fs::write(folder.path().join(name), name).unwrap();
        server.put(&format!("moved/{name}"), name);
    }
    let mut local = Dataset::list_files(folder.path().join("*"));
    local.try_next().await.unwrap();
    let saved = local.checkpoint().unwrap();

    let remote = || server.storage().list_files("s3://bucket/moved/*");
    assert_eq!(
        names(remote().resume(&saved).await.unwrap(), "s3://bucket/moved/").await,
        ["b", "c"]
    );
    server.put("moved/b", "longer");
    assert_says(&remote().resume(&saved).await.unwrap_err(), ErrorKind::Changed, &["`b`"]);
}

#[tokio::test]
async fn a_cached_dataset_notices_a_change_behind_a_brace_range() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    write(server.storage().file("s3://bucket/0"), &[]).await;
    for content in ["old", "new"] {
        write(server.storage().file("s3://bucket/1"), &[content.into()]).await;
        let records = server.storage().list_files("s3://bucket/{0..1}").flat_map(tfrecord::read);
        let cached = records.map(|record| record.to_vec()).cache_on_disk(&folder, "1");
        assert_eq!(cached.to_vec().await.unwrap(), [content.as_bytes()]);
    }
}
