//! The forms that stages take over a source with random access.

use tensorfeed::{npy, prelude::*, tfrecord};

use super::{numbers, readers::as_text, sources::names};
use crate::{
    inputs::{self, Inputs},
    pipeline::{direct, shuffled},
};

/// Every stage that passes random access on, in front of one that needs it.
fn remapped<T: Send + 'static>(source: Dataset<T>) -> Dataset<(T, i64)> {
    source.skip(3).version("1").take(95).shard(2, 1).zip(numbers()).global_shuffle(4)
}

fn array(inputs: &Inputs) -> Dataset<i64> {
    npy::read(inputs.write("a.npy", inputs::npy(0..200)))
}

async fn records(inputs: &Inputs) -> Dataset<tensorfeed::bytes::Bytes> {
    tfrecord::indexed(inputs.indexed_shards().await)
}

cases! {
    range_skip: shuffled(numbers().skip(50));
    range_take: shuffled(numbers().take(500));
    range_shard: shuffled(numbers().shard(3, 1));
    range_version: shuffled(numbers().version("2"));
    range_zip: shuffled(numbers().zip(Dataset::range(5..500)));
    range_global_shuffle: direct(numbers().global_shuffle(4));
    range_global_shuffle_twice: direct(numbers().global_shuffle(4).shard(2, 1).global_shuffle(4));
    range_global_shuffle_huge: direct(Dataset::range(0..1 << 40).global_shuffle(4).take(90));
    range_remapped: shuffled(remapped(numbers()));
    items_remapped: shuffled(remapped(Dataset::from_items(100..200)));
    slices_remapped: shuffled(remapped(Dataset::from_slices(Vec::from_iter(100..200))));

    list_files_skip(inputs): shuffled(names(inputs.listed_shards(60, 0).skip(5)));
    list_files_shard(inputs): shuffled(names(inputs.listed_shards(100, 0).shard(2, 1)));
    list_files_global_shuffle(inputs): direct(names(inputs.listed_shards(50, 0).global_shuffle(4)));
    list_files_remapped(inputs):
        shuffled(remapped(inputs.listed_shards(100, 0)).map(|(file, n)| (file.size(), n)));
    from_files_global_shuffle(inputs):
        direct(names(Dataset::from_files(inputs.shards(50, 0)).global_shuffle(4)));

    indexed(inputs): shuffled(as_text(records(inputs).await));
    indexed_skip(inputs): shuffled(as_text(records(inputs).await.skip(5)));
    indexed_shard(inputs): shuffled(as_text(records(inputs).await.shard(2, 1)));
    indexed_global_shuffle(inputs): direct(as_text(records(inputs).await.global_shuffle(4)));
    indexed_remapped(inputs): shuffled(remapped(records(inputs).await));
    indexed_shuffled_files(inputs): {
        let files = inputs.indexed_shards().await.shuffle(3, 4);
        shuffled(as_text(tfrecord::Reader::new().indexed(files)))
    };

    npy_skip(inputs): shuffled(array(inputs).skip(5));
    npy_shard(inputs): shuffled(array(inputs).shard(2, 1));
    npy_global_shuffle(inputs): direct(array(inputs).global_shuffle(4));
    npy_remapped(inputs): shuffled(remapped(array(inputs)));
}
