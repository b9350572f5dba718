//! Datasets that start from memory, or from a user's stream or pages.

mod items;
mod pages;
mod range;
mod slices;
mod stream;

use std::{
    sync::Arc,
    task::{Context, Poll},
};

pub use self::stream::Pass;
pub(crate) use self::stream::{UserStream, one_pass};
use crate::{
    Cardinality, Result,
    engine::{Flow, Items, Node, Opened, Plan, Run},
};

/// A source with random access, whose `len` elements are `row(0)`, `row(1)` and so on. The task can
/// yield only between polls, each of which makes at most `step` of them.
pub(crate) fn in_memory<T: Send + 'static>(
    node: Node,
    len: u64,
    step: usize,
    row: impl Fn(u64) -> Result<T> + Send + Sync + 'static,
) -> Plan<T> {
    let row = Arc::new(row);
    let (node, at_random) = (node.count(move |_| Cardinality::Exact(len)), row.clone());
    let plan = Plan::new(node, move |_, start| {
        Ok(Opened::at(start.min(len), chosen(start..len, step, row.clone())))
    });
    plan.with_rows(Some(Arc::new(move |_, rows| {
        Ok(Box::new(chosen(rows, step, at_random.clone())))
    })))
}

/// Makes the element of each of `rows`.
pub(crate) fn chosen<T>(
    mut rows: impl Iterator<Item = u64> + Send,
    step: usize,
    row: Arc<impl Fn(u64) -> Result<T> + Send + Sync>,
) -> impl Run<T> {
    move |_: &mut Context<'_>, out: &mut Items<T>, max: usize| {
        out.extend(rows.by_ref().take(max.min(step)).map(&*row));
        Poll::Ready(Ok(if rows.size_hint().1 == Some(0) { Flow::End } else { Flow::More }))
    }
}
