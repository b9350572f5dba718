//! CSV and TSV: rows as written, into a serde type, or straight into arrays.
//!
//! | To get | Use |
//! |---|---|
//! | Arrays of features and labels, fastest | [`read`], `batch`, then [`Columns`] |
//! | Your own type for each row | [`read_as`] |
//! | The text of each cell | [`read`] and [`Row`] |
//! | A row from one line of text | [`parse_line`] |
//!
//! ```no_run
//! use tensorfeed::{csv, prelude::*};
//!
//! let columns = csv::Columns::<f32>::new(["age", "fare"]).default(0.0).label::<i64>("survived");
//! let batches = Dataset::list_files("passengers/*.csv")
//!     .interleave(4, csv::read)
//!     .shuffle(10_000, 7)
//!     .batch(512)
//!     .try_par_map(4, move |rows| columns.parse(&rows));
//! ```

mod arrays;
mod builder;
mod columns;
mod de;
mod decoder;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod group;
mod grouper;
mod header;
mod implied;
mod layout;
mod line;
mod notation;
mod row;
mod sniff;
mod split;
#[cfg(test)]
mod tests;

use serde::de::DeserializeOwned;

use self::decoder::CsvDecoder;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub use self::fuzzing::fuzz;
pub use self::{
    builder::Reader,
    columns::{Columns, Labeled},
    header::Column,
    line::parse_line,
    row::Row,
};
pub use super::number::Value;
use super::reader;
use crate::{Dataset, Result, storage::File};

/// The rows of a file, in order, after its header.
///
/// The delimiter, the decimal mark and any title above the header are worked out from the first
/// 100 lines. Quoted fields may hold line ends, a row ends at LF, CRLF or CR, and blank rows are
/// skipped. The file is UTF-8 or UTF-16, and may be compressed. Memory is bounded by the longest
/// row. [`Reader`] sets any of this.
///
/// # Errors
///
/// Each names the file and the line. A row with the wrong number of fields, text after a closing
/// quote or invalid bytes is a [bad element](crate::ErrorKind::BadElement). A file
/// [ends](crate::ErrorKind::DamagedFile) at a quote that is never closed, past a limit, or at once
/// if its first lines can be read in two ways; the message then names the option to set.
///
/// ```
/// # use tensorfeed::prelude::*;
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("cities.csv");
/// std::fs::write(&path, "Code;Area\r\n007;12,5\r\n")?;
/// let rows = tensorfeed::csv::read(&path).to_vec().await?;
/// assert_eq!(rows[0].get("code")?, "007");
/// assert_eq!(rows[0].parse::<f64>("area")?, Some(12.5));
/// # Ok(()) });
/// ```
#[doc(alias("CsvDataset", "tsv"))]
pub fn read(file: impl Into<File>) -> Dataset<Row> {
    Reader::new().read(file)
}

/// The rows of a file as [`read`] finds them, each read into a `T` on the reader's worker thread.
///
/// - A struct's fields are matched to the header as a [`Column`] is, and other columns are
///   ignored. A field that the header lacks is taken from a folder such as `label=1` in the file's
///   path. With no header, and for tuples, arrays and `Vec`s, cells are taken in order and none
///   may be left over.
/// - A `String` is the cell as written, be it `null`, `NA` or `007`. Numbers and `bool`s are read
///   as a [`Value`] is. An enum's variant may be in another letter case.
/// - An `Option` is `None` if the cell is empty or [missing](Reader::missing), or, as always in
///   serde, if the file lacks the column.
/// - Where the type gives no hint, as under `#[serde(flatten)]`, a cell that spells a number
///   without a leading zero is a number.
///
/// # Errors
///
/// As for [`read`]. A row that does not fit `T` is a bad element that also names the column.
///
/// ```
/// # use tensorfeed::prelude::*;
/// # tensorfeed::__doctest(async {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("people.csv");
/// #[derive(serde::Deserialize, Debug, PartialEq)]
/// struct Person {
///     first_name: String,
///     age: Option<u8>,
/// }
///
/// std::fs::write(&path, "Age,First Name\n,Ada\n")?;
/// let people = tensorfeed::csv::read_as::<Person>(&path).to_vec().await?;
/// assert_eq!(people, [Person { first_name: "Ada".into(), age: None }]);
/// # Ok(()) });
/// ```
pub fn read_as<T: DeserializeOwned + Send + 'static>(file: impl Into<File>) -> Dataset<T> {
    Reader::new().read_as(file)
}

impl Reader {
    /// As [`read`], with these settings.
    pub fn read(&self, file: impl Into<File>) -> Dataset<Row> {
        self.read_with(file.into(), Ok)
    }

    /// As [`read_as`], with these settings.
    pub fn read_as<T: DeserializeOwned + Send + 'static>(
        &self,
        file: impl Into<File>,
    ) -> Dataset<T> {
        self.read_with(file.into(), |row| row.deserialize())
    }

    fn read_with<T: Send + 'static>(
        &self,
        file: File,
        convert: impl Fn(Row) -> Result<T> + Copy + Send + Sync + 'static,
    ) -> Dataset<T> {
        let (settings, path) = (self.clone(), file.path().to_owned());
        reader::read("csv", self.params(), file, move || CsvDecoder::new(&settings, &path, convert))
    }
}
