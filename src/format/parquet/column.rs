//! An array whose type has been looked up, so that reading it a row at a time need not.

use arrow_array::{Array, LargeStringArray, cast::AsArray, types::*};
use arrow_schema::DataType;

use super::value::Cell;

pub(super) struct Column<'a> {
    pub(super) array: &'a dyn Array,
    has_nulls: bool,
    pub(super) kind: Kind<'a>,
}

pub(super) enum Kind<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
    I32(&'a [i32]),
    I64(&'a [i64]),
    Text(&'a LargeStringArray),
    Struct(Vec<(&'a str, Column<'a>)>),
    /// The offsets of the rows, and their items.
    List(&'a [i32], Box<Column<'a>>),
    Map(&'a [i32], Box<[Column<'a>; 2]>),
    Folder,
    Null,
    Other,
}

impl<'a> Column<'a> {
    pub(super) fn new(array: &'a dyn Array) -> Self {
        let kind = match array.data_type() {
            DataType::Float32 => Kind::F32(array.as_primitive::<Float32Type>().values()),
            DataType::Float64 => Kind::F64(array.as_primitive::<Float64Type>().values()),
            DataType::Int32 => Kind::I32(array.as_primitive::<Int32Type>().values()),
            DataType::Int64 => Kind::I64(array.as_primitive::<Int64Type>().values()),
            DataType::LargeUtf8 => Kind::Text(array.as_string()),
            DataType::Struct(fields) => {
                let columns = array.as_struct().columns().iter().map(|array| Self::new(array));
                Kind::Struct(fields.iter().map(|field| &**field.name()).zip(columns).collect())
            }
            DataType::List(_) => {
                let lists = array.as_list::<i32>();
                Kind::List(lists.offsets(), Box::new(Self::new(lists.values())))
            }
            DataType::Map(..) => {
                let maps = array.as_map();
                Kind::Map(
                    maps.offsets(),
                    Box::new([Self::new(maps.keys()), Self::new(maps.values())]),
                )
            }
            DataType::Dictionary(..) => Kind::Folder,
            DataType::Null => Kind::Null,
            _ => Kind::Other,
        };
        Self { array, has_nulls: array.null_count() > 0, kind }
    }

    #[inline]
    pub(super) fn is_null(&self, row: usize) -> bool {
        (self.has_nulls && self.array.is_null(row)) || matches!(self.kind, Kind::Null)
    }

    /// The value in `row`, if it is no null and has one of the types that most columns have.
    #[inline(always)]
    pub(super) fn common_cell(&self, row: usize) -> Option<Cell<'a>> {
        Some(match self.kind {
            _ if self.has_nulls && self.array.is_null(row) => return None,
            Kind::F32(values) => Cell::Float(values[row].into(), f32::MANTISSA_DIGITS),
            Kind::F64(values) => Cell::Float(values[row], f64::MANTISSA_DIGITS),
            Kind::I32(values) => Cell::Signed(values[row].into()),
            Kind::I64(values) => Cell::Signed(values[row]),
            Kind::Text(values) => Cell::Text(values.value(row)),
            _ => return None,
        })
    }
}
