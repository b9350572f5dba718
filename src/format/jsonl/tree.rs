//! A parsed value that gives numbers as Python means them: `3.0` is an integer, and `true` is 1.

use std::{fmt, vec};

use serde::{
    Deserializer,
    de::{
        self, DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor,
        value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer},
    },
    forward_to_deserialize_any,
};
use serde_json::{Error, Result};

use crate::format::{hive::Partition, is_whole, refuse_half, spelled::Spelled};

/// Unlike `serde_json::Value`, it holds any float and keeps the order of keys.
pub(super) enum Tree {
    Null,
    Bool(bool),
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Text(String),
    Array(Vec<Tree>),
    Object(Vec<(String, Tree)>),
}

impl Tree {
    pub(super) fn read<T: DeserializeOwned>(&self, partition: &Partition) -> Result<T> {
        let read = |prefers_integers| partition.complete(Node { tree: self, prefers_integers });
        // Under `flatten` and in tagged enums, serde takes a value before it tells the type.
        read(false).or_else(|error| read(true).map_err(|_| error))
    }
}

/// Makes a tree, given the float, if any, that each null stands for.
pub(super) struct Builder<'a>(pub(super) &'a mut vec::IntoIter<Option<f64>>);

impl<'de> DeserializeSeed<'de> for Builder<'_> {
    type Value = Tree;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> std::result::Result<Tree, D::Error> {
        parser.deserialize_any(self)
    }
}

macro_rules! leaves {
    ($($method:ident($type:ty) $variant:ident)*) => {$(
        fn $method<E>(self, value: $type) -> std::result::Result<Tree, E> {
            Ok(Tree::$variant(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for Builder<'_> {
    type Value = Tree;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    leaves! {
        visit_bool(bool) Bool visit_u64(u64) Unsigned visit_i64(i64) Signed visit_f64(f64) Float
        visit_str(&str) Text
    }

    fn visit_unit<E>(self) -> std::result::Result<Tree, E> {
        Ok(self.0.next().flatten().map_or(Tree::Null, Tree::Float))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> std::result::Result<Tree, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = array.next_element_seed(Builder(self.0))? {
            items.push(item);
        }
        Ok(Tree::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> std::result::Result<Tree, A::Error> {
        let mut entries = Vec::new();
        while let Some(key) = object.next_key()? {
            entries.push((key, object.next_value_seed(Builder(self.0))?));
        }
        Ok(Tree::Object(entries))
    }
}

#[derive(Clone, Copy)]
struct Node<'a> {
    tree: &'a Tree,
    /// Whether a whole float is an integer where the type gives no hint.
    prefers_integers: bool,
}

impl<'a> Node<'a> {
    fn entries(
        self,
        entries: &'a [(String, Tree)],
    ) -> MapDeserializer<'a, impl Iterator<Item = (Spelled<'a, Error>, Self)>, Error> {
        let entry =
            move |(key, tree): &'a (String, _)| (Spelled::new(Some(key)), Self { tree, ..self });
        MapDeserializer::new(entries.iter().map(entry))
    }
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
            match *self.tree {
                Tree::Bool(value) => visitor.visit_u64(value.into()),
                Tree::Float(value) if is_whole(value, f64::MANTISSA_DIGITS) => visitor.visit_i64(value as i64),
                _ => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'a> Deserializer<'a> for Node<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match *self.tree {
            Tree::Null => visitor.visit_unit(),
            Tree::Bool(value) => visitor.visit_bool(value),
            Tree::Unsigned(value) => visitor.visit_u64(value),
            Tree::Signed(value) => visitor.visit_i64(value),
            Tree::Float(value)
                if self.prefers_integers && is_whole(value, f64::MANTISSA_DIGITS) =>
            {
                visitor.visit_i64(value as i64)
            }
            Tree::Float(value) => visitor.visit_f64(value),
            Tree::Text(ref text) => visitor.visit_borrowed_str(text),
            Tree::Array(ref items) => {
                SeqDeserializer::new(items.iter().map(|tree| Self { tree, ..self }))
                    .deserialize_any(visitor)
            }
            Tree::Object(ref entries) => self.entries(entries).deserialize_any(visitor),
        }
    }

    integers! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match *self.tree {
            Tree::Bool(value) => visitor.visit_f64(value.into()),
            Tree::Float(value) => visitor.visit_f64(value),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_f32<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match *self.tree {
            Tree::Float(value) if value.is_finite() && (value as f32).is_infinite() => {
                Err(de::Error::custom("number out of range"))
            }
            _ => self.deserialize_f64(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value> {
        match self.tree {
            Tree::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value> {
        if matches!(self.tree, Tree::Float(_) | Tree::Bool(_)) {
            refuse_half::<Error>(name)?;
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value> {
        match self.tree {
            Tree::Text(name) => visitor.visit_enum(name.as_str().into_deserializer()),
            Tree::Object(entries) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(self.entries(entries)))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    forward_to_deserialize_any! {
        <V: Visitor<'a>>
        bool char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct
        identifier ignored_any
    }
}

impl<'a> IntoDeserializer<'a, Error> for Node<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}
