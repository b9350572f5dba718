//! Values as WebDataset samples.

use tensorfeed::webdataset::Sample;

use super::lines;
use crate::{
    record::KEY,
    shape::{Kind, Shape},
    value::{Misfit, Value},
};

/// The key is the field `__key__`, or else the record's number. A null is left out.
pub(super) fn build(record: Value, shape: &Shape, number: u64) -> Result<Sample, Misfit> {
    let (Value::Fields(values), Kind::Fields { fields, places }) = (record, &shape.kind) else {
        unreachable!("the survey has found only named fields");
    };
    let (mut key, mut members) = (format!("{number:09}"), Vec::new());
    for (name, value) in values.into_iter().filter(|(_, value)| !matches!(value, Value::Null)) {
        let refuse = |cause: &str| Misfit::new(cause).within(&name);
        let data =
            member(value, &fields[places[&name]].1).map_err(|misfit| misfit.within(&name))?;
        if name == KEY {
            key = String::from_utf8(data).map_err(|_| refuse("a key must be text"))?;
        } else if name != name.to_lowercase() {
            return Err(refuse("a sample cannot hold a name with a capital letter"));
        } else {
            members.push((name, data));
        }
    }
    Ok(members.into_iter().fold(Sample::new(key), |sample, (name, data)| sample.with(name, data)))
}

/// Text and bytes as they are, and all else as JSON. A list that always has one item, as most of an
/// Example's do, is that item.
fn member(value: Value, shape: &Shape) -> Result<Vec<u8>, Misfit> {
    match (value, &shape.kind) {
        (Value::Text(text), _) => Ok(text.into()),
        (Value::Bytes(bytes), _) => Ok(bytes),
        (Value::List(mut one), Kind::List { items, shortest: 1, longest: 1 }) => {
            member(one.remove(0), items)
        }
        (other, _) => Ok(serde_json::to_vec(&lines::checked(other)?).expect("it has been checked")),
    }
}
