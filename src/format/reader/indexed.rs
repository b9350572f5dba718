//! Many files, in each of which the place of every row is known, as one source with random access.

use std::ops::Range;

use super::{Catalog, Contents, RowStore, Span, read_rows};
use crate::{
    Dataset, Result,
    engine::Plan,
    ops::origin::{Origin, traced},
    storage::{File, Gaps},
};

/// The rows of one file, counted from its first.
pub(crate) trait FileRows: Send + Sync + 'static {
    type Row: Send + 'static;

    const GAPS: Gaps = Gaps::Read;

    fn len(&self) -> u64;

    fn locate(&self, row: u64) -> Range<u64>;

    /// It runs on a blocking thread.
    fn decode(&self, file: &File, row: u64, bytes: &[u8]) -> Result<Self::Row>;

    /// The size of the file, and a checksum of what was loaded.
    fn identify(&self) -> (u64, u32);
}

/// The rows of each of `files` in turn. No error from `load` may be skippable, since it stands for
/// the rows of all the files.
pub(crate) fn indexed<F: FileRows, L: Future<Output = Result<F>> + Send + 'static>(
    (name, params): (&'static str, String),
    files: Dataset<File>,
    load: impl Fn(File) -> L + Send + Sync + 'static,
) -> Dataset<F::Row> {
    let catalog = Catalog::<AllRows<F>>::new(files, move |file| {
        let rows = load(file.clone());
        async move { Ok((file, rows.await?)) }
    });
    let len =
        |all: &AllRows<F>, files| all.parts.get(files).map_or(all.len, |part: &Part<F>| part.first);
    let (node, located) = (catalog.node(name, len).params(params), catalog.clone());
    let node = traced(node, move |row| {
        let all = located.get()?;
        let (file, row) = all.find(row);
        Some(Origin::new(all.parts[file].file.path().into(), row))
    });
    Dataset::from_plan(Plan::indexed(node, move |stage, rows| {
        stage.check_hidden_share(&catalog.files.plan.node);
        let none = || AllRows::from_parts(Vec::new()).into();
        Ok(read_rows(stage, catalog.get().cloned().unwrap_or_else(none), rows))
    }))
}

struct AllRows<F> {
    parts: Vec<Part<F>>,
    len: u64,
}

struct Part<F> {
    file: File,
    rows: F,
    /// The number that its first row has among all.
    first: u64,
}

impl<F: FileRows> Contents for AllRows<F> {
    type Part = (File, F);

    fn from_parts(parts: Vec<Self::Part>) -> Self {
        let mut all = Self { parts: Vec::new(), len: 0 };
        for (file, rows) in parts {
            let first = all.len;
            all.len += rows.len();
            all.parts.push(Part { file, rows, first });
        }
        all
    }

    fn identify((_, rows): &Self::Part) -> (u64, u32) {
        rows.identify()
    }
}

impl<F> AllRows<F> {
    /// The file that holds `row`, and the row's number there.
    fn find(&self, row: u64) -> (usize, u64) {
        let file = self.parts.partition_point(|part| part.first <= row) - 1;
        (file, row - self.parts[file].first)
    }
}

impl<F: FileRows> RowStore for AllRows<F> {
    type Row = F::Row;

    const GAPS: Gaps = F::GAPS;

    fn file(&self, index: usize) -> &File {
        &self.parts[index].file
    }

    fn locate(&self, row: u64) -> Span {
        let (file, row) = self.find(row);
        Span { file, bytes: self.parts[file].rows.locate(row) }
    }

    fn decode(&self, row: u64, bytes: &[u8]) -> Result<F::Row> {
        let (file, row) = self.find(row);
        let Part { file, rows, .. } = &self.parts[file];
        rows.decode(file, row, bytes)
    }
}
