//! Takes a batch apart along axis 0.

use ndarray::{Array, Array1, Axis, Ix1, Ix2, Ix3, Ix4, Ix5, Ix6, IxDyn};

use super::{
    Field, Regrouping,
    buffer::{into_values, reserve},
    regroup,
};
use crate::Result;

/// A batch that [`unbatch`](crate::DatasetExt::unbatch) can take apart, and whose rows
/// [`shuffle_rows`](crate::DatasetExt::shuffle_rows) and `rebatch` can move into other batches.
///
/// | Batch | Row |
/// |---|---|
/// | `Vec<T>`, `[T; N]`, `Array1<T>` | `T` |
/// | any other array | an array with one axis fewer |
/// | [`Ragged<T>`](super::Ragged) with one level and no inner shape | `Vec<T>` |
/// | [`Sparse`](super::Sparse) | the same, with one axis fewer |
/// | `parquet::Table` | `parquet::Row` |
/// | a tuple, `HashMap` or `BTreeMap` | the same, field by field |
/// | your batch struct | your struct, through [`collate!`](crate::collate) with `<=>` |
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no rows to take apart",
    label = "not an array or a `Vec`, nor a tuple or map of them",
    note = "for a struct of your own, call `tensorfeed::collate!(Element <=> Batch {{ fields }})`"
)]
pub trait Unbatch: Sized + Send + 'static {
    /// One element of the batch.
    type Row: Send + 'static;

    /// Whether taking it apart does more than move handles, so that it can fail or take long.
    #[doc(hidden)]
    fn copies_rows() -> bool {
        true
    }

    /// About how many bytes taking it apart copies.
    #[doc(hidden)]
    fn rows_weight(&self) -> usize {
        0
    }

    /// The number of rows, or why it cannot be taken apart.
    #[doc(hidden)]
    fn count_rows(&self, field: Field<'_>) -> Result<usize>;

    /// Called only once `count_rows` has succeeded.
    #[doc(hidden)]
    fn into_rows(self, field: Field<'_>) -> Result<Vec<Self::Row>>;

    /// Moves the rows of one or more batches, for which `count_rows` has succeeded, into new ones.
    #[doc(hidden)]
    fn regroup(parts: Vec<Self>, order: &Regrouping, field: Field<'_>) -> Result<Vec<Self>>;
}

/// Data in memory whose rows [`Dataset::from_slices`](crate::Dataset::from_slices) can copy out.
///
/// These are the types of [`Unbatch`] but `Sparse` and tables, with values that are `Clone` and `Sync`.
#[diagnostic::on_unimplemented(
    message = "`from_slices` cannot read rows from `{Self}`",
    label = "not an owned array or `Vec` of `Clone` values, nor a tuple or map of them",
    note = "a view or a slice needs `.to_owned()`, and any iterator suits `Dataset::from_items`",
    note = "for a struct of your own, call `tensorfeed::collate!(Element <=> Batch {{ fields }})`"
)]
pub trait Slices: Unbatch + Sync {
    /// `index` is below `count_rows`. This fails for every row or for none.
    #[doc(hidden)]
    fn copy_row(&self, index: usize, field: Field<'_>) -> Result<Self::Row>;
}

/// The containers whose rows are their values.
macro_rules! lists {
    ($([$($generics:tt)*] $list:ty, $into_vec:expr;)*) => {$(
        impl<T: Send + 'static, $($generics)*> Unbatch for $list {
            type Row = T;

            fn copies_rows() -> bool {
                false
            }

            fn count_rows(&self, _: Field<'_>) -> Result<usize> {
                Ok(self.len())
            }

            fn into_rows(self, _: Field<'_>) -> Result<Vec<T>> {
                Ok($into_vec(self))
            }

            #[allow(clippy::unnecessary_fallible_conversions, reason = "`[T; N]` has one length")]
            fn regroup(parts: Vec<Self>, order: &Regrouping, field: Field<'_>) -> Result<Vec<Self>> {
                let lists = regroup::lists(parts.into_iter().map($into_vec).collect(), order);
                let fixed = |_| field.invalid("the number of rows is fixed: use a `Vec`");
                lists.into_iter().map(|list| list.try_into().map_err(fixed)).collect()
            }
        }

        impl<T: Clone + Send + Sync + 'static, $($generics)*> Slices for $list {
            #[inline]
            fn copy_row(&self, index: usize, _: Field<'_>) -> Result<T> {
                Ok(self[index].clone())
            }
        }
    )*};
}

lists! {
    [] Vec<T>, std::convert::identity;
    [const N: usize] [T; N], Vec::from;
    [] Array1<T>, into_values;
}

macro_rules! arrays {
    ($($dimension:ty => $smaller:ty),*) => {$(
        impl<T: Clone + Send + 'static> Unbatch for Array<T, $dimension> {
            type Row = Array<T, $smaller>;

            fn rows_weight(&self) -> usize {
                let rows = self.shape().first().copied().unwrap_or(0);
                rows.saturating_mul(size_of::<Self::Row>()).saturating_add(self.len() * size_of::<T>())
            }

            fn count_rows(&self, field: Field<'_>) -> Result<usize> {
                let len = self.shape().first().copied();
                len.ok_or_else(|| field.bad("an array of shape [] has no rows: give it an axis"))
            }

            fn into_rows(self, field: Field<'_>) -> Result<Vec<Self::Row>> {
                let mut rows = reserve(&self.shape()[..1]).map_err(|error| field.bad(error))?;
                rows.extend(self.outer_iter().map(|row| row.as_standard_layout().into_owned()));
                Ok(rows)
            }

            fn regroup(parts: Vec<Self>, order: &Regrouping, field: Field<'_>) -> Result<Vec<Self>> {
                regroup::arrays(parts, order, field)
            }
        }

        impl<T: Clone + Send + Sync + 'static> Slices for Array<T, $dimension> {
            fn copy_row(&self, index: usize, _: Field<'_>) -> Result<Self::Row> {
                Ok(self.index_axis(Axis(0), index).as_standard_layout().into_owned())
            }
        }
    )*};
}
arrays!(Ix2 => Ix1, Ix3 => Ix2, Ix4 => Ix3, Ix5 => Ix4, Ix6 => Ix5, IxDyn => IxDyn);

/// Turns a row of a batch struct's field into the type that the element struct declares.
#[diagnostic::on_unimplemented(
    message = "a row of type `{R}` cannot become a field of type `{Self}`",
    note = "write `=>` for `<=>` in `collate!` if the batch need not be taken apart"
)]
pub trait FromRow<R>: Sized {
    /// Fails only on a width that the type does not allow.
    fn from_row(row: R, field: Field<'_>) -> Result<Self>;
}

impl<T> FromRow<T> for T {
    fn from_row(row: T, _: Field<'_>) -> Result<Self> {
        Ok(row)
    }
}

impl<T> FromRow<Array1<T>> for Vec<T> {
    fn from_row(row: Array1<T>, _: Field<'_>) -> Result<Self> {
        Ok(into_values(row))
    }
}

impl<T> FromRow<Vec<T>> for Array1<T> {
    fn from_row(row: Vec<T>, _: Field<'_>) -> Result<Self> {
        Ok(row.into())
    }
}

impl<T, const N: usize> FromRow<Array1<T>> for [T; N] {
    fn from_row(row: Array1<T>, field: Field<'_>) -> Result<Self> {
        into_values(row).try_into().map_err(|row: Vec<T>| {
            field.bad(format!("the rows have {} values, but the field holds {N}", row.len()))
        })
    }
}
