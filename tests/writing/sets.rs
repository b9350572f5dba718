//! A set is whole, or is known not to be.

use std::fs;

use futures::{SinkExt, channel::mpsc};
use tensorfeed::{
    Compression,
    ErrorKind::{Changed, DamagedFile, InvalidInput},
    jsonl,
    prelude::*,
    storage::Storage,
    tfrecord,
};

use crate::{Folder, assert_error, failing, lines, observe::until};

const MANIFEST: &str = ".manifest-a.jsonl.json";

async fn written(numbers: std::ops::Range<i64>) -> Folder {
    let folder = Folder::new();
    lines(2).write_shards(folder.path("a"), Dataset::range(numbers)).await.unwrap();
    folder
}

#[tokio::test]
async fn the_manifest_has_format_1() {
    let folder = written(8..11).await;
    let expected = concat!(
        r#"{"format":1,"finished":true,"shards":[{"name":"a-00000.jsonl","bytes":4,"records":2},"#,
        r#"{"name":"a-00001.jsonl","bytes":3,"records":1}]}"#,
        "\n"
    );
    assert_eq!(fs::read_to_string(folder.path(MANIFEST)).unwrap(), expected);
    assert_eq!(folder.names(), [MANIFEST, "a-00000.jsonl", "a-00001.jsonl"]);

    for (content, words) in [
        (expected.replace(":1,", ":2,"), "upgrade tensorfeed"),
        (expected[..50].to_owned(), "is damaged"),
        (String::new(), "is damaged"),
    ] {
        folder.put(MANIFEST, content);
        let error = folder.numbers("a-*").await.unwrap_err();
        assert_error(&error, InvalidInput, words);
        assert!(error.file().unwrap().ends_with(MANIFEST));
    }
}

#[tokio::test]
async fn a_rerun_that_fails_leaves_the_old_set_or_an_error() {
    for bad in 0..6 {
        let folder = written(100..108).await;
        lines(2)
            .replace(true)
            .write_shards(folder.path("a"), failing(0..6, bad))
            .await
            .unwrap_err();
        for pattern in ["a-*", "", "**/*.jsonl", "a-{00000..00003}.jsonl", "a-00003.jsonl"] {
            match folder.numbers(pattern).await {
                Ok(numbers) => assert!(bad <= 2 && numbers.ends_with(&[106, 107]), "{bad}"),
                Err(error) => {
                    assert_error(&error, InvalidInput, "did not finish");
                    assert_error(&error, InvalidInput, "ignore_manifests");
                }
            }
        }
    }
}

#[tokio::test]
async fn what_is_there_of_a_set_can_be_read_on_request() {
    let folder = Folder::new();
    lines(2).write_shards(folder.path("a"), failing(0..9, 5)).await.unwrap_err();
    let storage = Storage::builder().ignore_manifests().build().unwrap();
    let numbers = storage.list_files(folder.path("a-*")).flat_map(jsonl::read::<i64>);
    assert_eq!(numbers.to_vec().await.unwrap(), [0, 1, 2, 3]);
    fs::remove_file(folder.path(MANIFEST)).unwrap();
    assert_eq!(folder.numbers("a-*").await.unwrap(), [0, 1, 2, 3]);
}

#[tokio::test]
async fn shards_that_are_not_the_manifests_are_named() {
    for (name, content) in
        [("a-00003.jsonl", "7\n"), ("a-00000.jsonl.gz", ""), ("a-00001.jsonl", "20\n30\n")]
    {
        let folder = written(0..6).await;
        folder.put(name, content);
        assert_error(&folder.numbers("a-*").await.unwrap_err(), Changed, "mix two runs");
        assert_error(&folder.numbers("a-*").await.unwrap_err(), Changed, name);
        assert_eq!(folder.numbers("a-00002*").await.unwrap(), [4, 5]);
    }
}

#[tokio::test]
async fn a_shard_is_missed_only_by_a_pattern_that_would_match_it() {
    let folder = written(0..6).await;
    fs::remove_file(folder.path("a-00002.jsonl")).unwrap();
    for pattern in ["a-*", "*", "", "**/a-0000[12].jsonl"] {
        assert_error(
            &folder.numbers(pattern).await.unwrap_err(),
            Changed,
            "`a-00002.jsonl` is missing",
        );
    }
    assert_eq!(folder.numbers("a-0000[01]*").await.unwrap(), [0, 1, 2, 3]);
}

#[tokio::test]
async fn a_shard_that_is_cut_between_records_is_damaged() {
    let folder = written(0..6).await;
    folder.put("a-00001.jsonl", "2\n");
    assert_error(&folder.numbers("a-*").await.unwrap_err(), DamagedFile, "cut short");
    let files = Dataset::list_files(folder.path("a-*"));
    let counts = files.clone().map(|shard| shard.records()).to_vec().await.unwrap();
    assert_eq!(counts, [Some(2), None, Some(2)]);
    let rest = files.flat_map(jsonl::read::<i64>).ignore_errors();
    assert_eq!(rest.to_vec().await.unwrap(), [0, 1, 2, 4, 5]);
}

#[tokio::test]
async fn an_older_set_goes_only_on_request() {
    let folder = written(100..108).await;
    lines(2).write_shards(folder.path("a-b"), Dataset::range(0..2)).await.unwrap();
    tfrecord::Writer::new().write_shards(folder.path("a"), Dataset::once("x")).await.unwrap();
    let before = folder.shards();
    let refused = lines(2).write_shards(folder.path("a"), Dataset::range(0..3)).await.unwrap_err();
    assert_error(&refused, InvalidInput, "replace(true)");
    assert_eq!(folder.shards(), before);

    let writer = lines(2).compression(Compression::Gzip).replace(true);
    writer.write_shards(folder.path("a"), Dataset::range(0..3)).await.unwrap();
    let names: Vec<_> = folder.shards().into_iter().map(|(name, _)| name).collect();
    assert_eq!(
        names,
        ["a-00000.jsonl.gz", "a-00000.tfrecord", "a-00001.jsonl.gz", "a-b-00000.jsonl"]
    );
    assert_eq!(folder.numbers("*.jsonl*").await.unwrap(), [0, 1, 2, 0, 1]);
}

#[tokio::test]
async fn tfrecord_overwrites_and_never_reports_success_over_older_records() {
    let writer = tfrecord::Writer::new().shard_records(2);
    let records = |run: &'static str, count| Dataset::once(run).repeat(count);
    for is_one_deleted in [false, true] {
        let (rerun, count) = (writer.clone(), 4);
        let folder = Folder::new();
        let read = || Dataset::list_files(folder.path("a-*")).flat_map(tfrecord::read).to_vec();
        writer.clone().index().write_shards(folder.path("a"), records("old", 10)).await.unwrap();
        if is_one_deleted {
            fs::remove_file(folder.path("a-00002.tfrecord")).unwrap();
        }
        let error = rerun.write_shards(folder.path("a"), records("new", count)).await.unwrap_err();
        assert_error(&error, InvalidInput, "replace(true)");
        assert_error(&read().await.unwrap_err(), Changed, "mix two runs");

        rerun.replace(true).write_shards(folder.path("a"), records("new", count)).await.unwrap();
        assert_eq!(read().await.unwrap(), vec!["new"; count]);
        assert_eq!(folder.names().len(), count / 2 + 1, "{:?}", folder.names());
    }
}

#[tokio::test]
async fn tfrecord_shards_of_several_compressions_are_never_read_together() {
    let folder = Folder::new();
    let write = async |compression, run: &'static str| {
        let writer = tfrecord::Writer::new().shard_records(1).compression(compression);
        writer.write_shards(folder.path("a"), Dataset::once(run).repeat(2)).await
    };
    let read =
        |pattern| Dataset::list_files(folder.path(pattern)).flat_map(tfrecord::read).to_vec();
    write(Compression::None, "plain").await.unwrap();
    fs::remove_file(folder.path(".manifest-a.tfrecord.json")).unwrap();
    write(Compression::Gzip, "gzip").await.unwrap();
    write(Compression::Zstd, "zstd").await.unwrap();
    for (pattern, run) in [("a-*", "zstd"), ("*.tfrecord", "plain"), ("*.gz", "gzip")] {
        assert_eq!(read(pattern).await.unwrap(), [run; 2]);
    }
    assert_error(&read("*.tfrecord{,.gz}").await.unwrap_err(), Changed, "mix two runs");

    let stopped = failing(0..3, 2).map(|n| n.to_string());
    tfrecord::Writer::new()
        .shard_records(1)
        .write_shards(folder.path("a"), stopped)
        .await
        .unwrap_err();
    assert_error(&write(Compression::Gzip, "").await.unwrap_err(), InvalidInput, "replace(true)");
}

#[tokio::test]
async fn a_stem_is_literal() {
    for stem in ["a[1]*", "sub/", ".hidden", "a-00000", "é {x,y}"] {
        let folder = Folder::new();
        lines(1).write_shards(folder.path(stem), Dataset::range(0..3)).await.unwrap();
        let writer = lines(1).replace(true);
        let shards = writer.write_shards(folder.path(stem), Dataset::range(7..8)).await.unwrap();
        let folder_of_shards = std::path::Path::new(shards[0].path()).parent().unwrap();
        assert_eq!(fs::read_dir(folder_of_shards).unwrap().count(), 2, "{stem}");
    }
}

#[tokio::test]
async fn the_shards_of_a_slow_stream_appear_as_it_goes() {
    let (folder, (mut sender, receiver)) =
        (Folder::new(), mpsc::channel::<tensorfeed::Result<i64>>(0));
    let writer = lines(2);
    let sending = async {
        for n in 0..3 {
            sender.send(Ok(n)).await.unwrap();
        }
        until("the first shard appears", || folder.path("a-00000.jsonl").exists()).await;
        assert_error(&folder.numbers("a-*").await.unwrap_err(), InvalidInput, "still running");
        drop(sender);
    };
    tokio::join!(writer.write_shards(folder.path("a"), receiver), sending).0.unwrap();
    assert_eq!(folder.numbers("a-*").await.unwrap(), [0, 1, 2]);
}
