//! A tour of the operators. Each line asserts its result.

use ndarray::array;
use tensorfeed::{BoxError, Cardinality, Window, prelude::*};

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let six = || Dataset::range(0..6);

    // Sources.
    let rows = Dataset::from_slices((array![[1, 2], [3, 4]], array![0.5, 1.5]));
    assert_eq!(rows.to_vec().await?, [(array![1, 2], 0.5), (array![3, 4], 1.5)]);
    assert_eq!(Dataset::counter(10, 5).take(3).to_vec().await?, [10, 15, 20]);

    // One element at a time: on this task, on threads, or as futures.
    assert_eq!(six().filter(|x| x % 2 == 0).map(|x| x * 10).to_vec().await?, [0, 20, 40]);
    assert_eq!(six().par_map(Auto, |x| x * x).skip(4).to_vec().await?, [16, 25]);
    let fetched = six().map_async(4, |x| async move { tensorfeed::ok(x + 1) });
    assert_eq!(fetched.reduce(0, |sum, x| sum + x).await?, 21);

    // Several datasets.
    let turns = Dataset::range(1..3).interleave(2, |x| Dataset::once(x).repeat(2));
    assert_eq!(turns.to_vec().await?, [1, 2, 1, 2]);
    assert_eq!(six().zip(Dataset::from_items(['a', 'b'])).to_vec().await?, [(0, 'a'), (1, 'b')]);

    // Batches and windows.
    assert_eq!(six().batch(4).to_vec().await?, [array![0, 1, 2, 3], array![4, 5]]);
    let padded = Dataset::range(1..3).map(|n| vec![n; n as usize]).padded_batch(2);
    assert_eq!(padded.to_vec().await?, [array![[1, 0], [2, 2]]]);
    let windows = six().window(Window::new(3).shift(2).drop_remainder());
    assert_eq!(windows.to_vec().await?, [[0, 1, 2], [2, 3, 4]]);

    // Each epoch has an order of its own, and always the same one.
    let shuffled = six().shuffle(6, 7);
    assert_eq!(shuffled.epoch(1).to_vec().await?, shuffled.epoch(1).to_vec().await?);
    assert_ne!(shuffled.epoch(1).to_vec().await?, shuffled.epoch(2).to_vec().await?);
    assert_eq!(shuffled.repeat(2).batch(5).cardinality(), Cardinality::Exact(3));

    // A bad element costs nothing but itself.
    let numbers = Dataset::from_items(["1", "two", "3"]).try_map(|text| text.parse::<i32>());
    assert_eq!(numbers.batch(2).ignore_errors().to_vec().await?, [array![1, 3]]);

    println!("every result is as expected");
    Ok(())
}
