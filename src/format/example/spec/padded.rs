//! Sequences of steps of one shape, padded to one length across a batch.

use ndarray::{Array, Array1, Dimension, IntoDimension, Ix0};

use super::{FeatureIndex, Keys, ListSpec, Spec, dense, sealed::Sealed, shaped};
use crate::{
    Result,
    example::{Value, cell::Cell, encoded::FEATURE_LISTS, message::Count},
};

/// A sequence of any length, padded at its end to the longest of the batch.
///
/// Each step is one value, unless it is given a shape. One record gives `[steps, ..shape]` and a
/// batch `[batch, steps, ..shape]`. In an `Example` the steps lie end to end in one feature. In a
/// feature list each step is a feature of its own.
///
/// ```
/// use tensorfeed::example::{Example, Padded, Schema};
/// use tensorfeed::ndarray::array;
///
/// let records = [vec![1, 2, 3], vec![4]].map(|ids| Example::new().with("ids", ids).encode());
/// let schema = Schema::new(Padded::<i64>::new("ids").pad_value(-1));
/// assert_eq!(schema.parse_batch(&records)?, array![[1, 2, 3], [4, -1, -1]]);
/// # tensorfeed::ok(())
/// ```
#[doc(alias = "FixedLenSequenceFeature")]
#[derive(Clone, Debug)]
#[must_use]
pub struct Padded<T, D = Ix0> {
    key: String,
    shape: D,
    pad_value: Option<T>,
    pad_to: Option<usize>,
    allow_missing: bool,
}

impl<T: Value> Padded<T> {
    /// A sequence under `key`, which every record must have, though it may be empty.
    pub fn new(key: impl Into<String>) -> Self {
        Self { key: key.into(), shape: Ix0(), pad_value: None, pad_to: None, allow_missing: false }
    }
}

/// The shape of a batch of sequences whose steps have the shape `D`.
type BatchDim<D> = <<D as Dimension>::Larger as Dimension>::Larger;

/// The padded values, the padded number of steps, and each record's own.
type Filled<T> = (Vec<T>, usize, Vec<i64>);

impl<T: Value, D: Dimension> Padded<T, D> {
    /// The shape of one step: `13`, `[2, 2]`, or a `Vec<usize>` for a rank known only at run time.
    ///
    /// # Panics
    ///
    /// If an axis has length zero.
    #[track_caller]
    pub fn shape<E: IntoDimension>(self, shape: E) -> Padded<T, E::Dim> {
        let Self { key, pad_value, pad_to, allow_missing, .. } = self;
        let shape = dense::checked(&key, shape.into_dimension());
        Padded { key, shape, pad_value, pad_to, allow_missing }
    }

    /// Pads with `value` rather than with zero or the empty string.
    ///
    /// As in TensorFlow, a feature list does not take this option, and making a
    /// [`SequenceSchema`](crate::example::SequenceSchema) with it panics.
    pub fn pad_value(self, value: T) -> Self {
        Self { pad_value: Some(value), ..self }
    }

    /// Pads to `steps`, so that every batch has one shape. A longer sequence is an error.
    ///
    /// # Panics
    ///
    /// If `steps` is zero.
    #[track_caller]
    pub fn pad_to(self, steps: usize) -> Self {
        assert!(steps > 0, "feature {:?} must be padded to at least one step", self.key);
        Self { pad_to: Some(steps), ..self }
    }

    /// Reads a record that lacks the key as an empty sequence.
    pub fn allow_missing(self) -> Self {
        Self { allow_missing: true, ..self }
    }

    /// Also gives each record's number of steps before padding.
    pub fn with_lengths(self) -> PaddedWithLengths<T, D> {
        PaddedWithLengths(self)
    }

    fn fill(&self, index: &FeatureIndex<'_>) -> Result<Filled<T>> {
        let (column, size) = (index.column(&self.key), self.shape.size());
        let is_list = index.map == FEATURE_LISTS;
        let (mut lengths, mut longest) = (Vec::with_capacity(index.len()), 0);
        for cell in column.cells() {
            let steps =
                if is_list { self.list_steps(cell, size)? } else { self.steps(cell, size)? };
            if let Some(limit) = self.pad_to.filter(|&limit| steps > limit) {
                let problem = format!("has {steps} steps, but `pad_to` allows {limit}. Raise that");
                return Err(cell.error(&problem));
            }
            longest = longest.max(steps);
            lengths.push(steps as i64);
        }
        let steps = self.pad_to.unwrap_or(longest);
        let mut values = dense::allocate(&self.key, &self.batch_shape(index, steps))?;
        let padding = self.pad_value.clone().unwrap_or_default();
        for cell in column.cells() {
            if is_list {
                cell.each_step(|step| step.append(&mut values, Count::Exactly(size)).map(drop))?;
            } else {
                cell.append(&mut values, Count::MultipleOf(size))?;
            }
            values.resize((cell.record + 1) * steps * size, padding.clone());
        }
        Ok((values, steps, lengths))
    }

    #[inline(always)]
    fn steps(&self, cell: Cell<'_>, size: usize) -> Result<usize> {
        match cell.count::<T>(Count::MultipleOf(size))? {
            Some(count) if count.is_multiple_of(size) => Ok(count / size),
            None if self.allow_missing => Ok(0),
            _ => Err(cell.mismatch::<T>(Count::MultipleOf(size))),
        }
    }

    fn list_steps(&self, list: Cell<'_>, size: usize) -> Result<usize> {
        if !list.is_present() && !self.allow_missing {
            return Err(list.error("is missing. Check the key, or call `allow_missing`"));
        }
        list.each_step(|step| match step.count::<T>(Count::Exactly(size))? {
            Some(count) if count == size => Ok(()),
            _ => Err(step.mismatch::<T>(Count::Exactly(size))),
        })
    }

    fn batch_shape(&self, index: &FeatureIndex<'_>, steps: usize) -> BatchDim<D> {
        dense::prepend(index.len(), &dense::prepend(steps, &self.shape))
    }

    fn check(&self, keys: &mut Keys, is_list: bool) -> Result<(), String> {
        if is_list && self.pad_value.is_some() {
            return Err(format!(
                "feature list {:?} cannot have a `pad_value`; find its padding through \
                 `with_lengths`, or read it as a `RaggedFeature`",
                self.key
            ));
        }
        keys.insert(&self.key);
        Ok(())
    }
}

/// A [`Padded`] sequence that gives `(values, lengths)`, made by [`Padded::with_lengths`].
///
/// The lengths count steps: an `Array1<i64>` for a batch, and an `i64` for one record.
#[derive(Clone, Debug)]
#[must_use]
pub struct PaddedWithLengths<T, D = Ix0>(Padded<T, D>);

impl<T, D> Sealed for Padded<T, D> {}
impl<T, D> Sealed for PaddedWithLengths<T, D> {}

macro_rules! spec {
    ($trait:ident, $is_list:literal) => {
        impl<T: Value, D: Dimension> $trait for Padded<T, D> {
            type One = Array<T, D::Larger>;
            type Batch = Array<T, BatchDim<D>>;

            fn declare(&self, keys: &mut Keys) -> Result<(), String> {
                self.check(keys, $is_list)
            }

            fn one(&self, index: &FeatureIndex<'_>) -> Result<Self::One> {
                let (values, steps, _) = self.fill(index)?;
                Ok(shaped(dense::prepend(steps, &self.shape), values))
            }

            fn batch(&self, index: &FeatureIndex<'_>) -> Result<Self::Batch> {
                let (values, steps, _) = self.fill(index)?;
                Ok(shaped(self.batch_shape(index, steps), values))
            }
        }

        impl<T: Value, D: Dimension> $trait for PaddedWithLengths<T, D> {
            type One = (Array<T, D::Larger>, i64);
            type Batch = (Array<T, BatchDim<D>>, Array1<i64>);

            fn declare(&self, keys: &mut Keys) -> Result<(), String> {
                self.0.check(keys, $is_list)
            }

            fn one(&self, index: &FeatureIndex<'_>) -> Result<Self::One> {
                let (values, steps, lengths) = self.0.fill(index)?;
                Ok((shaped(dense::prepend(steps, &self.0.shape), values), lengths[0]))
            }

            fn batch(&self, index: &FeatureIndex<'_>) -> Result<Self::Batch> {
                let (values, steps, lengths) = self.0.fill(index)?;
                Ok((shaped(self.0.batch_shape(index, steps), values), lengths.into()))
            }
        }
    };
}

spec!(Spec, false);
spec!(ListSpec, true);
