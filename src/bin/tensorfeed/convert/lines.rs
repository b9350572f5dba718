//! Values as rows of JSON Lines.

use crate::value::{Misfit, Value};

pub(super) fn checked(row: Value) -> Result<Value, Misfit> {
    row.each_leaf(&mut |leaf| {
        let found = match leaf {
            Value::F32(float) if !float.is_finite() => float.to_string(),
            Value::F64(float) if !float.is_finite() => float.to_string(),
            Value::Bytes(_) => leaf.kind().to_owned(),
            _ => return Ok(()),
        };
        Err(Misfit::new(format!(
            "JSON cannot hold {found}: choose other --columns, or use `cat`, which spells it as text"
        )))
    })?;
    Ok(row)
}
