//! Caches serve only whole passes of the same pipeline.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use tensorfeed::{ErrorKind, prelude::*, testing::check_resumes};

use crate::{all, assert_says, failing_at, first_error, observe::until};

fn counted(input: Dataset<i64>) -> (Dataset<i64>, impl Fn() -> usize) {
    let reads = Arc::new(AtomicUsize::new(0));
    let counter = reads.clone();
    (input.inspect(move |_| _ = counter.fetch_add(1, SeqCst)), move || reads.swap(0, SeqCst))
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[tokio::test]
async fn only_a_whole_pass_without_errors_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    for on_disk in [false, true] {
        let cache = |input: Dataset<i64>| match on_disk {
            true => input.cache_on_disk(&folder, "1"),
            false => input.cache(),
        };
        let (source, reads) = counted(Dataset::range(0..100).shuffle(9, 1));
        let cached = cache(source);
        all(cached.clone().take(5)).await;
        reads();
        let first = all(cached.epoch(1)).await;
        assert_eq!((first.len(), reads()), (100, 100));
        assert_eq!((all(cached.clone().repeat(2)).await, reads()), (first.repeat(2), 0));
        check_resumes(|| cached.clone()).await;

        let (source, reads) = counted(failing_at(10, 4));
        assert_eq!(all(cache(source).repeat(2).ignore_errors()).await.len(), 18);
        assert_eq!(reads(), 18);
    }
    until("unfinished files are removed", || files(folder.path()).len() == 1).await;
}

#[tokio::test]
async fn other_stages_versions_or_files_never_get_the_old_data() {
    let (folder, data) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let read = |numbers: Dataset<i64>, version| all(numbers.cache_on_disk(&folder, version));
    let times = |factor| Dataset::range(1..3).map(move |x| x * factor);
    assert_eq!(read(times(1), "1").await, [1, 2]);
    assert_eq!(read(times(5), "1").await, [1, 2], "a closure is seen only through the version");
    assert_eq!(read(times(5), "2").await, [5, 10]);
    assert_eq!(read(times(5).take(1), "1").await, [5]);

    let path = data.path().join("number");
    let contents = || {
        let files = Dataset::list_files(data.path().join("*"));
        files.map(|file| fs::read_to_string(file.path()).unwrap().parse().unwrap())
    };
    fs::write(&path, "7").unwrap();
    assert_eq!(read(contents(), "1").await, [7]);
    fs::write(&path, "8").unwrap();
    fs::File::options()
        .write(true)
        .open(&path)
        .unwrap()
        .set_modified(std::time::UNIX_EPOCH)
        .unwrap();
    assert_eq!(read(contents(), "1").await, [8]);

    let error = first_error(times(1).cache_on_disk(&folder, "1").map(|_| ()).chain({
        Dataset::range(1..3).map(|x| x.to_string()).cache_on_disk(&folder, "1").map(|_| ())
    }));
    assert_says(&error.await, &["another type", "new version"]);
}

#[tokio::test]
async fn two_writers_and_a_killed_one_block_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let orphan = folder.path().join(".killed.tfcache-partial");
    fs::write(&orphan, "half a cache").unwrap();
    let (source, reads) = counted(Dataset::range(0..50));
    let cached = source.cache_on_disk(&folder, "1");
    let pairs = all(cached.clone().zip(cached.clone().chain(Dataset::once(0)))).await;
    assert!(pairs.len() == 50 && pairs.iter().all(|(a, b)| a == b));
    assert!(!orphan.exists());
    reads();
    assert_eq!((all(cached).await, reads()), (Vec::from_iter(0..50), 0));
}

#[tokio::test]
async fn damage_is_never_served() {
    let folder = tempfile::tempdir().unwrap();
    let cached = Dataset::range(0..6).cache_on_disk(&folder, "1").ignore_errors();
    let whole = all(cached.clone()).await;
    let path = files(folder.path()).remove(0);
    let good = fs::read(&path).unwrap();
    for at in 0..good.len() {
        let mut flipped = good.clone();
        flipped[at] ^= 4;
        for damaged in [&flipped, &good[..at]] {
            fs::write(&path, damaged).unwrap();
            match cached.clone().to_vec().await {
                Ok(rebuilt) => assert_eq!(rebuilt, whole),
                Err(error) => assert!(error.kind() == ErrorKind::Io && !path.exists(), "{error}"),
            }
        }
    }
}
