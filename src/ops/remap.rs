//! Stages that only choose and reorder rows, on an input with random access.

use std::sync::Arc;

use crate::{
    Error, Result,
    engine::{Context, Gather, Node, Opened, Plan, Rows, deferred},
};

pub(super) struct Remap<T>(Arc<Gather<T>>);

impl<T: 'static> Remap<T> {
    /// `None` if `input` has no random access. `build` is given the input's length, may change the
    /// context in which it is read, and returns the input's row for each of the stage's.
    pub(super) fn new<F: Fn(u64) -> u64 + Send + Sync + 'static>(
        input: &Plan<T>,
        build: impl Fn(&mut Context, u64) -> F + Send + Sync + 'static,
    ) -> Option<Self> {
        let (gather, node) = (input.gather.clone()?, input.node.clone());
        Some(Self(Arc::new(move |cx, rows| {
            let mut cx = cx.clone();
            let source = build(&mut cx, length(&node)?);
            cx.node = node.clone();
            gather(&cx, rows.through(source))
        })))
    }

    /// Gives random access to a stage that is otherwise read in its own way.
    pub(super) fn extend(self, plan: Plan<T>) -> Plan<T> {
        plan.with_gather(move |cx, rows| (self.0)(cx, rows))
    }

    /// A stage that reads only the rows that it yields.
    pub(super) fn plan(self, node: Node) -> Plan<T> {
        let (gather, described) = (self.0.clone(), Arc::new(node.clone()));
        self.extend(Plan::new(node, move |cx, start| {
            let (cx, gather, node) = (cx.clone(), gather.clone(), described.clone());
            let opening = async move {
                node.load().await?;
                gather(&cx, Rows::new(start..length(&node)?))
            };
            Ok(Opened::at(start, deferred(opening)))
        }))
    }
}

fn length(node: &Node) -> Result<u64> {
    let unknown = || Error::invalid(format!("the length of `{node}` is not known"));
    node.cardinality().exact().ok_or_else(unknown)
}
