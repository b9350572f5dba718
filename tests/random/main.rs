//! Random pipelines over real files give the same items however often they are stopped and resumed,
//! also with `prefetch` and `inspect` in other places.
//!
//! `PROPTEST_CASES` is the number of cases, which the families share, and `PROPTEST_RNG_SEED` gives
//! other ones. To cover a new operator, add it to `Stage` and follow the compiler's errors, and
//! then give it a weight in `generate.rs`.

mod builder;
mod case;
mod corpus;
mod formats;
mod generate;
mod job;
mod search;
mod size;
mod verify;

use std::thread;

use crate::{corpus::Corpus, search::search};

/// One test, so that the files are written once and removed at the end.
#[test]
fn random_pipelines_survive_breaks() {
    let folder = tempfile::tempdir().unwrap();
    let corpus = Corpus::write(folder.path());
    // Each has a percentage of the cases, and reports its own first failure.
    let families: [(_, _, fn() -> _); 7] = [
        ("any pipeline", 28, generate::any_pipeline),
        ("skipped errors", 18, generate::skipped_errors),
        ("random access", 16, generate::random_access),
        ("kept random access", 8, generate::kept_random_access),
        ("shared branches", 12, generate::shared_branches),
        ("lanes", 14, generate::lanes),
        ("long files", 4, generate::long_files),
    ];
    let failures: Vec<String> = thread::scope(|scope| {
        let corpus = &corpus;
        let searches = families.map(|(name, percent, cases)| {
            scope.spawn(move || search(name, percent, cases(), corpus).err())
        });
        searches.into_iter().filter_map(|search| search.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "\n\n{}\n", failures.join("\n\n"));
}
