//! `pack` and `packed_batch`.

use std::{ops::Range, sync::Arc};

use super::{
    Batch,
    group::grouped,
    offload::{Reach, offload},
};
use crate::{
    Dataset, Error, PadValue, Result,
    engine::{Flow, Items, Machine, Node, Plan, Restart, Words, each, machine, mark_state},
    tensor::{Packed, PackedRow, PackedRows, Sequence},
};

/// What [`Packing::whole`] does with a sequence that is longer than a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Overlong {
    /// Cuts it into pieces of a row's length and a shorter last one, each a segment of its own.
    Split,
    /// Keeps as much of its start as fills a row.
    Truncate,
    /// Leaves it out.
    Drop,
    /// Yields a bad-element error for it, and goes on.
    Error,
}

/// How [`pack`](crate::DatasetExt::pack) and [`packed_batch`](crate::DatasetExt::packed_batch) fill
/// their rows.
#[derive(Clone, Debug)]
#[must_use]
pub struct Packing {
    row_len: usize,
    /// `None` if any sequence may be cut.
    overlong: Option<Overlong>,
    open_rows: usize,
    pad: PadValue,
    drop_remainder: bool,
}

impl Packing {
    /// Lays the sequences end to end and cuts after every `row_len` tokens. No token is lost, only
    /// the last row is padded, and the rest of a cut sequence is a new segment in the next row.
    ///
    /// # Panics
    /// If `row_len` is zero.
    #[track_caller]
    pub fn concatenated(row_len: usize) -> Self {
        assert!(row_len > 0, "a row's length must be at least 1");
        let pad = PadValue::blank();
        Self { row_len, overlong: None, open_rows: 1, pad, drop_remainder: false }
    }

    /// Keeps each sequence of up to `row_len` tokens in one piece. One that does not fit starts the
    /// next row, and the last row is padded. `overlong` says what happens to a longer one.
    ///
    /// # Panics
    /// If `row_len` is zero.
    #[track_caller]
    pub fn whole(row_len: usize, overlong: Overlong) -> Self {
        Self { overlong: Some(overlong), ..Self::concatenated(row_len) }
    }

    /// Fills up to `count` rows at a time, which needs less padding and reorders the sequences.
    /// Each goes into the first row that has room, and when none has, all are yielded. The default
    /// is 1. Concatenated rows have no gaps to fill, so it changes nothing for them.
    ///
    /// # Panics
    /// If `count` is zero.
    #[track_caller]
    #[doc(alias = "num_packing_bins")]
    pub fn open_rows(self, count: usize) -> Self {
        assert!(count > 0, "the number of open rows must be at least 1");
        Self { open_rows: self.overlong.map_or(1, |_| count), ..self }
    }

    /// Pads with this token instead of zero.
    pub fn pad_value(self, value: impl Into<PadValue>) -> Self {
        Self { pad: value.into(), ..self }
    }

    /// Drops the last row of a pass unless it is full.
    pub fn drop_remainder(self) -> Self {
        Self { drop_remainder: true, ..self }
    }

    /// The form that checkpoints store.
    fn describe(&self) -> String {
        let mode = match self.overlong {
            None => "concatenated",
            Some(Overlong::Split) => "overlong=split",
            Some(Overlong::Truncate) => "overlong=truncate",
            Some(Overlong::Drop) => "overlong=drop",
            Some(Overlong::Error) => "overlong=error",
        };
        let remainder = if self.drop_remainder { ", drop_remainder" } else { "" };
        format!("len={}, {mode}, open_rows={}{remainder}", self.row_len, self.open_rows)
    }
}

pub(crate) fn pack<S: Sequence>(
    dataset: Dataset<S>,
    packing: Packing,
) -> Dataset<Packed<S::Token>> {
    let (len, params) = (packing.row_len, format!("pad={}", packing.pad.describe()));
    let pad = packing.pad.get::<S::Token>().map_err(Error::invalid);
    dataset.then(|input| {
        let rows = plan_rows(input, packing, 0);
        let weight = len.saturating_mul(Packed::<S::Token, _>::TOKEN_BYTES);
        let copy = move |row: Planned<S::Token>| {
            let pad = pad.clone()?;
            Packed::from_rows(&[row?], len, pad).map(Packed::into_only_row)
        };
        let node = Node::new("pack", &[&rows.node]).params(params);
        offload(node, rows, Reach::Ahead, move |_| weight, copy)
    })
}

pub(crate) fn packed_batch<S: Sequence, B: PackedRows<S::Token>>(
    dataset: Dataset<S>,
    packing: Packing,
    batch: Batch,
) -> Dataset<B> {
    let (len, params) = (packing.row_len, format!("pad={}", packing.pad.describe()));
    let pad = packing.pad.get::<S::Token>().map_err(Error::invalid);
    dataset.then(|input| {
        let rows = plan_rows(input, packing, 128 << 10);
        let node = Node::new("pack", &[&rows.node]).fallible_if(true);
        let groups = grouped("gather", each(node, rows, |_| |_, row| row), &batch, Ok);
        let weigh = move |rows: &Vec<_>| len.saturating_mul(rows.len() * B::TOKEN_BYTES);
        let copy = move |rows: Vec<_>| B::from_rows(&rows, len, pad.clone()?);
        let node = Node::new("packed_batch", &[&groups.node]).params(params);
        offload(node, groups, Reach::Ahead, weigh, copy)
    })
}

/// It reads as many sequences at a time as have about `step` tokens, or one.
fn plan_rows<S: Sequence>(
    input: Plan<S>,
    packing: Packing,
    step: usize,
) -> Plan<Planned<S::Token>> {
    let node = Node::new("gather", &[&input.node]).params(packing.describe()).uncounted();
    machine(node, input, move |_, mark| {
        let Progress { first_token: skip } = mark.state();
        Packer {
            packing: packing.clone(),
            rows: Vec::new(),
            oldest: (0, 0),
            skip,
            step,
            typical_len: step,
        }
    })
}

/// An error travels as a value, so that it bears the name that the user knows.
type Planned<T> = Result<PackedRow<T>>;

mark_state! { struct Progress { first_token: usize } }

struct Packer<T> {
    packing: Packing,
    rows: Vec<PackedRow<T>>,
    /// The position of the sequence that the open rows start in, and the token that they start at.
    oldest: (u64, usize),
    /// How many tokens of the next sequence were yielded before a resume.
    skip: usize,
    step: usize,
    /// A running mean of the sequences' lengths.
    typical_len: usize,
}

impl<T> Packer<T> {
    /// How many tokens of a sequence of `len` are packed.
    fn kept(&self, len: usize) -> Result<usize> {
        let row_len = self.packing.row_len;
        match self.packing.overlong.filter(|_| len > row_len) {
            None | Some(Overlong::Split) => Ok(len),
            Some(Overlong::Truncate) => Ok(row_len),
            Some(Overlong::Drop) => Ok(0),
            Some(Overlong::Error) => Err(Error::bad_element(format!(
                "a sequence has {len} tokens, but a row holds {row_len}: make the rows longer, or \
                 choose `Overlong::Split`, `Truncate` or `Drop`"
            ))),
        }
    }

    /// Puts the start of `range` into a row, and returns how many tokens that took.
    fn place(
        &mut self,
        index: u64,
        tokens: &Arc<Vec<T>>,
        range: Range<usize>,
        out: &mut Items<Planned<T>>,
    ) -> usize {
        let Packing { row_len, overlong, open_rows, .. } = self.packing;
        let needed = overlong.map_or(1, |_| range.len().min(row_len));
        let row = self.rows.iter().position(|row| row.room >= needed).unwrap_or_else(|| {
            if self.rows.len() == open_rows {
                self.flush(out);
            }
            if self.rows.is_empty() {
                self.oldest = (index, range.start);
            }
            self.rows.push(PackedRow { pieces: Vec::new(), room: row_len });
            self.rows.len() - 1
        });
        let row = &mut self.rows[row];
        let len = range.len().min(row.room);
        row.pieces.push((tokens.clone(), range.start..range.start + len));
        row.room -= len;
        if self.rows.len() == open_rows && self.rows.iter().all(|row| row.room == 0) {
            self.flush(out);
        }
        len
    }

    fn flush(&mut self, out: &mut Items<Planned<T>>) {
        out.extend(self.rows.drain(..).map(|row| Ok(Ok(row))));
    }
}

impl<S: Sequence> Machine<S> for Packer<S::Token> {
    type Out = Planned<S::Token>;

    const MARKS_ALWAYS: bool = true;

    fn demand(&self, _wanted: usize) -> usize {
        (self.step / self.typical_len.max(1)).clamp(1, 64)
    }

    fn accept(&mut self, index: u64, sequence: S, out: &mut Items<Self::Out>) {
        let mut tokens = sequence.into_tokens();
        self.typical_len = self.typical_len - self.typical_len / 8 + tokens.len() / 8;
        let end = match self.kept(tokens.len()) {
            Ok(end) => end,
            Err(error) => return out.push(Ok(Err(error))),
        };
        if end < tokens.len() {
            tokens = tokens[..end].to_vec();
        }
        let tokens = Arc::new(tokens);
        let mut start = std::mem::take(&mut self.skip);
        while start < end {
            start += self.place(index, &tokens, start..end, out);
        }
    }

    fn finish(&mut self, _len: u64, out: &mut Items<Self::Out>) -> Flow {
        self.rows.pop_if(|row| self.packing.drop_remainder && row.room > 0);
        self.flush(out);
        Flow::End
    }

    fn restart(&self, read: u64) -> Option<Restart<impl Words>> {
        let (from, first_token) = if self.rows.is_empty() { (read, 0) } else { self.oldest };
        Some(Restart { from, state: Progress { first_token } })
    }
}
