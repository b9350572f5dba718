//! Shapes and storage of the arrays that specs fill.

use ndarray::{Axis, Dimension};

use crate::{Error, Result, tensor::buffer::reserve};

/// Panics unless `shape` has a usable number of values.
#[track_caller]
pub(super) fn checked<D: Dimension>(key: &str, shape: D) -> D {
    assert!(
        shape.size_checked().is_some_and(|size| (1..=isize::MAX as usize).contains(&size)),
        "the shape of feature {key:?} must hold at least one value and fit in memory, but is {:?}",
        shape.as_array_view().to_vec(),
    );
    shape
}

/// `shape` with a new first axis.
pub(super) fn prepend<D: Dimension>(length: usize, shape: &D) -> D::Larger {
    let mut larger = shape.insert_axis(Axis(0));
    larger[0] = length;
    larger
}

/// Room for the values of an array, or an error where the allocator would end the process.
pub(super) fn allocate<T>(key: &str, shape: &impl Dimension) -> Result<Vec<T>> {
    let shape = shape.as_array_view().to_vec();
    reserve(&shape).map_err(|_| {
        Error::bad_element(format!(
            "feature {key:?} needs an array of shape {shape:?}, which does not fit in memory. Check \
             the shape, or use smaller batches"
        ))
    })
}
