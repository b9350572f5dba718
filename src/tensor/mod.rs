//! How elements become batches, and the arrays whose rows differ in length.
//!
//! The traits say which types an operator accepts and what it makes of them. Their methods are
//! hidden and may change: a struct of your own joins through [`collate!`](crate::collate) or
//! [`packable!`](crate::packable).

/// In an impl of `BatchOf` whose `join` copies: how many bytes it copies of one item.
macro_rules! copies {
    (|$item:ident: &$type:ty| $bytes:expr) => {
        fn copies() -> bool {
            true
        }

        fn weight($item: &$type) -> usize {
            $bytes
        }
    };
}

pub(crate) mod buffer;
pub(crate) mod collate;
mod field;
#[cfg(target_os = "linux")]
mod huge_pages;
mod maps;
mod packable;
mod packed;
pub(crate) mod pad_value;
pub(crate) mod padding;
mod ragged;
pub(crate) mod regroup;
mod rows;
mod sparse;
mod stack;
mod structs;
mod tuples;

pub use self::{
    collate::{BatchOf, Collate, CollatePadded, CollateRagged},
    packable::Packable,
    packed::{Packed, Sequence},
    ragged::Ragged,
    rows::{Slices, Unbatch},
    sparse::Sparse,
};
pub(crate) use self::{
    field::Field,
    packable::{PackedFrom, PackedRow, Segments, pad_of},
    pad_value::PadValue,
    padding::Padding,
    regroup::{Regrouping, RowSpan},
    rows::FromRow,
};

/// What `collate!` and `packable!` expand to. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use super::{
        collate::Number,
        field::Field,
        packable::{PackedFrom, Segments, token_bytes},
        regroup::Regrouping,
        rows::FromRow,
        structs::{copies, rows, weight},
    };
}
