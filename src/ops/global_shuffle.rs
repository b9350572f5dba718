use std::task::{Context, Poll, ready};

use super::{cache::memory::HeldInMemory, reindex::reindexed};
use crate::{
    Cardinality, Dataset, Error,
    engine::{Flow, Items, Mark, Node, Opened, Plan, Reliance, disagreement, random::Draws},
};

pub(crate) fn global_shuffle<T: Send + 'static>(input: Dataset<T>, seed: u64) -> Dataset<T> {
    input.then(|input| {
        let node = Node::new("global_shuffle", &[&input.node]);
        let node = node.params(format!("seed={seed}")).permuting().relying_on(Reliance::Count);
        let read_rows = reindexed((0, &input), move |stage, len| {
            let permutation = Permutation::new(len, stage.draws(seed));
            move |row| permutation.at(row)
        });
        match read_rows {
            Some(read_rows) => Plan::indexed(node, move |stage, rows| read_rows(stage, rows)),
            None if is_in_memory(&input.node) => whole_pass(node, input, seed),
            None => Plan::failing(
                node,
                Error::invalid(format!(
                    "`{}` has no random access: put `global_shuffle` after a source that has it, \
                     such as `from_slices` or indexed TFRecord files, or right after `cache`, or \
                     use `shuffle`",
                    input.node.name
                )),
            ),
        }
    })
}

fn is_in_memory(mut node: &Node) -> bool {
    while !node.is_numbered() && !node.is_continued {
        node = &node.inputs[0];
    }
    node.detail.as_ref().is_some_and(|detail| detail.is::<HeldInMemory>())
        && node.cardinality() != Cardinality::Infinite
}

/// The same order on a cache whose input has no random access, and so no length until it ends.
fn whole_pass<T: Send + 'static>(node: Node, input: Plan<T>, seed: u64) -> Plan<T> {
    Plan::new(node, move |stage, start| {
        let ((marker, mark), draws) = (stage.marker(start), stage.draws(seed));
        let (mut input, mut arrived, mut items) = (stage.input(&input, 0), Vec::new(), Vec::new());
        let mut order = None;
        Ok(Opened::at(start, move |cx: &mut Context<'_>, out: &mut Items<T>, max: usize| {
            let Some(order) = &mut order else {
                if ready!(input.poll_fill(cx, &mut arrived, 1024))? == 0 {
                    let len = items.len() as u64;
                    if mark.state::<Option<u64>>().is_some_and(|saved| saved != len) {
                        return Poll::Ready(Err(disagreement("its input has another length")));
                    }
                    marker.leave(Mark::single(0, 0, len, &Some(len)));
                    let permutation = Permutation::new(len, draws);
                    order = Some((start..len).map(move |row| permutation.at(row) as usize));
                }
                items.extend(arrived.drain(..).map(Some));
                return Poll::Ready(Ok(Flow::More));
            };
            out.extend(order.by_ref().take(max.min(1024)).filter_map(|row| items[row].take()));
            Poll::Ready(Ok(if order.size_hint().0 == 0 { Flow::End } else { Flow::More }))
        }))
    })
}

/// A Feistel network on the next power of two, applied again until the result is in range.
struct Permutation {
    len: u64,
    low_bits: u32,
    high_bits: u32,
    rounds: [[Draws; 2]; 4],
}

impl Permutation {
    fn new(len: u64, draws: Draws) -> Self {
        // A network on only a few bits mixes poorly.
        let bits = (u64::BITS - len.saturating_sub(1).leading_zeros()).max(8);
        let rounds = [0, 2, 4, 6].map(|round| [draws.branch(round), draws.branch(round + 1)]);
        Self { len, low_bits: bits / 2, high_bits: bits - bits / 2, rounds }
    }

    fn at(&self, mut row: u64) -> u64 {
        loop {
            let (mut high, mut low) = (row >> self.low_bits, row & ((1 << self.low_bits) - 1));
            for [first, second] in self.rounds {
                high ^= first.word(low) >> (u64::BITS - self.high_bits);
                low ^= second.word(high) >> (u64::BITS - self.low_bits);
            }
            row = high << self.low_bits | low;
            if row < self.len {
                return row;
            }
        }
    }
}
