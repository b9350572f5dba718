//! Some rows, and their columns as arrays.

use std::{borrow::Cow, fmt, ops::Range, sync::Arc};

use arrow_array::{Array, ArrayRef, RecordBatch, cast::AsArray};
use ndarray::{Array1, Array2};

use super::{
    folders,
    origins::Origins,
    projection::{Places, no_column},
    value::{Cell, Misfit, Value, each_cell},
};
use crate::{Error, Origin, Result, tensor::Ragged};

/// How many rows of a matrix are filled at a time.
const TILE_ROWS: usize = 512;

/// The row splits of each level of lists, outermost first.
type Splits = Vec<Vec<usize>>;

/// Rows of Parquet files, stored by column. A clone shares the data.
///
/// Each method copies columns into an array of the [`Value`] type that is asked for. `unbatch`,
/// `rebatch` and `shuffle_rows` work on tables whose columns have the same names and types. A column
/// that the table lacks is taken from a folder `name=value` in the path of each row's file.
///
/// # Errors
///
/// A null where no `Option` was asked for, or a value that the type cannot hold, is a bad element
/// that names the file, the row and the column. A column that is missing, or of a type that can
/// never be converted, is `InvalidInput`.
#[derive(Clone)]
pub struct Table {
    pub(super) batch: RecordBatch,
    pub(super) places: Arc<Places>,
    pub(super) origins: Origins,
    /// About what a row takes. Arrow would count all of the arrays that these are a part of.
    pub(super) row_bytes: usize,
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

    /// The file of a row, and its number there. It stays with the row when tables are regrouped.
    ///
    /// ```no_run
    /// # use tensorfeed::prelude::*;
    /// let tables = tensorfeed::parquet::read("houses.parquet").shuffle_rows(10_000, 512, 7);
    /// let logged = tables.inspect(|table| println!("the batch starts with {}", table.origin(0)));
    /// ```
    ///
    /// # Panics
    /// If `row` is not below [`len`](Self::len).
    #[track_caller]
    pub fn origin(&self, row: usize) -> Origin {
        assert!(row < self.len(), "there is no row {row} in a table of {}", self.len());
        let (file, record) = self.origins.of(row);
        Origin::new(file.clone(), record)
    }

    /// A column of single values: numbers, booleans, text or bytes.
    pub fn array<T: Value>(&self, name: &str) -> Result<Array1<T>> {
        let column = match self.stored(name) {
            Some(stored) => stored,
            None => &self.folder_column(name, 0..self.len())?,
        };
        if column.as_list_opt::<i32>().is_some() {
            let advice = "it holds lists: read it with `ragged` or `matrix`";
            return Err(self.locate(Error::invalid, name, None, advice));
        }
        Ok(self.values(name, column, 0..column.len(), &[])?.into_owned().into())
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
            [(_, only)] => std::mem::take(only).into_owned(),
            parts => side_by_side(parts, shape),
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
        splits
            .into_iter()
            .rev()
            .try_fold(Ragged::new(Array1::from(values.into_owned()), inner)?, Ragged::nest)
    }

    pub(super) fn stored(&self, name: &str) -> Option<&ArrayRef> {
        self.places.get(name).map(|&place| self.batch.column(place))
    }

    /// Some rows of a column that the table lacks, from the folders of their files.
    pub(super) fn folder_column(&self, name: &str, rows: Range<usize>) -> Result<ArrayRef> {
        let missing = || self.origins.blame(no_column(name, self.names()), None);
        folders::column(name, &self.origins, rows).ok_or_else(missing)
    }

    /// A column's innermost values.
    fn flatten<T: Value>(&self, name: &str) -> Result<(Cow<'_, [T]>, Splits)> {
        let (mut range, mut splits) = (0..self.len(), Vec::new());
        let Some(mut array) = self.stored(name) else {
            return Ok((self.array(name)?.to_vec().into(), splits));
        };
        while let Some(lists) = array.as_list_opt::<i32>() {
            let null =
                lists.nulls().and_then(|nulls| range.clone().position(|at| nulls.is_null(at)));
            if let Some(index) = null.filter(|_| !T::NULLABLE) {
                return Err(self.misfit::<T>(
                    name,
                    row_of(index, &splits),
                    Cell::Null,
                    Misfit::Null,
                ));
            }
            let offsets = &lists.offsets()[range.start..=range.end];
            range = offsets[0] as usize..offsets[offsets.len() - 1] as usize;
            splits.push(offsets.iter().map(|&offset| offset as usize - range.start).collect());
            array = lists.values();
        }
        Ok((self.values(name, array, range, &splits)?, splits))
    }

    fn values<'a, T: Value>(
        &self,
        name: &str,
        array: &'a dyn Array,
        range: Range<usize>,
        splits: &[Vec<usize>],
    ) -> Result<Cow<'a, [T]>> {
        if let Some(stored) = T::stored(array).filter(|_| array.null_count() == 0) {
            return Ok(Cow::Borrowed(&stored[range]));
        }
        let mut values = Vec::with_capacity(range.len());
        let outcome = each_cell(
            array,
            range,
            #[inline(always)]
            |cell| {
                match T::from_cell(cell) {
                    Ok(value) => values.push(value),
                    Err(why) => {
                        return Err(self.misfit::<T>(
                            name,
                            row_of(values.len(), splits),
                            cell,
                            why,
                        ));
                    }
                }
                Ok(())
            },
        );
        outcome.ok_or_else(|| {
            let cause = format!("{} is no array type: read it with `read_as`", array.data_type());
            self.locate(Error::invalid, name, None, &cause)
        })??;
        Ok(Cow::Owned(values))
    }

    #[cold]
    fn misfit<T: Value>(
        &self,
        name: &str,
        row: Option<usize>,
        cell: Cell<'_>,
        why: Misfit,
    ) -> Error {
        let kind: fn(String) -> Error =
            if matches!(why, Misfit::Type) { Error::invalid } else { Error::bad_element };
        self.locate(kind, name, row, &cell.explain::<T>(why))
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
        row: Option<usize>,
        cause: &str,
    ) -> Error {
        self.origins.blame(kind(format!("in column `{name}`, {cause}")), row)
    }
}

/// The row that holds the item at `index` under these levels of lists.
#[cold]
fn row_of(index: usize, splits: &[Vec<usize>]) -> Option<usize> {
    let parent = |index, ends: &Vec<usize>| ends.partition_point(|&end| end <= index) - 1;
    Some(splits.iter().rev().fold(index, parent))
}

/// The rows of `parts`, each of which has a width, one after another.
fn side_by_side<T: Clone>(
    parts: &[(usize, Cow<'_, [T]>)],
    (rows, width): (usize, usize),
) -> Vec<T> {
    let mut values = Vec::with_capacity(rows * width);
    // Filling the rows first would cost text an allocation for each value.
    if !std::mem::needs_drop::<T>() && parts.iter().all(|(width, _)| *width == 1) {
        let columns: Vec<&[T]> = parts.iter().map(|(_, column)| &**column).collect();
        // The processor follows only a few streams, and rows of the output should stay in its cache.
        for start in (0..rows).step_by(TILE_ROWS).filter(|_| width > 0) {
            let tile = start..rows.min(start + TILE_ROWS);
            values.resize(tile.end * width, columns[0][start].clone());
            let (out, (fours, rest)) = (&mut values[start * width..], columns.as_chunks::<4>());
            for (place, four) in (0..).step_by(4).zip(fours) {
                write_columns(out, width, place, four.map(|column| &column[tile.clone()]));
            }
            for (place, column) in (4 * fours.len()..).zip(rest) {
                write_columns(out, width, place, [&column[tile.clone()]]);
            }
        }
        return values;
    }
    for row in 0..rows {
        for (width, part) in parts {
            values.extend_from_slice(&part[row * width..][..*width]);
        }
    }
    values
}

#[inline]
fn write_columns<T: Clone, const N: usize>(
    rows: &mut [T],
    width: usize,
    place: usize,
    columns: [&[T]; N],
) {
    for (index, row) in rows.chunks_exact_mut(width).enumerate() {
        for (value, column) in row[place..place + N].iter_mut().zip(columns) {
            *value = column[index].clone();
        }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields = self.batch.schema_ref().fields().iter();
        let columns = fields.map(|field| format!("{}: {}", field.name(), field.data_type()));
        let mut shown = f.debug_struct("Table");
        match &self.origins {
            Origins::Consecutive { file, first } => {
                shown.field("file", file).field("rows", &(*first..first + self.len() as u64))
            }
            Origins::Scattered { files, .. } => {
                shown.field("files", files).field("rows", &self.len())
            }
        };
        shown.field("columns", &columns.collect::<Vec<_>>()).finish()
    }
}

crate::tensor::collate::always! { [] Table => Vec<Self>; }
