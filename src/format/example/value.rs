//! The types that go into a parser and come out of it.

use std::fmt::Debug;

use bytes::Bytes;

use self::sealed::{Decode, Source};
use super::{
    encoded::Kind,
    varints,
    wire::{Malformed, Parsed},
};

/// A type that a feature's values can be parsed into.
///
/// | Type | Reads | |
/// |---|---|---|
/// | `f32` | `float_list` | |
/// | `i64` | `int64_list` | |
/// | [`Bytes`] | `bytes_list` | A slice of the record if that is `Bytes`, else a copy |
/// | `String` | `bytes_list` | A copy; an error unless it is UTF-8 |
///
/// Nothing is converted: asking for `f32` where integers are stored is an error. This trait is
/// sealed.
pub trait Value: Decode + Clone + Debug + Default + Send + Sync + 'static {}

/// An encoded record: [`Bytes`], `Vec<u8>`, a slice or an array of bytes, or a reference to one.
///
/// Bytes features of a `Bytes` record share its memory, and so keep all of it alive. This trait
/// is sealed.
pub trait Record: sealed::AsSource {}

pub(super) mod sealed {
    use super::{Bytes, Kind, Parsed};

    /// A record's bytes, and their owner if it can be shared.
    #[derive(Clone, Copy, Debug)]
    pub struct Source<'a> {
        pub(in super::super) bytes: &'a [u8],
        pub(in super::super) owner: Option<&'a Bytes>,
    }

    pub trait AsSource {
        fn as_source(&self) -> Source<'_>;
    }

    pub trait Decode: Sized {
        const KIND: Kind;

        /// Appends the values of `run`, which lies inside `owner`.
        fn decode(run: &[u8], owner: Option<&Bytes>, out: &mut Vec<Self>) -> Parsed<()>;
    }
}

impl Value for f32 {}
impl Decode for f32 {
    const KIND: Kind = Kind::Float;

    #[inline]
    fn decode(run: &[u8], _: Option<&Bytes>, out: &mut Vec<Self>) -> Parsed<()> {
        let (floats, []) = run.as_chunks() else { return Err(Malformed::Floats) };
        out.extend(floats.iter().map(|float| Self::from_le_bytes(*float)));
        Ok(())
    }
}

impl Value for i64 {}
impl Decode for i64 {
    const KIND: Kind = Kind::Int;

    #[inline(always)]
    fn decode(run: &[u8], _: Option<&Bytes>, out: &mut Vec<Self>) -> Parsed<()> {
        varints::decode(run, out)
    }
}

impl Value for Bytes {}
impl Decode for Bytes {
    const KIND: Kind = Kind::Bytes;

    #[inline]
    fn decode(run: &[u8], owner: Option<&Bytes>, out: &mut Vec<Self>) -> Parsed<()> {
        out.push(owner.map_or_else(|| Self::copy_from_slice(run), |owner| owner.slice_ref(run)));
        Ok(())
    }
}

impl Value for String {}
impl Decode for String {
    const KIND: Kind = Kind::Bytes;

    #[inline]
    fn decode(run: &[u8], _: Option<&Bytes>, out: &mut Vec<Self>) -> Parsed<()> {
        out.push(str::from_utf8(run).map_err(|_| Malformed::Text)?.to_owned());
        Ok(())
    }
}

impl Record for Bytes {}
impl sealed::AsSource for Bytes {
    #[inline]
    fn as_source(&self) -> Source<'_> {
        Source { bytes: self, owner: Some(self) }
    }
}

impl Record for [u8] {}
impl sealed::AsSource for [u8] {
    #[inline]
    fn as_source(&self) -> Source<'_> {
        Source { bytes: self, owner: None }
    }
}

impl Record for Vec<u8> {}
impl sealed::AsSource for Vec<u8> {
    #[inline]
    fn as_source(&self) -> Source<'_> {
        self[..].as_source()
    }
}

impl<const N: usize> Record for [u8; N] {}
impl<const N: usize> sealed::AsSource for [u8; N] {
    fn as_source(&self) -> Source<'_> {
        self[..].as_source()
    }
}

impl<R: Record + ?Sized> Record for &R {}
impl<R: Record + ?Sized> sealed::AsSource for &R {
    fn as_source(&self) -> Source<'_> {
        R::as_source(self)
    }
}
