use std::{collections::HashSet, hash::Hash};

use super::scan::Stateful;
use crate::{
    Dataset,
    engine::{Node, machine},
};

pub(crate) fn unique<T: Clone + Eq + Hash + Send + 'static>(input: Dataset<T>) -> Dataset<T> {
    input.then(|input| {
        machine(Node::new("unique", &[&input.node]).uncounted(), input, |_, _| {
            let mut seen = HashSet::new();
            Stateful(move |element: T| {
                (!seen.contains(&element) && seen.insert(element.clone())).then_some(element)
            })
        })
    })
}
