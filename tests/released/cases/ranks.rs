//! Stages that even the ranks, and lanes.

use tensorfeed::prelude::*;

use super::{flaky, numbers, sequential};
use crate::pipeline::{job, shuffled};

/// One element shorter than the first shard.
fn short_shard() -> Dataset<i64> {
    sequential().take(599).shard(2, 1)
}

fn even_lane(lane: usize) -> Dataset<i64> {
    let mine = flaky(sequential().take(599).shard(4, lane)).ignore_errors().shuffle(6, 1);
    mine.pad_to_even().map(|(n, is_real)| if is_real { n } else { -n })
}

/// The first lanes end early.
fn uneven_lane(lane: usize) -> Dataset<i64> {
    numbers().take(40 * lane + 20).shuffle(6, 1).chain(Dataset::range(0..9).global_shuffle(1))
}

cases! {
    // Failures leave the rank short, so the late stop lies in its second round.
    pad_to_even at [(1, 50), (1, 97)]: shuffled(flaky(short_shard()).pad_to_even());
    drop_to_even: shuffled(sequential().take(599).shard(2, 0).drop_to_even());
    drop_to_even_with_failures at [(1, 97)]:
        shuffled(flaky(short_shard()).ignore_errors().drop_to_even());
    pad_to at [(1, 30), (1, 90)]: shuffled(short_shard().pad_to(700));

    lanes_on_one_rank: job(1, even_lane);
    lanes_merged at [(0, 40), (1, 95)]: job(2, even_lane);
    lanes_that_have_ended at [(1, 10), (1, 60)]: job(4, uneven_lane);
}
