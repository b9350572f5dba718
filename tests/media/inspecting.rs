//! The `inspect` example.

#[allow(dead_code)]
#[path = "../../examples/inspect.rs"]
mod program;

use std::{fs, io::Write};

use tensorfeed::{example::Example, prelude::*, tfrecord};

/// The lines printed, and then any error.
async fn inspect(name: &str, content: &[u8]) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut out) = (folder.path().join(name), Vec::new());
    fs::write(&path, content).unwrap();
    let error = program::inspect(path.into(), &mut out).await.err().map(|e| format!("error: {e}"));
    String::from_utf8(out).unwrap().lines().map(String::from).chain(error).collect()
}

fn gzip(content: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content).unwrap();
    encoder.finish().unwrap()
}

async fn records() -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("records");
    let example = Example::new().with("x", &[0.1f32, f32::NAN][..]).encode();
    tfrecord::write(&path, Dataset::from_items([example, b"\xFF"[..].into()])).await.unwrap();
    fs::read(path).unwrap()
}

#[tokio::test]
async fn each_format_is_found_with_or_without_its_name() {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, content) in [("a.cls", &b"7"[..]), ("a.jpg", b"\xFF")] {
        let mut header = tar::Header::new_gnu();
        header.set_size(1);
        tar.append_data(&mut header, name, content).unwrap();
    }
    let cases: [(_, &[u8], &[&str]); 4] = [
        ("a.tfrecord", &records().await, &[r#"{"x":[0.1,"NaN"]}"#, r#"{"base64":"/w=="}"#]),
        ("a.csv", b"z,a\n007,\"x\ny\"\n", &[r#"{"z":"007","a":"x\ny"}"#]),
        ("a.jsonl", b"{\"z\": 1, \"a\": null}\n[2]\n", &[r#"{"z":1,"a":null}"#, "[2]"]),
        (
            "a.tar",
            &tar.into_inner().unwrap(),
            &[r#"{"__key__":"a","cls":"7","jpg":{"base64":"/w=="}}"#],
        ),
    ];
    for (name, content, lines) in cases {
        assert_eq!(inspect(name, content).await, lines);
        assert_eq!(inspect("data", content).await, lines);
        assert_eq!(inspect("data", &gzip(content)).await, lines);
    }
    assert_eq!(inspect("a.csv", b"[id]\n1\n").await, [r#"{"[id]":"1"}"#]);
}

#[tokio::test]
async fn parquet_is_printed_or_its_feature_is_named() {
    let lines = inspect("data", include_bytes!("data/checksums.parquet")).await;
    if cfg!(feature = "parquet") {
        let expected = [
            r#"{"id":1,"x":0.5,"raw":"a"}"#,
            r#"{"id":2,"x":"NaN","raw":""}"#,
            r#"{"id":3,"x":null,"raw":{"base64":"/w=="}}"#,
        ];
        assert_eq!(lines, expected);
    } else {
        assert!(lines[0].starts_with("error") && lines[0].contains("--features parquet"));
    }
}

#[tokio::test]
async fn an_error_follows_the_good_records() {
    let records = records().await;
    let lines = inspect("data", &records[..records.len() - 1]).await;
    assert!(lines.len() == 2 && lines[1].contains("data, record 1"), "{lines:?}");
    let lines = inspect("data", &gzip(&records)[..12]).await;
    assert!(lines[0].starts_with("error"), "{lines:?}");
}
