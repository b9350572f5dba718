//! How elements become batches, and the arrays whose rows differ in length.

mod ragged;
mod sparse;

pub use self::{ragged::Ragged, sparse::Sparse};

use crate::{Error, Result};

/// `shape` filled with `value`, or an error where the sizes, which come from data, are absurd.
fn filled<T: Clone>(shape: &[usize], value: T) -> Result<ndarray::ArrayD<T>> {
    let (mut values, len) = reserve(shape)?;
    values.resize(len, value);
    ndarray::ArrayD::from_shape_vec(shape, values).map_err(|_| too_large(shape))
}

/// Room for an array of `shape`, and the number of its values.
fn reserve<T>(shape: &[usize]) -> Result<(Vec<T>, usize)> {
    let len = volume(shape).ok_or_else(|| too_large(shape))?;
    let mut values = Vec::new();
    values.try_reserve_exact(len).map_err(|_| too_large(shape))?;
    Ok((values, len))
}

/// The number of values in an array of `shape`, if ndarray allows that shape.
fn volume(shape: &[usize]) -> Option<usize> {
    let spanned = shape.iter().try_fold(1usize, |len, &axis| len.checked_mul(axis.max(1)))?;
    isize::try_from(spanned).ok()?;
    Some(if shape.contains(&0) { 0 } else { spanned })
}

fn too_large(shape: &[usize]) -> Error {
    Error::bad_element(format!("an array of shape {shape:?} does not fit in memory"))
}
