//! Formats, sources and stages that are written with the public API alone.
//!
//! `.ci/packaging` also runs these tests from a crate outside the checkout.

mod formats;
mod random_access;
mod sources;
mod stages;
mod through;

use std::{
    fmt::Debug,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
};

use futures::StreamExt;
use tensorfeed::{Checkpoint, Error, ErrorKind, prelude::*};

const MANY: u64 = 400_000;

/// Counts the elements that an extension has worked on.
#[derive(Clone, Default)]
struct Work(Arc<AtomicU64>);

impl Work {
    fn add(&self, elements: u64) {
        self.0.fetch_add(elements, SeqCst);
    }

    fn done(&self) -> u64 {
        self.0.load(SeqCst)
    }
}

/// `build` makes a dataset of `MANY` elements, which is resumed 90% in, behind a shuffle.
async fn assert_resumes_cheaply<T: PartialEq + Send + 'static>(build: impl Fn(Work) -> Dataset<T>) {
    let (mut running, work) = (build(Work::default()).shuffle(100, 1), Work::default());
    for _ in 0..MANY / 10 * 9 {
        assert!(running.try_next().await.unwrap().is_some());
    }
    let saved = Checkpoint::from_bytes(&running.checkpoint().unwrap().to_bytes()).unwrap();
    let resumed = all(build(work.clone()).shuffle(100, 1).resume(&saved).await.unwrap()).await;
    assert_eq!(resumed.len() as u64, MANY / 10);
    assert!(resumed == all(running).await, "the resumed run differs");
    let again = work.done() - MANY / 10;
    println!("{again} elements of work were done again");
    assert!(again < 20_000, "{again} elements of work were done again");
}

async fn all<T: Send + 'static>(dataset: Dataset<T>) -> Vec<T> {
    dataset.to_vec().await.unwrap()
}

async fn outcomes<T: Send + 'static>(dataset: Dataset<T>) -> Vec<Result<T, ErrorKind>> {
    StreamExt::map(dataset, |item| item.map_err(|error| error.kind())).collect().await
}

async fn failure<T: Debug + Send + 'static>(dataset: Dataset<T>) -> Error {
    dataset.to_vec().await.unwrap_err()
}

#[track_caller]
fn assert_error(error: &Error, kind: ErrorKind, words: &str) {
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}
