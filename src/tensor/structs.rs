//! The macro through which a user's struct is joined and taken apart.

use super::{BatchOf, Field, FromRow, Unbatch};
use crate::Result;

/// Lets a struct of yours be batched into another, field by field.
///
/// Declare both structs, with the same field names, and list the fields. The type of each field in
/// the batch struct says what happens to it:
///
/// | Element's field | Batch's field | Effect |
/// |---|---|---|
/// | any `T` | `Vec<T>` | passed through |
/// | any `T`, such as a number | `Array1<T>` | |
/// | an array, `Vec<T>` or `[T; N]` | an array with one more axis | stacked, and padded by `padded_batch` |
/// | an array or `Vec<T>` | `(that array, Array1<i64>)` | the same, with the lengths before padding |
/// | an array or `Vec<T>` | [`Ragged<T>`](crate::tensor::Ragged) | joined without padding |
/// | a tuple, a map or another such struct | its batch | field by field |
///
/// `Element => Batch` serves `batch`, `padded_batch`, `ragged_batch` and
/// `bucket_by_sequence_length`. `Element <=> Batch` also serves `unbatch`, `rebatch`,
/// `shuffle_rows` and `from_slices`, and needs fields that are `Clone` and `Sync`.
///
/// ```
/// use tensorfeed::{ndarray::{Array1, Array2, array}, prelude::*};
///
/// #[derive(Clone)]
/// struct Review { tokens: Vec<u32>, stars: f32, author: String }
/// struct Reviews { tokens: Array2<u32>, stars: Array1<f32>, author: Vec<String> }
/// tensorfeed::collate!(Review => Reviews { tokens, stars, author });
///
/// # tensorfeed::__doctest(async {
/// let reviews = Dataset::from_items([
///     Review { tokens: vec![5, 6], stars: 4.5, author: "Ada".into() },
///     Review { tokens: vec![7], stars: 2.0, author: "Bo".into() },
/// ]);
/// let batch = reviews.padded_batch(2).to_vec().await?.remove(0);
/// assert_eq!(batch.tokens, array![[5, 6], [7, 0]]);
/// assert_eq!(batch.stars, array![4.5, 2.0]);
/// assert_eq!(batch.author, ["Ada", "Bo"]);
/// # Ok(()) });
/// ```
///
/// Either struct may be named by a path, and the batch must be as public as the element. Generic
/// parameters and their bounds go in `impl[..]`:
///
/// ```
/// # use tensorfeed::ndarray::Array1;
/// mod data {
///     pub struct Scored<T> { pub item: T, pub score: f32 }
/// }
/// pub struct Scores<T> { item: Vec<T>, score: Array1<f32> }
/// tensorfeed::collate!(impl[T: Send + 'static] data::Scored<T> => Scores<T> { item, score });
/// ```
///
/// A field that is left off the list is a compile error, so none is lost in silence:
///
/// ```compile_fail
/// struct Point { x: f32, y: f32 }
/// struct Points { x: Vec<f32> }
/// tensorfeed::collate!(Point => Points { x });
/// ```
#[macro_export]
macro_rules! collate {
    (impl[$($generics:tt)*] $($rest:tt)+) => {
        $crate::collate!(@parse [$($generics)*] $($rest)+);
    };
    // The element is needed both as a type and, without its arguments, as a constructor.
    (@parse $generics:tt $($name:ident)::+ $(<$($argument:ty),+>)? <=> $batch:path { $($field:ident),+ $(,)? }) => {
        $crate::collate!(@join $generics $($name)::+, $($name)::+ $(<$($argument),+>)? => $batch { $($field),+ });
        $crate::collate!(@split $generics $($name)::+, $($name)::+ $(<$($argument),+>)? => $batch { $($field),+ });
    };
    (@parse $generics:tt $($name:ident)::+ $(<$($argument:ty),+>)? => $batch:path { $($field:ident),+ $(,)? }) => {
        $crate::collate!(@join $generics $($name)::+, $($name)::+ $(<$($argument),+>)? => $batch { $($field),+ });
    };
    (@parse $($rest:tt)*) => {
        ::std::compile_error!("write `collate!(Element => Batch { fields })`, after `impl[T: Bounds]` if they are generic");
    };
    (@split [$($generics:tt)*] $($name:ident)::+, $element:ty => $batch:path { $($field:ident),+ }) => {
        impl<$($generics)*> $crate::tensor::Unbatch for $batch {
            type Row = $element;

            fn rows_weight(&self) -> usize {
                0usize $(.saturating_add($crate::tensor::Unbatch::rows_weight(&self.$field)))+
            }

            fn count_rows(&self, at: $crate::tensor::__private::Field<'_>) -> $crate::Result<usize> {
                at.common_len([$((
                    stringify!($field),
                    $crate::tensor::Unbatch::count_rows(&self.$field, at.child(&stringify!($field)))?,
                )),+])
            }

            fn into_rows(
                self,
                at: $crate::tensor::__private::Field<'_>,
            ) -> $crate::Result<::std::vec::Vec<$element>> {
                $(let mut $field =
                    $crate::tensor::__private::rows(self.$field, at.child(&stringify!($field)))?;)+
                let row = || ::std::option::Option::Some($($name)::+ { $($field: $field.next()?),+ });
                ::std::result::Result::Ok(::std::iter::from_fn(row).collect())
            }

            fn regroup(
                parts: ::std::vec::Vec<Self>,
                order: &$crate::tensor::__private::Regrouping,
                at: $crate::tensor::__private::Field<'_>,
            ) -> $crate::Result<::std::vec::Vec<Self>> {
                $(let mut $field = ::std::vec::Vec::with_capacity(parts.len());)+
                for part in parts {
                    $($field.push(part.$field);)+
                }
                $(let mut $field =
                    $crate::tensor::Unbatch::regroup($field, order, at.child(&stringify!($field)))?
                        .into_iter();)+
                let batch = || ::std::option::Option::Some(Self { $($field: $field.next()?),+ });
                ::std::result::Result::Ok(::std::iter::from_fn(batch).collect())
            }
        }

        impl<$($generics)*> $crate::tensor::Slices for $batch {
            fn copy_row(
                &self,
                index: usize,
                at: $crate::tensor::__private::Field<'_>,
            ) -> $crate::Result<$element> {
                ::std::result::Result::Ok($($name)::+ { $($field: {
                    let at = at.child(&stringify!($field));
                    let row = $crate::tensor::Slices::copy_row(&self.$field, index, at)?;
                    $crate::tensor::__private::FromRow::from_row(row, at)?
                }),+ })
            }
        }
    };
    (@join [$($generics:tt)*] $($name:ident)::+, $element:ty => $batch:path { $($field:ident),+ }) => {
        impl<$($generics)*> $crate::tensor::Collate for $element {
            type Batch = $batch;
        }

        impl<$($generics)*> $crate::tensor::CollatePadded for $element {
            type Batch = $batch;
            type WithLengths = $batch;
        }

        impl<$($generics)*> $crate::tensor::CollateRagged for $element {
            type Batch = $batch;
        }

        impl<$($generics)*> $crate::tensor::BatchOf<$element> for $batch {
            fn copies() -> bool {
                $($crate::tensor::__private::copies(
                    |element: &$element| &element.$field,
                    |batch: &Self| &batch.$field,
                ))||+
            }

            fn weight(item: &$element) -> usize {
                0 $(+ $crate::tensor::__private::weight(&item.$field, |batch: &Self| &batch.$field))+
            }

            fn join(
                items: ::std::vec::Vec<$element>,
                at: $crate::tensor::__private::Field<'_>,
            ) -> $crate::Result<Self> {
                at.expect_names([$(stringify!($field)),+])?;
                $(let mut $field = ::std::vec::Vec::with_capacity(items.len());)+
                for item in items {
                    // Building the struct anew makes the compiler name any field that is not listed.
                    let item = $($name)::+ { $($field: item.$field),+ };
                    $($field.push(item.$field);)+
                }
                ::std::result::Result::Ok(Self {
                    $($field: $crate::tensor::BatchOf::join($field, at.child(&stringify!($field)))?),+
                })
            }
        }
    };
    ($($rest:tt)+) => {
        $crate::collate!(@parse [] $($rest)+);
    };
}

// The macro knows only the names of fields. These functions find their types from accessors.

/// [`BatchOf::copies`] for one field.
pub fn copies<Element, Batch, T, B: BatchOf<T>>(
    _: fn(&Element) -> &T,
    _: fn(&Batch) -> &B,
) -> bool {
    B::copies()
}

/// [`BatchOf::weight`] for one field.
pub fn weight<Batch, T, B: BatchOf<T>>(value: &T, _: fn(&Batch) -> &B) -> usize {
    B::weight(value)
}

/// The rows of one field, as the type that the element struct declares.
pub fn rows<B: Unbatch, T: FromRow<B::Row>>(
    column: B,
    field: Field<'_>,
) -> Result<std::vec::IntoIter<T>> {
    let rows = column.into_rows(field)?.into_iter().map(|row| T::from_row(row, field));
    rows.collect::<Result<Vec<_>>>().map(Vec::into_iter)
}
