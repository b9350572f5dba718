//! Lists of any length, as sparse arrays.

use std::marker::PhantomData;

use ndarray::Ix2;

use super::{
    FeatureIndex, Keys, ListSpec, Spec,
    flat::{Flat, lengths},
    sealed::Sealed,
    shaped,
};
use crate::{Result, example::Value, tensor::Sparse};

/// A list of any length, as the [`Sparse`] array that TensorFlow gives. A missing one is empty.
///
/// Its axes are the batch, if there is one, the step, for a feature list, and the place in the
/// list. [`RaggedFeature`](super::RaggedFeature) holds the same values in less memory.
///
/// ```
/// use tensorfeed::example::{Example, Schema, VarLen};
/// use tensorfeed::ndarray::array;
///
/// let records = [vec![7, 8], vec![9]].map(|tags| Example::new().with("tags", tags).encode());
/// let tags = Schema::new(VarLen::<i64>::new("tags")).parse_batch(&records)?;
/// assert_eq!(tags.indices(), array![[0, 0], [0, 1], [1, 0]]);
/// assert_eq!((tags.values(), tags.shape()), (&[7, 8, 9][..], &[2, 2][..]));
/// # tensorfeed::ok(())
/// ```
#[doc(alias = "VarLenFeature")]
#[derive(Clone, Debug)]
#[must_use]
pub struct VarLen<T> {
    key: String,
    value: PhantomData<T>,
}

impl<T: Value> VarLen<T> {
    /// The list under `key`.
    pub fn new(key: impl Into<String>) -> Self {
        Self { key: key.into(), value: PhantomData }
    }

    fn parse(&self, index: &FeatureIndex<'_>) -> Result<Sparse<T>> {
        let Flat { values, leaves, records } = Flat::read(index, &self.key, 1)?;
        let longest = |splits: &[usize]| lengths(splits).max().unwrap_or(0);
        let (batch, is_list) = (index.input.batch, records.is_some());
        let shape =
            [batch.then(|| index.len()), records.as_deref().map(longest), Some(longest(&leaves))];
        let shape: Vec<_> = shape.into_iter().flatten().collect();

        let mut indices = Vec::with_capacity(values.len() * shape.len());
        for record in 0..index.len() {
            let own = records
                .as_ref()
                .map_or([record, record + 1], |ends| [ends[record], ends[record + 1]]);
            for (step, length) in lengths(&leaves[own[0]..=own[1]]).enumerate() {
                for place in 0..length {
                    indices.extend(batch.then_some(record as i64));
                    indices.extend(is_list.then_some(step as i64));
                    indices.push(place as i64);
                }
            }
        }
        let indices = shaped(Ix2(values.len(), shape.len()), indices);
        Sparse::new(indices, values, shape)
    }
}

impl<T> Sealed for VarLen<T> {}

impl<T: Value> Spec for VarLen<T> {
    parsed_alike!(Sparse<T>, |spec, keys| keys.insert(&spec.key));
}

impl<T: Value> ListSpec for VarLen<T> {
    parsed_alike!(Sparse<T>, |spec, keys| keys.insert(&spec.key));
}
