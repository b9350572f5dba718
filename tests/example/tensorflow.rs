//! TensorFlow parses what we write, and agrees on ragged layouts that the stored cases lack.

use std::{env, process::Command};

use serde_json::{Value as Json, json};
use tensorfeed::example::{Partition, RaggedFeature, SequenceExample, SequenceSchema};

#[test]
#[ignore = "needs TENSORFEED_PYTHON, a Python with TensorFlow"]
fn tensorflow_parses_what_we_write() {
    let record = SequenceExample::new()
        .with_context("", "no key")
        .with_context("ints", [i64::MIN, -1, 0, 300, i64::MAX])
        .with_context("floats", [0.5, -2.0])
        .with_context("empty", [0; 0])
        .with_list("none", [0; 0])
        .with_list("values", [vec![1, 2, 3, 4, 5, 6], vec![7, 8]])
        .with_list("rows", [vec![0, 3, 3], vec![1]])
        .encode();
    let python = env::var_os("TENSORFEED_PYTHON").expect("TENSORFEED_PYTHON");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/example/parse.py");
    let output = Command::new(python).args([script, &hex::encode(&record)]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    let partitions = [Partition::uniform(2), Partition::value_row_ids("rows")];
    let spec = RaggedFeature::<i64>::new("values").shape(2).partitions(partitions);
    let ((), nested) = SequenceSchema::new((), spec).parse(&record).unwrap();
    let expected = json!({
        "name": "no key",
        "ints": [i64::MIN, -1, 0, 300, i64::MAX],
        "floats": [0.5, -2.0],
        "empty": [],
        "none": [],
        "splits": nested.nested_row_splits(),
    });
    assert_eq!(serde_json::from_slice::<Json>(&output.stdout).unwrap(), expected);
}
