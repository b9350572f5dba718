//! Errors say what was found, what was asked for and where.

use std::{collections::HashMap, fmt::Debug};

use tensorfeed::{
    ErrorKind, Result,
    bytes::Bytes,
    example::{
        Example, FixedLen, Padded, Partition, RaggedFeature, Schema, SequenceExample,
        SequenceSchema, SparseFeature,
    },
};

fn record(ids: &[i64]) -> Bytes {
    Example::new().with("ids", ids).with("name", b"\xff").encode()
}

#[track_caller]
fn assert_says(result: Result<impl Debug>, parts: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BadElement);
    for part in parts {
        assert!(error.to_string().contains(part), "no {part:?} in: {error}");
    }
}

#[test]
fn a_wrong_length_gives_the_place_the_key_both_counts_and_the_keys_present() {
    let schema = Schema::new(FixedLen::<i64>::new("ids").shape(2));
    let error = schema.parse_batch(&[record(&[1, 2]), record(&[1, 2, 3])]).unwrap_err();
    assert_eq!(error.record(), Some(1));
    assert_eq!(
        error.to_string(),
        "record 1: in a batch of 2, feature \"ids\" holds 3 int64 values, but the schema asks for \
         2 int64 values. Give the schema the type and shape that were written. The record has the \
         features \"ids\" (3 int64 values), \"name\" (1 bytes value)"
    );
    assert_eq!(schema.parse(&record(&[1])).unwrap_err().record(), None);
}

#[test]
fn a_wrong_type_gives_both_types_and_counts() {
    let parsed = Schema::new(FixedLen::<f32>::new("ids").shape(2)).parse(&record(&[1, 2, 3]));
    assert_says(parsed, &["holds 3 int64 values", "asks for 2 float values"]);
    let parsed = Schema::new(FixedLen::<String>::new("name")).parse(&record(&[]));
    assert_says(parsed, &["\"name\" holds bytes that are not UTF-8", "ask for `Bytes`"]);
}

#[test]
fn a_misspelt_key_gives_the_keys_present() {
    let parts = ["\"idz\" is missing", "\"ids\" (1 int64 value), \"name\""];
    assert_says(Schema::new(FixedLen::<i64>::new("idz")).parse(&record(&[1])), &parts);
    assert_says(Schema::new(Padded::<i64>::new("idz")).parse(&record(&[1])), &parts);
}

#[test]
fn the_list_of_keys_is_bounded() {
    let wide: Example = (0..500).map(|key| (format!("{key:03}").repeat(1_000), key)).collect();
    let error =
        Schema::new(FixedLen::<i64>::new("x")).parse(&wide.encode()).unwrap_err().to_string();
    assert!(error.len() < 6_000 && error.ends_with("and more"), "{error}");
}

#[test]
fn a_feature_list_names_its_step_or_the_schema_that_reads_it() {
    let record = SequenceExample::new().with_list("words", [vec![1], vec![2, 3]]).encode();
    let parsed = SequenceSchema::new((), Padded::<i64>::new("words")).parse(&record);
    assert_says(parsed, &["step 1 of feature list \"words\" holds 2 int64 values"]);
    let parsed = Schema::new(Padded::<i64>::new("words")).parse(&record);
    assert_says(parsed, &["for a `SequenceSchema` the feature lists \"words\" (2 steps)"]);
}

#[test]
fn another_format_shows_how_it_starts() {
    let parsed = Schema::new(FixedLen::<i64>::new("x")).parse_batch(&[&b""[..], b"not a message"]);
    assert_says(parsed, &["record 1", "starts with \"not a message\" is not a tf.train.Example"]);
}

#[test]
fn a_sequence_is_never_cut_to_fit() {
    let parsed = Schema::new(Padded::<i64>::new("ids").pad_to(2)).parse(&record(&[1, 2, 3]));
    assert_says(parsed, &["has 3 steps, but `pad_to` allows 2"]);
}

#[test]
fn a_shape_too_large_for_memory_is_an_error() {
    let parsed = Schema::new(FixedLen::<i64>::new("ids").shape(usize::MAX / 4)).parse(&record(&[]));
    assert_says(parsed, &["does not fit in memory"]);
    let schema = Schema::new(Padded::<i64>::new("ids").shape(8).pad_to(usize::MAX / 4));
    assert_says(schema.parse_batch(&[[0; 0]; 0]), &["does not fit in memory"]);
}

/// The totals agree, so only a check of each record notices.
#[test]
fn indices_and_partitions_are_checked_in_each_record() {
    let record = |v: &[i64], i: &[i64]| Example::new().with("v", v).with("i", i).encode();
    let records = [record(&[1, 2], &[1]), record(&[3], &[1, 1])];
    let parsed = Schema::new(SparseFeature::<i64>::new("v", [("i", 5)])).parse_batch(&records);
    assert_says(parsed, &["record 0", "\"i\" has 1 indices for the 2 values of \"v\""]);

    let divide = |partition, i: &[i64]| {
        let schema = Schema::new(RaggedFeature::<i64>::new("v").partitions([partition]));
        schema.parse_batch(&[record(&[], &[]), record(&[1, 2], i)])
    };
    assert_says(divide(Partition::row_lengths("i"), &[1]), &["record 1", "its rows hold 1"]);
    assert_says(divide(Partition::row_lengths("i"), &[2, -1, 1]), &["row 1 would run from 2 to 1"]);
    assert_says(divide(Partition::row_splits("i"), &[1, 2]), &["starts at 1"]);
    assert_says(divide(Partition::row_limits("i"), &[3]), &["from 0 to 3"]);
    assert_says(divide(Partition::value_row_ids("i"), &[1, 0]), &["out of order"]);
    assert_says(divide(Partition::value_row_ids("i"), &[0]), &["has 1 row ids"]);
    assert_says(divide(Partition::uniform(3), &[]), &["2 items to divide into rows of 3"]);
    assert_says(divide(Partition::value_row_ids("i"), &[0, 70_000]), &["skip 69999 rows"]);
    let raised = divide(Partition::value_row_ids_with_limit("i", 69_999), &[0, 70_000]);
    assert_eq!(raised.unwrap().row_splits(), [0, 0, 70_001]);
}

#[test]
fn a_partition_needs_a_step_for_each_step_of_its_values() {
    let schema = RaggedFeature::<i64>::new("v").partitions([Partition::row_lengths("n")]);
    let schema = SequenceSchema::new((), schema);
    let record = |n: &[i64]| {
        SequenceExample::new().with_list("v", [5, 6]).with_list("n", n.to_vec()).encode()
    };
    assert_says(schema.parse(&record(&[1])), &["\"n\" has 1 steps, but \"v\" has 2"]);
    let parsed = schema.parse_batch(&[record(&[1, 1]), record(&[1, 2])]);
    assert_says(parsed, &["record 1", "step 1 of feature list \"n\""]);
}

#[test]
fn a_hash_maps_order_does_not_choose_the_error() {
    let specs: HashMap<_, _> =
        (0..50).map(|key| (key, FixedLen::<i64>::new(format!("{key}")))).collect();
    assert_says(Schema::new(specs).parse(&record(&[])), &["feature \"0\" is missing"]);
}

#[test]
#[should_panic(expected = "has 3 values, but its shape holds 2")]
fn a_default_must_fill_its_shape() {
    _ = Schema::new(FixedLen::<i64>::new("x").default_values([1, 2, 3]).shape(2));
}

#[test]
#[should_panic(expected = "must hold at least one value")]
fn a_shape_of_zero_panics() {
    let _ = FixedLen::<i64>::new("x").shape([2, 0]);
}
