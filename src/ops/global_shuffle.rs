use super::reindex::reindexed;
use crate::{
    Dataset, Error,
    engine::{Node, Plan, Reliance, random::Draws},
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
            None => Plan::failing(
                node,
                Error::invalid(format!(
                    "`{}` has no random access: put `global_shuffle` right after a source that has \
                 it, such as `from_slices` or indexed TFRecord files, or use `shuffle`",
                    input.node.name
                )),
            ),
        }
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
