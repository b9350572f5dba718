//! `shuffle_rows`: cuts batches into blocks of rows, and has workers make new batches of each.

use super::{
    Batch,
    offload::{Reach, offload},
    piece::{Piece, SharedBatch, regroup},
    unbatch::spread,
};
use crate::{
    Dataset, Result,
    engine::{
        Flow, Items, Machine, Node, Plan, Restart, Words, machine, mark_state, random::Draws,
    },
    tensor::{Field, RowSpan, Unbatch, regroup::row_count},
};

#[track_caller]
pub(crate) fn shuffle_rows<B: Unbatch>(
    dataset: Dataset<B>,
    buffer: usize,
    batch: Batch,
    seed: u64,
) -> Dataset<B> {
    assert!(buffer > 0, "the buffer of a shuffle must not be 0");
    assert!(batch.timeout.is_none(), "`shuffle_rows` waits for whole blocks: remove the timeout");
    let block = buffer.div_ceil(batch.size).saturating_mul(batch.size);
    dataset.then(|input| in_blocks("shuffle_rows", input, block, batch, Some(seed)))
}

/// Batches of the rows of `input`, which with a seed are permuted within each `block` of them.
pub(crate) fn in_blocks<B: Unbatch>(
    name: &'static str,
    input: Plan<B>,
    block: usize,
    batch: Batch,
    seed: Option<u64>,
) -> Plan<B> {
    let (rows, Batch { size, drop_remainder, .. }) = (input.node.rows.clone(), batch.clone());
    let shown = if block == usize::MAX { "all".to_owned() } else { block.to_string() };
    let node = Node::new("gather_rows", &[&input.node]).uncounted();
    let node = match seed {
        Some(seed) => node.params(format!("block={shown}, seed={seed}")).shuffling(),
        None => node.params(format!("block={shown}")),
    };
    let blocks = machine(node, input, move |stage, mark| {
        let Progress { first_row: skip, block: number } = mark.state();
        let draws = seed.map(|seed| stage.draws(seed));
        Blocker { size: block, draws, number, pieces: Vec::new(), held: 0, oldest: (0, 0), skip }
    });
    let weigh = |block: &Result<Block<B>>| {
        let weight = |piece: &Piece<B>| piece.weight() + piece.rows.len() * size_of::<RowSpan>();
        block.iter().flat_map(|block| &block.pieces).map(weight).sum()
    };
    // An error travels as a value, so that it bears the name that the user knows.
    let copy = move |rows: Result<Block<B>>| {
        Ok(rows.and_then(|Block { pieces, draws }| {
            let mut batches = regroup(pieces, block, |spans| match draws {
                Some(draws) => permuted(&spans, draws).chunks(size).map(<[_]>::to_vec).collect(),
                None => vec![spans],
            })?;
            let is_short = |last: &mut B| last.count_rows(Field::default()).is_ok_and(|n| n < size);
            batches.pop_if(|last| drop_remainder && is_short(last));
            Ok(batches)
        }))
    };
    let copies =
        offload(Node::new("copy_rows", &[&blocks.node]), blocks, Reach::Ahead, weigh, copy);
    let mut node = Node::new(name, &[&copies.node]).params(batch.describe()).counting(rows.clone());
    if rows.is_some() {
        node = node.count(move |rows| batch.count(rows[0]));
    }
    node.rows = rows.filter(|_| !drop_remainder);
    spread(node, copies, |batches| batches)
}

/// A span for each row, in an order of which all are equally likely.
fn permuted(spans: &[RowSpan], draws: Draws) -> Vec<RowSpan> {
    let mut order = Vec::with_capacity(row_count(spans));
    for &RowSpan { part, ref rows } in spans {
        order.extend(rows.clone().map(|row| RowSpan { part, rows: row..row + 1 }));
    }
    draws.permute(&mut order);
    order
}

struct Block<B> {
    pieces: Vec<Piece<B>>,
    draws: Option<Draws>,
}

mark_state! { struct Progress { first_row: usize, block: u64 } }

struct Blocker<B> {
    size: usize,
    draws: Option<Draws>,
    /// The open block: its number, its pieces and their rows.
    number: u64,
    pieces: Vec<Piece<B>>,
    held: usize,
    /// The position of the batch that it starts in, and the row that it starts at.
    oldest: (u64, usize),
    /// How many rows of the next batch were yielded before a resume.
    skip: usize,
}

impl<B> Blocker<B> {
    fn flush(&mut self, out: &mut Items<Result<Block<B>>>) {
        let draws = self.draws.map(|draws| draws.branch(self.number));
        out.push(Ok(Ok(Block { pieces: std::mem::take(&mut self.pieces), draws })));
        (self.number, self.held) = (self.number.wrapping_add(1), 0);
    }
}

impl<B: Unbatch> Machine<B> for Blocker<B> {
    type Out = Result<Block<B>>;

    const MARKS_ALWAYS: bool = true;

    fn demand(&self, _wanted: usize) -> usize {
        1
    }

    fn accept(&mut self, index: u64, batch: B, out: &mut Items<Self::Out>) {
        let mut start = std::mem::take(&mut self.skip);
        let batch = match SharedBatch::new(batch) {
            Ok(batch) => batch,
            Err(error) => return out.push(Ok(Err(error))),
        };
        while start < batch.len {
            if self.held == 0 {
                self.oldest = (index, start);
            }
            let len = (batch.len - start).min(self.size - self.held);
            self.pieces.push(Piece { batch: batch.clone(), rows: start..start + len });
            (start, self.held) = (start + len, self.held + len);
            if self.held == self.size {
                self.flush(out);
            }
        }
    }

    fn finish(&mut self, _len: u64, out: &mut Items<Self::Out>) -> Flow {
        if self.held > 0 {
            self.flush(out);
        }
        Flow::End
    }

    fn restart(&self, read: u64) -> Option<Restart<impl Words>> {
        let (from, first_row) = if self.held == 0 { (read, 0) } else { self.oldest };
        Some(Restart { from, state: Progress { first_row, block: self.number } })
    }
}
