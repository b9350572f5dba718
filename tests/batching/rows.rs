//! `from_slices`, `unbatch` and `rebatch`.

use std::collections::{BTreeMap, HashMap};

use tensorfeed::{
    Batch, Cardinality, ErrorKind,
    ndarray::{Array1, Array2, ArrayD, arr0, array, s},
    prelude::*,
    tensor::Ragged,
};

use crate::{fails, outcomes};

#[tokio::test]
async fn nested_data_is_sliced_and_unbatched_alike() {
    let map = HashMap::from([("a", array![1, 2]), ("b", array![3, 4])]);
    let ragged = Ragged::from_iter([vec![], vec![8, 9]]);
    let data = (array![[1, 3], [2, 4]].reversed_axes(), (vec!["x", "y"], map), [0.5, 1.5], ragged);
    let expected = [
        (array![1, 2], ("x", HashMap::from([("a", 1), ("b", 3)])), 0.5, vec![]),
        (array![3, 4], ("y", HashMap::from([("a", 2), ("b", 4)])), 1.5, vec![8, 9]),
    ];
    let sliced = Dataset::from_slices(data.clone());
    assert_eq!(sliced.cardinality(), Cardinality::Exact(2));
    assert_eq!(sliced.to_vec().await.unwrap(), expected);
    assert_eq!(Dataset::once(data).unbatch().to_vec().await.unwrap(), expected);
}

#[tokio::test]
async fn unequal_lengths_are_an_error_that_names_each_field() {
    let data = (vec![1, 2], BTreeMap::from([("x", vec![1, 2]), ("y", vec![1])]));
    let words = ["field `1`", "`x` has 2, `y` has 1"];
    fails(Dataset::from_slices(data.clone()), ErrorKind::InvalidInput, &words).await;
    let error = fails(Dataset::once(data).unbatch(), ErrorKind::BadElement, &words).await;
    assert_eq!(error.stage(), Some("unbatch"));

    let batches = Dataset::from_items([(vec![1], vec![]), (vec![2], vec![3])]);
    assert_eq!(outcomes(batches.unbatch()).await, [None, Some((2, 3))]);
}

#[tokio::test]
async fn data_with_no_first_axis_is_an_error() {
    let invalid = ErrorKind::InvalidInput;
    fails(Dataset::from_slices(arr0(1).into_dyn()), invalid, &["shape []"]).await;
    fails(Dataset::from_slices(BTreeMap::<u8, Vec<u8>>::new()), invalid, &["no keys"]).await;
    let nested = Ragged::from_iter([[1]]).nest(vec![0, 1]).unwrap();
    fails(Dataset::from_slices(nested), invalid, &["2 ragged levels"]).await;
}

#[tokio::test]
async fn empty_axes_and_offset_buffers_give_the_right_rows() {
    let none = Dataset::from_slices(Array2::<u8>::zeros((0, 3)));
    assert_eq!(none.to_vec().await.unwrap().len(), 0);
    let hollow = Dataset::once(ArrayD::<u8>::zeros(vec![2, 0])).unbatch();
    assert_eq!(hollow.to_vec().await.unwrap(), vec![ArrayD::<u8>::zeros(vec![0]); 2]);
    let cut = |slice| Array1::from_iter(0..6).slice_move(slice);
    let parts = Dataset::range(0..3).map(move |n| cut([s![2..4], s![3..3], s![..;-3]][n as usize]));
    assert_eq!(parts.unbatch().to_vec().await.unwrap(), [2, 3, 5, 2]);
}

#[tokio::test]
async fn unbatch_moves_values_that_cannot_be_cloned() {
    struct Handle(i64);
    let handles = Dataset::range(0..3).map(Handle).chunks(2).unbatch();
    assert_eq!(handles.map(|handle| handle.0).to_vec().await.unwrap(), [0, 1, 2]);
}

#[tokio::test]
async fn rebatch_keeps_the_type_of_the_batch() {
    let batches = Dataset::from_items([(array![[1], [2]], vec![1, 2]), (array![[3]], vec![3])]);
    let whole = batches.clone().rebatch(5).to_vec().await.unwrap();
    assert_eq!(whole, [(array![[1], [2], [3]], vec![1, 2, 3])]);
    let full = batches.rebatch(Batch::new(2).drop_remainder()).to_vec().await.unwrap();
    assert_eq!(full, [(array![[1], [2]], vec![1, 2])]);
}
