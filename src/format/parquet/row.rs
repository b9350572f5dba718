//! Takes tables apart into rows, and makes new tables of rows.

use std::{borrow::Cow, fmt, sync::Arc};

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{ArrowError, FieldRef, Schema};
use arrow_select::{concat::concat, interleave::interleave};
use foldhash::HashMap;
use serde::de::DeserializeOwned;

use super::{Table, de, origins::Origins};
use crate::{
    Error, Result,
    tensor::{BatchOf, Field, Regrouping, RowSpan, Unbatch, regroup::row_count},
};

/// Spans of this many rows on average are copied whole, and shorter ones row by row.
const LONG_SPAN: usize = 32;

/// One row of a [`Table`], which [`unbatch`](crate::DatasetExt::unbatch) yields and
/// [`batch`](crate::DatasetExt::batch) joins into tables again.
///
/// It keeps its whole table in memory, so shuffle tables with
/// [`shuffle_rows`](crate::DatasetExt::shuffle_rows), and not these.
///
/// ```no_run
/// # use tensorfeed::prelude::*;
/// let rows = tensorfeed::parquet::read("houses.parquet").unbatch();
/// let cheap = rows.filter(|row| row.get::<f32>("price").is_ok_and(|price| price < 1e5)).batch(256);
/// ```
#[derive(Clone)]
pub struct Row {
    table: Arc<Table>,
    index: usize,
}

impl Row {
    /// The value in one column, as a field of [`read_as`](super::read_as) would have it.
    ///
    /// # Errors
    /// A value that is no `T` is a bad element, and a missing column is `InvalidInput`.
    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let Self { table, index } = self;
        let value = match table.stored(name) {
            Some(column) => de::value(column, name, *index),
            None => de::value(&table.folder_column(name, *index..index + 1)?, name, 0),
        };
        value.map_err(|error| table.origins.blame(error, Some(*index)))
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (file, row) = self.table.origins.of(self.index);
        f.debug_struct("Row").field("file", file).field("row", &row).finish()
    }
}

impl Unbatch for Table {
    type Row = Row;

    fn rows_weight(&self) -> usize {
        self.row_bytes.saturating_mul(self.len())
    }

    fn count_rows(&self, _: Field<'_>) -> Result<usize> {
        Ok(self.len())
    }

    fn into_rows(self, _: Field<'_>) -> Result<Vec<Row>> {
        let table = Arc::new(self);
        Ok((0..table.len()).map(|index| Row { table: table.clone(), index }).collect())
    }

    fn regroup(parts: Vec<Self>, order: &Regrouping, _: Field<'_>) -> Result<Vec<Self>> {
        gather(&parts.iter().collect::<Vec<_>>(), order)
    }
}

crate::tensor::collate::always! { [] Row => Table; }

impl BatchOf<Row> for Table {
    fn copies() -> bool {
        true
    }

    fn weight(row: &Row) -> usize {
        row.table.row_bytes
    }

    fn join(rows: Vec<Row>, field: Field<'_>) -> Result<Self> {
        field.expect_names::<&str>([])?;
        let (mut parts, mut places) = (Vec::new(), HashMap::default());
        let runs = rows.chunk_by(|a, b| Arc::ptr_eq(&a.table, &b.table) && a.index + 1 == b.index);
        let spans = runs.map(|run| {
            let Row { table, index } = &run[0];
            let part = *places.entry(Arc::as_ptr(table)).or_insert_with(|| {
                parts.push(&**table);
                parts.len() - 1
            });
            RowSpan { part, rows: *index..index + run.len() }
        });
        let order = [spans.collect()];
        Ok(gather(&parts, &order)?.remove(0))
    }
}

fn gather(parts: &[&Table], order: &Regrouping) -> Result<Vec<Table>> {
    let first = parts[0];
    if parts.len() == 1 && order.iter().all(|spans| spans.len() == 1) {
        let run = |spans: &Vec<RowSpan>| Table {
            batch: match &spans[0].rows {
                rows if rows.len() == first.len() => first.batch.clone(),
                rows => first.batch.slice(rows.start, rows.len()),
            },
            places: first.places.clone(),
            origins: Origins::gather(&[&first.origins], spans),
            row_bytes: first.row_bytes,
        };
        return Ok(order.iter().map(run).collect());
    }
    let batches = parts.iter().map(|part| aligned(part, first)).collect::<Result<Vec<_>>>()?;
    let fields = first.batch.schema_ref().fields().iter().enumerate().map(|(place, field)| {
        let is_nullable = batches.iter().any(|batch| batch.schema_ref().field(place).is_nullable());
        if is_nullable == field.is_nullable() {
            return field.clone();
        }
        Arc::new((**field).clone().with_nullable(true))
    });
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let column = |place| batches.iter().map(|batch| &**batch.column(place)).collect();
    let columns: Vec<Vec<&dyn Array>> = (0..schema.fields().len()).map(column).collect();
    let origins: Vec<_> = parts.iter().map(|part| &part.origins).collect();
    // One column of all the tables is copied at a time, so that it stays in the cache.
    let mut spans = order.concat();
    spans.dedup_by(|next, kept| {
        let adjoins = (kept.part, kept.rows.end) == (next.part, next.rows.start);
        kept.rows.end = if adjoins { next.rows.end } else { kept.rows.end };
        adjoins
    });
    let all = match copy(&columns, &spans).and_then(|all| RecordBatch::try_new(schema, all)) {
        Ok(all) => all,
        // The lists of an array hold up to 2^31 items.
        Err(_) if order.len() > 1 => {
            let (early, late) = order.split_at(order.len() / 2);
            return Ok([gather(parts, early)?, gather(parts, late)?].concat());
        }
        Err(error) => {
            let message = format!("these rows do not fit in one table ({error}): use smaller ones");
            return Err(first.origins.blame(Error::bad_element(message), None));
        }
    };
    let (mut start, row_bytes) =
        (0, parts.iter().map(|part| part.row_bytes).sum::<usize>() / parts.len());
    let table = |spans: &Vec<RowSpan>| {
        let (batch, places) = (all.slice(start, row_count(spans)), first.places.clone());
        start += batch.num_rows();
        Table { batch, places, row_bytes, origins: Origins::gather(&origins, spans) }
    };
    Ok(order.iter().map(table).collect())
}

/// `spans` has no two that could be one.
fn copy(columns: &[Vec<&dyn Array>], spans: &[RowSpan]) -> Result<Vec<ArrayRef>, ArrowError> {
    if spans.len() > 1 && row_count(spans) < spans.len() * LONG_SPAN {
        let rows = spans.iter().flat_map(|span| span.rows.clone().map(|row| (span.part, row)));
        let rows: Vec<_> = rows.collect();
        return columns.iter().map(|parts| interleave(parts, &rows)).collect();
    }
    let join = |parts: &Vec<&dyn Array>| {
        let run = |span: &RowSpan| parts[span.part].slice(span.rows.start, span.rows.len());
        let runs: Vec<_> = spans.iter().map(run).collect();
        // Of a single run, this copies nothing.
        concat(&runs.iter().map(|run| &**run).collect::<Vec<_>>())
    };
    columns.iter().map(join).collect()
}

/// The columns of `table` in the order of `model`'s, if they have the same names and types.
pub(super) fn aligned<'a>(table: &'a Table, model: &Table) -> Result<Cow<'a, RecordBatch>> {
    let [own, wanted] = [table, model].map(|table| table.batch.schema_ref().fields());
    let is_alike =
        |(a, b): (&FieldRef, &FieldRef)| (a.name(), a.data_type()) == (b.name(), b.data_type());
    if own == wanted || (own.len() == wanted.len() && own.iter().zip(wanted).all(is_alike)) {
        return Ok(Cow::Borrowed(&table.batch));
    }
    if let Some(odd) = [table, model].iter().find(|one| one.places.len() < one.batch.num_columns())
    {
        let message =
            "two columns have one name, so they cannot be matched with those of other files";
        return Err(odd.origins.blame(Error::invalid(format!("{message}: choose columns")), None));
    }
    let differs = |name: &str| {
        let describe = |table: &Table| match table.stored(name) {
            Some(column) => column.data_type().to_string(),
            None => "missing".to_owned(),
        };
        let (here, there, other) = (describe(table), describe(model), model.origins.of(0).0);
        let message = format!(
            "the column `{name}` is {here} here and {there} in {other}, so their rows cannot share \
             a table: choose other columns, or read each file with `parquet::read` and make arrays \
             before you regroup them"
        );
        table.origins.blame(Error::invalid(message), None)
    };
    if let Some(extra) = table.names().find(|&name| !model.places.contains_key(name)) {
        return Err(differs(extra));
    }
    let places = wanted.iter().map(|field| {
        let fits = |&place: &usize| own[place].data_type() == field.data_type();
        table.places.get(field.name()).copied().filter(fits).ok_or_else(|| differs(field.name()))
    });
    let batch = table.batch.project(&places.collect::<Result<Vec<_>>>()?);
    Ok(Cow::Owned(batch.expect("the places are the table's own")))
}
