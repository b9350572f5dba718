//! pyarrow, the webdataset package and TensorFlow read our shards, in `read_back.py`.

use std::process::Command;

use tensorfeed::{
    Compression,
    example::Example,
    jsonl, parquet,
    prelude::*,
    tfrecord,
    webdataset::{self, Sample},
};

use crate::{Folder, parquet::row};

#[tokio::test]
#[ignore = "needs TENSORFEED_PYTHON"]
async fn other_tools_read_what_we_write() {
    let (folder, numbers) = (Folder::new(), || Dataset::range(0..3000));
    for (stem, compression) in
        [("plain", Compression::None), ("gzip", Compression::Gzip), ("zstd", Compression::Zstd)]
    {
        let stem = folder.path(stem);
        let writer = parquet::Writer::new().compression(compression).row_group_bytes(20_000);
        let shards =
            writer.shard_records(1100).write_shards(&stem, numbers().map(row)).await.unwrap();
        let tables = Dataset::from_files(shards).flat_map(parquet::read);
        parquet::Writer::new().write(stem.with_extension("tables"), tables).await.unwrap();

        let rows = numbers().map(|n| serde_json::json!({"n": n, "text": "é\n"}));
        let writer = jsonl::Writer::new().compression(compression).shard_records(1100);
        writer.write_shards(&stem, rows).await.unwrap();

        let key = |n: i64| format!("{}/{n}", ["a", "é", &"long".repeat(40)][n as usize % 3]);
        let sample = move |n: i64| {
            Sample::new(key(n)).with("cls", n.to_string()).with("a.bin", vec![255; n as usize])
        };
        let writer = webdataset::Writer::new().compression(compression).shard_records(1100);
        writer.write_shards(&stem, numbers().map(sample)).await.unwrap();

        let examples = numbers().map(|n| Example::new().with("n", n).encode());
        let writer = tfrecord::Writer::new().compression(compression).shard_records(1100);
        writer.write_or_resume(&stem, examples).await.unwrap();
    }
    parquet::Writer::new().write(folder.path("empty"), numbers().take(0).map(row)).await.unwrap();

    let python = std::env::var_os("TENSORFEED_PYTHON").expect("set TENSORFEED_PYTHON");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/writing/read_back.py");
    let output = Command::new(python).arg(script).arg(folder.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
