//! Tuples are joined and taken apart field by field.

use super::{BatchOf, Collate, CollatePadded, CollateRagged, Field, Regrouping, Slices, Unbatch};
use crate::Result;

macro_rules! tuples {
    (@grow [$($done:tt)*]) => {};
    (@grow [$($done:tt)*] $T:ident $B:ident $index:tt $($rest:tt)*) => {
        tuples!(@one $($done)* $T $B $index);
        tuples!(@grow [$($done)* $T $B $index] $($rest)*);
    };
    (@one $($T:ident $B:ident $index:tt)+) => {
        impl<$($T: Collate),+> Collate for ($($T,)+) {
            type Batch = ($($T::Batch,)+);
        }

        impl<$($T: CollatePadded),+> CollatePadded for ($($T,)+) {
            type Batch = ($($T::Batch,)+);
            type WithLengths = ($($T::WithLengths,)+);
        }

        impl<$($T: CollateRagged),+> CollateRagged for ($($T,)+) {
            type Batch = ($($T::Batch,)+);
        }

        #[diagnostic::do_not_recommend]
        impl<$($T, $B: BatchOf<$T>),+> BatchOf<($($T,)+)> for ($($B,)+) {
            fn copies() -> bool {
                $($B::copies())||+
            }

            #[inline]
            fn weight(item: &($($T,)+)) -> usize {
                0 $(+ $B::weight(&item.$index))+
            }

            fn join(items: Vec<($($T,)+)>, field: Field<'_>) -> Result<Self> {
                field.expect_names([$($index),+])?;
                let mut columns = ($(Vec::<$T>::with_capacity(items.len()),)+);
                for item in items {
                    $(columns.$index.push(item.$index);)+
                }
                Ok(($($B::join(columns.$index, field.child(&$index))?,)+))
            }
        }

        impl<$($B: Unbatch),+> Unbatch for ($($B,)+) {
            type Row = ($($B::Row,)+);

            fn copies_rows() -> bool {
                $($B::copies_rows())||+
            }

            fn rows_weight(&self) -> usize {
                0usize $(.saturating_add(self.$index.rows_weight()))+
            }

            fn count_rows(&self, field: Field<'_>) -> Result<usize> {
                field.common_len([$(($index, self.$index.count_rows(field.child(&$index))?)),+])
            }

            fn into_rows(self, field: Field<'_>) -> Result<Vec<Self::Row>> {
                let mut columns = ($(self.$index.into_rows(field.child(&$index))?.into_iter(),)+);
                let mut rows = Vec::with_capacity(columns.0.len());
                rows.extend(std::iter::from_fn(|| Some(($(columns.$index.next()?,)+))));
                Ok(rows)
            }

            fn regroup(parts: Vec<Self>, order: &Regrouping, field: Field<'_>) -> Result<Vec<Self>> {
                let fields: ($(Vec<$B>,)+) = BatchOf::join(parts, field)?;
                ($($B::regroup(fields.$index, order, field.child(&$index))?,)+).into_rows(field)
            }
        }

        impl<$($B: Slices),+> Slices for ($($B,)+) {
            #[inline]
            fn copy_row(&self, index: usize, field: Field<'_>) -> Result<Self::Row> {
                Ok(($(self.$index.copy_row(index, field.child(&$index))?,)+))
            }
        }
    };
}

tuples!(@grow [] T0 B0 0 T1 B1 1 T2 B2 2 T3 B3 3 T4 B4 4 T5 B5 5
    T6 B6 6 T7 B7 7 T8 B8 8 T9 B9 9 T10 B10 10 T11 B11 11);
