use futures::executor::block_on;
use proptest::{collection::vec, prelude::*};
use tensorfeed::{
    Batch, ErrorKind, Overlong, Packing, Padding,
    ndarray::{Array1, array},
    prelude::*,
    tensor::Packed,
};

use crate::{fails, outcomes};

/// Sequences of these lengths, whose tokens count up from 1 across them all.
fn sequences(lengths: &[usize]) -> Vec<Vec<i32>> {
    let mut tokens = 1..;
    lengths.iter().map(|&len| tokens.by_ref().take(len).collect()).collect()
}

fn packed(lengths: &[usize], packing: Packing) -> Dataset<Packed<i32>> {
    Dataset::from_items(sequences(lengths)).pack(packing)
}

async fn tokens(lengths: &[usize], packing: Packing) -> Vec<Option<Array1<i32>>> {
    outcomes(packed(lengths, packing).map(|row| row.tokens)).await
}

#[tokio::test]
async fn concatenated_rows_cut_sequences_into_segments() {
    let packing = Packing::concatenated(4).pad_value(-1);
    let batch = packed(&[3, 0, 6, 1], packing.clone()).batch(3).to_vec().await.unwrap().remove(0);
    assert_eq!(batch.tokens, array![[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, -1, -1]]);
    assert_eq!(batch.segment_ids, array![[1, 1, 1, 2], [1, 1, 1, 1], [1, 2, 0, 0]]);
    assert_eq!(batch.positions, array![[0, 1, 2, 0], [0, 1, 2, 3], [0, 0, 0, 0]]);
    assert_eq!(tokens(&[3, 6], packing.clone().drop_remainder()).await.len(), 2);
    assert_eq!(tokens(&[3, 5], packing.drop_remainder()).await.len(), 2);
}

#[tokio::test]
async fn an_overlong_sequence_is_treated_as_named() {
    let run = |overlong| tokens(&[1, 4, 1], Packing::whole(3, overlong));
    let (first, long) = (Some(array![1, 0, 0]), Some(array![2, 3, 4]));
    assert_eq!(run(Overlong::Split).await, [first.clone(), long.clone(), Some(array![5, 6, 0])]);
    assert_eq!(run(Overlong::Truncate).await, [first, long, Some(array![6, 0, 0])]);
    assert_eq!(run(Overlong::Drop).await, [Some(array![1, 6, 0])]);
    assert_eq!(run(Overlong::Error).await, [None, Some(array![1, 6, 0])]);
    let strict = packed(&[4], Packing::whole(3, Overlong::Error));
    fails(strict, ErrorKind::BadElement, &["pack", "4 tokens", "holds 3"]).await;
}

#[tokio::test]
async fn more_open_rows_fill_the_gaps() {
    let packing = Packing::whole(4, Overlong::Error);
    assert_eq!(tokens(&[3, 2, 1, 2], packing.clone()).await.len(), 3);
    let rows = tokens(&[3, 2, 1, 2], packing.open_rows(2)).await;
    assert_eq!(rows, [Some(array![1, 2, 3, 6]), Some(array![4, 5, 7, 8])]);
}

#[tokio::test]
async fn the_best_fit_keeps_the_larger_gap_for_a_later_sequence() {
    let packing = Packing::whole(4, Overlong::Error).open_rows(2);
    assert_eq!(tokens(&[2, 3, 1, 2], packing.clone()).await.len(), 3);
    let rows = tokens(&[2, 3, 1, 2], packing.best_fit()).await;
    assert_eq!(rows, [Some(array![1, 2, 7, 8]), Some(array![3, 4, 5, 6])]);
}

#[tokio::test]
async fn the_stats_count_overlong_sequences() {
    for (packing, counts, shown) in [
        (Packing::whole(3, Overlong::Split), (2, 0), "2 overlong cut"),
        (Packing::whole(3, Overlong::Truncate), (2, 0), "2 overlong cut"),
        (Packing::whole(3, Overlong::Drop), (0, 2), "2 overlong dropped"),
        (Packing::whole(3, Overlong::Error), (0, 0), "2 failed"),
        (Packing::concatenated(3), (0, 0), "packed_batch"),
    ] {
        let batches = Dataset::from_items(sequences(&[3, 4, 0, 9, 1])).packed_batch(packing, 2);
        outcomes(batches.clone()).await;
        let stats = batches.stats();
        assert_eq!((stats.cut_sequences(), stats.dropped_sequences()), counts);
        assert!(stats.to_string().contains(shown), "{stats}");
    }
}

#[tokio::test]
async fn arrays_pack_as_vectors_do_and_batches_come_apart_again() {
    let packing = Packing::concatenated(4);
    let rows = packed(&[3, 6], packing.clone()).to_vec().await.unwrap();
    let arrays = Dataset::from_items(sequences(&[3, 6])).map(Array1::from_vec).pack(packing);
    let batches = arrays.padded_batch(Batch::new(2).padding(Padding::longest().pad_value(-1)));
    assert_eq!(batches.unbatch().to_vec().await.unwrap(), rows);
}

#[tokio::test]
async fn a_pad_token_or_a_length_that_cannot_be_is_an_error() {
    let bytes = Dataset::once(vec![1u8]).pack(Packing::concatenated(2).pad_value(256));
    fails(bytes, ErrorKind::InvalidInput, &["256", "`u8`"]).await;
    fails(packed(&[1], Packing::concatenated(usize::MAX)), ErrorKind::BadElement, &["memory"])
        .await;
}

proptest! {
    #[test]
    fn segments_are_the_sequences_each_once(
        lengths in vec(0usize..12, 0..20),
        len in 1usize..8,
        open_rows in 1usize..4,
        best_fit: bool,
    ) {
        let packing = Packing::whole(len, Overlong::Split).open_rows(open_rows);
        let packing = if best_fit { packing.best_fit() } else { packing };
        let mut segments = Vec::new();
        for row in block_on(packed(&lengths, packing).to_vec()).unwrap() {
            prop_assert_eq!(row.tokens.len(), len);
            let mut start = 0;
            for (id, run) in (1..).zip(row.segment_ids.to_vec().chunk_by(i64::eq)) {
                let range = start..start + run.len();
                start = range.end;
                let tokens = row.tokens.to_vec()[range.clone()].to_vec();
                if run[0] == 0 {
                    prop_assert!(range.end == len && tokens.iter().all(|&token| token == 0));
                    continue;
                }
                prop_assert_eq!(run[0], id);
                prop_assert_eq!(&row.positions.to_vec()[range], &Vec::from_iter(0..run.len() as i64));
                segments.push(tokens);
            }
        }
        segments.sort();
        let all = sequences(&lengths);
        prop_assert_eq!(segments, all.iter().flat_map(|tokens| tokens.chunks(len)).collect::<Vec<_>>());
    }
}
