//! Ragged and sparse arrays, alone and in batches.

use tensorfeed::{
    ErrorKind,
    ndarray::{Array2, arr0, array},
    prelude::*,
    tensor::{Ragged, Sparse},
};

use crate::fails;

#[test]
fn nested_rows_with_an_inner_shape_become_dense() {
    let pairs =
        Ragged::new(array![[1, 3, 5], [2, 4, 6]].reversed_axes(), vec![0, 1, 1, 3]).unwrap();
    let ragged = pairs.nest(vec![0, 2, 2, 3]).unwrap();
    assert_eq!(ragged.row_lengths().collect::<Vec<_>>(), [2, 0, 1]);
    assert_eq!(ragged.rows().collect::<Vec<_>>(), [&[1, 2][..], &[], &[3, 4, 5, 6]]);
    let dense = ragged.to_dense(0).unwrap();
    assert_eq!(dense.shape(), [3, 2, 2, 2]);
    let rows = [[1, 2, 0, 0, 0, 0, 0, 0], [0; 8], [3, 4, 5, 6, 0, 0, 0, 0]];
    assert_eq!(dense.as_slice().unwrap(), rows.as_flattened());
    assert_eq!(Ragged::<u8>::default().to_dense(0).unwrap().shape(), [0, 0]);
}

#[test]
fn wrong_splits_are_refused() {
    for (splits, fault) in [
        (vec![], "there are none"),
        (vec![1, 2], "start at 1"),
        (vec![0, 3, 2], "fall from 3 to 2"),
        (vec![0, 1], "end at 1"),
    ] {
        let flat = Ragged::new(array![7, 8], splits.clone()).unwrap_err();
        let nested = Ragged::from_iter([[7], [8]]).nest(splits).unwrap_err();
        assert!(flat.to_string().contains(fault), "{flat}");
        assert_eq!(flat.to_string(), nested.to_string());
    }
    assert!(Ragged::new(arr0(1), vec![0]).is_err());
}

#[tokio::test]
async fn ragged_batches_keep_each_row_as_it_is() {
    let items = [(vec![1], array![[1, 2], [3, 4]], 7), (vec![], array![[5, 6]], 8)];
    let mut batches = Dataset::from_items(items).ragged_batch(2);
    let (tokens, frames, labels) = batches.try_next().await.unwrap().unwrap();
    assert_eq!(tokens, Ragged::from_iter([vec![1], vec![]]));
    assert_eq!(frames, Ragged::new(array![[1, 2], [3, 4], [5, 6]], vec![0, 2, 3]).unwrap());
    assert_eq!(labels, array![7, 8]);

    let widths = Dataset::from_items([array![[1]], array![[1, 2]]]).ragged_batch(2);
    fails(widths, ErrorKind::BadElement, &["ragged_batch", "[1, 1]", "[1, 2]"]).await;
    fails(Dataset::once(arr0(1)).ragged_batch(1), ErrorKind::BadElement, &["shape []"]).await;
}

#[tokio::test]
async fn a_batch_of_ragged_arrays_has_one_more_level() {
    let rows = Dataset::from_items([vec![1, 2], vec![], vec![3]]);
    let batch = rows.ragged_batch(2).batch(2).to_vec().await.unwrap().remove(0);
    assert_eq!(batch.nested_row_splits(), [vec![0, 2, 3], vec![0, 2, 2, 3]]);
    assert_eq!(batch.values(), [1, 2, 3]);
    let levels = Dataset::from_items([batch, Ragged::default()]).batch(2);
    fails(levels, ErrorKind::BadElement, &["2 ragged levels", "has 1"]).await;
}

#[test]
fn a_sparse_array_checks_its_indices_when_it_becomes_dense() {
    let fault = |indices: Array2<i64>, shape: &[usize]| {
        let sparse = Sparse::new(indices, vec![1, 2], shape.to_vec());
        sparse.and_then(|sparse| sparse.to_dense(0)).unwrap_err().to_string()
    };
    assert!(fault(array![[0]], &[3]).contains("[2, 1]"));
    assert!(fault(array![[0], [3]], &[3]).contains("index [3] is outside"));
    assert!(fault(array![[0], [-1]], &[3]).contains("index [-1] is outside"));
    assert!(fault(array![[1], [1]], &[3]).contains("more than one value"));
    assert!(fault(array![[0, 0], [0, 1]], &[usize::MAX, 2]).contains("does not fit in memory"));
}

#[tokio::test]
async fn sparse_arrays_gain_and_lose_an_axis() {
    let sparse =
        |indices, values: &[u8], len| Sparse::new(indices, values.to_vec(), vec![len]).unwrap();
    let items = [sparse(array![[2], [0]], &[7, 8], 3), sparse(Array2::zeros((0, 1)), &[], 1)];
    let batches = Dataset::from_items(items.clone()).batch(2);
    let dense = batches.clone().to_vec().await.unwrap()[0].to_dense(0).unwrap();
    assert_eq!(dense, array![[8, 0, 7], [0, 0, 0]].into_dyn());
    let rows = batches.unbatch().to_vec().await.unwrap();
    assert_eq!(rows, [items[0].clone(), sparse(Array2::zeros((0, 1)), &[], 3)]);

    let stray = Dataset::once(sparse(array![[4]], &[1], 2)).unbatch();
    fails(stray, ErrorKind::BadElement, &["index [4] is outside"]).await;
}
