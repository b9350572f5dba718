//! Turns tables and serde rows into record batches of one schema.

use std::{collections::BTreeSet, sync::Arc};

use arrow_array::{ArrayRef, RecordBatch, cast::AsArray, types::Int64Type};
use arrow_schema::{DataType, FieldRef, Schema, SchemaRef, TimeUnit as ArrowUnit};
use serde::{Serialize, de::DeserializeOwned};
use serde_arrow::{
    ArrayBuilder,
    schema::{SchemaLike, TracingOptions},
};

pub(super) use self::sealed::Columns;
use super::{
    Table, TimeUnit,
    encoder::{first_rows_bytes, unfit},
    leaves::{leaf_types, map_leaves},
    row::aligned,
    time::{OUT_OF_RANGE, in_unit, relabelled},
    value::FAR_TIME,
};
use crate::{Error, Result};

/// What a [`Writer`](super::Writer) takes: [`Table`]s, or rows of a serde type. It is sealed.
///
/// A row's type alone decides the columns, which are found through its `Deserialize`. So it is a
/// struct or a tuple of plain values, `Option`s, `Vec`s, maps, enums without data, and other such
/// structs. `Bytes` is binary. For columns that only the data knows, make tables.
/// [`Writer`](super::Writer) has an example of each.
pub trait Writable: sealed::ToBatches {}

#[allow(unreachable_pub, reason = "a public trait's bound must be public")]
mod sealed {
    use super::{Error, RecordBatch, Result, SchemaRef, Table};

    /// The columns of a write, once they are known.
    #[derive(Clone, Debug, Default)]
    pub struct Columns {
        pub(in super::super) schema: Option<SchemaRef>,
        /// No rows of the first table, which all the others must match.
        pub(super) model: Option<Table>,
    }

    pub trait ToBatches: Send + Sized + 'static {
        fn columns() -> Result<Columns>;

        fn rows(&self) -> u64 {
            1
        }

        /// As `Format::admit`.
        fn admit(&self, columns: &mut Columns) -> Option<usize>;

        fn to_batches(
            all: Vec<Self>,
            columns: &Columns,
        ) -> Result<Vec<RecordBatch>, (usize, Error)>;
    }
}

impl Writable for Table {}

impl sealed::ToBatches for Table {
    fn columns() -> Result<Columns> {
        Ok(Columns::default())
    }

    fn rows(&self) -> u64 {
        self.len() as u64
    }

    fn admit(&self, columns: &mut Columns) -> Option<usize> {
        columns.model.get_or_insert_with(|| Table {
            batch: RecordBatch::new_empty(self.batch.schema()),
            ..self.clone()
        });
        Some(first_rows_bytes(&self.batch, self.len()) as usize)
    }

    fn to_batches(
        tables: Vec<Self>,
        columns: &Columns,
    ) -> Result<Vec<RecordBatch>, (usize, Error)> {
        let model = columns.model.as_ref().expect("a table has been admitted");
        let convert = |table: &Table| {
            let batch = with_storable_times(aligned(table, model)?.into_owned());
            nullable(batch.map_err(|error| table.origins.blame(error, None))?)
        };
        tables.iter().enumerate().map(|(place, one)| convert(one).map_err(|e| (place, e))).collect()
    }
}

/// A later table may come from a file in which a column has nulls.
fn nullable(batch: RecordBatch) -> Result<RecordBatch> {
    let (schema, columns, _) = batch.into_parts();
    let fields = schema.fields().iter().map(|field| (**field).clone().with_nullable(true));
    RecordBatch::try_new(Schema::new(fields.collect::<Vec<_>>()).into(), columns).map_err(unfit)
}

/// Parquet has no timestamps in seconds, and a time that a reader could not count must not be stored
/// as the number that stands for it.
fn with_storable_times(batch: RecordBatch) -> Result<RecordBatch> {
    let leaves = leaf_types(batch.schema_ref().fields());
    if !leaves.iter().any(|(_, leaf)| matches!(leaf, DataType::Timestamp(..))) {
        return Ok(batch);
    }
    let (mut names, mut far) = (leaves.iter().map(|(name, _)| name), None);
    let batch = map_leaves(batch, |leaf: &ArrayRef| {
        let (name, DataType::Timestamp(unit, _)) = (names.next(), leaf.data_type()) else {
            return leaf.clone();
        };
        let leaf =
            in_unit(leaf, false, (*unit == ArrowUnit::Second).then_some(TimeUnit::Milliseconds));
        let counts = relabelled(&leaf, DataType::Int64);
        let mut counts = counts.as_primitive::<Int64Type>().iter().flatten();
        far = far.or(name.filter(|_| counts.any(|n| n.unsigned_abs() == OUT_OF_RANGE as u64)));
        leaf
    });
    far.map_or(Ok(batch), |name| Err(Error::bad_element(format!("in column `{name}`, {FAR_TIME}"))))
}

impl<T: Serialize + DeserializeOwned + Send + 'static> Writable for T {}

impl<T: Serialize + DeserializeOwned + Send + 'static> sealed::ToBatches for T {
    fn columns() -> Result<Columns> {
        let fields = Vec::<FieldRef>::from_type::<T>(tracing_options()).map_err(|cause| {
            Error::invalid(format!(
                "the columns of `{}` do not follow from its type: write a struct of plain values, \
                 with no `flatten` and no untagged enum ({cause})",
                std::any::type_name::<T>()
            ))
        })?;
        match leaf_types(&fields).into_iter().find(|(_, leaf)| matches!(leaf, DataType::Union(..)))
        {
            Some((name, _)) => Err(unfit(format_args!("`{name}` is an enum with data"))),
            None => Ok(Columns { schema: Some(Arc::new(Schema::new(fields))), model: None }),
        }
    }

    fn admit(&self, _: &mut Columns) -> Option<usize> {
        None
    }

    fn to_batches(rows: Vec<T>, columns: &Columns) -> Result<Vec<RecordBatch>, (usize, Error)> {
        let fields = columns.schema.as_ref().expect("a type has a schema").fields();
        check_no_field_is_lost(&rows[..1], fields).map_err(|error| (0, error))?;
        let mut builder = ArrayBuilder::from_arrow(fields).map_err(|cause| (0, unfit(cause)))?;
        for (place, row) in rows.iter().enumerate() {
            let refuse =
                |cause| Error::bad_element(format!("Parquet cannot hold this row: {cause}"));
            builder.push(row).map_err(|cause| (place, refuse(cause)))?;
        }
        Ok(vec![builder.into_record_batch().map_err(|cause| (0, unfit(cause)))?])
    }
}

fn tracing_options() -> TracingOptions {
    (TracingOptions::new().allow_null_fields(true).enums_without_data_as_strings(true))
        .map_as_struct(false)
        .sequence_as_large_list(false)
        .from_type_budget(10_000)
}

/// serde_arrow drops a field that has no column, as one with `skip_deserializing` has not.
fn check_no_field_is_lost<T: Serialize>(sample: &[T], columns: &[FieldRef]) -> Result<()> {
    let written = Vec::<FieldRef>::from_samples(sample, tracing_options()).unwrap_or_default();
    let known: BTreeSet<_> = leaf_types(columns).into_iter().map(|(name, _)| name).collect();
    // A null or an empty list hides the fields that it could have.
    let has_fields =
        |start: String| known.range(start.clone()..).next().is_some_and(|n| n.starts_with(&start));
    let is_lost =
        |(name, _): &(String, DataType)| !known.contains(name) && !has_fields(format!("{name}."));
    leaf_types(&written).into_iter().find(is_lost).map_or(Ok(()), |(name, _)| {
        Err(unfit(format_args!("`{name}` is serialised, and is not deserialised in that form")))
    })
}
