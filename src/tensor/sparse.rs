//! Arrays that list only the places that hold a value.

use ndarray::{Array2, ArrayD};

use super::filled;
use crate::{Error, Result};

/// An array given as a list of places and the value at each.
///
/// As in TensorFlow, the indices are `i64` and are kept as they came: they may be unsorted,
/// repeated or out of range. [`to_dense`](Self::to_dense) checks them.
///
/// ```
/// use tensorfeed::{ndarray::array, tensor::Sparse};
///
/// let sparse = Sparse::new(array![[0, 1], [1, 2]], vec![7, 9], vec![2, 3])?;
/// assert_eq!(sparse.to_dense(0)?, array![[0, 7, 0], [0, 0, 9]].into_dyn());
/// # Ok::<(), tensorfeed::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "SparseTensor")]
pub struct Sparse<T> {
    indices: Array2<i64>,
    values: Vec<T>,
    shape: Vec<usize>,
}

impl<T> Sparse<T> {
    /// An array of `shape` that holds `values[i]` at the place in row `i` of `indices`.
    ///
    /// # Errors
    /// Unless `indices` has one row for each value and one column for each axis.
    pub fn new(indices: Array2<i64>, values: Vec<T>, shape: Vec<usize>) -> Result<Self> {
        let needed = [values.len(), shape.len()];
        if indices.shape() != needed {
            return Err(Error::bad_element(format!(
                "{} values in a sparse array of shape {shape:?} need indices of shape {needed:?}, \
                 not {:?}",
                values.len(),
                indices.shape()
            )));
        }
        Ok(Self { indices, values, shape })
    }

    /// One row for each value, and one column for each axis.
    pub fn indices(&self) -> &Array2<i64> {
        &self.indices
    }

    /// The values, in the order of the indices.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The shape of the dense array.
    #[doc(alias = "dense_shape")]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The indices, values and shape, without a copy.
    pub fn into_parts(self) -> (Array2<i64>, Vec<T>, Vec<usize>) {
        (self.indices, self.values, self.shape)
    }

    /// The dense array, with `fill` wherever no value is given.
    ///
    /// # Errors
    /// If an index is out of range or repeated, or the array does not fit in memory.
    pub fn to_dense(&self, fill: T) -> Result<ArrayD<T>>
    where
        T: Clone,
    {
        let mut dense = filled(&self.shape, fill)?;
        let Some(slots) = dense.as_slice_mut() else { unreachable!("a new array is contiguous") };
        let mut places = Vec::with_capacity(self.values.len());
        for (entry, (index, value)) in self.indices.outer_iter().zip(&self.values).enumerate() {
            let place = index.iter().zip(&self.shape).try_fold(0, |place, (&at, &len)| {
                usize::try_from(at).ok().filter(|&at| at < len).map(|at| place * len + at)
            });
            let place = place.ok_or_else(|| {
                Error::bad_element(format!("index {index} is outside the shape {:?}", self.shape))
            })?;
            slots[place] = value.clone();
            places.push((place, entry));
        }
        places.sort_unstable();
        match places.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            Some(pair) => Err(Error::bad_element(format!(
                "index {} has more than one value: merge them before making the array dense",
                self.indices.row(pair[0].1)
            ))),
            None => Ok(dense),
        }
    }
}
