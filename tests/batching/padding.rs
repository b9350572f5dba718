use std::collections::BTreeMap;

use futures::executor::block_on;
use proptest::{collection::vec, prelude::*};
use tensorfeed::{
    Batch, ErrorKind, PadValue, Padding,
    bytes::Bytes,
    ndarray::{Array1, Array2, ArrayD, Axis, Slice, arr0, array},
    prelude::*,
    tensor::CollatePadded,
};

use crate::fails;

fn padded<T: CollatePadded + Clone + Sync>(items: Vec<T>, padding: Padding) -> Dataset<T::Batch> {
    Dataset::from_items(items).padded_batch(Batch::new(usize::MAX).padding(padding))
}

fn batch_of<T: CollatePadded + Clone + Sync>(items: Vec<T>, padding: Padding) -> T::Batch {
    block_on(padded(items, padding).to_vec()).unwrap().remove(0)
}

proptest! {
    #[test]
    fn each_element_lies_in_the_corner_of_its_padding(
        shapes in (1usize..4).prop_flat_map(|rank| vec(vec(0usize..4, rank), 1..4)),
        multiple in 1usize..4,
        transposed: bool,
    ) {
        let mut numbers = 0..;
        let mut array = |shape: &Vec<usize>| {
            let array = ArrayD::from_shape_simple_fn(&shape[..], || numbers.next().unwrap());
            if transposed { array.reversed_axes() } else { array }
        };
        let items: Vec<_> = shapes.iter().map(&mut array).collect();
        let longest = |axis| items.iter().map(|item| item.shape()[axis]).max().unwrap();
        let mut shape: Vec<_> = [items.len()].into_iter().chain((0..items[0].ndim()).map(longest)).collect();
        shape[1] = shape[1].next_multiple_of(multiple);
        let mut expected = ArrayD::from_elem(shape, -1);
        for (mut row, item) in expected.axis_iter_mut(Axis(0)).zip(&items) {
            row.slice_each_axis_mut(|axis| Slice::from(..item.len_of(axis.axis))).assign(item);
        }
        prop_assert_eq!(batch_of(items, Padding::multiple_of([multiple]).pad_value(-1)), expected);
    }
}

#[test]
fn a_fixed_shape_may_leave_axes_open() {
    let items = vec![array![[1], [2]], array![[3, 4]]];
    let expected = array![[[1, 0, 0], [2, 0, 0]], [[3, 4, 0], [0, 0, 0]]];
    assert_eq!(batch_of(items.clone(), Padding::fixed([None, Some(3)])), expected);
    assert_eq!(batch_of(items, Padding::fixed([3])).dim(), (2, 3, 2));
    assert_eq!(batch_of(vec![Vec::<u8>::new()], Padding::fixed([0])).dim(), (1, 0));
}

#[test]
fn each_field_may_have_its_own_shape_and_value() {
    let element = |len| {
        let map = BTreeMap::from([("a", vec![1; len]), ("b", vec![2; len])]);
        (vec![0.5; len], (map, vec!["w"; len]), len, arr0(true))
    };
    let inner = Padding::longest()
        .field(0, Padding::longest().field("b", Padding::fixed([3]).pad_value(9)))
        .field(1, Padding::longest().pad_value("<pad>"));
    let padding = Padding::multiple_of([4]).pad_value(-1).field(1, inner);
    let (floats, (map, words), lengths, flags) = batch_of(vec![element(1), element(2)], padding);
    assert_eq!(floats, array![[0.5, -1.0, -1.0, -1.0], [0.5, 0.5, -1.0, -1.0]]);
    assert_eq!(map["a"], array![[1, 0], [1, 1]]);
    assert_eq!(map["b"], array![[2, 9, 9], [2, 2, 9]]);
    assert_eq!(words, array![["w", "<pad>"], ["w", "w"]]);
    assert_eq!((lengths, flags), (array![1, 2], array![true, true]));
}

#[test]
fn every_kind_of_value_pads() {
    fn pad<T: Clone + Send + Sync + 'static>(padding: Padding) -> T {
        let items = vec![Vec::<T>::new()];
        let batch: Array2<T> = batch_of(items, padding);
        batch[[0, 0]].clone()
    }
    let one = || Padding::fixed([1]);
    assert!(!pad::<bool>(one()));
    assert!(pad::<bool>(one().pad_value(true)));
    assert_eq!(pad::<String>(one()), "");
    assert_eq!(pad::<Bytes>(one().pad_value("x")), "x");
    assert_eq!(pad::<u64>(one().pad_value(u64::MAX)), u64::MAX);
    assert_eq!(pad::<f32>(one().pad_value(0.1)), 0.1);
    assert_eq!(pad::<f32>(one().pad_value(f64::NEG_INFINITY)), f32::NEG_INFINITY);
    assert!(pad::<f64>(one().pad_value(f32::NAN)).is_nan());
    assert_eq!(pad::<(u8, char)>(one().pad_value(PadValue::custom((1u8, 'x')))), (1, 'x'));
}

#[tokio::test]
async fn lengths_come_with_each_padded_field() {
    let items = [(vec![1], array![[1, 2], [3, 4]], 7), (vec![2, 3], Array2::zeros((0, 2)), 8)];
    let mut batches = Dataset::from_items(items).padded_batch_with_lengths(2);
    let (tokens, frames, labels) = batches.try_next().await.unwrap().unwrap();
    assert_eq!(tokens, (array![[1, 0], [2, 3]], array![1, 2]));
    assert_eq!((frames.0.dim(), frames.1), ((2, 2, 2), array![2, 0]));
    assert_eq!(labels, array![7, 8]);
}

#[tokio::test]
async fn data_that_cannot_be_padded_is_a_bad_element() {
    let bad = ErrorKind::BadElement;
    let long = padded(vec![(0, vec![1]), (0, vec![1; 5])], Padding::fixed([4]));
    fails(long, bad, &["padded_batch", "field `1`", "element 1", "[5]", "padded to 4"]).await;
    let ranks = vec![ArrayD::<u8>::zeros(vec![2]), ArrayD::zeros(vec![2, 1])];
    fails(padded(ranks, Padding::longest()), bad, &["[2]", "[2, 1]"]).await;
    for huge in [Padding::fixed([usize::MAX]), Padding::multiple_of([usize::MAX / 2])] {
        fails(padded(vec![vec![1]; 3], huge), bad, &["does not fit in memory"]).await;
    }
}

#[tokio::test]
async fn a_padding_that_does_not_suit_the_elements_ends_the_pass() {
    let longest = Padding::longest;
    for (padding, words) in [
        (longest().pad_value(-1), &["field `0`", "-1", "`u8`"][..]),
        (longest().pad_value(0.5), &["0.5", "`u8`"]),
        (longest().field(1, longest().pad_value(1e300)), &["field `1`", "`f32`"]),
        (longest().field(2, longest()), &["`2`", r#"["0", "1"]"#]),
        (longest().field(0, longest().field("x", longest())), &["`x`", "no fields"]),
        (Padding::fixed([2, 2]), &["2 axes", "have 1"]),
    ] {
        let items = vec![(vec![1u8], Array1::<f32>::zeros(1))];
        fails(padded(items, padding), ErrorKind::InvalidInput, words).await;
    }
    fails(padded(vec![vec!['a']], longest()), ErrorKind::InvalidInput, &["PadValue::custom"]).await;
}

#[test]
fn the_description_holds_the_whole_padding_in_one_order() {
    let describe = |padding| format!("{:?}", padded(vec![(vec![1], vec![2])], padding));
    let (first, second) =
        (Padding::multiple_of([8]).pad_value("é"), Padding::longest().pad_value(0.5));
    let whole = || Padding::fixed([Some(3), None]).pad_value(-1);
    let text = describe(whole().field(0, first.clone()).field(1, second.clone()));
    assert_eq!(text, describe(whole().field(1, second).field(0, first)));
    let expected = r#"shape=[3, longest, ..], pad=-1, 0=(shape=[8n, ..], pad="\xc3\xa9"), 1=(shape=[..], pad=0.5))"#;
    assert!(text.contains(expected), "{text}");
}
