//! Typed results, beyond what TensorFlow's cases cover.

use std::collections::{BTreeMap, HashMap};

use tensorfeed::{
    bytes::Bytes,
    example::{
        Example, FixedLen, Padded, Partition, RaggedFeature, Schema, SequenceExample,
        SequenceSchema, VarLen,
    },
    ndarray::{Array1, Array2, array},
    prelude::*,
};

fn point(index: i64) -> Bytes {
    Example::new().with("x", [index as f32, 0.5]).with("label", index).encode()
}

#[tokio::test]
async fn a_schema_parses_the_batches_of_a_pipeline() {
    let schema = Schema::new((FixedLen::<f32>::new("x").shape(2), FixedLen::<i64>::new("label")));
    let records = Dataset::range(0..3).map(point).batch(2);
    let batches = records.try_par_map(2, move |records| schema.parse_batch(&records));
    let batches: Vec<(Array2<f32>, Array1<i64>)> = batches.to_vec().await.unwrap();
    assert_eq!(
        batches,
        [(array![[0.0, 0.5], [1.0, 0.5]], array![0, 1]), (array![[2.0, 0.5]], array![2])]
    );
}

#[test]
fn groups_of_specs_give_groups_of_results() {
    let label = || FixedLen::<i64>::new("label");
    let schema = Schema::new((
        vec![label(), FixedLen::new("other").default(-1)],
        [label(), label()],
        BTreeMap::from([("features", FixedLen::<f32>::new("x").shape(vec![1, 2]))]),
        HashMap::from([(7, (label(), ()))]),
        (Some(label()), None::<FixedLen<f32>>),
    ));
    let (list, pair, sorted, hashed, optional) = schema.parse(&point(3)).unwrap();
    assert_eq!((list, pair, optional), (vec![3, -1], [3, 3], (Some(3), None)));
    assert_eq!(sorted["features"], array![[3.0, 0.5]].into_dyn());
    assert_eq!(hashed[&7], (3, ()));
    let (list, ..) = schema.parse_batch(&[point(1), point(2)]).unwrap();
    assert_eq!(list, [array![1, 2], array![-1, -1]]);
}

#[test]
fn bytes_share_a_bytes_record_and_are_copied_from_any_other() {
    let record =
        Example::new().with("one", vec![7_u8; 20_000]).with("many", ["a", "", "é"]).encode();
    let schema = Schema::new((FixedLen::<Bytes>::new("one"), RaggedFeature::<Bytes>::new("many")));
    let inside = |value: &Bytes| record.as_ptr_range().contains(&value.as_ptr());
    let (one, many) = schema.parse(&record).unwrap();
    assert!(one.len() == 20_000 && inside(&one) && inside(&many[2]));
    assert!(inside(&schema.parse_batch(&[&record]).unwrap().0[0]));
    let (copy, _) = schema.parse(&record[..]).unwrap();
    assert!(copy == one && !inside(&copy));
    let text = Schema::new(Padded::<String>::new("many")).parse(&record.to_vec()).unwrap();
    assert_eq!(text.to_vec(), ["a", "", "é"]);
}

#[test]
fn keys_may_move_come_and_go_between_records() {
    let keys = ["a", "b", "label/1", "label/2", "a long key, number 1", "a long key, number 2"];
    let present = |record: usize, key: usize| record >> key & 1 == 1;
    // Concatenated messages merge, so this writes the keys in a different order each time.
    let record = |record: usize| -> Vec<u8> {
        let order = (0..keys.len()).map(|key| (key + record / 2) % keys.len());
        let entry =
            |key: usize| Example::new().with(keys[key], (10 * record + key) as i64).encode();
        order.filter(|&key| present(record, key)).flat_map(entry).collect()
    };
    let records: Vec<_> = (0..64).map(record).collect();
    let schema = Schema::new([1, 2, 5].map(|key| FixedLen::<i64>::new(keys[key]).default(-1)));
    let column = |key| {
        Array1::from_shape_fn(
            64,
            |row| if present(row, key) { (10 * row + key) as i64 } else { -1 },
        )
    };
    assert_eq!(schema.parse_batch(&records).unwrap(), [1, 2, 5].map(column));
}

#[test]
fn records_may_have_thousands_of_keys() {
    let record = (0..5_000).map(|key| (format!("{key:04}"), key)).collect::<Example>().encode();
    let schema = Schema::new(["0000", "4999"].map(FixedLen::<i64>::new));
    assert_eq!(
        schema.parse_batch(&[&record, &record]).unwrap(),
        [array![0, 0], array![4999, 4999]]
    );
}

#[test]
fn padding_to_a_length_gives_one_shape_and_the_true_lengths() {
    let records = [vec![1, 2, 3, 4], vec![]].map(|ids| Example::new().with("ids", ids).encode());
    let schema =
        Schema::new(Padded::<i64>::new("ids").shape(2).pad_to(3).pad_value(9).with_lengths());
    let first = array![[1, 2], [3, 4], [9, 9]];
    assert_eq!(schema.parse(&records[0]).unwrap(), (first, 2));
    let (ids, lengths) = schema.parse_batch(&records).unwrap();
    assert_eq!(ids, array![[[1, 2], [3, 4], [9, 9]], [[9, 9], [9, 9], [9, 9]]]);
    assert_eq!(lengths, array![2, 0]);
}

#[test]
fn partitions_nest_outermost_first() {
    let example = Example::new().with("v", [1, 2, 3, 4, 5, 6]).with("inner", [0, 3, 3]);
    let records = [example.with("outer", [0, 2]).encode(), Example::new().encode()];
    let partitions =
        [Partition::row_starts("outer"), Partition::uniform(2), Partition::value_row_ids("inner")];
    let schema = Schema::new(RaggedFeature::<i64>::new("v").shape(2).partitions(partitions));
    let batch = schema.parse_batch(&records).unwrap();
    let splits = [vec![0, 2, 2], vec![0, 2, 2], vec![0, 2, 4], vec![0, 1, 1, 1, 3]];
    assert_eq!((batch.nested_row_splits(), batch.inner_shape()), (&splits[..], &[2][..]));
    assert_eq!(schema.parse(&records[0]).unwrap().nested_row_splits(), &splits[1..]);
}

#[test]
fn each_step_of_a_feature_list_has_its_own_partition() {
    let record = SequenceExample::new()
        .with_list("words", [vec![1, 2, 3], vec![4]])
        .with_list("lengths", [vec![2, 1], vec![0, 1]])
        .encode();
    let spec = RaggedFeature::<i64>::new("words").partitions([Partition::row_lengths("lengths")]);
    let ((), batch) = SequenceSchema::new((), spec).parse_batch(&[&record, &record]).unwrap();
    let splits = [vec![0, 2, 4], vec![0, 2, 4, 6, 8], vec![0, 2, 3, 3, 4, 6, 7, 7, 8]];
    assert_eq!(batch.nested_row_splits(), splits);
}

#[test]
fn an_empty_batch_gives_empty_arrays() {
    let lists =
        (Padded::<f32>::new("a").shape(3), VarLen::<i64>::new("b"), RaggedFeature::<i64>::new("c"));
    let schema = SequenceSchema::new(lists.clone(), lists);
    let (context, lists) = schema.parse_batch(&[[0; 0]; 0]).unwrap();
    assert_eq!((context.0.shape(), context.1.shape()), (&[0, 0, 3][..], &[0, 0][..]));
    assert_eq!((lists.0.shape(), lists.1.shape()), (&[0, 0, 3][..], &[0, 0, 0][..]));
    assert!(context.2.is_empty() && lists.2.is_empty());
}
