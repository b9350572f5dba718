//! Packing of several aligned fields.

use futures::executor::block_on;
use ndarray::{Array1, Array2, Ix2, array, s};
use proptest::{collection::vec, prelude::*};
use tensorfeed::{ErrorKind, Overlong, Packing, prelude::*, tensor::Packed};

use crate::{fails, outcomes};

#[derive(Clone)]
struct Dialogue<T> {
    tokens: Vec<T>,
    labels: Array1<i64>,
    mask: Vec<bool>,
}

#[derive(Debug)]
struct Dialogues<T> {
    tokens: Packed<T, Ix2>,
    labels: Array2<i64>,
    mask: Array2<bool>,
}

tensorfeed::packable!(impl[T: Clone + Send + Sync + 'static] Dialogue<T> => Dialogues<T> { tokens, labels, mask });

fn dialogues() -> Dataset<Dialogue<u32>> {
    Dataset::from_items([
        Dialogue {
            tokens: vec![1, 2, 3],
            labels: array![3, 2, 1].slice_move(s![..;-1]),
            mask: vec![false, true, true],
        },
        Dialogue { tokens: vec![4, 5], labels: array![4, 5], mask: vec![false, true] },
    ])
}

#[tokio::test]
async fn a_struct_is_cut_at_the_same_places_and_each_field_has_its_pad_value() {
    let packing =
        Packing::concatenated(4).field_pad_value("tokens", 9).field_pad_value("labels", -100);
    let batch = dialogues().packed_batch(packing, 2).to_vec().await.unwrap().remove(0);
    assert_eq!(batch.tokens.tokens, array![[1, 2, 3, 4], [5, 9, 9, 9]]);
    assert_eq!(batch.tokens.segment_ids, array![[1, 1, 1, 2], [1, 0, 0, 0]]);
    assert_eq!(batch.tokens.positions, array![[0, 1, 2, 0], [0, 0, 0, 0]]);
    assert_eq!(batch.labels, array![[1, 2, 3, 4], [5, -100, -100, -100]]);
    assert_eq!(batch.mask, array![[false, true, true, false], [true, false, false, false]]);

    let truncated = dialogues().packed_batch(Packing::whole(2, Overlong::Truncate), 2);
    assert_eq!(truncated.to_vec().await.unwrap()[0].labels, array![[1, 2], [4, 5]]);
}

#[tokio::test]
async fn a_pad_value_that_has_no_field_or_does_not_fit_it_ends_the_pass() {
    let (row, kind) = (|| Packing::concatenated(4), ErrorKind::InvalidInput);
    fails(
        dialogues().packed_batch(row().field_pad_value("label", 1), 2),
        kind,
        &["`label`", "labels"],
    )
    .await;
    fails(dialogues().packed_batch(row().pad_value(7), 2), kind, &["field `mask`", "`bool`"]).await;
    fails(Dataset::once(vec![1]).pack(row().field_pad_value(0, 1)), kind, &["no fields"]).await;
}

#[tokio::test]
async fn fields_of_unequal_length_are_a_bad_element() {
    let pairs =
        Dataset::from_items([(vec![1], vec![1]), (vec![2, 2], vec![2]), (vec![3], vec![3])]);
    let batches = pairs.packed_batch(Packing::concatenated(2), 1);
    assert_eq!(outcomes(batches.clone()).await, [None, Some((array![[1, 3]], array![[1, 3]]))]);
    fails(batches, ErrorKind::BadElement, &["pack", "number of tokens", "`0` has 2", "`1` has 1"])
        .await;
}

proptest! {
    #[test]
    fn each_field_of_a_tuple_is_packed_as_it_would_be_alone(
        sequences in vec(vec(1u8..9, 0..12), 0..20),
        len in 1usize..8,
        mode in 0..5usize,
    ) {
        let whole = |overlong| Packing::whole(len, overlong).open_rows(2);
        let packing = match mode {
            0 => Packing::concatenated(len),
            1 => whole(Overlong::Split),
            2 => whole(Overlong::Split).best_fit(),
            3 => whole(Overlong::Truncate),
            _ => whole(Overlong::Drop),
        };
        let source = Dataset::from_items(sequences);
        let alone = source.clone().packed_batch_with_segments(packing.clone(), 3).map(|rows| {
            let weights = rows.tokens.mapv(|token| if token == 0 { -1.0 } else { f32::from(token) });
            (rows, weights)
        });
        let pairs = source.map(|tokens| (tokens.clone(), Array1::from_iter(tokens).mapv(f32::from)));
        let together = pairs.packed_batch_with_segments(packing.field_pad_value(1, -1), 3);
        prop_assert_eq!(block_on(together.to_vec()).unwrap(), block_on(alone.to_vec()).unwrap());
    }
}
