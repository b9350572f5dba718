//! Fills the fields of a struct that a row lacks from its file's folders.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{self, DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor},
    forward_to_deserialize_any,
};

use super::Partition;
use crate::format::spelled::Spelled;

impl Partition {
    /// Reads a `T` from `row`. What the row itself has goes first.
    #[inline]
    pub(crate) fn complete<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        &self,
        row: D,
    ) -> Result<T, D::Error> {
        if self.is_empty() {
            return T::deserialize(row);
        }
        let fields = struct_fields::<T>().unwrap_or_default().iter();
        let rest: Vec<_> = fields.filter_map(|&name| Some((name, self.get(name)?))).collect();
        if rest.is_empty() {
            T::deserialize(row)
        } else {
            T::deserialize(Completed { inner: row, rest })
        }
    }
}

/// The names that `T` asks for, if it is a struct with a fixed set of fields.
pub(crate) fn struct_fields<'de, T: Deserialize<'de>>() -> Option<&'static [&'static str]> {
    struct Probe<'a>(&'a mut Option<&'static [&'static str]>);

    impl<'de> Deserializer<'de> for Probe<'_> {
        type Error = de::value::Error;

        fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
            Err(de::Error::custom(""))
        }

        fn deserialize_struct<V: Visitor<'de>>(
            self,
            _: &str,
            fields: &'static [&'static str],
            visitor: V,
        ) -> Result<V::Value, Self::Error> {
            *self.0 = Some(fields);
            self.deserialize_any(visitor)
        }

        forward_to_deserialize_any! {
            bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
            unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
        }
    }

    let mut fields = None;
    _ = T::deserialize(Probe(&mut fields));
    fields
}

/// A struct's deserializer, then its visitor, and then its entries.
struct Completed<'a, I> {
    inner: I,
    /// The fields that a folder has and the row has not shown so far.
    rest: Vec<(&'static str, Option<&'a str>)>,
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Completed<'_, D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.inner.deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, D::Error> {
        self.inner.deserialize_struct(name, fields, Completed { inner: visitor, rest: self.rest })
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Completed<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(f)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, values: A) -> Result<V::Value, A::Error> {
        self.inner.visit_seq(values)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<V::Value, A::Error> {
        self.inner.visit_map(Completed { inner: Some(entries), rest: self.rest })
    }
}

/// `inner` is `None` once the row's own entries have ended.
impl<'de, A: MapAccess<'de>> MapAccess<'de> for Completed<'_, Option<A>> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        if let Some(entries) = &mut self.inner
            && let Some(key) = entries.next_key::<String>()?
        {
            self.rest.retain(|(name, _)| *name != key);
            return seed.deserialize(key.into_deserializer()).map(Some);
        }
        self.inner = None;
        self.rest.last().map(|(name, _)| seed.deserialize(name.into_deserializer())).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        if let Some(entries) = &mut self.inner {
            return entries.next_value_seed(seed);
        }
        let (name, text) = self.rest.pop().unwrap_or_default();
        seed.deserialize(Spelled::<A::Error>::new(text))
            .map_err(|error| de::Error::custom(format!("in the folder `{name}=`, {error}")))
    }
}
