use ndarray::{Array, Array1, Array2};
use ndarray_npy::write_npy;
use tensorfeed::{
    Cardinality,
    ErrorKind::{DamagedFile, InvalidInput},
    npy,
    prelude::*,
};

use crate::{Folder, assert_error, checker, gzip};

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
    checker::check_resumes(|| rows().map(|row| row[0])).await;
    checker::check_resumes(|| rows().global_shuffle(1).map(|row| row[0])).await;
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
