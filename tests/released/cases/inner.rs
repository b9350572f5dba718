//! Stages that open a dataset for each element.

use futures::{StreamExt, stream};
use tensorfeed::{ok, prelude::*, tfrecord};

use super::{flaky, readers::as_text};
use crate::pipeline::{direct, shuffled};

fn outer() -> Dataset<i64> {
    Dataset::range(0..40).shuffle(5, 2)
}

/// From 0 to 24 numbers.
fn inner(n: i64) -> Dataset<i64> {
    Dataset::range(100 * n..100 * n + n * 7 % 25).shuffle(3, 2)
}

cases! {
    flat_map: shuffled(outer().flat_map(inner));
    flatten: shuffled(outer().map(inner).flatten());
    interleave at [(0, 3), (1, 50), (1, 97)]: shuffled(outer().interleave(3, inner));
    interleave_directly: direct(outer().interleave(3, inner));
    interleave_blocks at [(1, 50), (1, 90)]:
        shuffled(outer().interleave(Interleave::cycle(4).block(3), inner));
    interleave_nested:
        shuffled(Dataset::range(0..3).interleave(2, |_| outer().take(9).interleave(2, inner)));
    interleave_read_ahead: shuffled(outer().interleave(2, |n| inner(n).prefetch(2)));
    interleave_tuned: shuffled(outer().interleave(2, |n| {
        flaky(inner(n)).inspect(|_| ()).par_map(2, |n| n).prefetch(2).ignore_errors().shuffle(3, 1)
    }));
    interleave_tuned_streams: shuffled(outer().interleave(3, |n| {
        flaky(Dataset::from_stream(stream::iter(0..n))).inspect(|_| ()).shuffle(3, 1)
    }));
    interleave_mixes_with_a_weight_of_0: shuffled(outer().interleave(2, |n| {
        Dataset::sample_from_datasets([(inner(n), 1.0), (outer(), 0.0), (inner(n + 1), 2.0)], 1)
    }));
    interleave_streams: shuffled(outer().interleave(3, |n| stream::iter((0..n).map(ok))));
    interleave_from_stream:
        shuffled(outer().interleave(3, |n| Dataset::from_stream(stream::iter(0..n))));
    flat_map_into_dataset:
        shuffled(outer().flat_map(|n| stream::iter(0..n).map(ok).into_dataset()));
    interleave_files(inputs): {
        let files = inputs.listed_shards(7, 60).shuffle(7, 2);
        shuffled(as_text(files.interleave(3, tfrecord::read)))
    };

    // A failed element takes its turn as an inner dataset of one error. The wide shuffle keeps
    // several within the replay.
    interleave_of_failures at [(1, 40), (1, 80)]:
        direct(flaky(outer()).interleave(3, inner).shuffle(30, 1));
    // Some of these checkpoints reopen at a mark that holds such a dataset in the cycle.
    interleave_of_mostly_failures at [(0, 15), (0, 45), (0, 70), (1, 20), (1, 35), (1, 80)]: {
        let rare = outer().repeat(5).try_map(|n| if n % 8 == 1 { Ok(n) } else { Err("planted") });
        shuffled(rare.interleave(Interleave::cycle(6).block(2), inner))
    };
    flat_map_of_failures: direct(flaky(outer()).flat_map(inner).shuffle(30, 1));
    errors_in_inner_datasets: shuffled(outer().interleave(3, |n| flaky(inner(n))));
    errors_skipped_before: shuffled(flaky(outer()).ignore_errors().interleave(3, inner));
    errors_skipped_inside: shuffled(outer().interleave(3, |n| flaky(inner(n)).ignore_errors()));
    errors_skipped_outside:
        shuffled(flaky(outer()).interleave(3, |n| flaky(inner(n))).ignore_errors());
    errors_skipped_last:
        direct(flaky(outer()).flat_map(|n| flaky(inner(n))).shuffle(30, 1).ignore_errors());
}
