//! `pack` and `packed_batch`.

use std::{ops::Range, sync::Arc};

use super::{
    Batch, Overlong, Packing,
    group::grouped,
    offload::{Reach, offload},
};
use crate::{
    Dataset, Error, Result,
    engine::{Flow, Items, Machine, Meter, Node, Plan, Restart, Words, each, machine, mark_state},
    tensor::{Field, Packable, Packed, PackedFrom, PackedRow, Segments, Sequence, pad_of},
};

pub(crate) fn pack<S: Sequence>(
    dataset: Dataset<S>,
    packing: Packing,
) -> Dataset<Packed<S::Token>> {
    let (len, params, padding) = (packing.row_len, packing.describe_padding(), packing.padding());
    dataset.then(|input| {
        let rows = plan_rows(input, S::into_tokens, packing, 0);
        let weight = len.saturating_mul(Packed::<S::Token>::TOKEN_BYTES);
        let pad = pad_of::<S::Token>(Field::root(Some(&padding)));
        let copy = move |row: Planned<_>| {
            let rows = [row?];
            let segments = Segments::of(&rows, len);
            segments.with_ids(segments.tokens(pad.clone()?)?).map(Packed::into_only_row)
        };
        let node = Node::new("pack", &[&rows.node]).params(params);
        offload(node, rows, Reach::Ahead, move |_| weight, copy)
    })
}

pub(crate) fn packed_batch<S: Packable, B: PackedFrom<S>>(
    dataset: Dataset<S>,
    packing: Packing,
    batch: Batch,
) -> Dataset<B> {
    let (len, params, padding) = (packing.row_len, packing.describe_padding(), packing.padding());
    dataset.then(|input| {
        let rows = plan_rows(input, |sequence| sequence, packing, 128 << 10);
        let node = Node::new("pack", &[&rows.node]).fallible_if(true);
        let groups = grouped("gather", each(node, rows, |_| |_, row| row), &batch, Ok);
        let weigh = move |rows: &Vec<_>| len.saturating_mul(rows.len() * B::token_bytes());
        let copy =
            move |rows: Vec<_>| B::pack(&Segments::of(&rows, len), Field::root(Some(&padding)));
        let node = Node::new("packed_batch", &[&groups.node]).params(params);
        offload(node, groups, Reach::Ahead, weigh, copy)
    })
}

/// It reads as many sequences at a time as have about `step` tokens, or one.
fn plan_rows<T: Send + 'static, S: Packable>(
    input: Plan<T>,
    convert: fn(T) -> S,
    packing: Packing,
    step: usize,
) -> Plan<Planned<S>> {
    let node = Node::new("gather", &[&input.node]).params(packing.describe()).uncounted();
    machine(node, input, move |stage, mark| {
        let Progress { first_token: skip } = mark.state();
        Packer {
            packing: packing.clone(),
            convert,
            meter: stage.exec.meter.clone(),
            rows: Vec::new(),
            oldest: (0, 0),
            skip,
            step,
            typical_len: step,
        }
    })
}

/// An error travels as a value, so that it bears the name that the user knows.
type Planned<S> = Result<PackedRow<S>>;

mark_state! { struct Progress { first_token: usize } }

struct Packer<T, S> {
    packing: Packing,
    convert: fn(T) -> S,
    meter: Arc<Meter>,
    rows: Vec<PackedRow<S>>,
    /// The position of the sequence that the open rows start in, and the token that they start at.
    oldest: (u64, usize),
    /// How many tokens of the next sequence were yielded before a resume.
    skip: usize,
    step: usize,
    /// A running mean of the sequences' lengths.
    typical_len: usize,
}

impl<T, S> Packer<T, S> {
    /// How many tokens of a sequence of `len` are packed. It counts one that is overlong.
    fn kept(&self, len: usize) -> Result<usize> {
        let (row_len, counts) = (self.packing.row_len, &self.meter.counts);
        match self.packing.overlong.filter(|_| len > row_len) {
            None => Ok(len),
            Some(Overlong::Split) => {
                counts.cut_sequences.add(1);
                Ok(len)
            }
            Some(Overlong::Truncate) => {
                counts.cut_sequences.add(1);
                Ok(row_len)
            }
            Some(Overlong::Drop) => {
                counts.dropped_sequences.add(1);
                Ok(0)
            }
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
        sequence: &Arc<S>,
        range: Range<usize>,
        out: &mut Items<Planned<S>>,
    ) -> usize {
        let Packing { row_len, overlong, open_rows, best_fit, .. } = self.packing;
        let needed = overlong.map_or(1, |_| range.len().min(row_len));
        let mut roomy = self.rows.iter().enumerate().filter(|(_, row)| row.room >= needed);
        let chosen = if best_fit { roomy.min_by_key(|(_, row)| row.room) } else { roomy.next() };
        let row = chosen.map(|(place, _)| place).unwrap_or_else(|| {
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
        row.pieces.push((sequence.clone(), range.start..range.start + len));
        row.room -= len;
        if self.rows.len() == open_rows && self.rows.iter().all(|row| row.room == 0) {
            self.flush(out);
        }
        len
    }

    fn flush(&mut self, out: &mut Items<Planned<S>>) {
        out.extend(self.rows.drain(..).map(|row| Ok(Ok(row))));
    }
}

impl<T: 'static, S: Packable> Machine<T> for Packer<T, S> {
    type Out = Planned<S>;

    const MARKS_ALWAYS: bool = true;

    fn demand(&self, _wanted: usize) -> usize {
        (self.step / self.typical_len.max(1)).clamp(1, 64)
    }

    fn accept(&mut self, index: u64, element: T, out: &mut Items<Self::Out>) {
        let mut sequence = (self.convert)(element);
        let counted = sequence.count_tokens(Field::default());
        let (len, end) = match counted.and_then(|len| Ok((len, self.kept(len)?))) {
            Ok(counts) => counts,
            Err(error) => return out.push(Ok(Err(error))),
        };
        self.typical_len = self.typical_len - self.typical_len / 8 + len / 8;
        if end < len {
            sequence.keep_first(end);
        }
        let sequence = Arc::new(sequence);
        let mut start = std::mem::take(&mut self.skip);
        while start < end {
            start += self.place(index, &sequence, start..end, out);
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
