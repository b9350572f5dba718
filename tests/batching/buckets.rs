use tensorfeed::{
    Buckets, ErrorKind, Padding,
    ndarray::{Array1, Array2, array},
    prelude::*,
};

use crate::{fails, outcomes};

/// For each length, that many copies of it.
fn bucketed(lengths: &[usize], buckets: Buckets) -> Dataset<Array2<usize>> {
    let rows = Dataset::from_items(lengths.to_vec()).map(|len| Array1::from_elem(len, len));
    rows.bucket_by_sequence_length(buckets, |row| row.len())
}

#[tokio::test]
async fn full_buckets_come_at_once_and_the_rest_shortest_first() {
    let buckets = Buckets::new([2, 4], [3, 2, 2]);
    let lengths = [4, 2, 1, 3, 0, 2];
    let full = array![[2, 2, 0], [3, 3, 3]];
    let all = [full.clone(), array![[1], [0]], array![[2, 2]], array![[4, 4, 4, 4]]];
    assert_eq!(bucketed(&lengths, buckets.clone()).to_vec().await.unwrap(), all);
    assert_eq!(bucketed(&lengths, buckets.drop_remainder()).to_vec().await.unwrap(), [full]);
}

#[tokio::test]
async fn padding_to_the_boundary_stops_one_short_of_it() {
    let buckets = Buckets::new([3, 5], [1, 1, 1]).pad_to_boundary();
    let batches = bucketed(&[1, 3], buckets.clone().padding(Padding::longest().pad_value(9)));
    assert_eq!(batches.to_vec().await.unwrap(), [array![[1, 9]], array![[3, 3, 3, 9]]]);

    let padding =
        Padding::multiple_of([4]).field(1, Padding::fixed([1])).field(2, Padding::longest());
    let fields = Dataset::once((vec![1], vec![2], array![[3]]));
    let mut batches = fields.bucket_by_sequence_length(buckets.padding(padding), |x| x.0.len());
    let expected = (array![[1, 0, 0, 0]], array![[2]], array![[[3], [0]]]);
    assert_eq!(batches.try_next().await.unwrap(), Some(expected));
}

#[tokio::test]
async fn the_last_bucket_has_no_boundary_to_pad_to() {
    let buckets = Buckets::new([2], [1, 2]).pad_to_boundary().drop_remainder();
    let batches = bucketed(&[5, 1, 2, 1, 3], buckets.clone());
    assert_eq!(outcomes(batches).await, [Some(array![[1]]), None, Some(array![[1]]), None]);
    let words = ["bucket_by_sequence_length", "length of 2 or more"];
    fails(bucketed(&[2], buckets), ErrorKind::BadElement, &words).await;
}

#[tokio::test]
async fn without_padding_shapes_must_be_equal() {
    let batches = bucketed(&[1, 1, 2, 3], Buckets::new([2], [2, 2]).no_padding());
    assert_eq!(outcomes(batches).await, [Some(array![[1], [1]]), None]);
}
