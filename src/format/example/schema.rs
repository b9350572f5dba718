//! Typed parsers for `Example` and `SequenceExample`.

use std::fmt;

use super::{
    ListSpec, Record, Spec,
    encoded::{FEATURE_LISTS, FEATURES},
    index::{FeatureIndex, Input},
    keys::Keys,
};
use crate::Result;

/// Parses `tf.train.Example` records into typed values and arrays.
///
/// The result has the form of the [`Spec`]: a tuple of specs gives a tuple of arrays, and a map
/// gives a map. Features that no spec names are skipped without being checked. Parsing is pure
/// and takes `&self`, so one schema serves every thread of a `try_par_map`.
///
/// ```
/// use tensorfeed::example::{Example, FixedLen, Schema};
/// use tensorfeed::ndarray::array;
///
/// let records = [
///     Example::new().with("x", [0.5, 1.5]).with("label", 3).encode(),
///     Example::new().with("x", [2.5, 3.5]).with("label", 7).encode(),
/// ];
/// let schema = Schema::new((FixedLen::<f32>::new("x").shape(2), FixedLen::<i64>::new("label")));
///
/// assert_eq!(schema.parse(&records[0])?, (array![0.5, 1.5], 3));
/// assert_eq!(schema.parse_batch(&records)?, (array![[0.5, 1.5], [2.5, 3.5]], array![3, 7]));
/// # tensorfeed::ok(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Schema<S> {
    spec: S,
    keys: Keys,
}

impl<S: Spec> Schema<S> {
    /// A parser for one feature, or for a tuple, array, `Vec` or map of them.
    ///
    /// # Panics
    ///
    /// If a spec contradicts itself, as when a default does not fill its shape.
    #[track_caller]
    pub fn new(spec: S) -> Self {
        let mut keys = Keys::default();
        if let Err(problem) = spec.declare(&mut keys) {
            panic!("{problem}");
        }
        Self { spec, keys }
    }

    /// Parses one record. [`parse_batch`](Self::parse_batch) is faster for many small ones.
    ///
    /// # Errors
    ///
    /// A [bad element](crate::ErrorKind::BadElement) if the record is not an `Example`, or a
    /// feature is missing or has another type or length. The message gives the key, both types
    /// and counts, and the keys that the record has.
    #[doc(alias = "parse_single_example")]
    pub fn parse(&self, record: &(impl Record + ?Sized)) -> Result<S::One> {
        let input = Input { records: &[record.as_source()], batch: false, sequence: false };
        self.spec.one(&self.index(input)?)
    }

    /// Parses records straight into arrays whose first axis is the batch.
    ///
    /// Besides the result, it holds about 12 bytes for each key of each record.
    ///
    /// # Errors
    ///
    /// As for [`parse`](Self::parse). One bad record fails the batch, and
    /// [`Error::record`](crate::Error::record) is its index in `records`.
    #[doc(alias = "parse_example")]
    pub fn parse_batch(&self, records: &[impl Record]) -> Result<S::Batch> {
        let records: Vec<_> = records.iter().map(|record| record.as_source()).collect();
        self.spec.batch(&self.index(Input { records: &records, batch: true, sequence: false })?)
    }

    fn index<'a>(&'a self, input: Input<'a>) -> Result<FeatureIndex<'a>> {
        FeatureIndex::new(input, FEATURES, &self.keys)
    }
}

impl<S: fmt::Debug> fmt::Debug for Schema<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schema").field(&self.spec).finish()
    }
}

/// Parses `tf.train.SequenceExample` records into a pair: the context and the feature lists.
///
/// The context is read as a [`Schema`] reads an `Example`, except that, as in TensorFlow, a
/// feature that is present with no kind of list does not take a [`FixedLen`](super::FixedLen)'s
/// default. Either spec may be `()`.
///
/// ```
/// use tensorfeed::example::{FixedLen, Padded, SequenceExample, SequenceSchema};
/// use tensorfeed::ndarray::array;
///
/// let records = [
///     SequenceExample::new().with_context("id", 1).with_list("words", [4, 5, 6]).encode(),
///     SequenceExample::new().with_context("id", 2).with_list("words", [7]).encode(),
/// ];
/// let schema =
///     SequenceSchema::new(FixedLen::<i64>::new("id"), Padded::<i64>::new("words").with_lengths());
///
/// let (ids, (words, lengths)) = schema.parse_batch(&records)?;
/// assert_eq!((ids, words, lengths), (array![1, 2], array![[4, 5, 6], [7, 0, 0]], array![3, 1]));
/// # tensorfeed::ok(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct SequenceSchema<C, L> {
    context: Schema<C>,
    lists: L,
    keys: Keys,
}

impl<C: Spec, L: ListSpec> SequenceSchema<C, L> {
    /// A parser for these context features and feature lists.
    ///
    /// # Panics
    ///
    /// If a spec contradicts itself, or has an option that feature lists do not take.
    #[track_caller]
    pub fn new(context: C, lists: L) -> Self {
        let mut keys = Keys::default();
        if let Err(problem) = lists.declare(&mut keys) {
            panic!("{problem}");
        }
        Self { context: Schema::new(context), lists, keys }
    }

    /// Parses one record.
    ///
    /// # Errors
    ///
    /// As for [`Schema::parse`]. An error in a feature list also names the step.
    #[doc(alias = "parse_single_sequence_example")]
    pub fn parse(&self, record: &(impl Record + ?Sized)) -> Result<(C::One, L::One)> {
        let input = Input { records: &[record.as_source()], batch: false, sequence: true };
        let context = self.context.spec.one(&self.context.index(input)?)?;
        Ok((context, self.lists.one(&FeatureIndex::new(input, FEATURE_LISTS, &self.keys)?)?))
    }

    /// Parses records straight into arrays whose first axis is the batch.
    ///
    /// # Errors
    ///
    /// As for [`Schema::parse_batch`]. An error in a feature list also names the step.
    #[doc(alias = "parse_sequence_example")]
    pub fn parse_batch(&self, records: &[impl Record]) -> Result<(C::Batch, L::Batch)> {
        let records: Vec<_> = records.iter().map(|record| record.as_source()).collect();
        let input = Input { records: &records, batch: true, sequence: true };
        let context = self.context.spec.batch(&self.context.index(input)?)?;
        Ok((context, self.lists.batch(&FeatureIndex::new(input, FEATURE_LISTS, &self.keys)?)?))
    }
}

impl<C: fmt::Debug, L: fmt::Debug> fmt::Debug for SequenceSchema<C, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SequenceSchema").field(&self.context.spec).field(&self.lists).finish()
    }
}
