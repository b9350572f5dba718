//! Repeats, pinned epochs, and stages that are added to a partly read dataset.

use tensorfeed::prelude::*;

use super::{flaky, partly_read, sequential};
use crate::pipeline::{direct, shuffled};

fn short() -> Dataset<i64> {
    Dataset::range(0..50).shuffle(8, 2)
}

/// As a job has it after a restart in epoch 2.
async fn restarted() -> Dataset<i64> {
    let saved = partly_read(short().epoch(2), 20).await.checkpoint().unwrap();
    short().resume(&saved).await.unwrap()
}

cases! {
    repeat at [(0, 10), (1, 51), (1, 90)]: shuffled(flaky(short()).repeat(4));
    repeat_forever: shuffled(flaky(short()).repeat_forever().take(333));
    repeat_nested at [(0, 51), (1, 90)]: shuffled(short().repeat(3).shuffle(5, 2).repeat(2));
    repeat_nested_forever: shuffled(short().repeat(2).repeat_forever().take(333));
    pinned_epoch: shuffled(sequential().epoch(3));
    pinned_epoch_repeated: shuffled(short().epoch(3).repeat(3).zip(short().repeat(3)));

    continued at [(0, 2), (0, 90), (1, 90)]: shuffled(partly_read(sequential(), 100).await);
    continued_directly at [(0, 50)]: direct(partly_read(sequential().prefetch(4), 100).await);
    continued_and_repeated at [(0, 15), (0, 80)]:
        shuffled(partly_read(short(), 20).await.repeat(3));
    restarted_and_repeated at [(0, 15), (0, 80)]: shuffled(restarted().await.repeat(3));
    restarted_and_repeated_forever at [(0, 5), (0, 80)]:
        shuffled(restarted().await.repeat_forever().take(222));
}
