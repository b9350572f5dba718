//! The tables of cases, and the in-memory datasets that they share.

use tensorfeed::prelude::*;

/// Makes a test of each `name: pipeline;`, and lists the names in `NAMES`.
///
/// A pipeline may await, and `name(inputs)` gives it a folder for files. `name at STOPS` records
/// checkpoints at other places than `LATE`.
macro_rules! cases {
    ($($(#[$gate:meta])* $name:ident $(($inputs:ident))? $(at $stops:tt)?: $pipeline:expr;)+) => {
        pub(super) const NAMES: &[&str] = &[$(stringify!($name)),+];
        $(
            $(#[$gate])*
            #[tokio::test]
            async fn $name() {
                let case = crate::check::Case {
                    name: stringify!($name),
                    stops: [$(&$stops[..],)? super::LATE][0],
                    build: |_inputs| {
                        $(let $inputs = _inputs;)?
                        Box::pin(async move { $pipeline })
                    },
                };
                case.check().await;
            }
        )+
    };
}

mod batching;
mod chains;
mod changes;
mod epochs;
mod extensions;
mod inner;
mod operators;
mod random_access;
mod ranks;
mod readers;
mod sources;

/// Every case, whatever features it needs.
pub(crate) const NAMES: &[&[&str]] = &[
    batching::NAMES,
    chains::NAMES,
    changes::NAMES,
    epochs::NAMES,
    extensions::NAMES,
    inner::NAMES,
    operators::NAMES,
    random_access::NAMES,
    ranks::NAMES,
    readers::NAMES,
    sources::NAMES,
];

/// Stages leave marks at a pace, so only a checkpoint well into a pass holds them.
const LATE: &[(u64, usize)] = &[(1, 90)];

/// It has random access.
fn numbers() -> Dataset<i64> {
    Dataset::range(0..600)
}

/// It has an exact count but no random access, and its order differs between epochs.
fn sequential() -> Dataset<i64> {
    numbers().shuffle(4, 2)
}

/// Every seventh number fails.
fn flaky(numbers: Dataset<i64>) -> Dataset<i64> {
    numbers.try_map(|n| if n % 7 == 3 { Err("planted") } else { Ok(n) })
}

/// `dataset` after `count` of its items have been taken.
async fn partly_read(mut dataset: Dataset<i64>, count: usize) -> Dataset<i64> {
    for _ in 0..count {
        dataset.try_next().await.unwrap();
    }
    dataset
}
