//! A real store that dies in the middle of an epoch.

use std::{net::TcpListener, path::Path, process::Stdio, time::Duration};

use tensorfeed::{prelude::*, tfrecord};
use tokio::process::{Child, Command};

use crate::{records, server::s3_settings, write};

fn minio(folder: &Path, address: &str) -> Child {
    (Command::new("minio").args(["server", "--address", address, "--certs-dir"]))
        .args([folder.join("certs"), folder.join("data")])
        .envs([("MINIO_ROOT_USER", "testkey"), ("MINIO_ROOT_PASSWORD", "testsecret")])
        .envs(["MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"].map(|name| (name, "off")))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .expect("minio on PATH")
}

#[tokio::test]
#[ignore = "needs minio on PATH"]
async fn minio_is_killed_and_restarted() {
    let folder = tempfile::tempdir().unwrap();
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    // MinIO takes a folder that it finds at its start for a bucket.
    std::fs::create_dir_all(folder.path().join("data/bucket")).unwrap();
    let mut server = minio(folder.path(), &address);

    let settings = s3_settings(&format!("http://{address}")).read_ahead_bytes(2 << 20);
    let storage = settings.clone().build().unwrap();
    let shards: Vec<_> = (0..4).map(|seed| records(seed, 200)).collect();
    for (at, shard) in shards.iter().enumerate() {
        write(storage.file(format!("s3://bucket/{at}")), shard).await;
    }

    let mut epoch = storage.list_files("s3://bucket/*").interleave(2, tfrecord::read);
    let mut seen = Vec::new();
    while seen.len() < 50 {
        seen.push(epoch.try_next().await.unwrap().unwrap());
    }
    server.kill().await.unwrap();
    // The epoch runs into the outage while another reader waits it out for a second.
    let impatient = settings.retry_for(Duration::from_secs(1)).build().unwrap();
    let restart = async {
        assert!(impatient.list_files("s3://bucket/*").to_vec().await.is_err());
        minio(folder.path(), &address)
    };
    let (rest, _server) = tokio::join!(epoch.to_vec(), restart);
    seen.extend(rest.unwrap());

    let expected = (0..800).map(|at| &shards[at / 400 * 2 + at % 2][at % 400 / 2]);
    assert!(seen.iter().eq(expected));
}
