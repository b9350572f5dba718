//! Listings, indexes and headers that several readers await.

use std::time::Duration;

use tensorfeed::{npy, prelude::*, tfrecord};
use tokio::time::timeout;

use crate::{Folder, number, numbered};

/// A deadline that only turns a hang into a failure.
const HANG: Duration = Duration::from_secs(60);

/// Datasets of the numbers below 40, of which nothing is loaded yet.
fn sources(folder: &Folder) -> [Dataset<i64>; 4] {
    let files = || Dataset::list_files(folder.path("t-*"));
    [
        files().shard(1, 0).interleave(2, tfrecord::read).map(number),
        tfrecord::indexed(files()).global_shuffle(1).map(number),
        files().flat_map(tfrecord::read).map(number).cache_on_disk(folder.path("cache"), "1"),
        npy::read(folder.path("x")).skip(0),
    ]
}

async fn written() -> Folder {
    let (folder, writer) = (Folder::new(), tfrecord::Writer::new().index().shard_records(10));
    writer.write_shards(folder.path("t"), numbered(0..40, 1)).await.unwrap();
    ndarray_npy::write_npy(folder.path("x"), &ndarray::Array::from_iter(0..40i64)).unwrap();
    folder
}

#[tokio::test]
async fn two_filters_of_one_dataset_can_be_mixed() {
    let folder = written().await;
    for seed in 0..6 {
        for all in sources(&folder) {
            let halves = [0, 1].map(|half| (all.clone().filter(move |n| n % 2 == half), 0.5));
            let mixed = Dataset::sample_from_datasets(halves, seed).to_vec();
            assert_eq!(timeout(HANG, mixed).await.expect("an end").unwrap().len(), 40);
        }
    }
}

#[tokio::test]
async fn a_reader_that_is_no_longer_polled_holds_up_no_other() {
    let folder = written().await;
    for mut begun in sources(&folder) {
        assert!(futures::poll!(begun.next()).is_pending());
        let other = begun.epoch(1).to_vec();
        assert_eq!(timeout(HANG, other).await.expect("an end").unwrap().len(), 40);
    }
}
