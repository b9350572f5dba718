//! `unbatch`.

use super::offload::offload;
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
        if !B::copies_rows() {
            return spread(input, split);
        }
        // The error travels as a value, so that it bears the name that the user knows.
        let copy = move |batch| Ok(split(batch));
        spread(offload("copy_rows", String::new(), input, B::rows_weight, copy), |rows| rows)
    })
}

fn spread<B: Send + 'static, T: Send + 'static>(
    input: Plan<B>,
    split: fn(B) -> Result<Vec<T>>,
) -> Plan<T> {
    let node = Node::new("unbatch", &[&input.node]).uncounted().fallible_if(true);
    machine(node, input, move |_, _| Spread(split))
}

struct Spread<B, T>(fn(B) -> Result<Vec<T>>);

impl<B: 'static, T: Send + 'static> Machine<B> for Spread<B, T> {
    type Out = T;

    const MARKS_ALWAYS: bool = true;

    fn demand(&self, _wanted: usize) -> usize {
        1
    }

    fn accept(&mut self, _index: u64, batch: B, out: &mut Items<T>) {
        match (self.0)(batch) {
            Ok(rows) => out.extend(rows.into_iter().map(Ok)),
            Err(error) => out.push(Err(error)),
        }
    }
}
