//! What a schema is made of: one file for each kind of feature, and the ways to group them.

/// The items of an impl whose `parse` serves for one record as for a batch.
macro_rules! parsed_alike {
    ($output:ty, |$spec:ident, $keys:ident| $declare:expr) => {
        type One = $output;
        type Batch = $output;

        fn declare(&self, $keys: &mut Keys) -> Result<(), String> {
            let $spec = self;
            $declare;
            Ok(())
        }

        fn one(&self, index: &FeatureIndex<'_>) -> Result<Self::One> {
            self.parse(index)
        }

        fn batch(&self, index: &FeatureIndex<'_>) -> Result<Self::Batch> {
            self.parse(index)
        }
    };
}

mod dense;
mod fixed_len;
mod flat;
mod padded;
mod partition;
mod ragged;
mod sparse;
mod var_len;

use std::{
    collections::{BTreeMap, HashMap},
    hash::{BuildHasher, Hash},
};

pub use self::{
    fixed_len::FixedLen,
    padded::{Padded, PaddedWithLengths},
    partition::Partition,
    ragged::{NestedFeature, RaggedFeature},
    sparse::SparseFeature,
    var_len::VarLen,
};
use super::{index::FeatureIndex, keys::Keys};
use crate::{Result, tensor::buffer::shaped};

/// What to read from an `Example`, or from the context of a `SequenceExample`.
///
/// | Spec | From one record | From a batch |
/// |---|---|---|
/// | [`FixedLen<T>`] | `T` | `Array1<T>` |
/// | [`FixedLen<T>`] with a shape | an array of that shape | an array with one more axis |
/// | [`Padded<T>`] | `Array1<T>` | `Array2<T>` |
/// | [`RaggedFeature<T>`] | `Array1<T>` | [`Ragged<T>`](crate::tensor::Ragged) |
/// | [`NestedFeature<T>`] | `Ragged<T>` | `Ragged<T>` |
/// | [`VarLen<T>`], [`SparseFeature<T>`] | [`Sparse<T>`](crate::tensor::Sparse) | `Sparse<T>` |
/// | a tuple of up to 12 specs | a tuple | a tuple |
/// | an array, `Vec`, `BTreeMap` or `HashMap` of one type of spec | the same of results | the same |
/// | an `Option` of a spec | an `Option` | an `Option` |
///
/// Groups nest. This trait is sealed.
pub trait Spec: sealed::Sealed {
    /// The result for one record.
    type One;
    /// The result for a batch of records.
    type Batch;

    /// Checks the options, and adds every key that will be read.
    #[doc(hidden)]
    fn declare(&self, keys: &mut Keys) -> Result<(), String>;
    #[doc(hidden)]
    fn one(&self, index: &FeatureIndex<'_>) -> Result<Self::One>;
    #[doc(hidden)]
    fn batch(&self, index: &FeatureIndex<'_>) -> Result<Self::Batch>;
}

/// What to read from the feature lists of a `SequenceExample`.
///
/// | Spec | From one record | From a batch |
/// |---|---|---|
/// | [`Padded<T>`] | an array of `[steps, ..shape]` | an array of `[batch, steps, ..shape]` |
/// | [`RaggedFeature<T>`], [`NestedFeature<T>`] | a `Ragged<T>` with a row for each step | one more level |
/// | [`VarLen<T>`] | a `Sparse<T>` of `[steps, longest]` | one more axis |
///
/// They are grouped as a [`Spec`] is. This trait is sealed.
pub trait ListSpec: sealed::Sealed {
    /// The result for one record.
    type One;
    /// The result for a batch of records.
    type Batch;

    /// Checks the options, and adds every key that will be read.
    #[doc(hidden)]
    fn declare(&self, keys: &mut Keys) -> Result<(), String>;
    #[doc(hidden)]
    fn one(&self, index: &FeatureIndex<'_>) -> Result<Self::One>;
    #[doc(hidden)]
    fn batch(&self, index: &FeatureIndex<'_>) -> Result<Self::Batch>;
}

mod sealed {
    pub trait Sealed {}
}

/// Implements both traits for a group of specs. `$each` builds the group of results, given the
/// group as `$group` and a closure that parses one member as `$parse`.
macro_rules! collection {
    ([$($generics:tt)*] $of:ty, $one:ty, $batch:ty, $members:ident, |$group:ident, $parse:ident| $each:expr) => {
        impl<S: sealed::Sealed, $($generics)*> sealed::Sealed for $of {}
        collection!(Spec [$($generics)*] $of, $one, $batch, $members, |$group, $parse| $each);
        collection!(ListSpec [$($generics)*] $of, $one, $batch, $members, |$group, $parse| $each);
    };
    ($trait:ident [$($generics:tt)*] $of:ty, $one:ty, $batch:ty, $members:ident, |$group:ident, $parse:ident| $each:expr) => {
        impl<S: $trait, $($generics)*> $trait for $of {
            type One = $one;
            type Batch = $batch;

            fn declare(&self, keys: &mut Keys) -> Result<(), String> {
                self.$members().try_for_each(|spec| spec.declare(keys))
            }

            fn one(&self, index: &FeatureIndex<'_>) -> Result<Self::One> {
                let ($group, $parse) = (self, |spec: &S| spec.one(index));
                $each
            }

            fn batch(&self, index: &FeatureIndex<'_>) -> Result<Self::Batch> {
                let ($group, $parse) = (self, |spec: &S| spec.batch(index));
                $each
            }
        }
    };
}

collection!([] Vec<S>, Vec<S::One>, Vec<S::Batch>, iter, |specs, parse| specs.iter().map(parse).collect());
collection!(
    [] Option<S>, Option<S::One>, Option<S::Batch>, iter,
    |spec, parse| spec.as_ref().map(parse).transpose()
);
collection!([const N: usize] [S; N], [S::One; N], [S::Batch; N], iter, |specs, parse| {
    let mut results = specs.iter().map(parse).collect::<Result<Vec<_>>>()?.into_iter();
    Ok(std::array::from_fn(|_| results.next().expect("a result for each spec")))
});
collection!(
    [K: Clone + Ord] BTreeMap<K, S>, BTreeMap<K, S::One>, BTreeMap<K, S::Batch>, values,
    |specs, parse| specs.iter().map(|(name, spec)| Ok((name.clone(), parse(spec)?))).collect()
);
collection!(
    [K: Clone + Eq + Hash, H: BuildHasher + Default]
    HashMap<K, S, H>, HashMap<K, S::One, H>, HashMap<K, S::Batch, H>, values,
    |specs, parse| {
        // The map's order differs from run to run, and must not choose the error.
        let (mut results, mut errors) = (HashMap::default(), Vec::new());
        for (name, spec) in specs {
            match parse(spec) {
                Ok(result) => drop(results.insert(name.clone(), result)),
                Err(error) => errors.push(error),
            }
        }
        errors.into_iter().min_by_key(|error| (error.record(), error.to_string())).map_or(Ok(results), Err)
    }
);

macro_rules! tuples {
    () => { tuples!(@both); };
    ($first:ident $($rest:ident)*) => {
        tuples!(@both $first $($rest)*);
        tuples!($($rest)*);
    };
    (@both $($member:ident)*) => {
        impl<$($member: sealed::Sealed),*> sealed::Sealed for ($($member,)*) {}
        tuples!(@one Spec $($member)*);
        tuples!(@one ListSpec $($member)*);
    };
    (@one $trait:ident $($member:ident)*) => {
        #[allow(non_snake_case, unused_variables)]
        impl<$($member: $trait),*> $trait for ($($member,)*) {
            type One = ($($member::One,)*);
            type Batch = ($($member::Batch,)*);

            fn declare(&self, keys: &mut Keys) -> Result<(), String> {
                let ($($member,)*) = self;
                $($member.declare(keys)?;)*
                Ok(())
            }

            fn one(&self, index: &FeatureIndex<'_>) -> Result<Self::One> {
                let ($($member,)*) = self;
                Ok(($($member.one(index)?,)*))
            }

            fn batch(&self, index: &FeatureIndex<'_>) -> Result<Self::Batch> {
                let ($($member,)*) = self;
                Ok(($($member.batch(index)?,)*))
            }
        }
    };
}

tuples!(A B C D E F G H I J K L);
