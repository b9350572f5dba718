//! Ways to watch a dataset that the test targets share.
//!
//! Include it with `#[path = "../support/observe.rs"] mod observe;`.
#![allow(dead_code, reason = "each test target uses some")]

use std::fmt::Debug;

use futures::{Stream, StreamExt};
use tensorfeed::{Checkpoint, Dataset, Error, ErrorKind};
use tokio::task::yield_now;

/// An element as `Debug` shows it, or the kind of an error.
pub(crate) type Seen = Result<String, ErrorKind>;

pub(crate) fn seen<T: Debug>(item: Result<T, Error>) -> Seen {
    item.map(|element| format!("{element:?}")).map_err(|error| error.kind())
}

pub(crate) async fn run<T: Debug>(items: impl Stream<Item = Result<T, Error>>) -> Vec<Seen> {
    items.map(seen).collect().await
}

/// Takes a checkpoint through its stored form.
pub(crate) fn save<T: Send + 'static>(dataset: &Dataset<T>) -> Checkpoint {
    Checkpoint::from_bytes(&dataset.checkpoint().unwrap().to_bytes()).unwrap()
}

/// Lets other tasks and threads run until `holds`. The deadline only turns a hang into a failure.
pub(crate) async fn until(what: &str, holds: impl Fn() -> bool) {
    let started = std::time::Instant::now();
    while !holds() {
        assert!(started.elapsed().as_secs() < 60, "never happened: {what}");
        std::thread::yield_now();
        yield_now().await;
    }
}
