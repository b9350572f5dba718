//! Folds of `chain`. In format 1, each call is a stage with its own marks, however the parts are run.

use tensorfeed::{prelude::*, text};

use super::{flaky, partly_read};
use crate::{
    inputs::lines,
    pipeline::{direct, shuffled},
};

/// In the first part, just past the start of a middle one, and in the last, with 4 or 13 parts.
const STOPS_OF_3: [(u64, usize); 4] = [(1, 15), (1, 51), (0, 65), (1, 92)];
const STOPS_OF_12: [(u64, usize); 4] = [(1, 5), (1, 47), (0, 58), (1, 97)];

fn part(index: i64) -> Dataset<i64> {
    Dataset::range(1000 * index..1000 * index + 60)
}

fn flaky_part(index: i64) -> Dataset<i64> {
    flaky(part(index))
}

fn shuffled_part(index: i64) -> Dataset<i64> {
    part(index).shuffle(8, 3)
}

/// `((a + b) + c) + ...`, with one part more than `chains`.
fn left_fold(chains: i64, part: impl Fn(i64) -> Dataset<i64>) -> Dataset<i64> {
    (1..=chains).map(&part).fold(part(0), |fold, next| fold.chain(next))
}

/// `a + (b + (c + ...))`.
fn right_fold(chains: i64, part: impl Fn(i64) -> Dataset<i64>) -> Dataset<i64> {
    (0..chains).rev().map(&part).fold(part(chains), |fold, next| next.chain(fold))
}

cases! {
    chain at [(1, 30), (1, 50), (1, 90)]: direct(left_fold(1, shuffled_part));

    fold_of_3 at STOPS_OF_3: direct(left_fold(3, part));
    fold_of_3_shuffled at STOPS_OF_3: shuffled(left_fold(3, part));
    fold_of_3_failing at STOPS_OF_3: shuffled(left_fold(3, flaky_part));
    fold_of_3_ignoring_errors at STOPS_OF_3: shuffled(left_fold(3, flaky_part).ignore_errors());
    fold_of_3_shuffled_parts at STOPS_OF_3: shuffled(left_fold(3, shuffled_part));
    fold_of_3_at_the_joins at [(1, 25), (1, 50), (1, 75)]: direct(left_fold(3, shuffled_part));
    fold_of_3_inner at [(1, 20), (1, 55), (1, 90)]: {
        let inner = |n| left_fold(3, |index| flaky(shuffled_part(4 * n + index)));
        shuffled(Dataset::range(0..4).interleave(2, inner).ignore_errors())
    };
    fold_of_3_files(inputs) at STOPS_OF_3: shuffled(left_fold(3, |index| {
        let content = lines(100 * index..100 * index + 60, |n| n.to_string());
        text::read(inputs.write(&format!("{index}.txt"), content)).map(|n| n.parse().unwrap())
    }));
    fold_of_3_repeated at [(1, 52), (1, 80)]: shuffled(left_fold(3, shuffled_part).repeat(2));
    fold_of_3_sharded: shuffled(left_fold(3, |index| part(index).shard(2, 1)).pad_to(150));

    fold_of_12 at STOPS_OF_12: direct(left_fold(12, part));
    fold_of_12_shuffled at STOPS_OF_12: shuffled(left_fold(12, part));
    fold_of_12_ignoring_errors at STOPS_OF_12: shuffled(left_fold(12, flaky_part).ignore_errors());
    fold_of_12_shuffled_parts at STOPS_OF_12: shuffled(left_fold(12, shuffled_part));
    // The shuffle holds items of many parts at once.
    fold_of_12_behind_a_wide_shuffle at [(1, 40), (1, 90)]:
        direct(left_fold(12, flaky_part).shuffle(60, 1).ignore_errors());
    fold_of_12_with_empty_parts at [(1, 22), (1, 90)]:
        shuffled(left_fold(12, |index| part(index).take(index as usize % 3 * 20)));
    fold_of_12_inner at [(1, 30), (1, 90)]: {
        let inner = |n| left_fold(12, |index| shuffled_part(13 * n + index).take(15));
        shuffled(Dataset::range(0..3).interleave(2, inner))
    };

    chain_all at STOPS_OF_12: shuffled(Dataset::chain_all((0..13).map(flaky_part)).ignore_errors());
    chain_all_inner at [(1, 30), (1, 90)]: {
        let inner = |n| Dataset::chain_all((0..13).map(|index| shuffled_part(13 * n + index).take(15)));
        shuffled(Dataset::range(0..3).interleave(2, inner))
    };

    right_fold_of_3 at STOPS_OF_3: shuffled(right_fold(3, |index| flaky(shuffled_part(index))));
    right_fold_of_12 at STOPS_OF_12: shuffled(right_fold(12, flaky_part).ignore_errors());
    fold_of_folds at [(1, 30), (1, 70)]:
        shuffled(left_fold(2, |outer| left_fold(2, |index| shuffled_part(3 * outer + index))));
    fold_pinned_midway at [(1, 30), (1, 70)]:
        shuffled(left_fold(2, shuffled_part).epoch(5).chain(shuffled_part(3)).chain(part(4)));
    fold_continued_midway at [(0, 20), (0, 70)]: {
        let begun = partly_read(left_fold(2, shuffled_part), 70).await;
        shuffled(begun.chain(shuffled_part(3)).chain(part(4)))
    };
}
