//! Lists of any length, and lists of lists, as ragged arrays.

use std::marker::PhantomData;

use ndarray::{Array, Dimension, IntoDimension, Ix0};

use super::{
    FeatureIndex, Keys, ListSpec, Partition, Spec, dense, flat::Flat, sealed::Sealed, shaped,
};
use crate::{Result, example::Value, tensor::Ragged};

/// A list of any length, with no padding. A missing one is empty.
///
/// One `Example` gives an array, and a batch a [`Ragged`] with a row for each record. In a feature
/// list each step is a row, and a batch adds an outer level.
///
/// ```
/// use tensorfeed::example::{Example, RaggedFeature, Schema};
///
/// let records = [vec![7, 8], vec![9]].map(|tags| Example::new().with("tags", tags).encode());
/// let tags = Schema::new(RaggedFeature::<i64>::new("tags")).parse_batch(&records)?;
/// assert_eq!((tags.row(0), tags.row(1)), (&[7, 8][..], &[9][..]));
/// # tensorfeed::ok(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct RaggedFeature<T, D = Ix0> {
    key: String,
    shape: D,
    value: PhantomData<T>,
}

impl<T: Value> RaggedFeature<T> {
    /// The list under `key`.
    pub fn new(key: impl Into<String>) -> Self {
        Self { key: key.into(), shape: Ix0(), value: PhantomData }
    }
}

impl<T: Value, D: Dimension> RaggedFeature<T, D> {
    /// Makes each item of the list a block of this shape, such as `4` for boxes.
    ///
    /// # Panics
    ///
    /// If an axis has length zero.
    #[track_caller]
    pub fn shape<E: IntoDimension>(self, shape: E) -> RaggedFeature<T, E::Dim> {
        let shape = dense::checked(&self.key, shape.into_dimension());
        RaggedFeature { key: self.key, shape, value: PhantomData }
    }

    /// Divides each list into rows, with one [`Partition`] for each level, outermost first.
    ///
    /// # Panics
    ///
    /// If there are none.
    #[track_caller]
    pub fn partitions(
        self,
        partitions: impl IntoIterator<Item = Partition>,
    ) -> NestedFeature<T, D> {
        let partitions: Vec<_> = partitions.into_iter().collect();
        assert!(!partitions.is_empty(), "feature {:?} needs at least one partition", self.key);
        NestedFeature { list: self, partitions }
    }

    fn read(&self, index: &FeatureIndex<'_>) -> Result<Flat<T>> {
        Flat::read(index, &self.key, self.shape.size())
    }

    fn blocks(&self, values: Vec<T>) -> Array<T, D::Larger> {
        shaped(dense::prepend(values.len() / self.shape.size(), &self.shape), values)
    }

    fn parse(&self, index: &FeatureIndex<'_>, partitions: &[Partition]) -> Result<Ragged<T>> {
        let flat = self.read(index)?;
        // Innermost first. The last level always has a row for each leaf.
        let mut levels = Vec::with_capacity(partitions.len() + 2);
        let mut leaves = None;
        for partition in partitions.iter().rev() {
            let below = leaves.as_ref().unwrap_or(&flat.leaves);
            let level = partition.divide(index, (&self.key, &flat), below)?;
            levels.push(level.rows);
            leaves = Some(level.leaves);
        }
        levels.push(leaves.unwrap_or(flat.leaves));
        levels.extend(flat.records);
        if !index.input.batch {
            levels.pop();
        }
        let mut levels = levels.into_iter();
        let innermost = levels.next().expect("one Example with no partitions gives an array");
        levels.try_fold(Ragged::new(self.blocks(flat.values), innermost)?, Ragged::nest)
    }
}

/// A [`RaggedFeature`] whose lists are divided into rows, made by
/// [`RaggedFeature::partitions`].
///
/// It gives a [`Ragged`] with a level for each partition, inside one for the steps of a feature
/// list and one for the batch.
///
/// ```
/// use tensorfeed::example::{Example, Partition, RaggedFeature, Schema};
///
/// let record = Example::new().with("words", [5, 6, 7]).with("lengths", [2, 1]).encode();
/// let spec = RaggedFeature::<i64>::new("words").partitions([Partition::row_lengths("lengths")]);
/// let sentences = Schema::new(spec).parse(&record)?;
/// assert_eq!((sentences.row(0), sentences.row(1)), (&[5, 6][..], &[7][..]));
/// # tensorfeed::ok(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct NestedFeature<T, D = Ix0> {
    list: RaggedFeature<T, D>,
    partitions: Vec<Partition>,
}

impl<T: Value, D: Dimension> NestedFeature<T, D> {
    fn parse(&self, index: &FeatureIndex<'_>) -> Result<Ragged<T>> {
        self.list.parse(index, &self.partitions)
    }
}

impl<T, D> Sealed for RaggedFeature<T, D> {}
impl<T, D> Sealed for NestedFeature<T, D> {}

macro_rules! spec {
    ($trait:ident, $one:ty, |$spec:ident, $index:ident| $parse_one:expr) => {
        impl<T: Value, D: Dimension> $trait for RaggedFeature<T, D> {
            type One = $one;
            type Batch = Ragged<T>;

            fn declare(&self, keys: &mut Keys) -> Result<(), String> {
                keys.insert(&self.key);
                Ok(())
            }

            fn one(&self, $index: &FeatureIndex<'_>) -> Result<Self::One> {
                let $spec = self;
                $parse_one
            }

            fn batch(&self, index: &FeatureIndex<'_>) -> Result<Self::Batch> {
                self.parse(index, &[])
            }
        }

        impl<T: Value, D: Dimension> $trait for NestedFeature<T, D> {
            parsed_alike!(Ragged<T>, |spec, keys| {
                keys.insert(&spec.list.key);
                spec.partitions.iter().filter_map(Partition::key).for_each(|key| keys.insert(key));
            });
        }
    };
}

spec!(Spec, Array<T, D::Larger>, |spec, index| Ok(spec.blocks(spec.read(index)?.values)));
spec!(ListSpec, Ragged<T>, |spec, index| spec.parse(index, &[]));
