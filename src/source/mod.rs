//! Datasets that start from memory or from a user's stream.

mod items;
mod range;
mod slices;
mod stream;

use std::{
    sync::Arc,
    task::{Context as TaskContext, Poll},
};

pub use self::stream::Pass;
pub(crate) use self::stream::one_pass;
use crate::{
    Cardinality, Result,
    engine::{Flow, Items, Node, Opened, Plan, Run},
};

/// A source with random access, whose `len` elements are `row(0)`, `row(1)` and so on.
pub(crate) fn table<T: Send + 'static>(
    node: Node,
    len: u64,
    row: impl Fn(u64) -> Result<T> + Send + Sync + 'static,
) -> Plan<T> {
    let row = Arc::new(row);
    let gathered = row.clone();
    let node = node.count(move |_| Cardinality::Exact(len));
    Plan::new(node, move |_, start| Ok(in_order(start, len, row.clone())))
        .with_gather(move |_, wanted| Ok(Box::new(rows(wanted, gathered.clone()))))
}

/// The rows from `start` up to `len`.
pub(crate) fn in_order<T>(
    start: u64,
    len: u64,
    row: Arc<impl Fn(u64) -> Result<T> + Send + Sync + 'static>,
) -> Opened<T> {
    let mut next = start.min(len);
    Opened::at(next, move |_: &mut TaskContext<'_>, out: &mut Items<T>, max: usize| {
        let (first, count) = (next, (len - next).min(max as u64) as usize);
        out.extend((0..count).map(|offset| row(first + offset as u64)));
        next += count as u64;
        Poll::Ready(Ok(if next == len { Flow::End } else { Flow::More }))
    })
}

fn rows<T>(
    mut wanted: impl Iterator<Item = u64> + Send,
    row: Arc<impl Fn(u64) -> Result<T> + Send + Sync>,
) -> impl Run<T> {
    move |_: &mut TaskContext<'_>, out: &mut Items<T>, max: usize| {
        let full = out.len() + max;
        out.extend(wanted.by_ref().take(max).map(&*row));
        Poll::Ready(Ok(if out.len() < full { Flow::End } else { Flow::More }))
    }
}
