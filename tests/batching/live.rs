//! Batches with a timeout.

use std::time::Duration;

use futures::{FutureExt, StreamExt, channel::mpsc, stream};
use tensorfeed::{Batch, Cardinality, ErrorKind, ndarray::array, prelude::*};
use tokio::{
    runtime,
    time::{Instant, timeout},
};

use crate::{fails, outcomes, with_gaps};

const SECOND: Duration = Duration::from_secs(1);

fn live(size: usize, wait: Duration) -> (impl Fn(i32), Dataset<Vec<i32>>) {
    let (sender, receiver) = mpsc::unbounded();
    let batches = Dataset::from_stream(receiver).chunks(Batch::new(size).timeout(wait));
    (move |value| sender.unbounded_send(value).unwrap(), batches)
}

#[tokio::test(start_paused = true)]
async fn a_full_batch_comes_at_once_and_a_short_one_after_the_timeout() {
    let (send, mut batches) = live(2, SECOND);
    (1..=3).for_each(&send);
    let start = Instant::now();
    assert_eq!(batches.try_next().await.unwrap(), Some(vec![1, 2]));
    assert_eq!(start.elapsed(), Duration::ZERO);
    assert_eq!(batches.try_next().await.unwrap(), Some(vec![3]));
    assert_eq!(start.elapsed(), SECOND);

    assert!(timeout(60 * SECOND, batches.next()).await.is_err(), "no batch is empty");
    send(4);
    drop(send);
    assert_eq!(batches.to_vec().await.unwrap(), [vec![4]]);
    assert_eq!(start.elapsed(), 61 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn neither_cancelling_nor_a_later_element_restarts_the_wait() {
    let (send, mut batches) = live(9, 5 * SECOND);
    let start = Instant::now();
    for value in [1, 2] {
        send(value);
        assert!(timeout(2 * SECOND, batches.next()).await.is_err());
    }
    assert_eq!(batches.try_next().await.unwrap(), Some(vec![1, 2]));
    assert_eq!(start.elapsed(), 5 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_timeout_too_long_for_the_clock_never_fires() {
    let (send, mut batches) = live(2, Duration::MAX);
    send(1);
    assert!(timeout(1_000_000 * SECOND, batches.next()).await.is_err());
    send(2);
    assert_eq!(batches.try_next().await.unwrap(), Some(vec![1, 2]));
}

#[tokio::test]
async fn it_fires_while_an_endless_input_is_all_filtered_out() {
    let one = Dataset::range(0..i64::MAX).filter(|&n| n == 0);
    let mut batches = one.batch(Batch::new(2).timeout(Duration::from_millis(1)));
    assert_eq!(batches.try_next().await.unwrap(), Some(array![0]));
}

#[tokio::test(start_paused = true)]
async fn errors_pass_and_arrays_are_padded() {
    let rows = with_gaps([Some(vec![1]), None, Some(vec![2, 3]), Some(vec![4])]);
    let batches = rows.padded_batch(Batch::new(2).timeout(SECOND));
    assert_eq!(outcomes(batches).await, [None, Some(array![[1, 0], [2, 3]]), Some(array![[4]])]);
}

#[tokio::test]
async fn timed_batches_have_no_count_checkpoint_or_shards() {
    let batches = Dataset::range(0..9).batch(Batch::new(2).timeout(SECOND));
    assert_eq!(batches.cardinality(), Cardinality::Unknown);
    assert_eq!(batches.checkpoint().unwrap_err().kind(), ErrorKind::Checkpoint);
    fails(batches.shard(2, 0), ErrorKind::InvalidInput, &["`batch` depends on timing"]).await;
}

#[test]
fn a_missing_or_stopped_runtime_is_an_error() {
    let stalled = || {
        let values = Dataset::from_stream(stream::iter([1]).chain(stream::pending()));
        values.chunks(Batch::new(2).timeout(3600 * SECOND))
    };
    let error = futures::executor::block_on(stalled().try_next()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Runtime);

    let runtime = runtime::Builder::new_current_thread().enable_time().build().unwrap();
    let mut batches = stalled();
    runtime.block_on(async { assert!(batches.next().now_or_never().is_none()) });
    drop(runtime);
    let error = futures::executor::block_on(batches.try_next()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Runtime);
}
