//! One row, with its values as written.

use std::{fmt, ops::Range, sync::Arc};

use serde::{Serialize, Serializer};

use super::{
    Column, Value,
    group::Group,
    header::{Header, parse_folder},
    split::Fields,
};
use crate::{Error, Result};

/// One row of a CSV or TSV file: its values as text, with quotes taken off and nothing else changed.
///
/// A row is cheap to move through `shuffle` and `batch`. It shares its file's header with all other
/// rows and its memory with up to three neighbours, and is split into fields only when asked. It
/// serializes as a map from the header's names to strings, in which a second column named `a` has
/// the key `a.1`, or as a sequence of strings if there is no header.
///
/// ```
/// use tensorfeed::csv;
///
/// let row = csv::Reader::new().names(["id", "city", "size"]).parse_line(r#"007,"Rome, IT",2.5"#)?;
/// assert_eq!(row.get("id")?, "007");
/// assert_eq!(row.get(1)?, "Rome, IT");
/// assert_eq!(row.parse::<f32>("size")?, Some(2.5));
/// # Ok::<(), tensorfeed::Error>(())
/// ```
#[derive(Clone)]
pub struct Row {
    pub(super) group: Arc<Group>,
    pub(super) range: Range<u16>,
    /// 0 if the row is from no file.
    pub(super) line: u64,
    pub(super) width: u32,
    pub(super) separator: u8,
}

crate::tensor::collate::always! { [] Row => Vec<Self>; }

impl Row {
    /// The text in a column.
    ///
    /// # Errors
    ///
    /// If there is no such column, or the name fits two.
    pub fn get(&self, column: impl Into<Column>) -> Result<&str> {
        let column = column.into();
        self.header().folder_value(&column).map_or_else(|| Ok(self.cell(&column)?.1), Ok)
    }

    /// The number or `bool` in a column, or `None` if the cell is empty or marks a
    /// [missing](super::Reader::missing) value. For many rows, [`Columns`](super::Columns) is faster.
    ///
    /// # Errors
    ///
    /// As for [`get`](Self::get), and if the text is not a `T`.
    pub fn parse<T: Value>(&self, column: impl Into<Column>) -> Result<Option<T>> {
        let column = column.into();
        if let Some(text) = self.header().folder_value(&column) {
            return parse_folder(&column, text).map_err(|error| self.place(error));
        }
        let (position, cell) = self.cell(&column)?;
        self.header().notation.parse(position, cell).map_err(|why| self.cell_error(position, &why))
    }

    /// The values, in the file's order.
    pub fn values(&self) -> impl Iterator<Item = &str> + Clone {
        self.fields()
    }

    /// The names of the columns without surrounding spaces, in the file's order, if it has any.
    #[doc(alias = "header")]
    pub fn names(&self) -> Option<&[String]> {
        self.header().names.as_deref()
    }

    /// The path or URL of the row's file, unless the row came from [`parse_line`](super::parse_line).
    pub fn file(&self) -> Option<&str> {
        self.header().file.as_deref()
    }

    /// The line of its file on which the row starts, counted from 1.
    pub fn line(&self) -> Option<u64> {
        Some(self.line).filter(|&line| line > 0)
    }

    #[inline]
    pub(super) fn header(&self) -> &Arc<Header> {
        &self.group.header
    }

    /// UTF-8 fields with `separator` between them.
    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        self.group.bytes(&self.range)
    }

    pub(super) fn fields(&self) -> Fields<'_> {
        Fields::new(self.bytes(), self.separator)
    }

    fn cell(&self, column: &Column) -> Result<(usize, &str)> {
        let position =
            self.header().find(column, self.width as usize).map_err(|e| self.place(e))?;
        Ok((position, self.fields().nth(position).unwrap_or_default()))
    }

    #[cold]
    pub(super) fn cell_error(&self, position: usize, why: &str) -> Error {
        self.place(Error::bad_element(format!("{}: {why}", self.header().describe(position))))
    }

    /// Adds the row's file and line.
    #[cold]
    pub(super) fn place(&self, error: Error) -> Error {
        match self.file() {
            Some(file) => error.with_file(file).with_line(self.line),
            None => error,
        }
    }
}

/// Rows are equal if their names and values are, wherever they came from.
impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        self.names() == other.names() && self.fields().eq(other.fields())
    }
}

impl Eq for Row {}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line() {
            write!(f, "line {line}: ")?;
        }
        match self.names() {
            Some(names) => f.debug_map().entries(names.iter().zip(self.fields())).finish(),
            None => f.debug_list().entries(self.fields()).finish(),
        }
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Some formats need the length first.
        let values: Vec<_> = self.fields().collect();
        match self.names() {
            Some(_) => serializer.collect_map(self.header().unique_names().iter().zip(values)),
            None => serializer.collect_seq(values),
        }
    }
}
