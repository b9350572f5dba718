//! A dataset and lanes as Python iterators that save and load their position.

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::prelude::*;
use tensorfeed::{Checkpoint, Dataset, Lanes};

use crate::{
    pipelines::Labelled,
    waiting::{in_slices, raise, wait, wait_a_slice},
};

type Arrays<'py> = (Bound<'py, PyArray2<f32>>, Bound<'py, PyArray1<i64>>);

/// NumPy takes over the buffers, and hands them back to Rust's allocator when it is done.
fn batch(py: Python<'_>, (features, labels): Labelled) -> Arrays<'_> {
    (features.into_pyarray(py), labels.into_pyarray(py))
}

fn step(py: Python<'_>, lanes: Vec<Labelled>) -> Vec<Arrays<'_>> {
    lanes.into_iter().map(|lane| batch(py, lane)).collect()
}

/// A plain dict of bytes, which `pickle` and `torch.save` store.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
pub struct State {
    checkpoint: Vec<u8>,
}

impl State {
    fn of(checkpoint: tensorfeed::Result<Checkpoint>) -> PyResult<Self> {
        Ok(Self { checkpoint: checkpoint.map_err(raise)?.to_bytes() })
    }

    fn open(&self) -> PyResult<Checkpoint> {
        Checkpoint::from_bytes(&self.checkpoint).map_err(raise)
    }
}

/// Joins the states that all ranks took after the same step into one for any number of ranks.
#[pyfunction]
pub fn merge_states(states: Vec<State>) -> PyResult<State> {
    State::of(Checkpoint::merge(states.iter().map(State::open).collect::<PyResult<Vec<_>>>()?))
}

/// A Python class cannot be generic.
macro_rules! iterator {
    ($doc:literal, $class:ident, $stream:ident, $convert:ident, $item:ty) => {
        #[doc = $doc]
        #[pyclass]
        pub struct $class(pub $stream<Labelled>);

        #[pymethods]
        impl $class {
            fn __iter__(this: Bound<'_, Self>) -> Bound<'_, Self> {
                this
            }

            /// `try_next` is cancel-safe, so each slice has a borrow of its own. Between them, a
            /// signal handler can call `state_dict`.
            fn __next__<'py>(this: Bound<'py, Self>) -> PyResult<Option<$item>> {
                let py = this.py();
                let item = in_slices(py, || wait_a_slice(py, this.try_borrow_mut()?.0.try_next()))?;
                Ok(item.map(|item| $convert(py, item)))
            }

            /// The position just after the last item that was yielded.
            fn state_dict(&self) -> PyResult<State> {
                State::of(self.0.checkpoint())
            }

            /// Goes on from that position. If it fails, the iterator stays where it was.
            fn load_state_dict(&mut self, py: Python<'_>, state: State) -> PyResult<()> {
                self.0 = wait(py, self.0.resume(&state.open()?))?;
                Ok(())
            }
        }
    };
}

iterator!("Yields `(features, labels)`.", Batches, Dataset, batch, Arrays<'py>);
iterator!("Yields a batch of each of this rank's lanes.", Steps, Lanes, step, Vec<Arrays<'py>>);
