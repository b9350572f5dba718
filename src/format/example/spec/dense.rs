//! Shapes and storage of the arrays that specs fill.

use ndarray::{Array, Axis, Dimension};

use crate::{Error, Result};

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
    // ndarray limits the product of the other axes even when one of them is empty.
    let mut axes = shape.as_array_view().into_iter();
    let bound =
        axes.try_fold(1_isize, |size, &axis| size.checked_mul(axis.max(1).try_into().ok()?));
    let mut values = Vec::new();
    if bound.is_some() && values.try_reserve_exact(shape.size()).is_ok() {
        return Ok(values);
    }
    Err(Error::bad_element(format!(
        "feature {key:?} needs an array of shape {:?}, which does not fit in memory. Check the \
         shape, or use smaller batches",
        shape.as_array_view().to_vec(),
    )))
}

pub(super) fn array<T, D: Dimension>(shape: D, values: Vec<T>) -> Array<T, D> {
    Array::from_shape_vec(shape, values).expect("every record's count was checked")
}
