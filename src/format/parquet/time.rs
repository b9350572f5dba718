//! Timestamps in one unit, and Spark's INT96, which the parquet crate would let wrap around.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int64Array, cast::AsArray, make_array, types::Int64Type};
use arrow_schema::{DataType, TimeUnit as ArrowUnit};
use bytes::Buf;
use parquet::{
    basic::Type as Physical,
    schema::types::{Type, TypePtr},
};

/// With either sign, it stands for a time that its unit cannot hold, which is an error only for
/// whoever reads it. The extremes themselves are taken: pandas and DuckDB store them.
pub(super) const OUT_OF_RANGE: i64 = i64::MAX - 1;

const JULIAN_DAY_OF_1970: i128 = 2_440_588;
const NANOSECONDS_IN_A_DAY: i128 = 86_400_000_000_000;

/// What timestamps count since 1970; see [`Reader::timestamps`](super::Reader::timestamps).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TimeUnit {
    /// Whole seconds.
    Seconds,
    /// Thousandths of a second.
    Milliseconds,
    /// Millionths of a second, as in Spark.
    Microseconds,
    /// Billionths of a second, which reach from 1677 to 2262.
    Nanoseconds,
}

/// The schema in which each INT96 is its twelve bytes. Both are encoded alike.
pub(super) fn int96_as_bytes(node: &TypePtr) -> TypePtr {
    Arc::new(match (**node).clone() {
        Type::GroupType { basic_info, fields } => {
            Type::GroupType { basic_info, fields: fields.iter().map(int96_as_bytes).collect() }
        }
        Type::PrimitiveType { physical_type: Physical::INT96, basic_info, .. } => {
            let physical_type = Physical::FIXED_LEN_BYTE_ARRAY;
            Type::PrimitiveType {
                basic_info,
                physical_type,
                type_length: 12,
                scale: -1,
                precision: -1,
            }
        }
        other => other,
    })
}

/// The leaf in `unit`, if it holds timestamps. `is_int96` says that it holds the bytes of those.
pub(super) fn in_unit(leaf: &ArrayRef, is_int96: bool, unit: Option<TimeUnit>) -> ArrayRef {
    let wanted = match unit {
        Some(TimeUnit::Seconds) => ArrowUnit::Second,
        Some(TimeUnit::Milliseconds) => ArrowUnit::Millisecond,
        Some(TimeUnit::Microseconds) => ArrowUnit::Microsecond,
        Some(TimeUnit::Nanoseconds) | None => ArrowUnit::Nanosecond,
    };
    let count = |time: i128| {
        let count = time.div_euclid(nanoseconds(wanted));
        count.try_into().unwrap_or(count.signum() as i64 * OUT_OF_RANGE)
    };
    let (counts, zone): (Int64Array, _) = match leaf.data_type() {
        DataType::FixedSizeBinary(_) if is_int96 => {
            let counts = Int64Array::from_unary(leaf.as_fixed_size_binary(), |mut bytes| {
                let (time, day) = (i128::from(bytes.get_i64_le()), i128::from(bytes.get_i32_le()));
                count((day - JULIAN_DAY_OF_1970) * NANOSECONDS_IN_A_DAY + time)
            });
            (counts, None)
        }
        DataType::Timestamp(stored, zone) if unit.is_some() && *stored != wanted => {
            let counts = relabelled(leaf, DataType::Int64);
            let counts = counts.as_primitive::<Int64Type>();
            (counts.unary(|time| count(i128::from(time) * nanoseconds(*stored))), zone.clone())
        }
        _ => return leaf.clone(),
    };
    relabelled(&counts, DataType::Timestamp(wanted, zone))
}

fn nanoseconds(unit: ArrowUnit) -> i128 {
    match unit {
        ArrowUnit::Second => 1_000_000_000,
        ArrowUnit::Millisecond => 1_000_000,
        ArrowUnit::Microsecond => 1_000,
        ArrowUnit::Nanosecond => 1,
    }
}

pub(super) fn relabelled(counts: &dyn Array, data_type: DataType) -> ArrayRef {
    let data = counts.to_data().into_builder().data_type(data_type);
    make_array(data.build().expect("both types are 64-bit counts"))
}
