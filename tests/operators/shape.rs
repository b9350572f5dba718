//! The public shape: auto traits, names that win over other traits', sizes and descriptions.

use std::{cell::Cell, fmt::Debug, panic::catch_unwind};

use tensorfeed::{
    BlockingIter, Cardinality::*, Checkpoint, ElementRng, Error, Lanes, Monitor, Rank, Stats,
    Window, prelude::*,
};

use crate::all;

#[test]
fn auto_traits_hold_for_any_element_that_is_send() {
    fn handle<T: Clone + Send + Sync + Unpin + Debug + 'static>() {}
    fn sendable<T: Send + Sync>() {}
    struct Awkward(#[allow(dead_code)] Cell<u8>, std::marker::PhantomPinned);
    handle::<Dataset<Awkward>>();
    handle::<Lanes<Awkward>>();
    handle::<(Checkpoint, Error, ElementRng, Monitor, Rank, Stats)>();
    sendable::<BlockingIter<Awkward>>();
    assert_eq!(size_of::<Error>(), size_of::<usize>());
}

#[tokio::test]
#[allow(unused_imports)]
async fn names_are_unambiguous_beside_other_stream_traits() {
    use futures::{StreamExt as _, TryStreamExt as _};
    use tokio_stream::StreamExt as _;

    let mut numbers = Dataset::range(0..9).map(|x| x + 1).filter(|x| x % 2 == 0).skip(1).take(2);
    assert_eq!(numbers.next().await.unwrap().unwrap(), 4);
    assert_eq!(numbers.try_next().await.unwrap(), Some(6));
}

#[tokio::test]
async fn any_fallible_stream_has_the_combinators() {
    let (sender, receiver) = tokio::sync::mpsc::channel(16);
    for x in 0..6 {
        sender.send(Ok::<i64, std::io::Error>(x)).await.unwrap();
    }
    drop(sender);
    let batches = tokio_stream::wrappers::ReceiverStream::new(receiver)
        .par_map(2, |x| x * 2)
        .interleave(2, |x| Dataset::range(x..x + 2))
        .shuffle(4, 1)
        .batch(12)
        .prefetch(1);
    assert_eq!(crate::sorted(all(batches).await[0].to_vec()), Vec::from_iter(0..12));
}

#[test]
fn a_size_of_zero_panics() {
    let calls: [fn(Dataset<i64>); 9] = [
        |d| drop(d.shuffle(0, 1)),
        |d| drop(d.prefetch(0)),
        |d| drop(d.par_map(0, |x| x)),
        |d| drop(d.map_async(0, |x| async move { tensorfeed::ok(x) })),
        |d| drop(d.interleave(0, Dataset::once)),
        |d| drop(d.shard(0, 0)),
        |d| drop(d.shard(2, 2)),
        |d| drop(d.window(Window::new(1).shift(0))),
        |d| drop(d.group_by_window(0, |&x| x)),
    ];
    for (index, call) in calls.into_iter().enumerate() {
        assert!(catch_unwind(|| call(Dataset::range(0..1))).is_err(), "call {index}");
    }
}

#[test]
fn cardinality_is_never_false() {
    let ten = || Dataset::range(0..10);
    let some = || ten().filter(|_| false);
    assert_eq!(some().repeat_forever().cardinality(), Unknown);
    assert_eq!(some().repeat_forever().take(3).cardinality(), Unknown);
    assert_eq!(ten().repeat_forever().take(3).cardinality(), Exact(3));
    assert_eq!(ten().repeat(usize::MAX).repeat(usize::MAX).cardinality(), Unknown);
    assert_eq!(ten().zip(Dataset::counter(0, 1)).cardinality(), Exact(10));
    assert_eq!(some().chain(Dataset::counter(0, 1)).cardinality(), Infinite);
    assert_eq!(ten().shard(4, 1).cardinality(), Exact(3));
    assert_eq!(ten().shard(4, 3).pad_to_even().batch(2).cardinality(), Exact(2));
}

#[test]
fn debug_shows_the_type_and_the_stages() {
    let dataset = Dataset::range(0..9).shuffle(4, 7).map(|x| vec![x as u8]).prefetch(2);
    assert_eq!(
        format!("{dataset:?}"),
        "Dataset<Vec<u8>> { range(0, 9, 1) -> shuffle(buffer=4, seed=7) -> map -> prefetch }"
    );
}

#[test]
fn a_blocking_loop_saves_and_resumes() {
    let build = || Dataset::range(0..6).par_map(2, |x| x * 2).prefetch(2).blocking_iter();
    let mut numbers = build();
    assert_eq!(numbers.next().unwrap().unwrap(), 0);
    let rest = build().resume(&numbers.dataset().checkpoint().unwrap()).unwrap();
    assert_eq!(rest.map(Result::unwrap).collect::<Vec<_>>(), [2, 4, 6, 8, 10]);
}

#[tokio::test]
async fn the_last_windows_are_made_one_at_a_time() {
    let counter = std::sync::Arc::new(());
    let copies = Dataset::once(counter.clone()).repeat(110);
    let mut windows = copies.window(tensorfeed::Window::new(100).shift(1));
    while windows.try_next().await.unwrap().is_some() {
        assert!(std::sync::Arc::strong_count(&counter) < 400);
    }
}
