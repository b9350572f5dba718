//! Stored caches of `cache_on_disk` are served, so the stages before them keep their keys.

use std::{
    fs,
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use tensorfeed::{prelude::*, text};

use crate::{fixtures, inputs::Inputs};

/// The key cannot see `label`, so the elements tell whether the cache was served or made again.
async fn assert_is_served(name: &str, source: Dataset<i64>) {
    let labelled = |label: &'static str| source.clone().map(move |n| (label.to_owned(), n));
    let read = async |label, folder: &Path| {
        labelled(label).cache_on_disk(folder, "1").to_vec().await.unwrap()
    };
    let folder = fixtures::folder(name, async |empty| drop(read("stored", empty).await)).await;
    let expected = labelled("stored").to_vec().await.unwrap();
    assert!(!expected.is_empty());
    assert_eq!(read("made again", folder.path()).await, expected);
}

#[tokio::test]
async fn a_cache_of_a_fold_of_chains_is_served() {
    let part = |index: i64| Dataset::range(100 * index..100 * index + 10);
    let fold = part(0).chain(part(1).shuffle(4, 1)).chain(part(2)).chain(part(3));
    assert_is_served("disk-cache-of-a-fold", fold).await;
}

#[tokio::test]
async fn a_cache_of_stages_that_no_longer_count_is_served() {
    let tuned = Dataset::range(0..20).inspect(|_| ()).par_map(2, |n| n).prefetch(2);
    assert_is_served("disk-cache-of-tuned-stages", tuned).await;
}

#[tokio::test]
async fn a_cache_of_listed_files_is_served() {
    let inputs = Inputs::new();
    for (name, content) in [("a-0", "1\n2\n"), ("a-1", "3\n"), ("b-0", "4\n5\n"), ("c-0", "6\n")] {
        let file = fs::File::options().write(true).open(inputs.write(name, content)).unwrap();
        file.set_modified(UNIX_EPOCH + Duration::from_secs(1_700_000_000)).unwrap();
    }
    let listed = |pattern| Dataset::list_files(inputs.path(pattern));
    let files = listed("a-*").chain(listed("b-*")).chain(Dataset::from_files([inputs.path("c-0")]));
    let numbers = files.flat_map(text::read).map(|line| line.parse().unwrap());
    assert_is_served("disk-cache-of-files", numbers).await;
}
