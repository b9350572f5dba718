//! Consecutive rows of a file, and their columns as arrays.

use std::{fmt, sync::Arc};

use arrow_array::{Array, ArrayRef, RecordBatch, cast::AsArray};
use ndarray::{Array1, Array2};

use super::value::{Cell, Misfit, Value, each_cell};
use crate::{Error, Result, tensor::Ragged};

/// Consecutive rows of a Parquet file, stored by column. A clone shares the data.
///
/// Each method copies columns into an array of the [`Value`] type that is asked for.
///
/// # Errors
///
/// A null where no `Option` was asked for, or a value that the type cannot hold, is a bad element
/// that names the file, the row and the column. A column that is missing, or of a type that can
/// never be converted, is `InvalidInput`.
#[derive(Clone)]
pub struct Table {
    pub(super) batch: RecordBatch,
    pub(super) file: Arc<str>,
    /// The number of the first row in the file.
    pub(super) first: u64,
}

impl Table {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.batch.num_rows()
    }

    /// Whether there is no row. A reader never yields such a table.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The columns' names, in the order in which they were chosen, or else in the file's.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.batch.schema_ref().fields().iter().map(|field| field.name().as_str())
    }

    /// A column of single values: numbers, booleans, text or bytes.
    pub fn array<T: Value>(&self, name: &str) -> Result<Array1<T>> {
        let column = self.column(name)?;
        if column.as_list_opt::<i32>().is_some() {
            let advice = "it holds lists: read it with `ragged` or `matrix`";
            return Err(self.locate(Error::invalid, name, None, advice));
        }
        self.values(name, column, &[]).map(Array1::from)
    }

    /// Columns side by side, with a row for each of the table's.
    ///
    /// A column of lists, such as an embedding, is as wide as its lists. If their lengths differ,
    /// the table is a bad element.
    pub fn matrix<T: Value>(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Array2<T>> {
        let mut parts = Vec::new();
        for name in names {
            let name = name.as_ref();
            let (values, splits) = self.flatten::<T>(name)?;
            parts.push((self.width(name, &splits)?, values));
        }
        let shape = (self.len(), parts.iter().map(|(width, _)| width).sum());
        let values = match parts.as_mut_slice() {
            [(_, only)] => std::mem::take(only),
            parts => {
                let mut values = Vec::with_capacity(shape.0 * shape.1);
                for row in 0..shape.0 {
                    for (width, part) in &*parts {
                        values.extend(part[row * width..][..*width].iter().cloned());
                    }
                }
                values
            }
        };
        Ok(Array2::from_shape_vec(shape, values).expect("every row has the same width"))
    }

    /// A column of lists, or of lists of lists. If `T` is an `Option`, a null list is an empty one.
    pub fn ragged<T: Value>(&self, name: &str) -> Result<Ragged<T>> {
        let (values, mut splits) = self.flatten(name)?;
        let Some(inner) = splits.pop() else {
            let advice = "it holds no lists: read it with `array`";
            return Err(self.locate(Error::invalid, name, None, advice));
        };
        splits.into_iter().rev().try_fold(Ragged::new(Array1::from(values), inner)?, Ragged::nest)
    }

    /// The same rows as a record batch of Arrow 60, without a copy.
    ///
    /// Its types follow from the Parquet schema alone, so a dictionary column comes as its values.
    #[cfg(feature = "arrow-60")]
    pub fn into_arrow_60(self) -> RecordBatch {
        self.batch
    }

    fn column(&self, name: &str) -> Result<&ArrayRef> {
        let missing = || no_column(name, self.names()).with_file(&*self.file);
        self.batch.column_by_name(name).ok_or_else(missing)
    }

    /// A column's innermost values, and the row splits of each level of lists, outermost first.
    fn flatten<T: Value>(&self, name: &str) -> Result<(Vec<T>, Vec<Vec<usize>>)> {
        let (mut array, mut splits) = (self.column(name)?.clone(), Vec::new());
        while let Some(lists) = array.as_list_opt::<i32>() {
            let null = lists.nulls().and_then(|nulls| nulls.iter().position(|valid| !valid));
            if let Some(index) = null.filter(|_| !T::NULLABLE) {
                let cause = Cell::Null.explain::<T>(Misfit::Null);
                return Err(self.locate(Error::bad_element, name, row_of(index, &splits), &cause));
            }
            let (start, end) = (lists.offsets()[0], lists.offsets()[lists.len()]);
            splits.push(lists.offsets().iter().map(|offset| (offset - start) as usize).collect());
            array = lists.values().slice(start as usize, (end - start) as usize);
        }
        Ok((self.values(name, &array, &splits)?, splits))
    }

    fn values<T: Value>(
        &self,
        name: &str,
        array: &dyn Array,
        splits: &[Vec<usize>],
    ) -> Result<Vec<T>> {
        let mut values = Vec::with_capacity(array.len());
        let outcome = each_cell(array, 0..array.len(), |index, cell| {
            T::from_cell(cell).map(|value| values.push(value)).map_err(|misfit| {
                let kind: fn(String) -> Error = if matches!(misfit, Misfit::Type) {
                    Error::invalid
                } else {
                    Error::bad_element
                };
                self.locate(kind, name, row_of(index, splits), &cell.explain::<T>(misfit))
            })
        });
        outcome.ok_or_else(|| {
            let cause = format!("{} is no array type: read it with `read_as`", array.data_type());
            self.locate(Error::invalid, name, None, &cause)
        })??;
        Ok(values)
    }

    /// The number of values in each row, which must be the same for all.
    fn width(&self, name: &str, splits: &[Vec<usize>]) -> Result<usize> {
        let mut width = 1;
        for (level, ends) in splits.iter().enumerate() {
            let mut lengths = ends.windows(2).map(|pair| pair[1] - pair[0]).enumerate();
            let first = lengths.next().map_or(0, |(_, len)| len);
            if let Some((index, len)) = lengths.find(|&(_, len)| len != first) {
                let cause = format!(
                    "found a list of {len} values after one of {first}: read it with `ragged`"
                );
                let row = row_of(index, &splits[..level]);
                return Err(self.locate(Error::bad_element, name, row, &cause));
            }
            width *= first;
        }
        Ok(width)
    }

    #[cold]
    fn locate(
        &self,
        kind: fn(String) -> Error,
        name: &str,
        row: Option<u64>,
        cause: &str,
    ) -> Error {
        let error = kind(format!("in column `{name}`, {cause}")).with_file(&*self.file);
        row.into_iter().fold(error, |error, row| error.with_record(self.first + row))
    }
}

/// The row that holds the item at `index` under these levels of lists.
fn row_of(index: usize, splits: &[Vec<usize>]) -> Option<u64> {
    let parent = |index, ends: &Vec<usize>| ends.partition_point(|&end| end <= index) - 1;
    Some(splits.iter().rev().fold(index, parent) as u64)
}

pub(super) fn no_column<'a>(name: &str, present: impl ExactSizeIterator<Item = &'a str>) -> Error {
    const SHOWN: usize = 40;
    let more = present.len().saturating_sub(SHOWN);
    let more = if more > 0 { format!(" and {more} more") } else { String::new() };
    let present: Vec<_> = present.take(SHOWN).collect();
    Error::invalid(format!("there is no column `{name}`: choose from {present:?}{more}"))
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.batch.schema_ref().fields().iter();
        let columns = fields.map(|field| format!("{}: {}", field.name(), field.data_type()));
        f.debug_struct("Table")
            .field("file", &self.file)
            .field("rows", &(self.first..self.first + self.len() as u64))
            .field("columns", &columns.collect::<Vec<_>>())
            .finish()
    }
}

crate::tensor::collate::always! { [] Table => Vec<Self>; }
