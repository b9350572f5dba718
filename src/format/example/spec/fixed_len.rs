//! Features with the same number of values in every record.

use ndarray::{Array, Dimension, IntoDimension, Ix0, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn};

use super::{FeatureIndex, Keys, Spec, dense, sealed::Sealed, shaped};
use crate::{
    Result,
    example::{Value, message::Count},
};

/// A feature with the same number of values in every record: one, unless it is given a shape.
///
/// One record gives a `T`, or an array of the shape. A batch gives an array with one more axis.
///
/// ```
/// use tensorfeed::example::{Example, FixedLen, Schema};
/// use tensorfeed::ndarray::array;
///
/// let record = Example::new().with("box", [1, 2, 3, 4]).encode();
/// let schema = Schema::new((
///     FixedLen::<i64>::new("box").shape([2, 2]),
///     FixedLen::<f32>::new("weight").default(1.0),
/// ));
/// assert_eq!(schema.parse(&record)?, (array![[1, 2], [3, 4]], 1.0));
/// # tensorfeed::ok(())
/// ```
#[doc(alias = "FixedLenFeature")]
#[derive(Clone, Debug)]
#[must_use]
pub struct FixedLen<T, D = Ix0> {
    key: String,
    shape: D,
    default: Option<Fallback<T>>,
}

#[derive(Clone, Debug)]
enum Fallback<T> {
    Fill(T),
    Values(Vec<T>),
}

impl<T: Value> FixedLen<T> {
    /// One value under `key`, which every record must have.
    pub fn new(key: impl Into<String>) -> Self {
        Self { key: key.into(), shape: Ix0(), default: None }
    }
}

impl<T: Value, D: Dimension> FixedLen<T, D> {
    /// Reads the values, in row-major order, as an array: `13`, `[28, 28]`, or a `Vec<usize>` for
    /// a rank known only at run time.
    ///
    /// # Panics
    ///
    /// If an axis has length zero.
    #[track_caller]
    pub fn shape<E: IntoDimension>(self, shape: E) -> FixedLen<T, E::Dim> {
        let shape = dense::checked(&self.key, shape.into_dimension());
        FixedLen { key: self.key, shape, default: self.default }
    }

    /// Fills the shape with `value` for a record that lacks the feature.
    ///
    /// An empty list is not a missing feature: it has the wrong length.
    #[doc(alias = "default_value")]
    pub fn default(self, value: T) -> Self {
        Self { default: Some(Fallback::Fill(value)), ..self }
    }

    /// As [`default`](Self::default), with a value for each place of the shape, in row-major
    /// order. Making a schema panics if their number is wrong.
    pub fn default_values(self, values: impl IntoIterator<Item = T>) -> Self {
        Self { default: Some(Fallback::Values(values.into_iter().collect())), ..self }
    }

    fn check(&self, keys: &mut Keys) -> Result<(), String> {
        keys.insert(&self.key);
        match &self.default {
            Some(Fallback::Values(values)) if values.len() != self.shape.size() => Err(format!(
                "the default of feature {:?} has {} values, but its shape holds {}",
                self.key,
                values.len(),
                self.shape.size(),
            )),
            _ => Ok(()),
        }
    }

    fn values(&self, index: &FeatureIndex<'_>) -> Result<Vec<T>> {
        let (column, size) = (index.column(&self.key), self.shape.size());
        let mut values = dense::allocate(&self.key, &dense::prepend(index.len(), &self.shape))?;
        for cell in column.cells() {
            match (cell.append(&mut values, Count::Exactly(size))?, &self.default) {
                (Some(count), _) if count == size => {}
                (None, Some(default)) if !(index.input.sequence && cell.is_present()) => {
                    match default {
                        Fallback::Fill(value) => values.resize(values.len() + size, value.clone()),
                        Fallback::Values(default) => values.extend_from_slice(default),
                    }
                }
                _ => return Err(cell.mismatch::<T>(Count::Exactly(size))),
            }
        }
        Ok(values)
    }
}

impl<T, D> Sealed for FixedLen<T, D> {}

macro_rules! spec {
    ($($dim:ty),* => $one:ty, |$shape:pat_param, $values:pat_param| $finish:expr) => {$(
        impl<T: Value> Spec for FixedLen<T, $dim> {
            type One = $one;
            type Batch = Array<T, <$dim as Dimension>::Larger>;

            fn declare(&self, keys: &mut Keys) -> Result<(), String> {
                self.check(keys)
            }

            fn one(&self, index: &FeatureIndex<'_>) -> Result<Self::One> {
                let ($shape, $values) = (&self.shape, self.values(index)?);
                Ok($finish)
            }

            fn batch(&self, index: &FeatureIndex<'_>) -> Result<Self::Batch> {
                Ok(shaped(dense::prepend(index.len(), &self.shape), self.values(index)?))
            }
        }
    )*};
    ($($dim:ty),*) => {$(
        spec!($dim => Array<T, $dim>, |shape, values| shaped(shape.to_owned(), values));
    )*};
}

spec!(Ix0 => T, |_, mut values| values.swap_remove(0));
spec!(Ix1, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn);
