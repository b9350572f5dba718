//! Pipelines that are written in Rust and read in Python. docs/trainers.md says how to run them.
//!
//! For data of your own, change `pipelines.rs` and the functions here that name them.

mod iterators;
mod pipelines;
mod waiting;

#[pyo3::pymodule]
mod tensorfeed_example {
    use std::path::PathBuf;

    use pyo3::prelude::*;
    use tensorfeed::Rank;

    #[pymodule_export]
    use crate::iterators::{Batches, Steps, merge_states};
    use crate::{
        pipelines,
        waiting::{raise, wait},
    };

    /// Writes the table of digits as the shards `train-*` and `test-*` in `folder`.
    #[pyfunction]
    fn write_digits(py: Python<'_>, table: PathBuf, folder: PathBuf) -> PyResult<()> {
        wait(py, pipelines::write_digits(&table, &folder))
    }

    /// Batches of 32 digits, in another order in each epoch.
    #[pyfunction]
    #[pyo3(signature = (pattern, epochs = 1))]
    fn digits(pattern: PathBuf, epochs: usize) -> Batches {
        Batches(pipelines::digits(&pattern, epochs))
    }

    /// Endless steps over four lanes of digits, of which the launcher's ranks each take a share.
    #[pyfunction]
    fn digit_lanes(pattern: PathBuf) -> PyResult<Steps> {
        let lanes = Rank::from_env().and_then(|rank| pipelines::digit_lanes(&pattern, rank));
        lanes.map(Steps).map_err(raise)
    }

    /// The workload `vectors` of docs/performance.md.
    #[pyfunction]
    fn vectors(pattern: PathBuf) -> Batches {
        Batches(pipelines::vectors(&pattern))
    }

    /// For the tests: a batch whose first label is the address at which Rust made its features.
    #[pyfunction]
    fn _addressed() -> Batches {
        Batches(pipelines::addressed())
    }
}
