use std::{collections::HashSet, hash::Hash};

use super::{scan::Replayed, stage::staged};
use crate::{Dataset, engine::Node};

pub(crate) fn unique<T: Clone + Eq + Hash + Send + 'static>(input: Dataset<T>) -> Dataset<T> {
    input.then(|input| {
        staged(Node::new("unique", &[&input.node]).uncounted(), input, |_| {
            let mut seen = HashSet::new();
            Replayed(move |element: T| {
                (!seen.contains(&element) && seen.insert(element.clone())).then_some(element)
            })
        })
    })
}
