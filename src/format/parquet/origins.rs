//! Where the rows of a table came from, which errors name.

use std::sync::Arc;

use foldhash::HashMap;

use crate::{
    Error,
    tensor::{RowSpan, regroup::row_count},
};

#[derive(Clone, Debug)]
pub(super) enum Origins {
    /// Rows of one file, from this one on.
    Consecutive { file: Arc<str>, first: u64 },
    /// For each row, the place of its file and its number there.
    Scattered { files: Arc<[Arc<str>]>, rows: Arc<[(usize, u64)]> },
}

impl Origins {
    /// The file of a row, and its number there.
    pub(super) fn of(&self, row: usize) -> (&Arc<str>, u64) {
        match self {
            Self::Consecutive { file, first } => (file, first + row as u64),
            Self::Scattered { files, rows } => (&files[rows[row].0], rows[row].1),
        }
    }

    /// Adds the place of `row` to an error, or for the whole table the file of its first.
    pub(super) fn blame(&self, error: Error, row: Option<usize>) -> Error {
        let (file, number) = self.of(row.unwrap_or(0));
        let error = error.with_file(&**file);
        if row.is_some() { error.with_record(number) } else { error }
    }

    /// Those of a table that is made of these `spans` of others.
    pub(super) fn gather(parts: &[&Self], spans: &[RowSpan]) -> Self {
        if let [RowSpan { part, rows }] = spans
            && let Self::Consecutive { file, first } = parts[*part]
        {
            return Self::Consecutive { file: file.clone(), first: first + rows.start as u64 };
        }
        let (mut files, mut places) = (Vec::new(), HashMap::default());
        let mut place = |file: &Arc<str>| {
            *places.entry(file.as_ptr()).or_insert_with(|| {
                files.push(file.clone());
                files.len() - 1
            })
        };
        let mut origins = Vec::with_capacity(row_count(spans));
        for RowSpan { part, rows } in spans {
            let own = rows.clone().map(|row| parts[*part].of(row));
            origins.extend(own.map(|(file, number)| (place(file), number)));
        }
        Self::Scattered { files: files.into(), rows: origins.into() }
    }
}
