//! A recipe for a stage, which can be opened any number of times, at any position.

use std::sync::Arc;

use futures::{FutureExt, future::BoxFuture};

use super::StageContext;
use crate::{
    Error, Result,
    engine::{Node, Rows, Run, disagreement},
};

/// The most stages that an element may pass through. Dropping them takes a little stack for each.
pub(super) const MOST_DEPTH: usize = 2048;

pub(super) fn too_deep() -> Error {
    Error::invalid(format!(
        "the pipeline is more than {MOST_DEPTH} stages deep: join many datasets with \
         `Dataset::chain_all`, `sample_from_datasets` or `flat_map`"
    ))
}

type Open<T> = dyn Fn(&StageContext, u64) -> Result<Opened<T>> + Send + Sync;

/// Random access: yields exactly one item for each row that it is given, or says why it cannot.
///
/// It is called once the node's files are loaded and whole, when the cardinality must be exact,
/// and with rows below that.
pub(crate) type ReadRows<T> = dyn Fn(&StageContext, Rows) -> Result<Box<dyn Run<T>>> + Send + Sync;

pub(crate) struct Plan<T> {
    pub(crate) node: Arc<Node>,
    pub(crate) open: Arc<Open<T>>,
    pub(crate) read_rows: Option<Arc<ReadRows<T>>>,
    /// For a stage that only joins these end to end, so that another can be added beside them.
    pub(crate) parts: Option<Arc<Vec<Plan<T>>>>,
}

pub(crate) enum Opened<T> {
    /// The position of the next element that the stage will yield, and the stage.
    Running(u64, Box<dyn Run<T>>),
    /// It must wait for something, such as a listing, before it can say.
    Later(BoxFuture<'static, Result<Opened<T>>>),
}

impl<T> Opened<T> {
    pub(crate) fn at(position: u64, run: impl Run<T> + 'static) -> Self {
        Self::Running(position, Box::new(run))
    }

    /// Opens with a copy of the context, once its stage's files are loaded. `open` is told of damage.
    pub(crate) fn after_loading(
        stage: &StageContext,
        open: impl FnOnce(&StageContext, Result<()>) -> Result<Self> + Send + 'static,
    ) -> Self {
        let owned = stage.clone();
        let opening = async move {
            let whole = owned.node.load().await?.map_err(|damage| match owned.node.joins_parts {
                // Skipped as one item, it would hide the loss of every other part.
                true => Error::invalid("random access needs the length of every part of a `chain`")
                    .with_source(damage),
                false => damage,
            });
            open(&owned, whole)
        };
        Self::Later(stage.exec.scope(opening).boxed())
    }
}

impl<T: 'static> Plan<T> {
    /// `open` is given the position wanted. It may start at any earlier one, and the engine
    /// discards the elements between. It is called while the dataset is polled, and must not block.
    pub(crate) fn new(
        node: Node,
        open: impl Fn(&StageContext, u64) -> Result<Opened<T>> + Send + Sync + 'static,
    ) -> Self {
        Self { node: Arc::new(node), open: Arc::new(open), read_rows: None, parts: None }
    }

    pub(crate) fn failing(node: Node, error: Error) -> Self {
        Self::new(node.fallible_if(true), move |_, _| Err(error.clone()))
    }

    /// This plan, or if it is too deep one that says so and has let go of its inputs.
    pub(crate) fn within_depth(self) -> Self {
        match self.node.depth < MOST_DEPTH {
            true => self,
            false => Self::failing(Node::new(self.node.name, &[]), too_deep()),
        }
    }

    /// A stage that has random access, and is read in order through it.
    pub(crate) fn indexed(
        node: Node,
        read_rows: impl Fn(&StageContext, Rows) -> Result<Box<dyn Run<T>>> + Send + Sync + 'static,
    ) -> Self {
        let read_rows: Arc<ReadRows<T>> = Arc::new(read_rows);
        let in_order = read_rows.clone();
        let open = move |stage: &StageContext, start| {
            let read_rows = in_order.clone();
            Ok(Opened::after_loading(stage, move |stage, whole| {
                // The error of a damaged header takes the first row's position, and leaves a mark.
                if start > 0 && whole.is_err() != stage.log.has_marks() {
                    return Err(disagreement("a file has been mended or damaged"));
                }
                whole.inspect_err(|_| drop(stage.marker(start)))?;
                stage.open_rows(&*read_rows, start)
            }))
        };
        Self::new(node.skipped_in_order(false), open).with_rows(Some(read_rows))
    }

    pub(crate) fn with_rows(self, read_rows: Option<Arc<ReadRows<T>>>) -> Self {
        Self { read_rows, ..self }
    }

    /// The same stage, in `epoch` whatever epoch it is opened in.
    pub(crate) fn pinned(self, epoch: u64) -> Self {
        let mut node = Node::clone(&self.node);
        (node.pinned, node.reshuffles) = (node.pinned.or(Some(epoch)), false);
        let pin = move |stage: &StageContext| stage.with(|stage| stage.epoch = epoch);
        let read_rows = self.read_rows.map(|read_rows| -> Arc<ReadRows<T>> {
            Arc::new(move |stage, rows| read_rows(&pin(stage), rows))
        });
        Self::new(node, move |stage, start| (self.open)(&pin(stage), start)).with_rows(read_rows)
    }
}

impl<T> Clone for Plan<T> {
    fn clone(&self) -> Self {
        let (read_rows, parts) = (self.read_rows.clone(), self.parts.clone());
        Self { node: self.node.clone(), open: self.open.clone(), read_rows, parts }
    }
}
