use std::{collections::HashSet, hash::Hash};

use super::filter::Filter;
use crate::{
    Dataset,
    engine::{Node, machine},
};

pub(crate) fn unique<T: Clone + Eq + Hash + Send + 'static>(input: Dataset<T>) -> Dataset<T> {
    input.then(|input| {
        machine(Node::new("unique", &[&input.node]).uncounted(), input, |_, _| {
            let mut seen = HashSet::new();
            let apply = move |element: T| {
                (!seen.contains(&element) && seen.insert(element.clone())).then_some(Ok(element))
            };
            Filter { apply, has_state: true }
        })
    })
}
