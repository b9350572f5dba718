//! Values as Parquet tables.

use arrow_schema::{DataType, Field, FieldRef, Fields};
use tensorfeed::parquet::Table;

use crate::{
    Result,
    shape::{Kind, Shape},
    value::{Misfit, Value},
};

pub(super) fn columns(shape: &Shape) -> Result<Fields> {
    match data_type(shape).map_err(|misfit| misfit.to_string())? {
        DataType::Struct(fields) => Ok(fields),
        _ => Ok(Fields::empty()),
    }
}

fn data_type(shape: &Shape) -> Result<DataType, Misfit> {
    Ok(match &shape.kind {
        Kind::Null | Kind::Mixed => DataType::Null,
        Kind::Bool => DataType::Boolean,
        Kind::Int { most, .. } if *most <= i64::MAX.into() => DataType::Int64,
        Kind::Int { least: 0.., .. } => DataType::UInt64,
        Kind::Int { least, most } => {
            return Err(Misfit::new(format!(
                "no integer of Parquet holds both {least} and {most}"
            )));
        }
        Kind::F32 => DataType::Float32,
        Kind::F64 => DataType::Float64,
        Kind::Text => DataType::LargeUtf8,
        Kind::Bytes => DataType::LargeBinary,
        Kind::List { items, .. } => DataType::new_list(data_type(items)?, true),
        Kind::Fields { fields, .. } if fields.is_empty() => {
            return Err(Misfit::new("Parquet cannot hold an object that never has a field"));
        }
        Kind::Fields { fields, .. } => {
            let field = |(name, shape): &(String, Shape)| {
                Ok(Field::new(name, data_type(shape).map_err(|misfit| misfit.within(name))?, true))
            };
            DataType::Struct(fields.iter().map(field).collect::<Result<_, Misfit>>()?)
        }
    })
}

/// The value with each object as a list in the order of the columns, which spares a search for each
/// name. serde_arrow would round an integer into a column of floats.
pub(super) fn row(value: Value, shape: &Shape) -> Result<Value, Misfit> {
    Ok(match (value, &shape.kind) {
        (Value::Int(int), Kind::F64) if int as f64 as i128 != int => {
            return Err(Misfit::new(format!("a column with floats cannot hold {int} exactly")));
        }
        (Value::List(values), Kind::List { items, .. }) => {
            Value::List(values.into_iter().map(|item| row(item, items)).collect::<Result<_, _>>()?)
        }
        (Value::Fields(values), Kind::Fields { fields, places }) => {
            let mut cells = vec![Value::Null; fields.len()];
            for (name, value) in values {
                let place = places[&name];
                cells[place] =
                    row(value, &fields[place].1).map_err(|misfit| misfit.within(&name))?;
            }
            Value::List(cells)
        }
        (plain, _) => plain,
    })
}

pub(super) fn build(columns: &[FieldRef], rows: &[Value]) -> Result<Table> {
    Ok(Table::from_arrow_60(serde_arrow::to_record_batch(columns, &rows)?)?)
}
