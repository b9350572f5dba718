//! Parquet files, as tables of typed arrays or as rows of a serde type. [`Writer`] writes both.
//!
//! ```no_run
//! use tensorfeed::{parquet, prelude::*};
//!
//! let reader = parquet::Reader::new().columns(["embedding", "label"]);
//! let groups = parquet::RowGroups::new(Dataset::list_files("s3://bucket/train-*.parquet"));
//! let batches = reader.read_all(groups.shuffle(7))
//!     .shuffle_rows(10_000, 256, 7)
//!     .try_par_map(Auto, |table| {
//!         tensorfeed::ok((table.matrix::<f32>(["embedding"])?, table.array::<i64>("label")?))
//!     });
//! ```
//!
//! Only the footer and the chosen columns are fetched, a row group at a time, and they are decoded
//! in the background. A reader holds those columns of one row group as they are stored, or of two
//! from a remote store if the budget allows, and two or three decoded chunks of about 512 KiB or one
//! table each, or of up to 8 MiB under [`read_all`]. A resume starts at the row group in which it stopped.
//!
//! A file that is cut short, corrupt or over the limit yields the rows before the damage, then one
//! error of kind [`DamagedFile`](crate::ErrorKind::DamagedFile). Page checksums are verified where
//! the writer stored them.

#[cfg(feature = "arrow-60")]
mod arrow;
mod assembler;
mod column;
mod damage;
mod de;
mod encoder;
mod folders;
mod footer;
mod group;
mod leaves;
mod origins;
mod pages;
mod projection;
mod row;
mod row_groups;
mod scan;
mod table;
mod thrift;
mod time;
mod value;
mod writable;
mod writer;

use serde::de::DeserializeOwned;

use self::{
    assembler::Shape,
    footer::{DEFAULT_LIMIT, RowGroup},
    projection::Choice,
    scan::{Recipe, Segment},
};
pub use self::{
    row::Row, row_groups::RowGroups, table::Table, time::TimeUnit, value::Value,
    writable::Writable, writer::Writer,
};
use crate::{
    Batch, Dataset,
    engine::{Node, each},
    format::hive::struct_fields,
    ops::batching::in_blocks,
    storage::File,
};

/// Every column of a file, in tables of 1,024 rows. [`Reader`] chooses others.
///
/// ```no_run
/// # tensorfeed::__doctest(async {
/// let mut tables = tensorfeed::parquet::read("houses.parquet");
/// while let Some(table) = tables.try_next().await? {
///     let prices = table.array::<f32>("price")?;
///     assert_eq!(prices.len(), table.len());
/// }
/// # Ok(()) });
/// ```
#[doc(alias = "ParquetIODataset")]
pub fn read(file: impl Into<File>) -> Dataset<Table> {
    Reader::new().read(file)
}

/// Each row of a file as a `T`.
///
/// A struct takes columns by name, also from folders such as `label=1`, and only those are fetched.
/// A tuple takes them in order. Lists, structs and maps may nest, and single values convert as
/// [`Value`] says. A row that does not fit `T` is a bad element that names the column.
///
/// ```no_run
/// # use tensorfeed::prelude::*;
/// #[derive(serde::Deserialize)]
/// struct Review {
///     text: String,
///     stars: Option<u8>,
/// }
///
/// let reviews = tensorfeed::parquet::read_as::<Review>("reviews.parquet").shuffle(10_000, 7);
/// ```
pub fn read_as<T: DeserializeOwned + Send + 'static>(file: impl Into<File>) -> Dataset<T> {
    Reader::new().read_as(file)
}

/// Many files as one dataset, in tables of 1,024 rows. Only its last table may have fewer.
///
/// Its cardinality is exact, and stays so through `shuffle_rows`, `rebatch` and `unbatch`. Pass a
/// dataset of files, or [`RowGroups`] to shuffle them or to read one rank's share.
///
/// ```no_run
/// # use tensorfeed::prelude::*;
/// let tables = tensorfeed::parquet::read_all(Dataset::list_files("houses-*.parquet"));
/// let batches = tables.shuffle_rows(10_000, 512, 7);
/// ```
///
/// # Errors
/// A file whose footer cannot be read is `InvalidInput`, and so is a table of rows from files whose
/// columns differ in name or type. Damage inside a row group costs the rest of that group.
pub fn read_all(groups: impl Into<RowGroups>) -> Dataset<Table> {
    Reader::new().read_all(groups)
}

/// Each row of many files as a `T`: what [`read_all`] is to [`read`], for [`read_as`].
///
/// ```no_run
/// # use tensorfeed::prelude::*;
/// let pairs = tensorfeed::parquet::read_all_as::<(String, i64)>(Dataset::list_files("*.parquet"));
/// ```
pub fn read_all_as<T: DeserializeOwned + Send + 'static>(
    groups: impl Into<RowGroups>,
) -> Dataset<T> {
    Reader::new().read_all_as(groups)
}

/// How to read Parquet files.
///
/// ```no_run
/// use tensorfeed::{parquet, prelude::*};
///
/// let (reader, files) = (parquet::Reader::new().columns(["text", "stars"]), Dataset::list_files("*.parquet"));
/// let tables = reader.read_all(files.clone());
/// let pairs = reader.read_all_as::<(String, u8)>(files);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Reader {
    columns: Option<Vec<String>>,
    batch_size: usize,
    max_row_group_bytes: u64,
    timestamps: Option<TimeUnit>,
}

default_is_new!(Reader);

impl Reader {
    /// The options that [`read`] and [`read_as`] use.
    pub fn new() -> Self {
        Self {
            columns: None,
            batch_size: 1024,
            max_row_group_bytes: DEFAULT_LIMIT,
            timestamps: None,
        }
    }

    /// Reads only these top-level columns, in this order. One that a file lacks is taken from a
    /// folder `name=value` in its path, or else ends the pass with an error that lists the others.
    ///
    /// # Panics
    ///
    /// If there is no name, or one is repeated.
    #[track_caller]
    pub fn columns(self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names: Vec<String> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
        assert!(!names.is_empty(), "choose at least one column");
        let mut seen = std::collections::HashSet::new();
        if let Some(name) = names.iter().find(|&name| !seen.insert(name)) {
            panic!("the column `{name}` is chosen twice");
        }
        Self { columns: Some(names), ..self }
    }

    /// The rows in each table: 1,024 unless set. Only the last table may have fewer.
    ///
    /// # Panics
    ///
    /// If `rows` is zero.
    #[track_caller]
    pub fn batch_size(self, rows: usize) -> Self {
        assert!(rows > 0, "a table must have at least one row");
        Self { batch_size: rows, ..self }
    }

    /// The most that the chosen columns of a row group may take when decompressed, and the most
    /// that the footer may: 4 GiB unless set. Past it, the file counts as damaged. The footers of
    /// [`RowGroups`] always have that default.
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn max_row_group_bytes(self, limit: usize) -> Self {
        assert!(limit > 0, "the limit on a row group must be at least one byte");
        Self { max_row_group_bytes: limit as u64, ..self }
    }

    /// Gives every timestamp as a count of `unit`, rounded down. By default each column has its
    /// own, which may differ between files, and Spark's INT96 has nanoseconds.
    ///
    /// A time that the unit cannot hold, as nanoseconds cannot outside the years 1677 to 2262, is a
    /// bad element when it is read.
    ///
    /// ```no_run
    /// use tensorfeed::parquet::{Reader, TimeUnit};
    ///
    /// let events = Reader::new().timestamps(TimeUnit::Microseconds).read("events.parquet");
    /// ```
    pub fn timestamps(self, unit: TimeUnit) -> Self {
        Self { timestamps: Some(unit), ..self }
    }

    /// As [`read`], with these options.
    pub fn read(&self, file: impl Into<File>) -> Dataset<Table> {
        self.tables(Segment::whole(file.into()), self.batch_size, 1)
    }

    /// As [`read_as`], with these options. The batch size plays no part.
    pub fn read_as<T: DeserializeOwned + Send + 'static>(
        &self,
        file: impl Into<File>,
    ) -> Dataset<T> {
        self.rows(Segment::whole(file.into()))
    }

    /// As [`read_all`], with these options.
    pub fn read_all(&self, groups: impl Into<RowGroups>) -> Dataset<Table> {
        let (reader, size) = (self.clone(), self.batch_size);
        let (tables, rows) = groups.into().read(move |segment| {
            let (rows, turns) = reader.turns(&segment);
            reader.tables(segment, rows, turns)
        });
        tables.then(|tables| {
            let mut node = Node::new("parquet::read_all", &[&tables.node]).params(self.chosen());
            node.rows = Some(rows);
            let tables = each(node, tables, |_| |_, table| Ok(table));
            in_blocks("rebatch", tables, size, Batch::new(size), None)
        })
    }

    /// As [`read_all_as`], with these options. The batch size plays no part.
    pub fn read_all_as<T: DeserializeOwned + Send + 'static>(
        &self,
        groups: impl Into<RowGroups>,
    ) -> Dataset<T> {
        let reader = self.clone();
        let (elements, rows) = groups.into().read(move |segment| reader.rows(segment));
        elements.then(|elements| {
            let node = Node::new("parquet::read_all_as", &[&elements.node]).params(self.chosen());
            each(node.counting(Some(rows)), elements, |_| |_, element| Ok(element))
        })
    }

    /// The rows in a turn, and the turns to decode at a time. Orders rest on both.
    ///
    /// A turn is as many whole tables as have up to 4,096 rows and 2 MiB, counted over all the stored
    /// columns, and at least one. Short turns mix better, while a column's dictionary stays in the
    /// processor's cache only within a step, which has up to four times as much.
    fn turns(&self, Segment { footer, rows, .. }: &Segment) -> (usize, usize) {
        let group = footer.iter().flat_map(|footer| footer.groups_of(rows)).next();
        let fitting = ((2 << 20) / group.map_or(1, RowGroup::row_bytes)).min(4096) as usize;
        let rows = (fitting / self.batch_size).max(1) * self.batch_size;
        (rows, (4 * fitting / rows).clamp(1, 4))
    }

    fn tables(&self, segment: Segment, rows: usize, tables_in_step: usize) -> Dataset<Table> {
        let table_rows = Some(rows);
        let recipe = Recipe {
            segment,
            choice: self.columns.clone().map_or(Choice::All, Choice::Named),
            timestamps: self.timestamps,
            limit: self.max_row_group_bytes,
            shape: Shape { table_rows, tables_in_step, emit: |table, out| out.push(Ok(table)) },
        };
        let params = format!("{}, batch_size={rows}", self.chosen());
        scan::dataset("parquet::read", params, recipe)
    }

    fn rows<T: DeserializeOwned + Send + 'static>(&self, segment: Segment) -> Dataset<T> {
        let implied = || struct_fields::<T>().map_or(Choice::All, Choice::Fields);
        let recipe = Recipe {
            segment,
            choice: self.columns.clone().map_or_else(implied, Choice::Named),
            timestamps: self.timestamps,
            limit: self.max_row_group_bytes,
            shape: Shape { table_rows: None, tables_in_step: 1, emit: de::decode::<T> },
        };
        scan::dataset("parquet::read_as", self.chosen(), recipe)
    }

    /// The columns and their unit as checkpoints store them.
    fn chosen(&self) -> String {
        let list = |names: &Vec<String>| format!("[{}]", names.join(", "));
        let columns = self.columns.as_ref().map_or_else(|| "all".into(), list);
        let unit = self.timestamps.map(|unit| format!(", timestamps={unit:?}"));
        format!("columns={columns}{}", unit.unwrap_or_default())
    }
}

/// The entry point for coverage-guided fuzzing of the checks that guard the parquet crate. Not part
/// of the API.
#[cfg(fuzzing)]
#[doc(hidden)]
pub fn fuzz(data: &[u8]) {
    _ = footer::check_structure(data).map(|_| footer::needed_fields(data));
    _ = pages::check_headers(data, 0, 1 << 20, 1 << 20);
    _ = pages::skip_deltas(&mut thrift::Cursor(data), u64::MAX);
}
