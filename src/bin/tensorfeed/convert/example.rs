//! Values as `tf.train.Example`s.

use tensorfeed::{
    bytes::Bytes,
    example::{Example, Feature},
};

use crate::{
    shape::{Kind, Shape},
    value::{Misfit, Value},
};

/// A feature has one kind in all records, so that a schema can parse them. A null is left out.
pub(super) fn encode(record: Value, shape: &Shape, rounds: bool) -> Result<Bytes, Misfit> {
    let (Value::Fields(values), Kind::Fields { fields, places }) = (record, &shape.kind) else {
        unreachable!("the survey has found only named fields");
    };
    let mut example = Example::new();
    for (name, value) in values.iter().filter(|(_, value)| !matches!(value, Value::Null)) {
        let feature = feature(value, &fields[places[name]].1, rounds);
        example.insert(name, feature.map_err(|misfit| misfit.within(name))?);
    }
    Ok(example.encode())
}

fn feature(value: &Value, shape: &Shape, rounds: bool) -> Result<Feature, Misfit> {
    let (items, kind) = match (value, &shape.kind) {
        (Value::List(values), Kind::List { items, .. }) => (&values[..], &items.kind),
        (single, kind) => (std::slice::from_ref(single), kind),
    };
    Ok(match kind {
        Kind::Bool | Kind::Int { .. } => Feature::ints(each(items, int)?),
        Kind::F32 | Kind::F64 => Feature::floats(each(items, |item| float(item, rounds))?),
        _ => Feature::bytes(each(items, bytes)?),
    })
}

fn each<'a, T>(
    items: &'a [Value],
    convert: impl Fn(&'a Value) -> Result<T, Misfit>,
) -> Result<Vec<T>, Misfit> {
    items.iter().map(convert).collect()
}

fn int(item: &Value) -> Result<i64, Misfit> {
    match *item {
        Value::Bool(value) => Ok(value.into()),
        Value::Int(int) => {
            int.try_into().map_err(|_| Misfit::new(format!("an Example's int64 cannot hold {int}")))
        }
        _ => Err(nested(item)),
    }
}

fn float(item: &Value, rounds: bool) -> Result<f32, Misfit> {
    let (narrow, is_exact) = match *item {
        Value::F32(float) => return Ok(float),
        Value::F64(float) if !float.is_finite() => return Ok(float as f32),
        // 0.1 is no float of either width, but the narrow one reads back with the same digits.
        Value::F64(float) => {
            let narrow = float as f32;
            (narrow, f64::from(narrow) == float || narrow.to_string().parse() == Ok(float))
        }
        Value::Int(int) => (int as f32, int as f32 as i128 == int),
        _ => return Err(nested(item)),
    };
    if is_exact || (rounds && narrow.is_finite()) {
        return Ok(narrow);
    }
    let advice = if narrow.is_finite() { ": pass --round-floats" } else { "" };
    Err(Misfit::new(format!(
        "an Example's float32 cannot hold {}{advice}",
        crate::json::line(item)
    )))
}

fn bytes(item: &Value) -> Result<&[u8], Misfit> {
    match item {
        Value::Text(text) => Ok(text.as_bytes()),
        Value::Bytes(bytes) => Ok(bytes),
        _ => Err(nested(item)),
    }
}

fn nested(item: &Value) -> Misfit {
    let found = item.kind();
    Misfit::new(format!(
        "an Example holds only flat lists, and not {found}: choose other --columns"
    ))
}
