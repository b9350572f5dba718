//! Values as WebDataset samples.

use tensorfeed::webdataset::Sample;

use super::lines;
use crate::{
    record::KEY,
    value::{Misfit, Value},
};

/// The key is the field `__key__`, or else the record's number. A null is left out.
pub(super) fn build(record: Value, number: u64) -> Result<Sample, Misfit> {
    let Value::Fields(mut fields) = record else {
        return Err(Misfit::new(format!(
            "found {}, and a sample needs named fields",
            record.kind()
        )));
    };
    let key = match fields.iter().position(|(name, _)| name == KEY) {
        Some(place) => member(fields.remove(place).1).and_then(|key| {
            String::from_utf8(key).map_err(|_| Misfit::new("a key must be text").within(KEY))
        })?,
        None => format!("{number:09}"),
    };
    fields.retain(|(_, value)| !matches!(value, Value::Null));
    fields.into_iter().try_fold(Sample::new(key), |sample, (name, value)| {
        let data = match name == name.to_lowercase() {
            true => member(value),
            false => Err(Misfit::new("a sample cannot hold a name with a capital letter")),
        };
        Ok(sample.with(&name, data.map_err(|misfit| misfit.within(&name))?))
    })
}

/// Text and bytes as they are, also when alone in a list as an Example has them. All else as JSON.
fn member(value: Value) -> Result<Vec<u8>, Misfit> {
    match value {
        Value::Text(text) => Ok(text.into()),
        Value::Bytes(bytes) => Ok(bytes),
        Value::List(mut items) if matches!(items[..], [Value::Text(_) | Value::Bytes(_)]) => {
            member(items.remove(0))
        }
        other => Ok(serde_json::to_vec(&lines::checked(other)?).expect("it has been checked")),
    }
}
