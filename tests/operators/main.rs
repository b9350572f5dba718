//! The operators, and the rules of order, errors and tasks that they all keep.

mod cache;
mod checked;
mod concurrency;
mod depth;
mod errors;
mod lanes;
#[path = "../support/log.rs"]
mod log;
mod logs;
#[path = "../support/observe.rs"]
mod observe;
mod order;
mod ranks;
mod replay;
mod resources;
mod resume;
mod shape;
mod stats;
mod tasks;
mod uniformity;

use tensorfeed::{Error, prelude::*};

/// The numbers below `len`, of which `bad` is an error.
fn failing_at(len: i64, bad: i64) -> Dataset<i64> {
    Dataset::range(0..len).try_map(move |x| if x == bad { Err("planted") } else { Ok(x) })
}

async fn all<T: Send + 'static>(dataset: Dataset<T>) -> Vec<T> {
    dataset.to_vec().await.unwrap()
}

async fn first_error<T: Send + 'static>(dataset: Dataset<T>) -> Error {
    dataset.to_vec().await.err().expect("an error")
}

fn sorted<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    items.sort();
    items
}

#[track_caller]
fn assert_says(error: &Error, words: &[&str]) {
    let message = error.to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}
