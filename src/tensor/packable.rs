//! Writes sequences, and tuples and structs of them, into batches of packed rows.

use std::{ops::Range, sync::Arc};

use ndarray::{Array1, Array2, Ix2, s};

use super::{
    Field, Packed, Padding,
    buffer::{reserve, shaped},
};
use crate::Result;

/// An element that [`packed_batch`](crate::DatasetExt::packed_batch) can put into rows.
///
/// | Element | Batch | With segments |
/// |---|---|---|
/// | `Vec<T>` or `Array1<T>` | `Array2<T>` | [`Packed<T, Ix2>`](Packed) |
/// | a tuple of up to 12 of these, all of one length | a tuple of their batches | the same, with segments in the first |
/// | your struct | your batch struct, through [`packable!`](crate::packable) | the same |
#[diagnostic::on_unimplemented(
    message = "elements of type `{Self}` cannot be packed",
    label = "not a `Vec<T>` or an `Array1<T>`, nor a tuple of only these",
    note = "for a struct of your own, call `tensorfeed::packable!(Element => Batch {{ fields }})`"
)]
pub trait Packable: Sized + Send + Sync + 'static {
    /// What several rows of such elements become.
    type Batch: PackedFrom<Self>;

    /// The same, with segment ids and positions.
    type WithSegments: PackedFrom<Self>;

    /// The length that all its fields must have.
    #[doc(hidden)]
    fn count_tokens(&self, field: Field<'_>) -> Result<usize>;

    /// Frees all but the first `len` tokens, which it has.
    #[doc(hidden)]
    fn keep_first(&mut self, len: usize);
}

/// A batch that is written straight from `S`s.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot hold packed rows of `{S}`",
    note = "a `Vec<T>` or an `Array1<T>` becomes an `Array2<T>`, or with segments a `Packed<T, Ix2>`"
)]
pub trait PackedFrom<S>: Sized + Send + 'static {
    /// The bytes that each place in a row takes.
    fn token_bytes() -> usize;

    /// Copies the segments, and pads each row as `field` says.
    fn pack(segments: &Segments<'_, S>, field: Field<'_>) -> Result<Self>;
}

/// What goes into a row. Nothing is copied until the row is asked for, so a sequence of many rows
/// costs no more memory than it has.
pub(crate) struct PackedRow<S> {
    pub(crate) pieces: Vec<(Arc<S>, Range<usize>)>,
    pub(crate) room: usize,
}

/// The parts of sequences that make up each row of a batch.
#[derive(Debug)]
pub struct Segments<'a, S> {
    rows: Vec<Vec<(&'a S, Range<usize>)>>,
    row_len: usize,
}

impl<'a, S> Segments<'a, S> {
    pub(crate) fn of(rows: &'a [PackedRow<S>], row_len: usize) -> Self {
        let borrow = |(sequence, range): &'a (Arc<S>, Range<usize>)| (&**sequence, range.clone());
        let rows = rows.iter().map(|row| row.pieces.iter().map(borrow).collect());
        Self { rows: rows.collect(), row_len }
    }

    /// The same parts of one field of the sequences.
    pub fn project<F>(&self, field: fn(&S) -> &F) -> Segments<'a, F> {
        let part =
            |&(sequence, ref range): &(&'a S, Range<usize>)| (field(sequence), range.clone());
        let rows = self.rows.iter().map(|row| row.iter().map(part).collect());
        Segments { rows: rows.collect(), row_len: self.row_len }
    }

    /// Adds the segment id and the position of each of `tokens`.
    pub(crate) fn with_ids<T>(&self, tokens: Array2<T>) -> Result<Packed<T, Ix2>> {
        let segment_ids = self.fill(0, |ids, id, _, run| ids.resize(ids.len() + run.len(), id))?;
        let positions = self.fill(0, |places, _, _, run| places.extend(0..run.len() as i64))?;
        Ok(Packed { tokens, segment_ids, positions })
    }

    /// `write` is given each segment after its id, and appends a value for each of its tokens.
    fn fill<V: Clone>(
        &self,
        pad: V,
        write: impl Fn(&mut Vec<V>, i64, &S, Range<usize>),
    ) -> Result<Array2<V>> {
        let mut values = reserve(&[self.rows.len(), self.row_len])?;
        for (count, row) in (1..).zip(&self.rows) {
            for (id, (sequence, range)) in (1..).zip(row) {
                write(&mut values, id, sequence, range.clone());
            }
            values.resize(count * self.row_len, pad.clone());
        }
        Ok(shaped(Ix2(self.rows.len(), self.row_len), values))
    }
}

impl<T: Clone> Segments<'_, Vec<T>> {
    pub(crate) fn tokens(&self, pad: T) -> Result<Array2<T>> {
        self.fill(pad, |out, _, tokens, range| out.extend_from_slice(&tokens[range]))
    }
}

pub(crate) fn pad_of<T: 'static>(field: Field<'_>) -> Result<T> {
    field.expect_leaf()?;
    let value =
        field.padding().map_or_else(|| Padding::longest().typed_value(), Padding::typed_value);
    value.map_err(|message| field.invalid(message))
}

impl<T: Clone + Send + Sync + 'static> Packable for Vec<T> {
    type Batch = Array2<T>;
    type WithSegments = Packed<T, Ix2>;

    #[inline]
    fn count_tokens(&self, _: Field<'_>) -> Result<usize> {
        Ok(self.len())
    }

    fn keep_first(&mut self, len: usize) {
        *self = self[..len].to_vec();
    }
}

impl<T: Clone + Send + Sync + 'static> Packable for Array1<T> {
    type Batch = Array2<T>;
    type WithSegments = Packed<T, Ix2>;

    #[inline]
    fn count_tokens(&self, _: Field<'_>) -> Result<usize> {
        Ok(self.len())
    }

    fn keep_first(&mut self, len: usize) {
        *self = self.slice(s![..len]).to_owned();
    }
}

impl<T: Clone + Send + 'static> PackedFrom<Vec<T>> for Array2<T> {
    fn token_bytes() -> usize {
        size_of::<T>()
    }

    fn pack(segments: &Segments<'_, Vec<T>>, field: Field<'_>) -> Result<Self> {
        segments.tokens(pad_of(field)?)
    }
}

impl<T: Clone + Send + 'static> PackedFrom<Array1<T>> for Array2<T> {
    fn token_bytes() -> usize {
        size_of::<T>()
    }

    fn pack(segments: &Segments<'_, Array1<T>>, field: Field<'_>) -> Result<Self> {
        segments.fill(pad_of(field)?, |out, _, tokens, range| match tokens.as_slice() {
            Some(tokens) => out.extend_from_slice(&tokens[range]),
            None => out.extend(range.map(|place| tokens[place].clone())),
        })
    }
}

impl<S, T: Send + 'static> PackedFrom<S> for Packed<T, Ix2>
where
    Array2<T>: PackedFrom<S>,
{
    fn token_bytes() -> usize {
        Packed::<T>::TOKEN_BYTES
    }

    fn pack(segments: &Segments<'_, S>, field: Field<'_>) -> Result<Self> {
        segments.with_ids(Array2::pack(segments, field)?)
    }
}

macro_rules! tuples {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] $S:ident $B:ident $index:tt $($rest:tt)*) => {
        tuples!(@one $($done)* $S $B $index);
        tuples!([$($done)* $S $B $index] $($rest)*);
    };
    (@one $($S:ident $B:ident $index:tt)+) => {
        #[diagnostic::do_not_recommend]
        impl<S0: Packable, $($S: Packable),+> Packable for (S0, $($S),+) {
            type Batch = (S0::Batch, $($S::Batch),+);
            type WithSegments = (S0::WithSegments, $($S::Batch),+);

            fn count_tokens(&self, field: Field<'_>) -> Result<usize> {
                field.common_len_of("tokens", [
                    (0, self.0.count_tokens(field.child(&0))?),
                    $(($index, self.$index.count_tokens(field.child(&$index))?)),+
                ])
            }

            fn keep_first(&mut self, len: usize) {
                self.0.keep_first(len);
                $(self.$index.keep_first(len);)+
            }
        }

        impl<S0, B0: PackedFrom<S0>, $($S, $B: PackedFrom<$S>),+> PackedFrom<(S0, $($S),+)> for (B0, $($B),+) {
            fn token_bytes() -> usize {
                B0::token_bytes() $(+ $B::token_bytes())+
            }

            fn pack(segments: &Segments<'_, (S0, $($S),+)>, field: Field<'_>) -> Result<Self> {
                field.expect_names([0, $($index),+])?;
                Ok((
                    B0::pack(&segments.project(|all| &all.0), field.child(&0))?,
                    $($B::pack(&segments.project(|all| &all.$index), field.child(&$index))?),+
                ))
            }
        }
    };
}

tuples!([] S1 B1 1 S2 B2 2 S3 B3 3 S4 B4 4 S5 B5 5 S6 B6 6 S7 B7 7 S8 B8 8 S9 B9 9 S10 B10 10 S11 B11 11);

/// Lets [`packed_batch`](crate::DatasetExt::packed_batch) take a struct of yours, whose fields are
/// sequences of one length.
///
/// Declare a struct for the batch with the same field names, and list the fields. A `Vec<T>` or an
/// `Array1<T>` becomes an `Array2<T>`, or a [`Packed<T, Ix2>`](crate::tensor::Packed) where segment ids
/// and positions are wanted. Paths and generic parameters are written as in
/// [`collate!`](crate::collate), and a field that is left off the list is a compile error.
///
/// ```
/// use tensorfeed::{Packing, ndarray::{Array2, Ix2, array}, prelude::*, tensor::Packed};
///
/// #[derive(Clone)]
/// struct Dialogue { tokens: Vec<u32>, is_answer: Vec<bool> }
/// struct Dialogues { tokens: Packed<u32, Ix2>, is_answer: Array2<bool> }
/// tensorfeed::packable!(Dialogue => Dialogues { tokens, is_answer });
///
/// # tensorfeed::__doctest(async {
/// let dialogues = Dataset::from_items([
///     Dialogue { tokens: vec![5, 6], is_answer: vec![false, true] },
///     Dialogue { tokens: vec![7], is_answer: vec![true] },
/// ]);
/// let packing = Packing::concatenated(4).field_pad_value("tokens", 9);
/// let batch = dialogues.packed_batch(packing, 8).to_vec().await?.remove(0);
/// assert_eq!(batch.tokens.tokens, array![[5, 6, 7, 9]]);
/// assert_eq!(batch.tokens.segment_ids, array![[1, 1, 2, 0]]);
/// assert_eq!(batch.is_answer, array![[false, true, true, false]]);
/// # Ok(()) });
/// ```
///
/// ```compile_fail
/// struct Pair { tokens: Vec<u32>, labels: Vec<i64> }
/// struct Pairs { tokens: tensorfeed::ndarray::Array2<u32> }
/// tensorfeed::packable!(Pair => Pairs { tokens });
/// ```
#[macro_export]
macro_rules! packable {
    (impl[$($generics:tt)*] $element:path => $batch:path { $($field:ident),+ $(,)? }) => {
        impl<$($generics)*> $crate::tensor::Packable for $element {
            type Batch = $batch;
            type WithSegments = $batch;

            fn count_tokens(&self, at: $crate::tensor::__private::Field<'_>) -> $crate::Result<usize> {
                at.common_len_of("tokens", [$((
                    stringify!($field),
                    $crate::tensor::Packable::count_tokens(&self.$field, at.child(&stringify!($field)))?,
                )),+])
            }

            fn keep_first(&mut self, len: usize) {
                // A pattern makes the compiler name any field that is not listed.
                let Self { $($field),+ } = self;
                $($crate::tensor::Packable::keep_first($field, len);)+
            }
        }

        impl<$($generics)*> $crate::tensor::__private::PackedFrom<$element> for $batch {
            fn token_bytes() -> usize {
                0 $(+ $crate::tensor::__private::token_bytes(
                    |element: &$element| &element.$field,
                    |batch: &Self| &batch.$field,
                ))+
            }

            fn pack(
                segments: &$crate::tensor::__private::Segments<'_, $element>,
                at: $crate::tensor::__private::Field<'_>,
            ) -> $crate::Result<Self> {
                at.expect_names([$(stringify!($field)),+])?;
                ::std::result::Result::Ok(Self { $($field: $crate::tensor::__private::PackedFrom::pack(
                    &segments.project(|element| &element.$field),
                    at.child(&stringify!($field)),
                )?),+ })
            }
        }
    };
    (impl $($rest:tt)*) => {
        ::std::compile_error!("write `packable!(Element => Batch { fields })`, after `impl[T: Bounds]` if they are generic");
    };
    ($($rest:tt)+) => {
        $crate::packable!(impl[] $($rest)+);
    };
}

/// [`PackedFrom::token_bytes`] for one field, whose types the macro knows only by accessors.
pub fn token_bytes<Element, Batch, S, B: PackedFrom<S>>(
    _: fn(&Element) -> &S,
    _: fn(&Batch) -> &B,
) -> usize {
    B::token_bytes()
}
