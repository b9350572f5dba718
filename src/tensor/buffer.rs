//! Memory for arrays whose size comes from data, and so may be absurd.

use ndarray::{Array, ArrayD, Dimension};

use crate::{Error, Result};

/// `shape` filled with `value`.
pub(super) fn filled<T: Clone>(shape: &[usize], value: T) -> Result<ArrayD<T>> {
    let mut values = reserve(shape)?;
    values.resize(shape.iter().product(), value);
    Ok(shaped(ndarray::IxDyn(shape), values))
}

/// An empty vector with room for an array of `shape`, whose volume is thus known not to overflow.
pub(crate) fn reserve<T>(shape: &[usize]) -> Result<Vec<T>> {
    let mut values = Vec::new();
    volume(shape).and_then(|len| values.try_reserve_exact(len).ok()).ok_or_else(|| {
        Error::bad_element(format!("an array of shape {shape:?} does not fit in memory"))
    })?;
    #[cfg(target_os = "linux")]
    super::huge_pages::advise(values.spare_capacity_mut());
    Ok(values)
}

/// The array that `reserve` made room for, once it is full.
pub(crate) fn shaped<T, D: Dimension>(shape: D, values: Vec<T>) -> Array<T, D> {
    Array::from_shape_vec(shape, values).expect("the values were counted from the shape")
}

/// The number of values in an array of `shape`, if ndarray allows that shape.
pub(super) fn volume(shape: &[usize]) -> Option<usize> {
    let spanned = shape.iter().try_fold(1usize, |len, &axis| len.checked_mul(axis.max(1)))?;
    isize::try_from(spanned).ok()?;
    Some(if shape.contains(&0) { 0 } else { spanned })
}

/// An array's values in row-major order, in its own buffer where they already lie so.
pub(super) fn into_values<T, D: Dimension>(array: Array<T, D>) -> Vec<T> {
    if !array.is_standard_layout() {
        return array.into_iter().collect();
    }
    let len = array.len();
    let (mut values, offset) = array.into_raw_vec_and_offset();
    values.drain(..offset.unwrap_or(0));
    values.truncate(len);
    values
}
