//! What JSON cannot hold.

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

/// The reader gives an integer beyond 64 bits as a float. One that needs all of a float's digits has
/// very likely lost some.
pub(super) fn refuse_long_integers(row: &Value) -> Result<(), Misfit> {
    row.each_leaf(&mut |leaf| match *leaf {
        Value::F64(float)
            if float.abs() >= i64::MAX as f64 && format!("{float:.14e}").parse() != Ok(float) =>
        {
            Err(Misfit::new(format!(
                "{float:e} may be a rounded integer of over 64 bits: pass --round-floats to keep it so"
            )))
        }
        _ => Ok(()),
    })
}
