//! Files from other projects, against what their own readers found in them.

use std::{collections::BTreeMap, path::PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tensorfeed::{
    example::{FeatureView, SequenceExampleView},
    prelude::*,
    tfrecord, webdataset,
};

/// The path and the facts of each file in this format.
fn manifest(format: &str) -> Vec<(PathBuf, Value)> {
    let folder = PathBuf::from(std::env::var_os("TENSORFEED_REAL").expect("set TENSORFEED_REAL"));
    let lines = std::fs::read_to_string(folder.join("manifest.jsonl")).unwrap();
    let files: Vec<_> = (lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()))
        .filter(|entry| entry["format"] == format)
        .map(|entry| (folder.join(entry["path"].as_str().unwrap()), entry["facts"].clone()))
        .collect();
    assert!(!files.is_empty());
    files
}

/// Counts and sums for one key, under the manifest's names.
#[derive(Default)]
struct Totals {
    kind: Option<&'static str>,
    numbers: BTreeMap<&'static str, f64>,
    int_sum: i128,
}

impl Totals {
    fn count(&mut self, name: &'static str, amount: usize) {
        *self.numbers.entry(name).or_default() += amount as f64;
    }

    fn add(&mut self, feature: &FeatureView<'_>) {
        let (kind, len) = match feature {
            FeatureView::Bytes(values) => {
                self.count("bytes", values.iter().map(|value| value.len()).sum());
                ("bytes", values.len())
            }
            FeatureView::Floats(values) => {
                let finite = values.iter().filter(|value| value.is_finite());
                *self.numbers.entry("sum").or_default() +=
                    finite.map(|&x| f64::from(x)).sum::<f64>();
                ("float", values.len())
            }
            FeatureView::Ints(values) => {
                self.int_sum += values.iter().map(|&x| i128::from(x)).sum::<i128>();
                ("int64", values.len())
            }
            _ => return self.count("kind_unset", 1),
        };
        self.kind = Some(kind);
        self.count("count", len);
        self.count("empty_list", usize::from(len == 0));
    }

    fn compare(&self, facts: &Value, place: &str) {
        assert_eq!(facts["type"], self.kind.unwrap_or("none"), "{place}");
        for (name, expected) in facts.as_object().unwrap() {
            let found = match name.as_str() {
                "type" | "non_finite" => continue,
                "sum" if facts.get("finite_sum").is_some() => continue,
                "sum" if self.kind == Some("int64") => self.int_sum as f64,
                name => {
                    self.numbers.get(name.trim_start_matches("finite_")).copied().unwrap_or(0.0)
                }
            };
            let expected = expected.as_f64().unwrap();
            let slack = if self.kind == Some("float") { expected.abs() * 1e-11 } else { 0.0 };
            assert!(
                (found - expected).abs() <= slack,
                "{place}: {name} is {found}, not {expected}"
            );
        }
    }
}

#[tokio::test]
#[ignore = "needs TENSORFEED_REAL"]
async fn tfrecord_files_match_the_manifest() {
    for (path, facts) in manifest("tfrecord") {
        let (name, records) = (path.display(), tfrecord::read(&path).to_vec().await.unwrap());
        assert_eq!(facts["records"], records.len(), "{name}");
        assert_eq!(facts["payload_bytes"], records.concat().len(), "{name}");
        assert_eq!(facts["sha256"], hex::encode(Sha256::digest(records.concat())), "{name}");
        if facts["kind"] == "other" {
            continue;
        }
        let [mut features, mut lists] = [(); 2].map(|()| BTreeMap::<&str, Totals>::new());
        for record in &records {
            let view = SequenceExampleView::new(record).unwrap();
            for (key, feature) in view.context().iter() {
                let totals = features.entry(key).or_default();
                totals.count("records_with_key", 1);
                totals.add(feature);
            }
            for (key, steps) in view.lists() {
                let totals = lists.entry(key).or_default();
                totals.count("records_with_key", 1);
                totals.count("steps", steps.len());
                steps.iter().for_each(|step| totals.add(step));
            }
        }
        for (part, found) in [("features", features), ("feature_lists", lists)] {
            assert_eq!(found.len(), facts[part].as_object().map_or(0, |keys| keys.len()), "{name}");
            for (key, totals) in found {
                totals.compare(&facts[part][key], &format!("{name}, {key}"));
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs TENSORFEED_REAL"]
async fn tar_files_match_the_manifest() {
    for (path, facts) in manifest("tar") {
        let samples = webdataset::read(&path).to_vec().await.unwrap();
        let keys: Vec<_> = samples.iter().map(|sample| sample.key()).collect();
        let sizes: Vec<BTreeMap<_, _>> = (samples.iter())
            .map(|sample| sample.iter().map(|(name, bytes)| (name, bytes.len())).collect())
            .collect();
        assert_eq!(facts["samples"], samples.len(), "{}", path.display());
        assert_eq!((&facts["keys"], &facts["field_bytes"]), (&json!(keys), &json!(sizes)));
    }
}
