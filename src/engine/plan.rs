//! A recipe for a stage, which can be opened any number of times, at any position.

use std::{ops::Range, sync::Arc};

use super::{Context, Node, Run};
use crate::Result;

/// Row numbers to read from a source with random access, in the order wanted.
#[derive(Clone)]
pub(crate) struct Rows {
    positions: Range<u64>,
    row: Arc<dyn Fn(u64) -> u64 + Send + Sync>,
}

impl Rows {
    pub(crate) fn new(rows: Range<u64>) -> Self {
        Self { positions: rows, row: Arc::new(|row| row) }
    }

    /// Ends an open range at the source's length, which no stage with random access exceeds.
    pub(crate) fn within(self, len: u64) -> Self {
        Self { positions: self.positions.start..self.positions.end.min(len), ..self }
    }

    /// The rows that `source` gives for these.
    pub(crate) fn through(self, source: impl Fn(u64) -> u64 + Send + Sync + 'static) -> Self {
        Self { positions: self.positions, row: Arc::new(move |at| source((self.row)(at))) }
    }
}

impl Iterator for Rows {
    type Item = u64;

    fn next(&mut self) -> Option<u64> {
        self.positions.next().map(&*self.row)
    }
}

type Open<T> = dyn Fn(&Context, u64) -> Result<Opened<T>> + Send + Sync;
pub(crate) type Gather<T> = dyn Fn(&Context, Rows) -> Result<Box<dyn Run<T>>> + Send + Sync;

pub(crate) struct Plan<T> {
    pub(crate) node: Arc<Node>,
    pub(super) open: Arc<Open<T>>,
    /// Random access, if the stage has it.
    pub(crate) gather: Option<Arc<Gather<T>>>,
}

/// A running stage, and the position of the next element that it will yield.
pub(crate) struct Opened<T> {
    pub(crate) position: u64,
    pub(crate) run: Box<dyn Run<T>>,
}

impl<T> Opened<T> {
    pub(crate) fn at(position: u64, run: impl Run<T> + 'static) -> Self {
        Self::boxed(position, Box::new(run))
    }

    pub(crate) fn boxed(position: u64, run: Box<dyn Run<T>>) -> Self {
        Self { position, run }
    }
}

impl<T> Plan<T> {
    /// `open` is given the position wanted. It may start at any earlier one, and the engine
    /// discards the elements between. It is called while the dataset is polled, and must not block.
    pub(crate) fn new(
        node: Node,
        open: impl Fn(&Context, u64) -> Result<Opened<T>> + Send + Sync + 'static,
    ) -> Self {
        Self { node: Arc::new(node), open: Arc::new(open), gather: None }
    }

    /// Adds random access: `gather` yields exactly one item for each row that it is given.
    ///
    /// The node's cardinality must be exact once its files are loaded. `gather` is called only
    /// after that, with rows below it.
    pub(crate) fn with_gather(
        mut self,
        gather: impl Fn(&Context, Rows) -> Result<Box<dyn Run<T>>> + Send + Sync + 'static,
    ) -> Self {
        self.gather = Some(Arc::new(gather));
        self
    }
}

impl<T: 'static> Plan<T> {
    /// The same stage with something around its polls. Stats and checkpoints do not see it.
    pub(crate) fn wrapped<R: Run<T> + 'static>(
        self,
        wrap: impl Fn(&Context, Opened<T>) -> R + Send + Sync + 'static,
    ) -> Self {
        let open = self.open;
        let open = move |cx: &Context, start| {
            let opened = open(cx, start)?;
            Ok(Opened::at(opened.position, wrap(cx, opened)))
        };
        Self { open: Arc::new(open), ..self }
    }

    /// The same stage, in `epoch` whatever epoch it is opened in.
    pub(crate) fn pinned(self, epoch: u64) -> Self {
        let mut node = Node::clone(&self.node);
        node.pinned.get_or_insert(epoch);
        let pin = move |cx: &Context| cx.with(|cx| cx.epoch = epoch);
        let plan = Self::new(node, move |cx, start| (self.open)(&pin(cx), start));
        match self.gather {
            Some(gather) => plan.with_gather(move |cx, rows| gather(&pin(cx), rows)),
            None => plan,
        }
    }
}

impl<T> Clone for Plan<T> {
    fn clone(&self) -> Self {
        Self { node: self.node.clone(), open: self.open.clone(), gather: self.gather.clone() }
    }
}
