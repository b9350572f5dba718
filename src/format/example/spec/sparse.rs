//! Sparse arrays stored as a feature of values and a feature of indices for each axis.

use std::{marker::PhantomData, mem};

use ndarray::Ix2;

use super::{
    FeatureIndex, Keys, Spec,
    flat::{Flat, first_difference},
    sealed::Sealed,
    shaped,
};
use crate::{Result, example::Value, tensor::Sparse};

/// A [`Sparse`] array stored as its values and, for each axis, an integer feature of indices.
///
/// A batch adds a first axis. Entries come out sorted by index, and equal indices keep their
/// order. A record that lacks all the keys has no entries. As in TensorFlow, indices are not
/// checked against the sizes; [`Sparse::to_dense`] does that.
///
/// ```
/// use tensorfeed::example::{Example, Schema, SparseFeature};
/// use tensorfeed::ndarray::array;
///
/// let record = Example::new().with("word", [3, 0]).with("weight", [0.5, 2.0]).encode();
/// let bag = Schema::new(SparseFeature::<f32>::new("weight", [("word", 4)])).parse(&record)?;
/// assert_eq!(bag.to_dense(0.0)?, array![2.0, 0.0, 0.0, 0.5].into_dyn());
/// # tensorfeed::ok(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SparseFeature<T> {
    key: String,
    axes: Vec<(String, usize)>,
    already_sorted: bool,
    value: PhantomData<T>,
}

impl<T: Value> SparseFeature<T> {
    /// The values under `key`, with the key of the indices and the size of each axis.
    ///
    /// # Panics
    ///
    /// If there is no axis.
    #[track_caller]
    pub fn new(
        key: impl Into<String>,
        axes: impl IntoIterator<Item = (impl Into<String>, usize)>,
    ) -> Self {
        let key = key.into();
        let axes: Vec<_> = axes.into_iter().map(|(key, size)| (key.into(), size)).collect();
        assert!(!axes.is_empty(), "sparse feature {key:?} needs at least one axis");
        Self { key, axes, already_sorted: false, value: PhantomData }
    }

    /// Keeps the entries in the order in which they were written, without checking it.
    pub fn already_sorted(self) -> Self {
        Self { already_sorted: true, ..self }
    }

    fn parse(&self, index: &FeatureIndex<'_>) -> Result<Sparse<T>> {
        let mut stored = Flat::<T>::read(index, &self.key, 1)?;
        let mut axes = Vec::with_capacity(self.axes.len());
        for (key, _) in &self.axes {
            let axis = Flat::<i64>::read(index, key, 1)?;
            if let Some((record, (indices, values))) =
                first_difference(&axis.leaves, &stored.leaves)
            {
                let problem = format!(
                    "has {indices} indices for the {values} values of {:?}. Write one for each",
                    self.key
                );
                return Err(axis.error(index, key, record, &problem));
            }
            axes.push(axis.values);
        }

        let batch = index.input.batch;
        let sizes = self.axes.iter().map(|&(_, size)| size);
        let shape: Vec<_> = batch.then(|| index.len()).into_iter().chain(sizes).collect();
        let place = |entry: usize| axes.iter().map(move |axis| axis[entry]);
        let mut values = Vec::with_capacity(stored.values.len());
        let mut indices = Vec::with_capacity(stored.values.len() * shape.len());
        let mut order = Vec::new();
        for (record, ends) in stored.leaves.windows(2).enumerate() {
            order.extend(ends[0]..ends[1]);
            if !self.already_sorted {
                order.sort_unstable_by(|&a, &b| place(a).cmp(place(b)).then(a.cmp(&b)));
            }
            for entry in order.drain(..) {
                indices.extend(batch.then_some(record as i64));
                indices.extend(place(entry));
                values.push(mem::take(&mut stored.values[entry]));
            }
        }
        Sparse::new(shaped(Ix2(values.len(), shape.len()), indices), values, shape)
    }
}

impl<T> Sealed for SparseFeature<T> {}

impl<T: Value> Spec for SparseFeature<T> {
    parsed_alike!(Sparse<T>, |spec, keys| {
        keys.insert(&spec.key);
        spec.axes.iter().for_each(|(key, _)| keys.insert(key));
    });
}
