//! A record of any format, as a tree.

use std::fmt;

use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{MapAccess, SeqAccess, Visitor},
};

/// `serde_json::Value` has no bytes and no NaN, and sorts its keys.
#[derive(Clone)]
pub(crate) enum Value {
    Null,
    Bool(bool),
    /// Within the range of `i64` or of `u64`.
    Int(i128),
    F32(f32),
    F64(f64),
    Text(String),
    /// Only those that are not UTF-8.
    Bytes(Vec<u8>),
    List(Vec<Value>),
    Fields(Vec<(String, Value)>),
}

impl Value {
    pub(crate) fn of_bytes(bytes: impl Into<Vec<u8>>) -> Self {
        String::from_utf8(bytes.into()).map_or_else(|e| Self::Bytes(e.into_bytes()), Self::Text)
    }

    pub(crate) fn of_fields<K: Into<String>>(fields: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Fields(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Null => "a null",
            Self::Bool(_) => "a boolean",
            Self::Int(_) => "an integer",
            Self::F32(_) | Self::F64(_) => "a float",
            Self::Text(_) => "text",
            Self::Bytes(_) => "bytes that are not text",
            Self::List(_) => "a list",
            Self::Fields(_) => "an object",
        }
    }

    /// Visits each value that holds no others.
    pub(crate) fn each_leaf<'a>(
        &'a self,
        visit: &mut impl FnMut(&'a Self) -> Result<(), Misfit>,
    ) -> Result<(), Misfit> {
        match self {
            Self::List(items) => items.iter().try_for_each(|item| item.each_leaf(visit)),
            Self::Fields(fields) => (fields.iter())
                .try_for_each(|(name, value)| value.each_leaf(visit).map_err(|m| m.within(name))),
            leaf => visit(leaf),
        }
    }

    /// About the memory that it takes.
    pub(crate) fn weight(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.len(),
                Self::Bytes(bytes) => bytes.len(),
                Self::List(items) => items.iter().map(Self::weight).sum(),
                Self::Fields(fields) => fields.iter().map(|(_, value)| value.weight()).sum(),
                _ => 0,
            }
    }
}

/// Why a value does not fit, and the names of the fields around it.
#[derive(Debug)]
pub(crate) struct Misfit {
    names: Vec<String>,
    cause: String,
}

impl Misfit {
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        Self { names: Vec::new(), cause: cause.into() }
    }

    pub(crate) fn within(mut self, name: &str) -> Self {
        self.names.insert(0, name.to_owned());
        self
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.names.join(".") {
            _ if self.names.is_empty() => f.write_str(&self.cause),
            path => write!(f, "in `{path}`, {}", self.cause),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Int(value) => match i64::try_from(*value) {
                Ok(signed) => serializer.serialize_i64(signed),
                Err(_) => serializer.serialize_u64(*value as u64),
            },
            Self::F32(value) => serializer.serialize_f32(*value),
            Self::F64(value) => serializer.serialize_f64(*value),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Self::List(items) => serializer.collect_seq(items),
            Self::Fields(fields) => serializer.collect_map(fields.iter().map(|(k, v)| (k, v))),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(match Item::deserialize(deserializer)? {
            Item::Value(value) => value,
            Item::Byte(byte) => Self::Int(byte.into()),
        })
    }
}

/// The Parquet reader gives a binary value that is not text as a list of `u8`, and all other
/// integers in 64 bits.
enum Item {
    Value(Value),
    Byte(u8),
}

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyItem)
    }
}

struct AnyItem;

macro_rules! scalars {
    ($($method:ident: $type:ty => $variant:ident),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Item, E> {
            Ok(Item::Value(Value::$variant(value.into())))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyItem {
    type Value = Item;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars! {
        visit_bool: bool => Bool, visit_i64: i64 => Int, visit_u64: u64 => Int,
        visit_f64: f64 => F64, visit_str: &str => Text
    }

    fn visit_u8<E>(self, byte: u8) -> Result<Item, E> {
        Ok(Item::Byte(byte))
    }

    fn visit_unit<E>(self) -> Result<Item, E> {
        Ok(Item::Value(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Item, A::Error> {
        let (mut values, mut bytes) = (Vec::new(), Vec::new());
        while let Some(item) = items.next_element()? {
            match item {
                Item::Value(value) => values.push(value),
                Item::Byte(byte) => bytes.push(byte),
            }
        }
        Ok(Item::Value(if bytes.is_empty() { Value::List(values) } else { Value::Bytes(bytes) }))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Item, A::Error> {
        let mut fields = Vec::new();
        while let Some((key, value)) = entries.next_entry::<Value, Value>()? {
            let name = match key {
                Value::Text(name) => name,
                other => serde_json::to_string(&other).map_err(serde::de::Error::custom)?,
            };
            fields.push((name, value));
        }
        Ok(Item::Value(Value::Fields(fields)))
    }
}
