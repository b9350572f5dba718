//! What only a file system does.

use std::fs;

use tensorfeed::{ErrorKind, prelude::*, storage::File, tfrecord};

use crate::{assert_says, assert_yields, failure, records, write};

#[tokio::test(start_paused = true)]
async fn paths_and_file_urls_name_the_same_file() {
    let (folder, records) = (tempfile::tempdir().unwrap(), records(1, 2));
    let written = write(folder.path().join("new/a b"), &records).await;
    let url = url::Url::from_file_path(written.path()).unwrap();
    assert_eq!(File::from(url.as_str()), written);
    let listed = Dataset::list_files(url.as_str().replace("%20b", "*"));
    assert_yields(listed.flat_map(tfrecord::read), &records).await;
}

#[test]
fn outside_a_runtime_is_an_error() {
    for path in ["a/*", "s3://bucket/a"] {
        let listing = futures::executor::block_on(failure(Dataset::list_files(path)));
        let reading = futures::executor::block_on(failure(tfrecord::read(path)));
        assert_eq!([listing.kind(), reading.kind()], [ErrorKind::Runtime; 2]);
    }
}

#[tokio::test]
async fn folders_are_explained() {
    let folder = tempfile::tempdir().unwrap();
    let error = failure(tfrecord::read(folder.path())).await;
    assert_says(&error, ErrorKind::InvalidInput, &["is a folder", "list_files"]);
    let error = failure(Dataset::list_files(folder.path())).await;
    assert_says(&error, ErrorKind::NotFound, &["no data files", "is empty"]);
    let error = failure(Dataset::list_files(folder.path().join("*"))).await;
    assert_says(&error, ErrorKind::NotFound, &["is empty"]);
    let error = failure(Dataset::list_files(folder.path().join("gone/*"))).await;
    assert_says(&error, ErrorKind::NotFound, &["there is no folder", "gone"]);
}

#[tokio::test]
async fn a_file_that_shrinks_in_mid_read_is_changed_and_not_damaged() {
    let folder = tempfile::tempdir().unwrap();
    let file = write(folder.path().join("a"), &records(1, 400)).await;
    let mut dataset = tfrecord::read(file.path()).ignore_errors();
    dataset.try_next().await.unwrap();
    fs::File::options().write(true).open(file.path()).unwrap().set_len(1000).unwrap();
    assert_says(&failure(dataset).await, ErrorKind::Changed, &[file.path(), "now has 1000"]);
}

#[cfg(unix)]
#[tokio::test]
async fn links_are_followed_and_a_broken_one_is_not_passed_over() {
    use std::os::unix::fs::symlink;

    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    write(at("real/a.x"), &[]).await;
    symlink(at("real"), at("link")).unwrap();
    symlink(at("real"), at("real/loop")).unwrap();
    symlink(at("nowhere"), at("broken.y")).unwrap();
    let base = format!("{}/", folder.path().display());
    assert_eq!(
        crate::names(Dataset::list_files(at("**/*.x")), &base).await,
        ["link/a.x", "real/a.x"]
    );
    assert_says(&failure(Dataset::list_files(at("*.y"))).await, ErrorKind::NotFound, &["broken.y"]);
    assert_says(&failure(tfrecord::read("/dev/null")).await, ErrorKind::InvalidInput, &["device"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn open_files_stay_bounded_however_wide_the_interleave() {
    let folder = tempfile::tempdir().unwrap();
    let file = write(folder.path().join("a"), &records(1, 64)).await;
    let open = || {
        let links = fs::read_dir("/proc/self/fd").unwrap().flatten();
        links
            .flat_map(|link| fs::read_link(link.path()))
            .filter(|to| to.starts_with(&folder))
            .count()
    };
    let mut dataset = Dataset::from_files(vec![file; 400]).interleave(400, tfrecord::read);
    for _ in 0..400 {
        dataset.try_next().await.unwrap().unwrap();
    }
    assert!(open() < 200, "{} files are open", open());
}
