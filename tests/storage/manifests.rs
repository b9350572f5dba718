//! What the check of manifests costs a bucket, and what it does where it is denied.

use tensorfeed::{Cardinality::Exact, ErrorKind, jsonl, prelude::*};

use crate::{
    assert_says, failure,
    server::{Fault, Server},
};

async fn requests_to_list(server: &Server, pattern: &str) -> usize {
    server.take_log();
    server.storage().list_files(format!("s3://bucket/{pattern}")).to_vec().await.unwrap();
    server.take_log().len()
}

async fn write(server: &Server, stem: &str) {
    let (writer, stem) = (jsonl::Writer::new().shard_records(2), format!("s3://bucket/{stem}"));
    writer.write_shards(server.storage().file(stem), Dataset::range(0..5)).await.unwrap();
}

#[tokio::test]
async fn a_folder_with_no_manifest_costs_at_most_one_request() {
    let server = Server::start();
    for n in 0..30 {
        server.put(&format!("other/{n}.tar"), "x");
        server.put(&format!("one/a-{n:05}.tar"), "x");
        server.put(&format!("many/a-{n:05}-of-00030.parquet"), "x");
    }
    assert_eq!(requests_to_list(&server, "other/*").await, 1);
    assert_eq!(requests_to_list(&server, "one/*").await, 2);
    assert_eq!(requests_to_list(&server, "one/a-{00000..00029}.tar").await, 1);
    assert_eq!(requests_to_list(&server, "many/*").await, 2);
    assert_eq!(requests_to_list(&server, "**").await, 3);
}

#[tokio::test]
async fn a_set_costs_one_request_and_has_its_count() {
    let server = Server::start();
    write(&server, "data/train").await;
    write(&server, "data/test").await;
    assert_eq!(requests_to_list(&server, "data/train-*").await, 2);
    assert_eq!(requests_to_list(&server, "data/*").await, 4);
    let files = server.storage().list_files("s3://bucket/data/train-{00000..00002}.jsonl");
    assert_eq!(files.flat_map(jsonl::read::<i64>).load_cardinality().await.unwrap(), Exact(5));
    assert_eq!(server.take_log().len(), 1);

    server.objects().remove("data/test-00001.jsonl");
    let error = failure(server.storage().list_files("s3://bucket/data/")).await;
    assert_says(&error, ErrorKind::Changed, &["test-00001.jsonl", "missing"]);
}

#[tokio::test]
async fn shards_are_written_and_read_without_the_right_to_look_for_others() {
    let server = Server::start();
    server.misbehave(|request| match request.method.as_str() {
        "GET" if !request.path.ends_with(".jsonl") => Fault::Refuse(403, "AccessDenied"),
        _ => Fault::None,
    });
    write(&server, "a").await;
    let again = jsonl::Writer::new();
    let again = again.write_shards(server.storage().file("s3://bucket/a"), Dataset::once(7)).await;
    assert_says(&again.unwrap_err(), ErrorKind::InvalidInput, &["replace(true)"]);
    let files = server.storage().list_files("s3://bucket/a-{00000..00002}.jsonl");
    assert_eq!(files.flat_map(jsonl::read::<i64>).to_vec().await.unwrap(), [0, 1, 2, 3, 4]);
}

#[tokio::test]
async fn a_web_server_is_asked_for_no_manifest() {
    let server = Server::start();
    write(&server, "a").await;
    server.take_log();
    let files = server.storage().list_files(server.url("a-{00000..00002}.jsonl"));
    assert_eq!((files.to_vec().await.unwrap().len(), server.take_log().len()), (3, 0));
}

#[tokio::test]
#[ignore = "needs .ci/servers"]
async fn a_set_is_replaced_and_resumed_in_every_cloud() {
    let azure = cfg!(feature = "azure").then_some("TENSORFEED_TEST_AZ");
    for variable in ["TENSORFEED_TEST_S3", "TENSORFEED_TEST_GS"].into_iter().chain(azure) {
        let stem =
            format!("{}/manifests/a", std::env::var(variable).expect("run under .ci/servers"));
        let read = || Dataset::list_files(format!("{stem}-*")).flat_map(jsonl::read::<i64>);
        let writer = jsonl::Writer::new().shard_records(2).replace(true);
        writer.write_shards(&stem, Dataset::range(100..120)).await.unwrap();
        let numbers =
            |bad| Dataset::range(0..7).try_map(move |n| (n != bad).then_some(n).ok_or("planted"));
        writer.write_or_resume(&stem, numbers(5)).await.unwrap_err();
        assert_says(&failure(read()).await, ErrorKind::InvalidInput, &["did not finish"]);
        // A run that began again at 0 would fail.
        writer.write_or_resume(&stem, numbers(0)).await.unwrap();
        assert_eq!(read().to_vec().await.unwrap(), [0, 1, 2, 3, 4, 5, 6], "{variable}");
    }
}
