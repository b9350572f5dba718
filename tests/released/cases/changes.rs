//! Runs that have been changed, whose checkpoints hold the settings from before.

use tensorfeed::{prelude::*, tfrecord};

use super::{partly_read, readers::as_text, sequential};
use crate::pipeline::shuffled;

/// `after`, from where `before` stood after 100 items.
async fn changed(before: Dataset<i64>, after: impl FnOnce() -> Dataset<i64>) -> Dataset<i64> {
    let saved = partly_read(before, 100).await.checkpoint().unwrap();
    after().resume_with_changes(&saved).await.unwrap()
}

fn mix(weights: &[f64]) -> Dataset<i64> {
    let corpus = |number: i64| sequential().map(move |n| 1000 * number + n);
    Dataset::sample_from_datasets((0..).map(corpus).zip(weights.to_vec()), 1)
}

fn mix_by_size(weights: &[f64]) -> Dataset<i64> {
    let corpus = |number: i64| sequential().map(move |n| 1000 * number + n);
    let corpora = (0..).map(corpus).zip(weights.to_vec());
    Dataset::sample_from_datasets_by_size(corpora, 1, |n| *n as usize % 1007).shuffle(9, 1)
}

fn sums(size: usize) -> Dataset<i64> {
    sequential().batch(size).map(|batch| batch.sum()).repeat(2)
}

cases! {
    changed_weights at [(0, 1), (0, 60)]:
        shuffled(changed(mix(&[1.0, 2.0]), || mix(&[0.0, 1.0, 3.0])).await);
    changed_shares at [(0, 1), (0, 60)]:
        shuffled(changed(mix_by_size(&[1.0, 2.0]), || mix_by_size(&[0.0, 1.0, 3.0])).await);
    changed_batch_size at [(0, 1), (0, 60)]: shuffled(changed(sums(3), || sums(5)).await);
    added_files(inputs) at [(0, 5), (0, 60)]: {
        let numbers = |files| {
            let shards = inputs.listed_shards(files, 60).global_shuffle(1);
            as_text(shards.interleave(2, tfrecord::read)).map(|n| n.trim().parse().unwrap()).repeat(2)
        };
        shuffled(changed(numbers(3), || numbers(5)).await)
    };
    with_origins(inputs): {
        let traced = inputs.listed_shards(3, 60).interleave(2, |file| tfrecord::read(file).with_origins());
        shuffled(traced.map(|(record, origin)| (record, origin.record())))
    };
    indexed_contents(inputs): shuffled(tfrecord::indexed(inputs.indexed_shards().await).global_shuffle(1));
}
