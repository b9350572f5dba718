//! CSV files from other projects, against what Python's reader finds in them.

use std::path::PathBuf;

use serde_json::{Value, json};
use tensorfeed::{csv::Reader, prelude::*};

#[tokio::test]
#[ignore = "needs the real files in TENSORFEED_REAL"]
async fn every_csv_file_matches_the_manifest() {
    let root = PathBuf::from(std::env::var_os("TENSORFEED_REAL").expect("TENSORFEED_REAL"));
    let manifest = tensorfeed::jsonl::read::<Value>(root.join("manifest.jsonl"));
    let entries = manifest.filter(|entry| entry["format"] == "csv").to_vec().await.unwrap();
    assert!(!entries.is_empty());
    for entry in entries {
        let (path, facts) = (entry["path"].as_str().unwrap(), &entry["facts"]);
        let reader =
            if facts["header"].is_null() { Reader::new().header(false) } else { Reader::new() };
        let rows = reader.read(root.join(path)).to_vec().await.unwrap();
        let values: Vec<Vec<_>> = rows.iter().map(|row| row.values().collect()).collect();
        assert_eq!(json!(rows[0].names()), facts["header"], "{path}");
        assert_eq!(json!(values), facts["rows"], "{path}");
    }
}
