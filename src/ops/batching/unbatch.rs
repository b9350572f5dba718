//! `unbatch`.

use super::offload::{Reach, offload};
use crate::{
    Dataset, Result,
    engine::{Items, Machine, Node, Plan, machine},
    tensor::{Field, Unbatch},
};

pub(crate) fn unbatch<B: Unbatch>(dataset: Dataset<B>) -> Dataset<B::Row> {
    let split = |batch: B| {
        batch.count_rows(Field::default())?;
        batch.into_rows(Field::default())
    };
    dataset.then(|input| {
        let rows = input.node.rows.clone();
        let node = |input: &_| Node::new("unbatch", &[input]).counting(rows);
        if !B::copies_rows() {
            return spread(node(&input.node), input, split);
        }
        // The error travels as a value, so that it bears the name that the user knows.
        let (copier, copy) =
            (Node::new("copy_rows", &[&input.node]), move |batch| Ok(split(batch)));
        let copies = offload(copier, input, Reach::Next, B::rows_weight, copy);
        spread(node(&copies.node), copies, |rows| rows)
    })
}

/// A stage that yields each of the elements that `split` finds in an input.
pub(super) fn spread<B: Send + 'static, R: IntoIterator<Item: Send> + 'static>(
    node: Node,
    input: Plan<B>,
    split: fn(B) -> Result<R>,
) -> Plan<R::Item> {
    machine(node.fallible_if(true), input, move |_, _| Spread(split))
}

struct Spread<B, R>(fn(B) -> Result<R>);

impl<B: 'static, R: IntoIterator<Item: Send> + 'static> Machine<B> for Spread<B, R> {
    type Out = R::Item;

    const MARKS_ALWAYS: bool = true;

    fn demand(&self, _wanted: usize) -> usize {
        1
    }

    fn accept(&mut self, _index: u64, batch: B, out: &mut Items<R::Item>) {
        match (self.0)(batch) {
            Ok(rows) => out.extend(rows.into_iter().map(Ok)),
            Err(error) => out.push(Err(error)),
        }
    }
}
