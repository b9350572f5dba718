//! `shuffle_rows`, and the runs that `rebatch` copies.

use std::collections::{BTreeMap, HashMap, HashSet};

use tensorfeed::{
    Batch, ErrorKind, Packing, collate,
    ndarray::{Array1, Array2, Array3, Ix2, array},
    prelude::*,
    tensor::{Packed, Ragged, Sparse},
};

use crate::{fails, outcomes, with_gaps};

async fn shuffled(len: i64, incoming: usize, buffer: usize, size: usize) -> Vec<Vec<i64>> {
    let batches = Dataset::range(0..len).chunks(incoming).shuffle_rows(buffer, size, 7);
    batches.to_vec().await.unwrap()
}

#[tokio::test]
async fn each_block_is_permuted_whatever_the_incoming_batches() {
    let expected = shuffled(100, 1, 22, 6).await;
    assert_eq!(Vec::from_iter(expected.iter().map(Vec::len)), [[6; 16].as_slice(), &[4]].concat());
    for (block, first) in expected.concat().chunks_mut(24).zip((0..).step_by(24)) {
        assert!(!block.is_sorted());
        block.sort_unstable();
        assert_eq!(block, Vec::from_iter(first..100.min(first + 24)));
    }
    for incoming in [5, 6, 24, 25, 49, 1_000] {
        assert_eq!(shuffled(100, incoming, 22, 6).await, expected, "{incoming}");
    }
    assert!(shuffled(100, 7, usize::MAX, 10).await[0].iter().any(|&row| row >= 50));
    assert_eq!(shuffled(0, 7, 10, 3).await.len(), 0);
}

#[tokio::test]
async fn every_order_of_a_block_is_equally_likely() {
    let blocks = Dataset::range(0..4 * 12_000).map(|n| n % 4).chunks(7).shuffle_rows(4, 4, 1);
    let mut counts = HashMap::<_, i32>::new();
    for order in blocks.to_vec().await.unwrap() {
        *counts.entry(order).or_default() += 1;
    }
    assert_eq!(counts.len(), 24);
    assert!(counts.values().all(|count| (count - 500).abs() < 90), "{counts:?}");
}

#[tokio::test]
async fn the_order_follows_the_seed_the_epoch_and_the_shard() {
    let build = |rank, seed| {
        let own = Dataset::range(0..80).shard(2, rank).map(|n| n / 2);
        own.chunks(9).shuffle_rows(40, 40, seed)
    };
    let mut orders = HashSet::new();
    for dataset in [build(0, 1), build(0, 1).epoch(1), build(0, 2), build(1, 1)] {
        assert!(orders.insert(dataset.to_vec().await.unwrap()));
    }
    assert!(orders.contains(&build(0, 1).to_vec().await.unwrap()));
}

#[tokio::test]
async fn drop_remainder_drops_only_a_short_last_batch() {
    for (len, kept) in [(2, 0), (12, 12), (13, 12), (17, 15)] {
        let size = Batch::new(3).drop_remainder();
        let batches = Dataset::range(0..len).chunks(5).shuffle_rows(6, size, 7).to_vec().await;
        assert_eq!(batches.unwrap().concat(), shuffled(len, 5, 6, 3).await.concat()[..kept]);
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Example {
    pixels: Array2<i64>,
    words: Vec<i64>,
    name: String,
}

#[derive(Debug, PartialEq)]
struct Examples {
    pixels: Array3<i64>,
    words: Ragged<i64>,
    name: Vec<String>,
}

collate!(Example <=> Examples { pixels, words, name });

type Nested = (Example, BTreeMap<&'static str, (i64, Array1<i64>)>, Sparse<i64>);

fn nested(n: i64) -> Nested {
    let example = Example {
        pixels: array![[n, 1], [2, -n]],
        words: vec![n; n as usize % 3],
        name: n.to_string(),
    };
    let sparse = Sparse::new(array![[n % 5]], vec![n], vec![5]).unwrap();
    (example, BTreeMap::from([("a", (n, array![n, n])), ("b", (-n, array![]))]), sparse)
}

#[tokio::test]
async fn the_fields_of_a_row_stay_together() {
    let order = Dataset::from_items(shuffled(50, 1, 20, 4).await.concat());
    let expected = order.map(nested).batch(4).to_vec().await.unwrap();
    for incoming in [3, 20, 47] {
        let batches = Dataset::range(0..50).map(nested).batch(incoming).shuffle_rows(20, 4, 7);
        assert_eq!(batches.to_vec().await.unwrap(), expected, "{incoming}");
    }
}

#[tokio::test]
async fn rebatch_gives_what_batch_would_for_any_two_sizes() {
    for size in [1, 3, 4, 12, usize::MAX] {
        let expected = Dataset::range(0..29).map(nested).batch(size).to_vec().await.unwrap();
        for incoming in [1, 2, 4, 5, 13, 29] {
            let batches = Dataset::range(0..29).map(nested).batch(incoming).rebatch(size);
            assert_eq!(batches.to_vec().await.unwrap(), expected, "{incoming} to {size}");
        }
    }
    let packed = || Dataset::range(0..20).map(|n| vec![n; 3]).pack(Packing::concatenated(4));
    let expected: Vec<Packed<i64, Ix2>> = packed().batch(4).to_vec().await.unwrap();
    assert_eq!(packed().batch(7).rebatch(4).to_vec().await.unwrap(), expected);
}

#[tokio::test]
async fn arrays_of_any_layout_come_out_contiguous() {
    let turned = || Dataset::once(array![[1, 3, 5], [2, 4, 6]].reversed_axes());
    for size in [2, 3] {
        let batches = turned().rebatch(size).to_vec().await.unwrap();
        let values = batches.iter().flat_map(|batch| batch.as_slice().unwrap());
        assert_eq!(Vec::from_iter(values.copied()), [1, 2, 3, 4, 5, 6]);
    }
}

#[tokio::test]
async fn values_that_cannot_be_cloned_are_moved() {
    struct Handle(i64);
    let batches = || Dataset::range(0..9).map(|n| (array![n], Box::new(Handle(n))));
    let columns = || {
        batches().chunks(4).map(|rows| {
            let (numbers, handles): (Vec<_>, Vec<_>) =
                rows.into_iter().map(|(row, handle)| ([row[0]], handle)).unzip();
            (Array2::from(numbers), handles)
        })
    };
    for dataset in [columns().rebatch(3), columns().shuffle_rows(6, 3, 1)] {
        let pairs = dataset.unbatch().map(|(row, handle)| (row[0], handle.0)).to_vec().await;
        let mut pairs = pairs.unwrap();
        pairs.sort_unstable();
        assert_eq!(pairs, Vec::from_iter((0..9).zip(0..9)));
    }
}

#[tokio::test]
async fn errors_pass_at_once_and_name_the_stage() {
    let gaps = with_gaps([Some(vec![1]), None, Some(vec![1, 1])]).shuffle_rows(3, 3, 1);
    assert_eq!(outcomes(gaps).await, [None, Some(vec![1, 1, 1])]);

    let uneven = Dataset::once((vec![1, 2], vec![1])).shuffle_rows(4, 2, 1);
    let error = fails(uneven, ErrorKind::BadElement, &["`0` has 2, `1` has 1"]).await;
    assert_eq!(error.stage(), Some("shuffle_rows"));

    let widths = || Dataset::from_items([(array![[1, 2]],), (array![[3]],)]);
    let words = ["field `0`", "[2]", "[1]"];
    let error = fails(widths().shuffle_rows(4, 2, 1), ErrorKind::BadElement, &words).await;
    assert_eq!(error.stage(), Some("shuffle_rows"));
    let error = fails(widths().rebatch(2), ErrorKind::BadElement, &words).await;
    assert_eq!(error.stage(), Some("rebatch"));
}

#[tokio::test]
async fn absurdly_many_rows_of_no_width_are_a_bad_element() {
    let hollow = || Dataset::once(Array2::<f32>::zeros((1 << 60, 0)));
    for dataset in [hollow().rebatch(8), hollow().shuffle_rows(usize::MAX, 8, 1)] {
        fails(dataset, ErrorKind::BadElement, &["does not fit in memory"]).await;
    }
}

#[tokio::test]
async fn a_batch_that_is_mended_before_a_resume_gives_no_wrong_rows() {
    let build = |is_mended: bool| {
        let batch = move |n: i64| {
            let labels =
                Array1::from_iter((5 * n..5 * n + 5).skip(usize::from(n == 1 && !is_mended)));
            (Array2::from_shape_fn((5, 1), |(row, _)| 5 * n + row as i64), labels)
        };
        Dataset::range(0..6).map(batch).rebatch(3).ignore_errors().shuffle(8, 1)
    };
    let mut running = build(false);
    let mut seen = running.try_next().await.unwrap().unwrap().1.to_vec();
    let mut resumed = build(true).resume(&crate::observe::save(&running)).await.unwrap();
    let error = loop {
        match resumed.try_next().await {
            Ok(batch) => seen.extend(batch.expect("a refusal").1),
            Err(error) => break error,
        }
    };
    assert_eq!(error.kind(), ErrorKind::Checkpoint, "{error}");
    assert_eq!(HashSet::<&i64>::from_iter(&seen).len(), seen.len());
}

#[test]
#[should_panic(expected = "remove the timeout")]
fn a_timeout_is_refused() {
    let size = Batch::new(2).timeout(std::time::Duration::from_secs(1));
    let _ = Dataset::range(0..4).chunks(2).shuffle_rows(4, size, 1);
}
