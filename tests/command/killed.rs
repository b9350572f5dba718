//! A conversion that is killed at random moments, and run again.

use std::{process::Stdio, time::Duration};

use rand::RngExt;
use tensorfeed::{ErrorKind, files, prelude::*, storage::Storage};

use crate::Folder;

const SHARDS: usize = 60;
const KILLS: usize = 6;

async fn assert_survives_kills(root: &str) {
    let (folder, unchecked) =
        (Folder::new(), Storage::builder().ignore_manifests().build().unwrap());
    folder.put_numbers("in.jsonl", SHARDS * 100);
    for to in ["tfrecord", "parquet", "jsonl --compression zstd", "tar"] {
        let stem = format!("{root}/{}", &to[..3]);
        let convert = |run| format!("convert in.jsonl {stem}/{run} --shard-records 100 --to {to}");
        let pattern = format!("{stem}/killed-*");
        let (mut kept, mut interrupted) = (Vec::new(), 0);
        for _ in 0..KILLS {
            let mut child =
                folder.command(&convert("killed")).stdout(Stdio::null()).spawn().unwrap();
            let (shards, delay) =
                (rand::rng().random_range(0..5), rand::rng().random_range(0..8000));
            let list =
                || async { unchecked.list_files(&pattern).to_vec().await.unwrap_or_default() };
            while list().await.len() <= kept.len() + shards && child.try_wait().unwrap().is_none() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            tokio::time::sleep(Duration::from_micros(delay)).await;
            child.kill().unwrap();
            child.wait().unwrap();

            match Dataset::list_files(&pattern).to_vec().await {
                Ok(whole) => assert_eq!(whole.len(), SHARDS),
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
                    interrupted += 1;
                }
            }
            // The last shard may have appeared just before its progress was stored.
            kept = list().await;
            kept.pop();
        }
        assert!(interrupted > 0, "{to}: no kill came in time");

        assert_eq!(folder.lines(&convert("killed")).len(), SHARDS);
        for shard in kept {
            files::load(shard).await.expect("a shard that was whole is not written again");
        }
        folder.lines(&convert("unbroken"));
        let [killed, unbroken] =
            ["killed", "unbroken"].map(|run| folder.lines(&format!("cat {stem}/{run}-*")));
        assert!(killed.len() == SHARDS * 100 && killed == unbroken, "{to}");
    }
}

#[tokio::test]
async fn a_write_to_disk_never_reads_as_whole_and_goes_on() {
    let folder = Folder::new();
    assert_survives_kills(folder.path("out").to_str().unwrap()).await;
}

#[tokio::test]
#[ignore = "needs MinIO: run under .ci/servers"]
async fn a_write_to_a_bucket_never_reads_as_whole_and_goes_on() {
    let bucket = std::env::var("TENSORFEED_TEST_S3").expect("TENSORFEED_TEST_S3");
    assert_survives_kills(&format!("{bucket}/killed-writes")).await;
}
