//! One row of a table, as a user's serde type.

use std::{fmt, ops::Range};

use arrow_array::{Array, StructArray};
use arrow_schema::DataType;
use half::{bf16, f16};
use serde::{
    Deserializer,
    de::{
        self, DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};

use super::{
    Table,
    column::{Column, Kind},
    value::{Cell, FAR_TIME, FromCell, each_cell},
};
use crate::{Error, engine::Items};

/// Appends an item for each row.
pub(super) fn decode<T: DeserializeOwned>(table: Table, out: &mut Items<T>) {
    let array = StructArray::from(table.batch);
    let rows = Column::new(&array);
    out.extend((0..array.len()).map(|row| {
        T::deserialize(At { column: &rows, row })
            .map_err(|fault| table.origins.blame(Error::bad_element(fault.to_string()), Some(row)))
    }));
}

/// One value of the column `name`.
pub(super) fn value<T: DeserializeOwned>(
    array: &dyn Array,
    name: &str,
    row: usize,
) -> crate::Result<T> {
    T::deserialize(At { column: &Column::new(array), row })
        .map_err(|fault| Error::bad_element(fault.within(name).to_string()))
}

type Result<T> = std::result::Result<T, Fault>;

/// Boxed, so that the result of each value fits in registers.
#[derive(Debug)]
struct Fault(Box<Explanation>);

#[derive(Debug)]
struct Explanation {
    /// The path to the value, joined with dots.
    column: Option<String>,
    cause: String,
}

impl Fault {
    #[cold]
    fn new(cause: String) -> Self {
        Self(Box::new(Explanation { column: None, cause }))
    }

    #[cold]
    fn within(mut self, name: &str) -> Self {
        let inner = self.0.column.take();
        self.0.column = Some(inner.map_or_else(|| name.into(), |inner| format!("{name}.{inner}")));
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.column {
            Some(column) => write!(f, "in column `{column}`, {}", self.0.cause),
            None => f.write_str(&self.0.cause),
        }
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Self::new(cause.to_string())
    }

    fn invalid_type(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::new(match found {
            de::Unexpected::Unit => format!("found a null for {expected}: ask for an `Option`"),
            found => format!("expected {expected}, and found {found}"),
        })
    }
}

/// One value of a column.
#[derive(Clone, Copy)]
struct At<'a> {
    column: &'a Column<'a>,
    row: usize,
}

impl<'a> At<'a> {
    #[inline]
    fn is_null(self) -> bool {
        self.column.is_null(self.row)
    }

    #[inline(always)]
    fn with_cell<R>(self, read: impl FnOnce(Cell<'_>) -> Result<R>) -> Result<R> {
        match self.column.common_cell(self.row) {
            Some(cell) => read(cell),
            None => self.with_any_cell(read),
        }
    }

    #[inline(never)]
    fn with_any_cell<R>(self, read: impl FnOnce(Cell<'_>) -> Result<R>) -> Result<R> {
        let (mut read, mut result) = (Some(read), None);
        self.visit_cell(&mut |cell| result = read.take().map(|read| read(cell)));
        result.unwrap_or_else(|| {
            let found = self.column.array.data_type();
            Err(Fault::new(format!("a {found} cannot be read as a single value")))
        })
    }

    /// Not generic, so that the match on every type is compiled once.
    fn visit_cell(self, visit: &mut dyn FnMut(Cell<'_>)) {
        each_cell::<()>(self.column.array, self.row..self.row + 1, |cell| {
            visit(cell);
            Ok(())
        });
    }

    #[inline]
    fn get<T: FromCell>(self) -> Result<T> {
        let convert = |cell: Cell<'_>| T::from_cell(cell).ok();
        match self.column.common_cell(self.row).and_then(convert) {
            Some(value) => Ok(value),
            None => self.with_any_cell(|cell| {
                T::from_cell(cell).map_err(|why| Fault::new(cell.explain::<T>(why)))
            }),
        }
    }

    /// The items of this list or map, whose offsets are `offsets`, that lie in `column`.
    fn items(
        self,
        offsets: &[i32],
        column: &'a Column<'a>,
    ) -> impl Iterator<Item = Self> + use<'a> {
        let rows: Range<i32> = offsets[self.row]..offsets[self.row + 1];
        rows.map(move |row| Self { column, row: row as usize })
    }
}

macro_rules! numbers {
    ($($method:ident $visit:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.get()?)
        }
    )*};
}

impl<'de> Deserializer<'de> for At<'_> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match &self.column.kind {
            _ if self.is_null() => visitor.visit_unit(),
            Kind::Struct(fields) => visitor.visit_map(Fields { fields, row: self.row }),
            Kind::List(offsets, items) => {
                SeqDeserializer::new(self.items(offsets, items)).deserialize_any(visitor)
            }
            Kind::Map(offsets, entries) => {
                let [keys, values] = entries.each_ref().map(|column| self.items(offsets, column));
                MapDeserializer::new(keys.zip(values)).deserialize_any(visitor)
            }
            _ => self.with_cell(|cell| match cell {
                Cell::Null => visitor.visit_unit(),
                Cell::Bool(value) => visitor.visit_bool(value),
                Cell::Signed(value) => visitor.visit_i64(value),
                Cell::Unsigned(value) => visitor.visit_u64(value),
                Cell::Float(value, _) => visitor.visit_f64(value),
                Cell::Text(text) | Cell::Decimal(text) => visitor.visit_str(text),
                Cell::Folder(text) => match text.parse::<i64>() {
                    Ok(value) if value.to_string() == text => visitor.visit_i64(value),
                    _ => visitor.visit_str(text),
                },
                Cell::FarTime => Err(Fault::new(FAR_TIME.into())),
                // Old writers store text this way, and `serde_json::Value` takes no bytes.
                Cell::Binary(bytes) => match str::from_utf8(bytes) {
                    Ok(text) => visitor.visit_str(text),
                    Err(_) => SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor),
                },
            }),
        }
    }

    numbers! {
        deserialize_i8 visit_i8 deserialize_i16 visit_i16 deserialize_i32 visit_i32
        deserialize_i64 visit_i64 deserialize_u8 visit_u8 deserialize_u16 visit_u16
        deserialize_u32 visit_u32 deserialize_u64 visit_u64 deserialize_f32 visit_f32
        deserialize_f64 visit_f64 deserialize_bool visit_bool
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.column.kind {
            Kind::Folder if !self.is_null() => visitor.visit_string(self.get()?),
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.column.kind {
            Kind::List(..) => self.deserialize_any(visitor),
            _ => visitor.visit_byte_buf(self.get::<bytes::Bytes>()?.into()),
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_byte_buf(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match (&self.column.kind, self.column.array.data_type()) {
            _ if self.is_null() => visitor.visit_unit(),
            (Kind::Struct(fields), _) => {
                SeqDeserializer::new(fields.iter().map(|(_, column)| Self { column, ..self }))
                    .deserialize_any(visitor)
            }
            (_, DataType::Binary | DataType::LargeBinary | DataType::FixedSizeBinary(_)) => {
                SeqDeserializer::new(self.get::<bytes::Bytes>()?.into_iter())
                    .deserialize_any(visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value> {
        // To serde, the half crate's floats are their bits, so a stored 1.0 must not arrive as 1.
        let is_integer = || self.column.array.data_type().is_integer();
        let bits = match name {
            "f16" if !is_integer() => self.get::<f16>()?.to_bits(),
            "bf16" if !is_integer() => self.get::<bf16>()?.to_bits(),
            _ => return visitor.visit_newtype_struct(self),
        };
        visitor.visit_newtype_struct(bits.into_deserializer())
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(self.get::<String>()?.into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! { i128 u128 char unit unit_struct map struct identifier }
}

impl IntoDeserializer<'_, Fault> for At<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// The fields of one struct that are still to come, which name themselves in errors.
struct Fields<'a> {
    fields: &'a [(&'a str, Column<'a>)],
    row: usize,
}

impl<'de> MapAccess<'de> for Fields<'_> {
    type Error = Fault;

    #[inline(always)]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        self.fields.first().map(|(name, _)| seed.deserialize(name.into_deserializer())).transpose()
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        let (name, column) = &self.fields[0];
        self.fields = &self.fields[1..];
        seed.deserialize(At { column, row: self.row }).map_err(|fault| fault.within(name))
    }
}
