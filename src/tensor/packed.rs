//! Token sequences, and the rows that they are packed into.

use ndarray::{Array, Array1, Axis, Dimension, Ix1, Ix2};

use super::{BatchOf, Field, Regrouping, Unbatch, buffer::into_values, collate::always};
use crate::Result;

/// A `Vec` or an `Array1` of tokens, which [`pack`](crate::DatasetExt::pack) can put into rows.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`pack` needs sequences of tokens, not `{Self}`",
    label = "not a `Vec<T>` or an `Array1<T>`",
    note = "`map` each element to its tokens first",
    note = "for a tuple or struct of several sequences, use `packed_batch`"
)]
pub trait Sequence: sealed::Sealed + Send + 'static {
    /// One token.
    type Token: Clone + Send + Sync + 'static;

    #[doc(hidden)]
    fn into_tokens(self) -> Vec<Self::Token>;
}

mod sealed {
    pub trait Sealed {}

    impl<T> Sealed for Vec<T> {}
    impl<T> Sealed for ndarray::Array1<T> {}
}

impl<T: Clone + Send + Sync + 'static> Sequence for Vec<T> {
    type Token = T;

    fn into_tokens(self) -> Self {
        self
    }
}

impl<T: Clone + Send + Sync + 'static> Sequence for Array1<T> {
    type Token = T;

    fn into_tokens(self) -> Vec<T> {
        into_values(self)
    }
}

/// A row of packed sequences or, as `Packed<T, Ix2>`, a batch of such rows. The three arrays have
/// the same shape.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Packed<T, D: Dimension = Ix1> {
    /// The sequences one after another, then padding.
    pub tokens: Array<T, D>,
    /// Which sequence of its row each token belongs to, counted from 1. Padding has 0.
    pub segment_ids: Array<i64, D>,
    /// Each token's place in its segment, counted from 0. Padding has 0.
    pub positions: Array<i64, D>,
}

impl<T> Packed<T> {
    pub(crate) const TOKEN_BYTES: usize = size_of::<T>() + 2 * size_of::<i64>();
}

impl<T> Packed<T, Ix2> {
    pub(crate) fn into_only_row(self) -> Packed<T> {
        Packed {
            tokens: self.tokens.remove_axis(Axis(0)),
            segment_ids: self.segment_ids.remove_axis(Axis(0)),
            positions: self.positions.remove_axis(Axis(0)),
        }
    }
}

always! {
    [T: Clone + Send + 'static] Packed<T> => Packed<T, Ix2>;
}

impl<T: Clone + Send + 'static> BatchOf<Packed<T>> for Packed<T, Ix2> {
    copies!(|item: &Packed<T>| item.tokens.len() * Packed::<T>::TOKEN_BYTES);

    fn join(items: Vec<Packed<T>>, field: Field<'_>) -> Result<Self> {
        field.expect_leaf()?;
        let rows = items.into_iter().map(|row| (row.tokens, row.segment_ids, row.positions));
        // A pad value that is meant for tokens would be wrong among the ids.
        let (tokens, segment_ids, positions) = BatchOf::join(rows.collect(), field.unpadded())?;
        Ok(Self { tokens, segment_ids, positions })
    }
}

impl<T: Clone + Send + 'static> Unbatch for Packed<T, Ix2> {
    type Row = Packed<T>;

    fn rows_weight(&self) -> usize {
        self.tokens.rows_weight().saturating_add(self.positions.rows_weight().saturating_mul(2))
    }

    fn count_rows(&self, field: Field<'_>) -> Result<usize> {
        field.common_len([
            ("tokens", self.tokens.nrows()),
            ("segment_ids", self.segment_ids.nrows()),
            ("positions", self.positions.nrows()),
        ])
    }

    fn into_rows(self, field: Field<'_>) -> Result<Vec<Packed<T>>> {
        let rows = (self.tokens, self.segment_ids, self.positions).into_rows(field)?.into_iter();
        Ok(rows
            .map(|(tokens, segment_ids, positions)| Packed { tokens, segment_ids, positions })
            .collect())
    }

    fn regroup(parts: Vec<Self>, order: &Regrouping, field: Field<'_>) -> Result<Vec<Self>> {
        let parts = parts.into_iter().map(|part| (part.tokens, part.segment_ids, part.positions));
        let batches = Unbatch::regroup(parts.collect(), order, field)?.into_iter();
        Ok(batches
            .map(|(tokens, segment_ids, positions)| Self { tokens, segment_ids, positions })
            .collect())
    }
}
