//! The second pass over a batch: one feature of one record, checked and decoded.

use std::ops::Range;

use super::{
    Value,
    encoded::{Encoded, FEATURES, Form, Piece, Summary},
    index::{FeatureIndex, HEAD_BYTES},
    message::{self, Count, Wanted},
    wire::Malformed,
};
use crate::{Error, Result, engine::warm_head};

/// How much of the next record's feature the second pass asks for.
const FEATURE_BYTES: usize = 4096;

/// One key of every record in a batch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Column<'a> {
    index: &'a FeatureIndex<'a>,
    key: &'a str,
    number: usize,
}

impl<'a> FeatureIndex<'a> {
    pub(super) fn column(&'a self, key: &'a str) -> Column<'a> {
        let number =
            self.keys.find(key.as_bytes()).expect("a spec declares the keys that it reads");
        Column { index: self, key, number }
    }
}

impl Column<'_> {
    #[inline(always)]
    pub(super) fn cell(&self, record: usize) -> Cell<'_> {
        let encoded = self.index.feature(record, self.number);
        Cell { column: self, record, step: None, encoded }
    }

    #[inline(always)]
    pub(super) fn cells(&self) -> Cells<'_> {
        Cells { column: self, records: 0..self.index.len() }
    }
}

pub(super) struct Cells<'a> {
    column: &'a Column<'a>,
    records: Range<usize>,
}

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Cell<'a>> {
        let cell = self.column.cell(self.records.next()?);
        // The first pass fetched only the ends of a long feature, and the next is likely as long.
        if cell.encoded.bytes.len() > HEAD_BYTES && !self.records.is_empty() {
            warm_head(self.column.cell(self.records.start).encoded.bytes, FEATURE_BYTES);
        }
        Some(cell)
    }
}

/// A feature, a feature list or one of its steps, with all that an error about it needs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell<'a> {
    pub(super) column: &'a Column<'a>,
    pub(super) record: usize,
    pub(super) step: Option<usize>,
    pub(super) encoded: Encoded<'a>,
}

impl Cell<'_> {
    /// Whether the record has the key at all, even if with no kind of list.
    pub(super) fn is_present(self) -> bool {
        self.encoded.form != Form::Absent
    }

    /// The number of values, or `None` if the feature is absent or has no kind.
    ///
    /// Another type is an error. `wanted` only goes into its message.
    #[inline(always)]
    pub(super) fn count<T: Value>(self, wanted: Count) -> Result<Option<usize>> {
        if self.encoded.form == Form::Run(T::KIND) {
            return Ok(Some(T::KIND.count(self.encoded.bytes)));
        }
        Ok(self.summary::<T>(wanted)?.map(|summary| summary.count))
    }

    /// Appends the values, and otherwise acts as [`count`](Self::count).
    #[inline(always)]
    pub(super) fn append<T: Value>(self, out: &mut Vec<T>, wanted: Count) -> Result<Option<usize>> {
        if self.encoded.form != Form::Run(T::KIND) {
            return self.append_pieces(out, wanted);
        }
        let before = out.len();
        match T::decode(self.encoded.bytes, self.column.index.input.records[self.record].owner, out)
        {
            Ok(()) => Ok(Some(out.len() - before)),
            Err(cause) => Err(self.malformed(cause)),
        }
    }

    #[inline(never)]
    fn append_pieces<T: Value>(self, out: &mut Vec<T>, wanted: Count) -> Result<Option<usize>> {
        let Some(summary) = self.summary::<T>(wanted)? else { return Ok(None) };
        let owner = self.column.index.input.records[self.record].owner;
        let mut starts = 0;
        let decoded = self.encoded.each_piece(|piece| {
            match piece {
                Piece::Start(_) => starts += 1,
                Piece::Run(_, run) if starts == summary.starts => T::decode(run, owner, out)?,
                Piece::Run(..) => {}
            }
            Ok(())
        });
        decoded.map_err(|cause| self.malformed(cause))?;
        Ok(Some(summary.count))
    }

    fn summary<T: Value>(self, wanted: Count) -> Result<Option<Summary>> {
        let summary = self.encoded.summary().map_err(|cause| self.malformed(cause))?;
        match summary.kind {
            None => Ok(None),
            Some(kind) if kind == T::KIND => Ok(Some(summary)),
            Some(_) => Err(self.mismatch::<T>(wanted)),
        }
    }

    /// Visits the steps of a feature list, and counts them. An absent list has none.
    pub(super) fn each_step(self, mut visit: impl FnMut(Self) -> Result<()>) -> Result<usize> {
        enum Failure {
            Wire(Malformed),
            Step(Error),
        }
        impl From<Malformed> for Failure {
            fn from(cause: Malformed) -> Self {
                Self::Wire(cause)
            }
        }
        let mut steps = 0;
        let visited = self.encoded.each_step(|encoded| {
            steps += 1;
            visit(Self { step: Some(steps - 1), encoded, ..self }).map_err(Failure::Step)
        });
        match visited {
            Ok(()) => Ok(steps),
            Err(Failure::Wire(cause)) => Err(self.malformed(cause)),
            Err(Failure::Step(error)) => Err(error),
        }
    }

    /// The error for a feature that is missing, or has the wrong type or number of values.
    #[cold]
    pub(super) fn mismatch<T: Value>(self, count: Count) -> Error {
        match message::mismatch(self.encoded, Wanted { kind: T::KIND, count }) {
            Ok(problem) => self.error(&problem),
            Err(cause) => self.malformed(cause),
        }
    }

    #[cold]
    fn malformed(self, cause: Malformed) -> Error {
        self.error(&match cause {
            Malformed::Text => {
                "holds bytes that are not UTF-8; ask for `Bytes`, not `String`".into()
            }
            cause => format!("is damaged: {}", cause.describe()),
        })
    }

    /// An error whose message goes on from the feature's name with `problem`.
    #[cold]
    pub(super) fn error(self, problem: &str) -> Error {
        let (index, key) = (self.column.index, self.column.key);
        let subject = match (index.map, self.step) {
            (FEATURES, _) if index.input.sequence => format!("context feature {key:?}"),
            (FEATURES, _) => format!("feature {key:?}"),
            (_, None) => format!("feature list {key:?}"),
            (_, Some(step)) => format!("step {step} of feature list {key:?}"),
        };
        let contents =
            message::contents(index.input.records[self.record].bytes, index.input.sequence);
        index.input.place(self.record, format!("{subject} {problem}. The record has {contents}"))
    }
}
