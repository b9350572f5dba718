//! Arrays that list only the places that hold a value.

use ndarray::{Array2, ArrayD, Ix2};

use super::{
    BatchOf, Field, Regrouping, Unbatch,
    buffer::{filled, reserve, shaped},
    collate::always,
    regroup,
};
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

always! { [T: Send + 'static] Sparse<T> => Self; }

/// As in TensorFlow, each axis of the batch is as long as the longest among its elements.
impl<T: Send + 'static> BatchOf<Self> for Sparse<T> {
    copies!(|item: &Self| size_of_val(item.values()) + item.indices.len() * size_of::<i64>());

    fn join(items: Vec<Self>, field: Field<'_>) -> Result<Self> {
        field.expect_leaf()?;
        let first = items.first().map_or(&[][..], Self::shape);
        let mut shape = [&[items.len()], first].concat();
        for (index, item) in items.iter().enumerate() {
            if item.shape.len() != first.len() {
                return Err(field.bad(format!(
                    "element 0 of the batch has shape {first:?} and element {index} has shape \
                     {:?}: give them the same number of axes",
                    item.shape
                )));
            }
            for (longest, &len) in shape[1..].iter_mut().zip(&item.shape) {
                *longest = len.max(*longest);
            }
        }
        let count = items.iter().map(|item| item.values.len()).sum();
        let mut values = Vec::with_capacity(count);
        let mut indices = Vec::with_capacity(count * shape.len());
        for (row, mut item) in (0..).zip(items) {
            for index in item.indices.outer_iter() {
                indices.push(row);
                indices.extend(index);
            }
            values.append(&mut item.values);
        }
        Ok(Self { indices: shaped(Ix2(count, shape.len()), indices), values, shape })
    }
}

impl<T: Send + 'static> Unbatch for Sparse<T> {
    type Row = Self;

    fn rows_weight(&self) -> usize {
        let rows = self.shape.first().copied().unwrap_or(0);
        rows.saturating_mul(size_of::<Self>()).saturating_add(Self::weight(self))
    }

    fn count_rows(&self, field: Field<'_>) -> Result<usize> {
        let Some(&len) = self.shape.first() else {
            return Err(field.bad("an array of shape [] has no rows: give it an axis"));
        };
        let is_inside = |row: i64| usize::try_from(row).is_ok_and(|row| row < len);
        match self.indices.outer_iter().find(|index| !is_inside(index[0])) {
            Some(index) => {
                Err(field.bad(format!("index {index} is outside the shape {:?}", self.shape)))
            }
            None => Ok(len),
        }
    }

    fn into_rows(self, field: Field<'_>) -> Result<Vec<Self>> {
        let (len, shape) = (self.shape[0], &self.shape[1..]);
        let mut parts = reserve(&[len]).map_err(|error| field.bad(error))?;
        parts.resize_with(len, || (Vec::new(), Vec::new()));
        for (index, value) in self.indices.outer_iter().zip(self.values) {
            let (indices, values) = &mut parts[index[0] as usize];
            indices.extend(index.iter().skip(1));
            values.push(value);
        }
        let rows = parts.into_iter().map(|(indices, values)| Self {
            indices: shaped(Ix2(values.len(), shape.len()), indices),
            values,
            shape: shape.to_vec(),
        });
        Ok(rows.collect())
    }

    fn regroup(parts: Vec<Self>, order: &Regrouping, field: Field<'_>) -> Result<Vec<Self>> {
        let rows = parts.into_iter().map(|part| part.into_rows(field)).collect::<Result<_>>()?;
        regroup::lists(rows, order).into_iter().map(|rows| Self::join(rows, field)).collect()
    }
}
