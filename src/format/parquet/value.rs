//! Single values of a column, and the rules for turning them into a user's types.

use std::{fmt, ops::Range};

use arrow_array::{Array, ArrayAccessor, StringArray, cast::AsArray, types::*};
use arrow_schema::{DataType, TimeUnit};
use bytes::Bytes;
use half::{bf16, f16};

pub(super) use self::sealed::{Cell, FromCell, Misfit};
use super::time::OUT_OF_RANGE;
use crate::format::{is_whole, number::parse_plain};

/// A type that a column's values can be read as.
///
/// | Type | Reads |
/// |---|---|
/// | integers | integers and whole floats that fit, booleans as 0 and 1, dates and times as counts of their unit |
/// | `f32`, `f64` | floats and decimals, rounded to the nearest; those integers that stay exact |
/// | `f16`, `bf16`, with the feature `half-2` | the same |
/// | `bool` | booleans |
/// | `String` | text, decimals, and binary values that are UTF-8 |
/// | `Bytes` | text and binary values |
/// | `Option` of those | the same, and nulls |
///
/// A value from a folder's name is text, and also the number or boolean that it spells. Anything
/// else is an error. This trait is sealed.
pub trait Value: FromCell + Clone {}

#[allow(unreachable_pub, reason = "a public trait's bound must be public")]
mod sealed {
    #[derive(Clone, Copy, Debug)]
    pub enum Cell<'a> {
        Null,
        Bool(bool),
        Signed(i64),
        Unsigned(u64),
        /// With the number of binary digits that it is stored with.
        Float(f64, u32),
        Decimal(&'a str),
        Text(&'a str),
        Binary(&'a [u8]),
        /// The value in a folder's name, which has the type that it is asked for as.
        Folder(&'a str),
        /// A timestamp that its unit cannot hold.
        FarTime,
    }

    /// Why a cell cannot be had as some type.
    #[derive(Clone, Copy, Debug)]
    pub enum Misfit {
        Null,
        /// This value would change.
        Value,
        /// No value of the column would do.
        Type,
    }

    pub trait FromCell: Sized {
        const NAME: &str;
        const NULLABLE: bool = false;

        fn from_cell(cell: Cell<'_>) -> Result<Self, Misfit>;

        /// The values of an array that holds them as this very type.
        fn stored(_array: &dyn arrow_array::Array) -> Option<&[Self]> {
            None
        }
    }
}

pub(super) const FAR_TIME: &str = "a time lies outside the range of its unit, which for nanoseconds \
    is 1677 to 2262: set `Reader::timestamps(TimeUnit::Microseconds)`";

impl Cell<'_> {
    fn refuse<T>(self) -> Result<T, Misfit> {
        Err(match self {
            Self::Null => Misfit::Null,
            Self::FarTime => Misfit::Value,
            _ => Misfit::Type,
        })
    }

    /// Says why this cell is no `T`, and what to do.
    pub(super) fn explain<T: FromCell>(self, misfit: Misfit) -> String {
        let name = T::NAME;
        let is_float = T::from_cell(Self::Float(0.5, f64::MANTISSA_DIGITS)).is_ok();
        match misfit {
            _ if matches!(self, Self::FarTime) => FAR_TIME.into(),
            Misfit::Value
                if !is_float
                    && matches!(self, Self::Float(value, digits) if value.abs() < 1e20 && !is_whole(value, digits)) =>
            {
                format!("{self} is too large to have kept its last digits: ask for `f64`")
            }
            Misfit::Null => format!("found a null: ask for `Option<{name}>`"),
            Misfit::Value => format!("{self} does not fit in `{name}`: ask for a wider type"),
            Misfit::Type => format!("{self} cannot be read as `{name}`: ask for its own type"),
        }
    }
}

impl fmt::Display for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("a null"),
            Self::Bool(value) => write!(f, "the boolean {value}"),
            Self::Signed(value) => write!(f, "the integer {value}"),
            Self::Unsigned(value) => write!(f, "the integer {value}"),
            Self::Float(value, _) => write!(f, "the float {value:?}"),
            Self::Decimal(value) => write!(f, "the decimal {value}"),
            Self::Text(value) => write!(f, "the text \"{value:.40}\""),
            Self::Folder(value) => write!(f, "the folder's value \"{value:.40}\""),
            Self::FarTime => f.write_str("a time"),
            Self::Binary(value) => write!(f, "a binary value of {} bytes", value.len()),
        }
    }
}

/// A condition holds only for `Value`. Serde types can ask for the others in any build.
macro_rules! values {
    ($($(#[cfg($condition:meta)])? $($type:ident $(as $arrow:ident)?),+ => |$cell:ident| $convert:expr;)*) => {$(
        values!(@each all($($condition)?), $cell, $convert, $($type $($arrow)?),+);
    )*};
    (@each $condition:meta, $cell:ident, $convert:expr, $($type:ident $($arrow:ident)?),+) => {$(
        #[cfg($condition)]
        impl Value for $type {}
        #[cfg($condition)]
        impl Value for Option<$type> {}
        impl FromCell for $type {
            const NAME: &str = stringify!($type);

            #[inline(always)]
            fn from_cell($cell: Cell<'_>) -> Result<Self, Misfit> {
                $convert
            }

            $(fn stored(array: &dyn Array) -> Option<&[Self]> {
                Some(array.as_primitive_opt::<$arrow>()?.values())
            })?
        }
    )+};
}

values! {
    i8 as Int8Type, i16 as Int16Type, i32 as Int32Type, i64 as Int64Type, u8 as UInt8Type,
    u16 as UInt16Type, u32 as UInt32Type, u64 as UInt64Type, usize => |cell| match cell {
        Cell::Bool(value) => Ok(value.into()),
        Cell::Signed(value) => narrow(value),
        Cell::Unsigned(value) => narrow(value),
        Cell::Float(value, digits) if is_whole(value, digits) => narrow(value as i64),
        Cell::Float(value, _) if value.fract() == 0.0 => Err(Misfit::Value),
        Cell::Decimal(digits) => digits.parse().map_err(|_| Misfit::Value),
        Cell::Folder(text) => parse_plain(text).ok_or(Misfit::Type),
        other => other.refuse(),
    };
    f32 as Float32Type, f64 as Float64Type => |cell| {
        let (value, kept) = match cell {
            Cell::Bool(value) => (value.into(), true),
            Cell::Signed(value) => (value as Self, is_exact(value.unsigned_abs(), Self::MANTISSA_DIGITS)),
            Cell::Unsigned(value) => (value as Self, is_exact(value, Self::MANTISSA_DIGITS)),
            Cell::Float(value, _) => (value as Self, (value as Self).is_finite() == value.is_finite()),
            Cell::Decimal(digits) => {
                let value = digits.parse().unwrap_or(Self::NAN);
                (value, value.is_finite())
            }
            Cell::Folder(text) => return parse_plain(text).ok_or(Misfit::Type),
            other => return other.refuse(),
        };
        if kept { Ok(value) } else { Err(Misfit::Value) }
    };
    #[cfg(feature = "half-2")]
    f16 as Float16Type, bf16 => |cell| {
        let wide = f64::from_cell(cell)?;
        let value = Self::from_f32(round_to_odd(wide));
        let kept = match cell {
            Cell::Signed(_) | Cell::Unsigned(_) => value.to_f64() == wide,
            _ => value.is_finite() == wide.is_finite(),
        };
        if kept { Ok(value) } else { Err(Misfit::Value) }
    };
    bool => |cell| match cell {
        Cell::Bool(value) => Ok(value),
        Cell::Folder(text) => parse_plain(text).ok_or(Misfit::Type),
        other => other.refuse(),
    };
    String => |cell| match cell {
        Cell::Text(text) | Cell::Decimal(text) | Cell::Folder(text) => Ok(text.into()),
        Cell::Binary(bytes) => str::from_utf8(bytes).map(Self::from).map_err(|_| Misfit::Value),
        other => other.refuse(),
    };
    // A copy, so that one value that is held keeps no column alive.
    Bytes => |cell| match cell {
        Cell::Text(text) | Cell::Folder(text) => Ok(Self::copy_from_slice(text.as_bytes())),
        Cell::Binary(bytes) => Ok(Self::copy_from_slice(bytes)),
        other => other.refuse(),
    };
}

impl<T: FromCell> FromCell for Option<T> {
    const NAME: &str = T::NAME;
    const NULLABLE: bool = true;

    #[inline(always)]
    fn from_cell(cell: Cell<'_>) -> Result<Self, Misfit> {
        if matches!(cell, Cell::Null) { Ok(None) } else { T::from_cell(cell).map(Some) }
    }
}

#[inline]
fn narrow<T>(value: impl TryInto<T>) -> Result<T, Misfit> {
    value.try_into().map_err(|_| Misfit::Value)
}

/// The `f32` that a shorter float rounds as it would `value`. The nearest could land on a tie.
#[inline]
fn round_to_odd(value: f64) -> f32 {
    match value as f32 {
        near if near.to_bits() & 1 == 1 => near,
        near if f64::from(near) < value => near.next_up(),
        near if f64::from(near) > value => near.next_down(),
        near => near,
    }
}

/// Whether a float with `digits` binary digits holds this integer.
#[inline]
fn is_exact(value: u64, digits: u32) -> bool {
    value.leading_zeros() + value.trailing_zeros() + digits >= u64::BITS
}

/// Shows `visit` the cells of `rows`, until it fails. `None` if the array is not of single values.
#[inline]
pub(super) fn each_cell<E>(
    array: &dyn Array,
    mut rows: Range<usize>,
    mut visit: impl FnMut(Cell<'_>) -> Result<(), E>,
) -> Option<Result<(), E>> {
    use {DataType as D, TimeUnit as U};
    let nulls = array.nulls();
    macro_rules! each {
        ($typed:expr, |$array:ident, $row:ident| $cell:expr) => {{
            let $array = $typed;
            rows.try_for_each(|$row| match nulls {
                Some(nulls) if nulls.is_null($row) => visit(Cell::Null),
                _ => visit($cell),
            })
        }};
        ($type:ty => Decimal) => {
            each!(array.as_primitive::<$type>(), |a, row| Cell::Decimal(&a.value_as_string(row)))
        };
        ($type:ty => Time) => {
            each!(array.as_primitive::<$type>(), |a, row| match a.value(row) {
                count if count.unsigned_abs() == OUT_OF_RANGE as u64 => Cell::FarTime,
                count => Cell::Signed(count),
            })
        };
        ($type:ty => $variant:ident $(, $digits:expr)?) => {
            each!(array.as_primitive::<$type>(), |a, row| Cell::$variant(a.value(row).into() $(, $digits)?))
        };
    }
    Some(match array.data_type() {
        D::Null => rows.try_for_each(|_| visit(Cell::Null)),
        D::Boolean => each!(array.as_boolean(), |a, row| Cell::Bool(a.value(row))),
        D::Int8 => each!(Int8Type => Signed),
        D::Int16 => each!(Int16Type => Signed),
        D::Int32 => each!(Int32Type => Signed),
        D::Int64 => each!(Int64Type => Signed),
        D::UInt8 => each!(UInt8Type => Unsigned),
        D::UInt16 => each!(UInt16Type => Unsigned),
        D::UInt32 => each!(UInt32Type => Unsigned),
        D::UInt64 => each!(UInt64Type => Unsigned),
        D::Float16 => each!(Float16Type => Float, f16::MANTISSA_DIGITS),
        D::Float32 => each!(Float32Type => Float, f32::MANTISSA_DIGITS),
        D::Float64 => each!(Float64Type => Float, f64::MANTISSA_DIGITS),
        D::Decimal128(..) => each!(Decimal128Type => Decimal),
        D::Decimal256(..) => each!(Decimal256Type => Decimal),
        D::Date32 => each!(Date32Type => Signed),
        D::Time32(U::Millisecond) => each!(Time32MillisecondType => Signed),
        D::Time64(U::Microsecond) => each!(Time64MicrosecondType => Signed),
        D::Time64(U::Nanosecond) => each!(Time64NanosecondType => Signed),
        D::Timestamp(U::Second, _) => each!(TimestampSecondType => Time),
        D::Timestamp(U::Millisecond, _) => each!(TimestampMillisecondType => Time),
        D::Timestamp(U::Microsecond, _) => each!(TimestampMicrosecondType => Time),
        D::Timestamp(U::Nanosecond, _) => each!(TimestampNanosecondType => Time),
        D::Utf8 => each!(array.as_string::<i32>(), |a, row| Cell::Text(a.value(row))),
        D::Binary => each!(array.as_binary::<i32>(), |a, row| Cell::Binary(a.value(row))),
        D::LargeUtf8 => each!(array.as_string::<i64>(), |a, row| Cell::Text(a.value(row))),
        D::LargeBinary => each!(array.as_binary::<i64>(), |a, row| Cell::Binary(a.value(row))),
        D::Dictionary(..) => {
            let texts = array.as_dictionary::<Int32Type>().downcast_dict::<StringArray>()?;
            each!(texts, |a, row| Cell::Folder(a.value(row)))
        }
        D::FixedSizeBinary(_) => {
            each!(array.as_fixed_size_binary(), |a, row| Cell::Binary(a.value(row)))
        }
        _ => return None,
    })
}
