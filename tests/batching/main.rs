//! Collation, the batching operators and `from_slices`.

mod batch;
mod buckets;
mod budgets;
mod checked;
mod live;
#[path = "../support/observe.rs"]
mod observe;
mod pack;
mod pack_fields;
mod padding;
mod rows;
mod shuffle_rows;
mod structs;
mod tensors;
mod workers;

use std::fmt::Debug;

use futures::StreamExt;
use tensorfeed::{Error, ErrorKind, prelude::*};

/// Every element, with `None` for each error.
async fn outcomes<T: Send + 'static>(dataset: Dataset<T>) -> Vec<Option<T>> {
    StreamExt::map(dataset, Result::ok).collect().await
}

/// Asserts that the first item is an error of `kind` whose message has all of `words`.
async fn fails<T: Debug + Send + 'static>(
    mut dataset: Dataset<T>,
    kind: ErrorKind,
    words: &[&str],
) -> Error {
    let error = dataset.try_next().await.expect_err("the first item should be an error");
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(error.to_string().contains(word), "{error} should mention {word}");
    }
    error
}

/// A repeatable dataset in which each `None` is a bad element.
fn with_gaps<T: Clone + Send + Sync + 'static>(
    items: impl IntoIterator<Item = Option<T>>,
) -> Dataset<T> {
    Dataset::from_items(items).try_map(|item| item.ok_or("a gap"))
}
