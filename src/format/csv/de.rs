//! Reading a row into a serde type.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize,
    de::{self, DeserializeSeed, Deserializer, Visitor, value::BorrowedStrDeserializer},
};

use super::{Row, Value, header::Header, split::Fields};
use crate::{
    Error, Result,
    format::{refuse_half, text::excerpt},
};

impl Row {
    /// Reads the row into a serde type, by the rules of [`read_as`](super::read_as). The type may
    /// borrow strings from the row.
    ///
    /// # Errors
    ///
    /// If a column is absent, or a cell does not fit its field.
    pub fn deserialize<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        let mut cells = Cells { row: self, rest: self.fields(), taken: 0, top: true, keyed: false };
        match self.header().partition.complete(&mut cells) {
            Ok(value) if cells.keyed || cells.rest.is_done() => Ok(value),
            Ok(_) => Err(self.place(Error::bad_element(format!(
                "the row has {} fields, and the type takes only {}; to leave some out, use a \
                 struct with named fields and a header",
                self.width, cells.taken
            )))),
            Err(Fault::Cell(position, why)) => Err(self.cell_error(position, &why)),
            Err(Fault::Other(why)) => Err(self.place(Error::bad_element(why))),
            Err(Fault::Absent(name)) => Err(self.place(self.header().absent(name))),
            Err(Fault::Whole(error)) => Err(self.place(error)),
        }
    }
}

#[derive(Debug)]
enum Fault {
    Cell(usize, String),
    Absent(&'static str),
    /// From the type's own code, which does not know the column.
    Other(String),
    Whole(Error),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cell(_, why) | Self::Other(why) => f.write_str(why),
            Self::Absent(name) => write!(f, "there is no column {name:?}"),
            Self::Whole(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::Other(message.to_string().chars().take(500).collect())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::Absent(field)
    }
}

/// Hands out a row's cells from left to right.
struct Cells<'a> {
    row: &'a Row,
    rest: Fields<'a>,
    taken: usize,
    /// Whether the type that is being read stands for the whole row.
    top: bool,
    /// Whether cells are matched to names, in which case each field takes exactly one.
    keyed: bool,
}

impl<'a> Cells<'a> {
    fn take(&mut self) -> Result<&'a str, Fault> {
        let cell = self.rest.next().ok_or_else(|| self.too_few())?;
        self.taken += 1;
        Ok(cell)
    }

    fn too_few(&self) -> Fault {
        let message = format!("the row has {} fields, and the type needs more", self.row.width);
        Fault::Whole(Error::bad_element(message))
    }

    fn value<T: Value>(&mut self) -> Result<T, Fault> {
        let parsed = self.row.header().notation.parse(self.taken, self.take()?);
        let missing = "the value is missing; make the field an `Option` to allow that";
        let value = parsed.and_then(|value| value.ok_or_else(|| missing.to_owned()));
        value.map_err(|why| Fault::Cell(self.taken - 1, why))
    }

    /// Reads one field, and blames the last cell taken for what its own code objects to.
    fn field<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        self.top = false;
        seed.deserialize(&mut *self).map_err(|fault| match fault {
            Fault::Other(why) => Fault::Cell(self.taken.saturating_sub(1), why),
            other => other,
        })
    }

    fn sequence<V: Visitor<'a>>(
        &mut self,
        len: Option<usize>,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        if self.keyed {
            return Err(nested());
        }
        visitor.visit_seq(Sequence { cells: self, left: len })
    }

    fn map<V: Visitor<'a>>(
        &mut self,
        keys: &[Option<&'static str>],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        if !self.top {
            return Err(nested());
        }
        if self.row.names().is_none() {
            return Err(Fault::Other("a map needs a header; set `Reader::names`".into()));
        }
        self.keyed = true;
        visitor.visit_map(Entries { cells: self, keys })
    }
}

fn nested() -> Fault {
    let why = "one cell cannot fill a list, map or struct; read it as a `String`, or use \
               `#[serde(flatten)]` or `deserialize_with`";
    Fault::Other(why.into())
}

/// For each column, the struct field that it fills.
fn match_fields(header: &Header, fields: &[&'static str]) -> Result<Vec<Option<&'static str>>> {
    let names = header.names.as_deref().unwrap_or_default();
    let mut keys = vec![None; names.len()];
    for &field in fields {
        if let Some(position) = header.search(field)?
            && (keys[position].is_none() || names[position] == field)
        {
            keys[position] = Some(field);
        }
    }
    Ok(keys)
}

/// The one of `choices` that the cell spells, in another letter case if that leaves no doubt.
pub(super) fn choose<'a>(
    cell: &str,
    choices: impl Iterator<Item = &'a str> + Clone,
) -> Option<&'a str> {
    let exact = |text: &str| choices.clone().find(|&choice| choice == text);
    exact(cell).or_else(|| exact(cell.trim())).or_else(|| {
        let lower = cell.trim().to_lowercase();
        let mut fitting = choices.clone().filter(|choice| choice.to_lowercase() == lower);
        fitting.next().filter(|_| fitting.next().is_none())
    })
}

macro_rules! values {
    ($($method:ident $visit:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
            visitor.$visit(self.value()?)
        }
    )*};
}

macro_rules! forward {
    ($($method:ident($($name:ident: $type:ty),*) => $target:ident($($argument:expr)?);)*) => {$(
        fn $method<V: Visitor<'a>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, Fault> {
            self.$target($($argument,)? visitor)
        }
    )*};
}

impl<'a> Deserializer<'a> for &mut Cells<'a> {
    type Error = Fault;

    values! {
        deserialize_bool visit_bool deserialize_f32 visit_f32 deserialize_f64 visit_f64
        deserialize_i8 visit_i8 deserialize_i16 visit_i16 deserialize_i32 visit_i32
        deserialize_i64 visit_i64 deserialize_u8 visit_u8 deserialize_u16 visit_u16
        deserialize_u32 visit_u32 deserialize_u64 visit_u64
    }

    forward! {
        deserialize_string() => deserialize_str();
        deserialize_char() => deserialize_str();
        deserialize_identifier() => deserialize_str();
        deserialize_byte_buf() => deserialize_bytes();
        deserialize_unit_struct(_name: &str) => deserialize_unit();
        deserialize_seq() => sequence(None);
        deserialize_tuple(len: usize) => sequence(Some(len));
        deserialize_tuple_struct(_name: &str, len: usize) => sequence(Some(len));
        deserialize_map() => map(&[]);
    }

    fn deserialize_i128<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_i128(self.take()?.trim().parse().map_err(de::Error::custom)?)
    }

    fn deserialize_u128<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_u128(self.take()?.trim().parse().map_err(de::Error::custom)?)
    }

    /// The type gives no hint, as under `#[serde(flatten)]`, so the cell's spelling decides.
    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        match (self.top, self.row.names()) {
            (true, Some(_)) => return self.deserialize_map(visitor),
            (true, None) => return self.deserialize_seq(visitor),
            (false, _) => {}
        }
        let cell = self.take()?;
        let notation = &self.row.header().notation;
        let digits = cell.trim().strip_prefix('-').unwrap_or(cell.trim()).as_bytes();
        match digits {
            _ if notation.is_missing(cell) => visitor.visit_unit(),
            _ if matches!(cell, "true" | "false") => visitor.visit_bool(cell == "true"),
            // A leading zero marks a code, and a float would round a long identifier.
            [b'0', b'0'..=b'9', ..] => visitor.visit_borrowed_str(cell),
            _ if digits.iter().all(u8::is_ascii_digit) => {
                match (cell.trim().parse(), cell.trim().parse()) {
                    (Ok(value), _) => visitor.visit_u64(value),
                    (_, Ok(value)) => visitor.visit_i64(value),
                    _ => visitor.visit_borrowed_str(cell),
                }
            }
            _ if !digits.iter().any(u8::is_ascii_digit) => visitor.visit_borrowed_str(cell),
            _ => match notation.parse::<f64>(self.taken - 1, cell) {
                Ok(Some(value)) if value.is_finite() => visitor.visit_f64(value),
                _ => visitor.visit_borrowed_str(cell),
            },
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_borrowed_str(self.take()?)
    }

    fn deserialize_bytes<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        visitor.visit_borrowed_bytes(self.take()?.as_bytes())
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        let is_one_cell = !self.top || self.row.width == 1;
        let next = self.rest.clone().next();
        if is_one_cell && next.is_some_and(|cell| self.row.header().notation.is_missing(cell)) {
            self.take()?;
            return visitor.visit_none();
        }
        visitor.visit_some(self)
    }

    fn deserialize_unit<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.take()?;
        visitor.visit_unit()
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.keyed |= self.top;
        self.deserialize_unit(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        if let Err(fault) = refuse_half::<Fault>(name)
            && self.rest.clone().next().is_some_and(|cell| cell.trim().parse::<u16>().is_err())
        {
            // The error names the column that was taken last.
            return self.take().and(Err(fault));
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let header = self.row.header();
        if header.names.is_none() {
            return self.sequence(Some(fields.len()), visitor);
        }
        let keys = match header.struct_keys.get() {
            Some((known, keys)) if std::ptr::eq(*known, fields) => Cow::Borrowed(keys),
            _ => {
                let keys = match_fields(header, fields).map_err(Fault::Whole)?;
                header.struct_keys.get_or_init(|| (fields, keys.clone()));
                Cow::Owned(keys)
            }
        };
        self.map(&keys, visitor)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let cell = self.take()?;
        let name = choose(cell, variants.iter().copied()).unwrap_or(cell);
        visitor.visit_enum(BorrowedStrDeserializer::new(name)).map_err(|fault| match fault {
            Fault::Other(_) if !variants.contains(&name) => {
                Fault::Other(format!("{} is not one of {variants:?}", excerpt(cell)))
            }
            other => other,
        })
    }
}

struct Sequence<'a, 'b> {
    cells: &'b mut Cells<'a>,
    /// `None` takes the rest of the row.
    left: Option<usize>,
}

impl<'a> de::SeqAccess<'a> for Sequence<'a, '_> {
    type Error = Fault;

    fn next_element_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        match &mut self.left {
            None if self.cells.rest.is_done() => return Ok(None),
            None => {}
            Some(0) => return Ok(None),
            Some(left) => *left -= 1,
        }
        self.cells.field(seed).map(Some)
    }
}

struct Entries<'a, 'b> {
    cells: &'b mut Cells<'a>,
    keys: &'b [Option<&'static str>],
}

impl<'a> de::MapAccess<'a> for Entries<'a, '_> {
    type Error = Fault;

    fn next_key_seed<S: DeserializeSeed<'a>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Fault> {
        let (position, header) = (self.cells.taken, self.cells.row.header());
        let field = self.keys.get(position).copied().flatten();
        let key = field.or_else(|| header.unique_names().get(position).map(String::as_str));
        key.map(|key| seed.deserialize(BorrowedStrDeserializer::new(key))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Fault> {
        self.cells.field(seed)
    }
}
