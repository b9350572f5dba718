use ndarray::{Array, Array1, Array2};
use ndarray_npy::write_npy;
use tensorfeed::{
    Cardinality,
    ErrorKind::{DamagedFile, InvalidInput},
    Lanes, Rank, npy,
    prelude::*,
    testing,
};

use crate::{Folder, assert_error, gzip};

/// The file `x`, in which each row is filled with its number.
fn matrix(rows: usize, columns: usize) -> Folder {
    let folder = Folder::new();
    write_npy(folder.path("x"), &Array::from_shape_fn((rows, columns), |(row, _)| row as f32))
        .unwrap();
    folder
}

#[tokio::test]
async fn rows_and_labels_stay_together_under_a_global_shuffle() {
    let folder = matrix(10_000, 3);
    write_npy(folder.path("y"), &Array::from_iter(0..10_000i64)).unwrap();
    let (x, y) = (npy::read::<Array1<f32>>(folder.path("x")), npy::read::<i64>(folder.path("y")));
    assert_eq!(x.load_cardinality().await.unwrap(), Cardinality::Exact(10_000));
    let pairs = x.global_shuffle(5).zip(y.global_shuffle(5)).to_vec().await.unwrap();
    let order = Dataset::range(0..10_000).global_shuffle(5).to_vec().await.unwrap();
    assert!(pairs.iter().map(|(_, y)| y).eq(&order));
    assert!(pairs.iter().all(|(x, y)| x == Array1::from_elem(3, *y as f32)));
}

#[tokio::test]
async fn resumes_at_every_step() {
    let folder = matrix(9, 20_000);
    let rows = || npy::read::<Array1<f32>>(folder.path("x"));
    testing::check_resumes(|| rows().map(|row| row[0])).await;
    testing::check_resumes(|| rows().global_shuffle(1).map(|row| row[0])).await;
}

#[tokio::test]
async fn a_compressed_file_is_counted_and_read_in_order_only() {
    let folder = matrix(5, 2);
    folder.edit("x", |file| *file = gzip(file));
    let rows = npy::read::<Array1<f32>>(folder.path("x"));
    assert_eq!(rows.load_cardinality().await.unwrap(), Cardinality::Exact(5));
    assert_eq!(rows.clone().map(|row| row[1]).to_vec().await.unwrap(), [0., 1., 2., 3., 4.]);
    assert_error(&rows.global_shuffle(1).to_vec().await.unwrap_err(), InvalidInput, "gzip");
}

#[tokio::test]
async fn a_wrong_type_or_a_cut_file_is_an_error_in_any_order() {
    let folder = matrix(5, 2);
    let wrong = npy::read::<Array2<f32>>(folder.path("x"));
    assert_error(&wrong.load_cardinality().await.unwrap_err(), InvalidInput, "Array1<f32>");
    assert_error(&wrong.ignore_errors().to_vec().await.unwrap_err(), InvalidInput, "Array1<f32>");

    folder.edit("x", |file| file.truncate(file.len() - 8));
    let rows = npy::read::<Array1<f32>>(folder.path("x"));
    assert_error(&rows.clone().to_vec().await.unwrap_err(), DamagedFile, "5 rows need");
    assert_error(&rows.global_shuffle(1).to_vec().await.unwrap_err(), InvalidInput, "5 rows need");
}

/// The file `x` with the numbers below 6, and its bytes.
fn vector() -> (Folder, Vec<u8>) {
    let folder = Folder::new();
    write_npy(folder.path("x"), &Array::from_iter(0..6i64)).unwrap();
    let whole = std::fs::read(folder.path("x")).unwrap();
    (folder, whole)
}

#[tokio::test]
async fn skip_and_shard_read_a_compressed_or_cut_file_in_order() {
    let (folder, whole) = vector();
    let rows = npy::read::<i64>(folder.put("packed", gzip(&whole)));
    assert_eq!(rows.clone().skip(4).to_vec().await.unwrap(), [4, 5]);
    let pairs = rows.clone().zip(rows).shard(2, 1);
    assert_eq!(pairs.to_vec().await.unwrap(), [(1, 1), (3, 3), (5, 5)]);

    let cut = npy::read::<i64>(folder.put("cut", &whole[..whole.len() - 9])).skip(2);
    assert_error(&cut.clone().to_vec().await.unwrap_err(), DamagedFile, "6 rows need");
    assert_eq!(cut.ignore_errors().to_vec().await.unwrap(), [2, 3]);
}

#[tokio::test]
async fn a_damaged_header_costs_one_file_whatever_follows_the_reader() {
    let (folder, whole) = vector();
    let files = [folder.put("bad", &whole[..40]), folder.path("x")];
    type Stage = fn(Dataset<i64>) -> Dataset<i64>;
    let stages: [(Stage, usize); 4] =
        [(|d| d, 6), (|d| d.skip(1), 5), (|d| d.shard(2, 0), 3), (|d| d.global_shuffle(1), 6)];
    for (stage, count) in stages {
        let read = |at: usize| stage(npy::read(&files[at]));
        let inner = || Dataset::from_files(&files).interleave(2, move |f| stage(npy::read(f)));
        assert_eq!(inner().ignore_errors().to_vec().await.unwrap().len(), count);
        testing::check_resumes(inner).await;
        testing::check_resumes(|| read(0).chain(read(1)).ignore_errors()).await;
    }
    let never_read = Dataset::range(0..0).zip(npy::read::<i64>(&files[0]));
    assert_eq!(never_read.shard(2, 0).to_vec().await.unwrap(), []);
}

#[tokio::test]
async fn no_row_is_lost_when_a_header_is_mended_after_a_checkpoint() {
    let (folder, whole) = vector();
    folder.edit("x", |file| file[12] = b'#');
    let rows = || npy::read::<i64>(folder.path("x"));
    let in_lanes = || Lanes::new(3, Rank::new(1, 0), |lane| rows().shard(3, lane)).unwrap();
    let (mut lanes, mut shuffled) = (in_lanes(), rows().global_shuffle(1));
    assert_eq!(lanes.try_next().await.unwrap_err().kind(), DamagedFile);
    assert_eq!(shuffled.try_next().await.unwrap_err().kind(), DamagedFile);
    let saved = [lanes.checkpoint().unwrap(), shuffled.checkpoint().unwrap()];

    folder.put("x", whole);
    let mut resumed = in_lanes().resume(&saved[0]).await.unwrap();
    assert_eq!(resumed.try_next().await.unwrap(), Some(vec![0, 1, 2]));
    assert_eq!(resumed.try_next().await.unwrap(), Some(vec![3, 4, 5]));
    let refused = rows().global_shuffle(1).resume(&saved[1]).await.unwrap().to_vec().await;
    assert_error(&refused.unwrap_err(), tensorfeed::ErrorKind::Checkpoint, "mended");
}
