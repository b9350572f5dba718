//! Shows any value as one line of JSON.

use base64::prelude::*;
use serde::{Serialize, Serializer};

use crate::{terminal::is_control, value::Value};

/// Bytes are `{"base64": ...}`, and a float that JSON has no number for is text.
pub(crate) fn line(value: &Value) -> String {
    let json = serde_json::to_string(&Shown(value)).expect("every value has a form in JSON");
    if !json.contains(is_control) {
        return json;
    }
    // JSON itself escapes only the first 32. The others can stand only in strings.
    let escape = |c: char| if is_control(c) { format!("\\u{:04x}", c as u32) } else { c.into() };
    json.chars().map(escape).collect()
}

struct Shown<'a>(&'a Value);

impl Serialize for Shown<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self.0 {
            Value::F32(float) if !float.is_finite() => {
                Shown(&Value::F64(float.into())).serialize(serializer)
            }
            Value::F64(f64::INFINITY) => serializer.serialize_str("Infinity"),
            Value::F64(f64::NEG_INFINITY) => serializer.serialize_str("-Infinity"),
            Value::F64(float) if float.is_nan() => serializer.serialize_str("NaN"),
            Value::Bytes(ref bytes) => {
                serializer.collect_map([("base64", BASE64_STANDARD.encode(bytes))])
            }
            Value::List(ref items) => serializer.collect_seq(items.iter().map(Shown)),
            Value::Fields(ref fields) => {
                serializer.collect_map(fields.iter().map(|(name, value)| (name, Shown(value))))
            }
            ref plain => plain.serialize(serializer),
        }
    }
}
