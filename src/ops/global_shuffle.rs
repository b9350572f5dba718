use super::{cache::memory::HeldInMemory, reindex::reindexed};
use crate::{
    Cardinality, Dataset, Error, Result,
    engine::{Flow, Items, Machine, Node, Plan, Reliance, Restart, Words, machine, random::Draws},
};

pub(crate) fn global_shuffle<T: Send + 'static>(input: Dataset<T>, seed: u64) -> Dataset<T> {
    input.then(|input| {
        let node = Node::new("global_shuffle", &[&input.node]);
        let node = node.params(format!("seed={seed}")).shuffling().relying_on(Reliance::Count);
        let read_rows = reindexed((0, &input), move |stage, len| {
            let permutation = Permutation::new(len, stage.draws(seed));
            move |row| permutation.at(row)
        });
        match read_rows {
            Some(read_rows) => Plan::indexed(node, move |stage, rows| read_rows(stage, rows)),
            None if is_in_memory(&input.node) => machine(node, input, move |stage, _| WholePass {
                items: Vec::new(),
                given: 0,
                draws: stage.draws(seed),
            }),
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
struct WholePass<T> {
    items: Vec<Option<Result<T>>>,
    given: u64,
    draws: Draws,
}

impl<T: Send + 'static> Machine<T> for WholePass<T> {
    type Out = T;

    fn demand(&self, _wanted: usize) -> usize {
        1024
    }

    fn accept(&mut self, _: u64, element: T, _: &mut Items<T>) {
        self.items.push(Some(Ok(element)));
    }

    fn reject(&mut self, _: u64, error: Error, _: &mut Items<T>) -> Result<()> {
        self.items.push(Some(Err(error)));
        Ok(())
    }

    fn keeps_place(&self, _: u64, _: &Error) -> bool {
        true
    }

    fn finish(&mut self, len: u64, out: &mut Items<T>) -> Flow {
        let (permutation, end) = (Permutation::new(len, self.draws), len.min(self.given + 1024));
        let rows = (std::mem::replace(&mut self.given, end)..end).map(|row| permutation.at(row));
        out.extend(rows.filter_map(|row| self.items[row as usize].take()));
        if end < len { Flow::More } else { Flow::End }
    }

    fn restart(&self, _: u64) -> Option<Restart<impl Words>> {
        None::<Restart<()>>
    }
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
