//! What gets written.

use tensorfeed::{
    bytes::Bytes,
    example::{Example, ExampleView, Feature, FeatureView, SequenceExample, SequenceExampleView},
    ndarray::array,
};

#[test]
fn bytes_do_not_depend_on_the_order_of_insertion() {
    let forwards = Example::new().with("a", 1).with("b", 0.5).with("c", "hi");
    let backwards = Example::new().with("c", "hi").with("b", 9).with("b", 0.5).with("a", 1);
    assert_eq!(forwards, backwards);
    let expected: &[u8] = b"\x0a\x28\
        \x0a\x0a\x0a\x01a\x12\x05\x1a\x03\x0a\x01\x01\
        \x0a\x0d\x0a\x01b\x12\x08\x12\x06\x0a\x04\0\0\0\x3f\
        \x0a\x0b\x0a\x01c\x12\x06\x0a\x04\x0a\x02hi";
    assert_eq!(backwards.encode(), expected);
}

/// TensorFlow's parser refuses an entry that lacks either field.
#[test]
fn an_empty_key_or_list_is_still_written() {
    let record = SequenceExample::new().with_list("", [0; 0]).encode();
    assert_eq!(record, &b"\x0a\x00\x12\x06\x0a\x04\x0a\x00\x12\x00"[..]);
}

#[test]
fn values_and_containers_convert() {
    let ints = Feature::ints([1, 3, 2, 4]);
    let matrix = array![[1_i64, 2], [3, 4]];
    assert_eq!(Feature::from(matrix.t()), ints);
    assert_eq!(Feature::from(&matrix.reversed_axes()), ints);
    assert_eq!(Feature::from(vec![1_u32, 3, 2, 4]), ints);
    assert_eq!(Feature::from(&[1_i32, 3, 2, 4][..]), ints);
    assert_eq!(Feature::from(true), Feature::ints([1]));
    assert_eq!(Feature::from(array![0.5_f32]), Feature::from(0.5));

    let one = Feature::bytes(["ab"]);
    assert_eq!(Feature::from(b"ab"), one);
    assert_eq!(Feature::from(vec![b'a', b'b']), one);
    assert_eq!(Feature::from(array![[b'a'], [b'b']]), one);
    assert_eq!(Feature::from(Bytes::from("ab")), one);
    assert_eq!(Feature::from(&String::from("ab")), one);
    assert_eq!(Feature::from(["a", "b"]), Feature::bytes([b"a", b"b"]));
}

#[test]
fn a_record_can_be_read_changed_and_written() {
    let record = Example::from_iter([("keep", 1), ("drop", 2)]).encode();
    let mut example = Example::from(&ExampleView::new(&record).unwrap());
    assert_eq!(example.remove("drop"), Some(Feature::ints([2])));
    assert_eq!(example.remove("drop"), None);
    example.insert("new", "text");
    assert_eq!(format!("{example:?}"), r#"{"keep": Ints([1]), "new": Bytes([b"text"])}"#);
}

#[test]
fn a_view_shows_context_and_lists() {
    let frames = array![[1.0_f32, 2.0], [3.0, 4.0]];
    let example = SequenceExample::new().with_context("id", "a").with_list("frames", frames.rows());
    let record = example.encode();
    let view = SequenceExampleView::new(&record).unwrap();
    assert_eq!(view.context().bytes("id"), Some(&[&b"a"[..]][..]));
    assert_eq!((view.context().ints("id"), view.context().floats("none")), (None, None));
    assert_eq!(format!("{:?}", view.context().get("id")), r#"Some(Bytes([b"a"]))"#);
    let steps = [FeatureView::Floats(vec![1.0, 2.0]), FeatureView::Floats(vec![3.0, 4.0])];
    assert_eq!(view.lists().collect::<Vec<_>>(), [("frames", &steps[..])]);
    assert_eq!(SequenceExample::from(&view), example);
    assert_eq!(&ExampleView::new(&record).unwrap(), view.context());
}
