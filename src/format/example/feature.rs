//! A list of values to be written, and what converts to one.

use std::fmt;

use bytes::Bytes;
use ndarray::{ArrayBase, Data, Dimension};

use super::proto::{self, BytesList, FloatList, Int64List, List};

/// A list of floats, integers or byte strings, to be put in an [`Example`](super::Example).
///
/// Most code never names this type, since these convert to it:
///
/// | From | List |
/// |---|---|
/// | `f32` | floats |
/// | `i64`, `i32`, `u32`, `i16`, `u16`, `bool` | integers |
/// | `&str`, `String`, [`Bytes`] | byte strings |
/// | a slice, array, `Vec` or ndarray of one of those | all its values, in row-major order |
/// | `&[u8]`, `Vec<u8>`, `b"..."` | *one* byte string |
///
/// No conversion loses anything, so `f64`, `u64` and `usize` need a cast.
#[derive(Clone, PartialEq)]
pub struct Feature(pub(super) proto::Feature);

impl Feature {
    /// A list of floats.
    #[doc(alias = "FloatList")]
    pub fn floats(values: impl IntoIterator<Item = f32>) -> Self {
        Self::of(List::Floats(FloatList { values: values.into_iter().collect() }))
    }

    /// A list of integers.
    #[doc(alias = "Int64List")]
    pub fn ints(values: impl IntoIterator<Item = i64>) -> Self {
        Self::of(List::Ints(Int64List { values: values.into_iter().collect() }))
    }

    /// A list of byte strings.
    #[doc(alias = "BytesList")]
    pub fn bytes(values: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Self::shared(values.into_iter().map(|value| Bytes::copy_from_slice(value.as_ref())))
    }

    fn shared(values: impl IntoIterator<Item = Bytes>) -> Self {
        Self::of(List::Bytes(BytesList { values: values.into_iter().collect() }))
    }

    fn of(list: List) -> Self {
        Self(proto::Feature { list: Some(list) })
    }
}

impl fmt::Debug for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.list {
            None => f.write_str("Unset"),
            Some(List::Bytes(list)) => f.debug_tuple("Bytes").field(&list.values).finish(),
            Some(List::Floats(list)) => f.debug_tuple("Floats").field(&list.values).finish(),
            Some(List::Ints(list)) => f.debug_tuple("Ints").field(&list.values).finish(),
        }
    }
}

/// Converts a value, and every container of it, by giving `$build` an iterator of values.
macro_rules! convert {
    ($($value:ty),* => $build:expr) => {$(
        convert!(@from [] $value, |value| [value].into_iter(), $build);
        convert!(@from [] Vec<$value>, |values| values.into_iter(), $build);
        convert!(@from [] &Vec<$value>, |values| values.iter().cloned(), $build);
        convert!(@from [] &[$value], |values| values.iter().cloned(), $build);
        convert!(@from [const N: usize] [$value; N], |values| values.into_iter(), $build);
        convert!(@from [const N: usize] &[$value; N], |values| values.iter().cloned(), $build);
    )*};
    (@from [$($generics:tt)*] $from:ty, |$given:ident| $values:expr, $build:expr) => {
        impl<$($generics)*> From<$from> for Feature {
            fn from($given: $from) -> Self {
                $build($values)
            }
        }
    };
}

fn widened(values: impl Iterator<Item = impl Into<i64>>) -> Feature {
    Feature::ints(values.map(Into::into))
}

convert!(f32 => Feature::floats);
convert!(i64, i32, u32, i16, u16, bool => widened);
convert!(&str, String, &[u8], Vec<u8> => Feature::bytes);
convert!(Bytes => Feature::shared);
convert!(@from [] &String, |value| [value], Feature::bytes);
convert!(@from [] &Vec<u8>, |value| [value], Feature::bytes);
convert!(@from [const N: usize] &[u8; N], |value| [value], Feature::bytes);

/// The values in row-major order. The shape is not stored. An array of `u8` is one byte string.
impl<S: Data<Elem: Clone>, D: Dimension> From<&ArrayBase<S, D>> for Feature
where
    Self: From<Vec<S::Elem>>,
{
    fn from(array: &ArrayBase<S, D>) -> Self {
        array.iter().cloned().collect::<Vec<_>>().into()
    }
}

/// The values in row-major order. The shape is not stored. An array of `u8` is one byte string.
impl<S: Data<Elem: Clone>, D: Dimension> From<ArrayBase<S, D>> for Feature
where
    Self: From<Vec<S::Elem>>,
{
    fn from(array: ArrayBase<S, D>) -> Self {
        array.iter().cloned().collect::<Vec<_>>().into()
    }
}
