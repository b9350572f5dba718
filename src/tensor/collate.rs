//! Which batch each kind of element becomes.

use std::{borrow::Cow, path::PathBuf, sync::Arc};

use bytes::Bytes;
use ndarray::{Array, Array1, Array2, Dimension};

use super::{Field, buffer::shaped};
use crate::Result;

/// An element that [`batch`](crate::DatasetExt::batch) can join with others.
///
/// | Element | Batch |
/// |---|---|
/// | a number or `bool` | `Array1` |
/// | an array, or `[T; N]` | an array with one more axis |
/// | a string, path, `Bytes`, `Vec`, `Option` or `Arc` | a `Vec` of them |
/// | [`Ragged`](super::Ragged), [`Sparse`](super::Sparse) | the same, with one more axis |
/// | a tuple, `HashMap` or `BTreeMap` | the same, field by field |
/// | your struct | your batch struct, through [`collate!`](crate::collate) |
///
/// With the feature `half-2`, `f16` and `bf16` are numbers too.
#[diagnostic::on_unimplemented(
    message = "`batch` cannot join elements of type `{Self}`",
    label = "not a number, array, string, `Bytes` or `Vec`, nor a tuple or map of only these",
    note = "for a struct of your own, call `tensorfeed::collate!(Element => Batch {{ fields }})`",
    note = "if the stage before is a `map` that returns a `Result`, a future or a dataset, use `try_map`, `map_async` or `interleave` instead",
    note = "`batch_with(n, f)` joins elements of any type with a function of your own"
)]
pub trait Collate: Sized + Send + 'static {
    /// What several such elements become.
    type Batch: BatchOf<Self>;
}

/// An element that [`padded_batch`](crate::DatasetExt::padded_batch) can join with others.
///
/// A `Vec<T>` becomes an `Array2<T>`, and an array gains an axis. All else is as in [`Collate`].
#[diagnostic::on_unimplemented(
    message = "elements of type `{Self}` cannot be padded",
    label = "not a `Vec` or an array, nor a tuple or map with such fields",
    note = "for a struct of your own, call `tensorfeed::collate!(Element => Batch {{ fields }})`"
)]
pub trait CollatePadded: Sized + Send + 'static {
    /// What several such elements become.
    type Batch: BatchOf<Self>;

    /// The same, with each padded array paired with the lengths of its rows before padding.
    type WithLengths: BatchOf<Self>;
}

/// An element that [`ragged_batch`](crate::DatasetExt::ragged_batch) can join with others.
///
/// A `Vec<T>` or an array of `T` becomes a [`Ragged<T>`](super::Ragged). All else is as in [`Collate`].
#[diagnostic::on_unimplemented(
    message = "`ragged_batch` cannot join elements of type `{Self}`",
    label = "not a `Vec` or an array, nor a tuple or map with such fields",
    note = "for a struct of your own, call `tensorfeed::collate!(Element => Batch {{ fields }})`"
)]
pub trait CollateRagged: Sized + Send + 'static {
    /// What several such elements become.
    type Batch: BatchOf<Self>;
}

/// A type that can hold a batch of `T`s. [`collate!`](crate::collate) lists the choices.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot hold a batch of `{T}`",
    note = "numbers become an `Array1`, and arrays an array with one more axis",
    note = "`Vec<{T}>` passes the values through as they are"
)]
pub trait BatchOf<T>: Sized + Send + 'static {
    /// Whether joining does more than move handles, so that it can fail or take long.
    #[doc(hidden)]
    fn copies() -> bool {
        false
    }

    /// About how many bytes joining copies for this element.
    #[doc(hidden)]
    fn weight(_item: &T) -> usize {
        0
    }

    /// Joins one or more elements.
    #[doc(hidden)]
    fn join(items: Vec<T>, field: Field<'_>) -> Result<Self>;
}

impl<T: Send + 'static> BatchOf<T> for Vec<T> {
    #[inline]
    fn join(items: Vec<T>, field: Field<'_>) -> Result<Self> {
        field.expect_leaf().map(|()| items)
    }
}

impl<T: Send + 'static> BatchOf<T> for Array1<T> {
    #[inline]
    fn join(items: Vec<T>, field: Field<'_>) -> Result<Self> {
        field.expect_leaf().map(|()| Self::from_vec(items))
    }
}

impl<T: Send + 'static, const N: usize> BatchOf<[T; N]> for Array2<T> {
    fn join(items: Vec<[T; N]>, field: Field<'_>) -> Result<Self> {
        field.expect_leaf().map(|()| shaped(ndarray::Ix2(items.len(), N), items.into_flattened()))
    }
}

/// Gives an element the same batch type under every operator.
macro_rules! always {
    ($($(#[$attribute:meta])* [$($generics:tt)*] $element:ty => $batch:ty;)*) => {$(
        $(#[$attribute])*
        impl<$($generics)*> $crate::tensor::Collate for $element {
            type Batch = $batch;
        }

        $(#[$attribute])*
        impl<$($generics)*> $crate::tensor::CollatePadded for $element {
            type Batch = $batch;
            type WithLengths = $batch;
        }

        $(#[$attribute])*
        impl<$($generics)*> $crate::tensor::CollateRagged for $element {
            type Batch = $batch;
        }
    )*};
}
pub(crate) use always;

/// With one impl for all numbers, the batch type is known even while a literal's type is not.
pub trait Number: Send + 'static {}

macro_rules! numbers {
    ($($number:ty)*) => {$(impl Number for $number {})*};
}
numbers!(bool u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);
#[cfg(feature = "half-2")]
numbers!(half::f16 half::bf16);

always! {
    #[diagnostic::do_not_recommend]
    [N: Number] N => Array1<N>;
    [T: Send + 'static, const N: usize] [T; N] => Array2<T>;
    [] char => Vec<Self>;
    [] String => Vec<Self>;
    [] &'static str => Vec<Self>;
    [] Box<str> => Vec<Self>;
    [] Cow<'static, str> => Vec<Self>;
    [] PathBuf => Vec<Self>;
    [] Bytes => Vec<Self>;
    [T: Send + 'static] Option<T> => Vec<Self>;
    [T: ?Sized + Send + Sync + 'static] Arc<T> => Vec<Self>;
}

impl<T: Send + 'static> Collate for Vec<T> {
    type Batch = Vec<Self>;
}

impl<T: Clone + Send + 'static> CollatePadded for Vec<T> {
    type Batch = Array2<T>;
    type WithLengths = (Array2<T>, Array1<i64>);
}

impl<T: Clone + Send + 'static, D: Dimension + 'static> Collate for Array<T, D> {
    type Batch = Array<T, D::Larger>;
}

impl<T: Clone + Send + 'static, D: Dimension + 'static> CollatePadded for Array<T, D> {
    type Batch = Array<T, D::Larger>;
    type WithLengths = (Array<T, D::Larger>, Array1<i64>);
}
