use std::{
    collections::{BTreeMap, HashMap},
    panic::{self, Location},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use futures::Stream;
use tensorfeed::{
    Batch, Buckets, Cardinality, Error, ErrorKind, Packing, Padding,
    bytes::Bytes,
    ndarray::{Array, Array2, ArrayD, Axis, arr0, array, s, stack},
    prelude::*,
};

use crate::{fails, outcomes, with_gaps};

#[tokio::test]
async fn each_kind_of_field_becomes_its_batch() {
    let element = |n: u8| {
        let handles =
            (n.to_string(), Bytes::from(vec![n]), vec![n; n.into()], (n > 1).then_some(n));
        (f32::from(n), n > 1, [n, n + 10], arr0(n), array![[n, 0]], handles)
    };
    let batch = Dataset::from_items([1, 2]).map(element).batch(2).to_vec().await.unwrap().remove(0);
    assert_eq!(batch.0, array![1.0, 2.0]);
    assert_eq!(batch.1, array![false, true]);
    assert_eq!(batch.2, array![[1, 11], [2, 12]]);
    assert_eq!(batch.3, array![1, 2]);
    assert_eq!(batch.4, array![[[1, 0]], [[2, 0]]]);
    assert_eq!(batch.5.0, ["1", "2"]);
    assert_eq!(batch.5.1, [&[1][..], &[2]]);
    assert_eq!(batch.5.2, [vec![1], vec![2, 2]]);
    assert_eq!(batch.5.3, [None, Some(2)]);
}

#[tokio::test]
async fn closures_after_a_batch_of_literals_need_no_annotation() {
    let sums = Dataset::from_items([(1, 0.5), (2, 1.0)]).batch(2).map(|(x, y)| (x.sum(), y.len()));
    assert_eq!(sums.to_vec().await.unwrap(), [(3, 2)]);
}

#[tokio::test]
async fn arrays_are_stacked_in_logical_order_whatever_their_layout() {
    let base = Array::from_iter(0..24).into_shape_with_order((4, 6)).unwrap();
    let items = [
        base.clone().slice_move(s![1..3, ..2]),
        base.clone().slice_move(s![..2;-1, ..;3]),
        array![[1, 2], [3, 4]].reversed_axes(),
    ];
    let expected = stack(Axis(0), &items.each_ref().map(|item| item.view())).unwrap();
    let batch = Dataset::from_items(items).batch(3).to_vec().await.unwrap().remove(0);
    assert_eq!(batch, expected);
    assert!(batch.is_standard_layout());
}

#[tokio::test]
async fn high_ranks_and_empty_axes_are_stacked() {
    let deep = Dataset::once(Array::<u8, _>::zeros([1, 2, 1, 2, 0, 2])).batch(1);
    assert_eq!(deep.to_vec().await.unwrap()[0].shape(), [1, 1, 2, 1, 2, 0, 2]);
    let ranks = Dataset::from_items([ArrayD::<u8>::zeros(vec![2]), ArrayD::zeros(vec![2, 1])]);
    fails(ranks.batch(2), ErrorKind::BadElement, &["[2]", "[2, 1]"]).await;
}

#[tokio::test]
async fn unequal_shapes_name_the_field_and_both_shapes_and_the_pass_goes_on() {
    let element = |len| (0, HashMap::from([("image", Array2::<f32>::zeros((len, 3)))]));
    let batches = Dataset::from_items([2, 4, 1, 1]).map(element).batch(2);
    let words = ["field `1.image`", "[2, 3]", "[4, 3]", "padded_batch"];
    let error = fails(batches.clone(), ErrorKind::BadElement, &words).await;
    assert_eq!(error.stage(), Some("batch"));
    assert_eq!(outcomes(batches).await[1].as_ref().unwrap().1["image"].dim(), (2, 1, 3));
}

#[tokio::test]
async fn maps_are_joined_by_key_and_other_keys_are_an_error() {
    let map = |entries: &[(&'static str, i32)]| BTreeMap::from_iter(entries.to_vec());
    let first = map(&[("a", 1), ("c", 2)]);
    let batches = Dataset::from_items([first.clone(), map(&[("c", 4), ("a", 3)])]).batch(2);
    let expected = BTreeMap::from([("a", array![1, 3]), ("c", array![2, 4])]);
    assert_eq!(batches.to_vec().await.unwrap(), [expected]);

    for other in [&["a"][..], &["a", "b"], &["b", "c"], &["a", "b", "c"]] {
        let items = [first.clone(), other.iter().map(|&key| (key, 0)).collect()];
        let words = [r#"["a", "c"]"#, &format!("element 1 has {other:?}")];
        fails(Dataset::from_items(items).batch(2), ErrorKind::BadElement, &words).await;
    }
}

#[tokio::test]
async fn an_error_is_yielded_at_once_and_the_batch_fills_up() {
    let numbers = with_gaps((0..8).map(|n| (n != 2).then_some(n)));
    let expected = [None, Some(array![0, 1, 3, 4]), Some(array![5, 6, 7])];
    assert_eq!(outcomes(numbers.clone().batch(4)).await, expected);
    let columns = numbers.map(|n| array![n]).batch(4).map(|batch| batch.column(0).to_owned());
    assert_eq!(outcomes(columns).await, expected);
}

#[tokio::test]
async fn a_fatal_error_comes_after_the_full_batches_and_ends_the_pass() {
    let rows = Dataset::range(0..9).try_map(|n| match n {
        3 => Err(Error::new(ErrorKind::Io, "unplugged")),
        n => Ok(array![n]),
    });
    assert_eq!(outcomes(rows.batch(2)).await, [Some(array![[0], [1]]), None]);
}

#[tokio::test]
async fn the_cardinality_is_the_number_of_batches() {
    for (len, size) in (0..7).flat_map(|len| (1..4).map(move |size| (len, size))) {
        for batch in [Batch::new(size), Batch::new(size).drop_remainder()] {
            let batches = Dataset::range(0..len).map(|n| vec![n]).padded_batch(batch);
            let count = batches.clone().to_vec().await.unwrap().len();
            assert_eq!(batches.cardinality(), Cardinality::Exact(count as u64));
        }
    }
    let endless = Dataset::range(0..3).repeat_forever();
    assert_eq!(endless.batch(2).cardinality(), Cardinality::Infinite);
}

#[test]
fn size_hint_is_exact_only_where_joining_cannot_fail() {
    let pairs = Dataset::from_items([(1, "a"), (2, "b"), (3, "c")]);
    assert_eq!(pairs.batch(2).size_hint(), (2, Some(2)));
    assert_eq!(Dataset::once((1, array![1])).batch(2).size_hint(), (0, None));
}

#[tokio::test]
async fn a_huge_size_takes_memory_only_as_it_fills() {
    let all = Dataset::range(0..3).batch(usize::MAX);
    assert_eq!(all.cardinality(), Cardinality::Exact(1));
    assert_eq!(all.to_vec().await.unwrap(), [array![0, 1, 2]]);
    let buckets = Buckets::new([], [usize::MAX]);
    let all = Dataset::once(vec![1]).bucket_by_sequence_length(buckets, Vec::len);
    assert_eq!(all.to_vec().await.unwrap(), [array![[1]]]);
}

#[tokio::test]
async fn no_more_is_read_than_a_batch_needs() {
    let pulls = Arc::new(AtomicUsize::new(0));
    let counter = pulls.clone();
    let rows = Dataset::range(0..100).map(move |_| array![counter.fetch_add(1, Relaxed)]);
    rows.batch(7).try_next().await.unwrap();
    assert_eq!(pulls.load(Relaxed), 7);
}

#[test]
fn a_bad_size_panics_at_the_callers_line() {
    static FILES: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let calls: [fn(); 13] = [
        || drop(Dataset::once(1).batch(0)),
        || drop(Dataset::once(1).chunks(0)),
        || drop(Dataset::once(1).padded_batch(0)),
        || drop(Dataset::once(1).padded_batch_with_lengths(0)),
        || drop(Dataset::once(1).ragged_batch(0)),
        || drop(Dataset::once(vec![1]).rebatch(0)),
        || drop(Batch::new(1).timeout(Duration::ZERO).drop_remainder()),
        || drop(Padding::multiple_of([0])),
        || drop(Buckets::new([2], [1, 0])),
        || drop(Buckets::new([2], [1])),
        || drop(Buckets::new([2, 1], [1, 1, 1])),
        || drop(Packing::concatenated(0)),
        || drop(Packing::concatenated(1).open_rows(0)),
    ];
    let (ours, others) = (thread::current().id(), panic::take_hook());
    panic::set_hook(Box::new(move |info| match thread::current().id() == ours {
        true => FILES.lock().unwrap().extend(info.location().map(|at| at.file().to_owned())),
        false => others(info),
    }));
    let panics = calls.iter().filter(|call| panic::catch_unwind(**call).is_err()).count();
    drop(panic::take_hook());
    assert_eq!(*FILES.lock().unwrap(), vec![Location::caller().file(); panics]);
    assert_eq!(panics, calls.len());
}
