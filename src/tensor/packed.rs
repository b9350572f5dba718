//! Token sequences, and the rows that they are packed into.

use ndarray::{Array, Array1, Dimension, Ix1, Ix2};

use super::{
    BatchOf, Field, Unbatch,
    buffer::{into_values, reserve},
    collate::always,
};
use crate::Result;

/// A `Vec` or an `Array1` of tokens, which [`pack`](crate::DatasetExt::pack) can put into rows.
///
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`pack` needs sequences of tokens, not `{Self}`",
    label = "not a `Vec<T>` or an `Array1<T>`",
    note = "`map` each element to its tokens first"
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

impl<T: Clone> Packed<T> {
    /// A row of `len` tokens. The segments have no more than that together.
    pub(crate) fn from_segments<'a>(
        segments: impl Iterator<Item = &'a [T]>,
        len: usize,
        pad: T,
    ) -> Result<Self>
    where
        T: 'a,
    {
        let (mut tokens, mut ids, mut positions) =
            (reserve(&[len])?, reserve(&[len])?, reserve(&[len])?);
        for (id, segment) in (1..).zip(segments) {
            tokens.extend_from_slice(segment);
            ids.resize(tokens.len(), id);
            positions.extend(0..segment.len() as i64);
        }
        tokens.resize(len, pad);
        ids.resize(len, 0);
        positions.resize(len, 0);
        Ok(Self { tokens: tokens.into(), segment_ids: ids.into(), positions: positions.into() })
    }
}

always! {
    [T: Clone + Send + 'static] Packed<T> => Packed<T, Ix2>;
}

impl<T: Clone + Send + 'static> BatchOf<Packed<T>> for Packed<T, Ix2> {
    fn copies() -> bool {
        true
    }

    fn weight(item: &Packed<T>) -> usize {
        item.tokens.len() * (size_of::<T>() + 2 * size_of::<i64>())
    }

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
}
