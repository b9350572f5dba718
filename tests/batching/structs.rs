use tensorfeed::{
    Batch, ErrorKind, Padding, collate,
    ndarray::{Array1, Array2, Array3, array},
    prelude::*,
    tensor::Ragged,
};
use tokio::sync::oneshot;

use crate::fails;

#[derive(Clone, Debug, PartialEq)]
struct Label {
    r#type: u8,
}

#[derive(Clone, Debug, PartialEq)]
struct Labels {
    r#type: Array1<u8>,
}

collate!(Label <=> Labels { r#type });

// Some of the names are also those of the macro's own variables.
#[derive(Clone, Debug, PartialEq)]
struct Sample {
    item: Array2<f32>,
    items: Vec<i64>,
    at: [f32; 2],
    row: Array1<u8>,
    index: Label,
    name: String,
}

#[derive(Clone, Debug, PartialEq)]
struct Samples {
    item: Array3<f32>,
    items: Array2<i64>,
    at: Array2<f32>,
    row: Ragged<u8>,
    index: Labels,
    name: Vec<String>,
}

collate!(Sample <=> Samples { item, items, at, row, index, name });

fn sample(n: u8, len: usize) -> Sample {
    Sample {
        item: array![[n.into()]],
        items: vec![n.into(); len],
        at: [n.into(), 0.0],
        row: Array1::from_elem(usize::from(n), n),
        index: Label { r#type: n },
        name: n.to_string(),
    }
}

fn samples() -> Samples {
    Samples {
        item: array![[[1.0]], [[2.0]]],
        items: array![[1, 1], [2, 2]],
        at: array![[1.0, 0.0], [2.0, 0.0]],
        row: Ragged::from_iter([vec![1], vec![2, 2]]),
        index: Labels { r#type: array![1, 2] },
        name: vec!["1".into(), "2".into()],
    }
}

#[tokio::test]
async fn a_struct_is_joined_and_taken_apart() {
    let elements = [sample(1, 2), sample(2, 2)];
    let batches = Dataset::from_items(elements.clone()).batch(2);
    assert_eq!(batches.clone().to_vec().await.unwrap(), [samples()]);
    assert_eq!(batches.clone().unbatch().to_vec().await.unwrap(), elements);
    assert_eq!(batches.rebatch(1).rebatch(2).to_vec().await.unwrap(), [samples()]);
    assert_eq!(Dataset::from_slices(samples()).to_vec().await.unwrap(), elements);
}

#[tokio::test]
async fn fields_are_padded_and_named_in_errors() {
    let uneven = Dataset::from_items([sample(1, 1), sample(2, 2)]);
    fails(uneven.clone().batch(2), ErrorKind::BadElement, &["field `items`", "[1]", "[2]"]).await;

    let padded = |name| {
        let padding = Padding::longest().field(name, Padding::fixed([3]).pad_value(-1));
        uneven.clone().padded_batch(Batch::new(2).padding(padding))
    };
    assert_eq!(padded("items").to_vec().await.unwrap()[0].items, array![[1, -1, -1], [2, 2, -1]]);
    fails(padded("itmes"), ErrorKind::InvalidInput, &["`itmes`", "\"items\""]).await;
}

#[tokio::test]
async fn a_batch_struct_that_does_not_fit_its_element_is_an_error() {
    let short = Samples { name: vec![], ..samples() };
    fails(Dataset::from_slices(short), ErrorKind::InvalidInput, &["`name` has 0"]).await;
    let wide = Samples { at: Array2::zeros((2, 3)), ..samples() };
    let words = ["field `at`", "3 values", "holds 2"];
    fails(Dataset::from_slices(wide.clone()), ErrorKind::InvalidInput, &words).await;
    fails(Dataset::once(wide).unbatch(), ErrorKind::BadElement, &words).await;
}

#[tokio::test]
async fn any_field_passes_through_and_lengths_follow_from_the_type() {
    struct Request {
        tokens: Vec<u32>,
        reply: oneshot::Sender<i64>,
    }
    struct Requests {
        tokens: (Array2<u32>, Array1<i64>),
        reply: Vec<oneshot::Sender<i64>>,
    }
    collate!(Request => Requests { tokens, reply });

    let (reply, answer) = oneshot::channel();
    let requests = futures::stream::iter([Request { tokens: vec![4, 5], reply }]);
    let mut batch =
        Dataset::from_stream(requests).padded_batch(8).try_next().await.unwrap().unwrap();
    batch.reply.remove(0).send(batch.tokens.1[0]).unwrap();
    assert_eq!(answer.await, Ok(2));
}

mod shapes {
    #[derive(Clone, Debug, PartialEq)]
    pub(super) struct Point<T, const N: usize> {
        pub(super) coordinates: [T; N],
        pub(super) name: Vec<u8>,
    }

    pub(super) struct Tagged<T> {
        pub(super) value: T,
    }
}

#[derive(Clone)]
struct Points<T, const N: usize> {
    coordinates: Array2<T>,
    name: Vec<Vec<u8>>,
}

struct Tags<V> {
    value: V,
}

collate!(impl[T: Clone + Send + Sync + 'static, const N: usize]
    shapes::Point<T, N> <=> self::Points<T, N> { coordinates, name });
collate!(crate::structs::shapes::Tagged<Vec<u8>> => Tags<Ragged<u8>> { value });

#[tokio::test]
async fn generic_structs_and_paths_are_joined_and_taken_apart() {
    let points = [1.0, 3.0].map(|x| shapes::Point { coordinates: [x, x + 1.0], name: vec![7] });
    let batches = Dataset::from_items(points.clone()).batch(2);
    let batch = batches.clone().to_vec().await.unwrap().remove(0);
    assert_eq!(batch.coordinates, array![[1.0, 2.0], [3.0, 4.0]]);
    assert_eq!(batches.unbatch().to_vec().await.unwrap(), points);

    let tagged = Dataset::from_items([vec![1u8, 2], vec![3]]).map(|value| shapes::Tagged { value });
    assert_eq!(tagged.batch(2).to_vec().await.unwrap()[0].value.row_splits(), [0, 2, 3]);
}
