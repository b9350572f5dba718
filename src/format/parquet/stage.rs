//! The source stage, which hands on what a scan sends.

use std::{
    sync::Arc,
    task::{Context as TaskContext, Poll, ready},
};

use futures::FutureExt;
use tokio::sync::mpsc;

use super::scan::{Recipe, Scan};
use crate::{
    Dataset,
    engine::{Flow, Items, Node, Opened, Plan, task},
};

/// The chunks that may wait for the consumer.
const CHUNKS_AHEAD: usize = 2;

pub(super) fn dataset<T: Send + 'static>(
    name: &'static str,
    params: String,
    recipe: Recipe<T>,
) -> Dataset<T> {
    let node = Node::new(name, &[]).params(params).reading(recipe.file.as_files());
    let recipe = Arc::new(recipe);
    Dataset::from_plan(Plan::new(node, move |cx, start| {
        let (marker, mark) = cx.marker(start);
        let position = mark.at;
        let (sender, mut receiver) = mpsc::channel(CHUNKS_AHEAD);
        let mut scan = task::spawn(Scan::new(recipe.clone(), cx, mark, sender).run());
        let mut chunk = Vec::new().into_iter();
        Ok(Opened::at(position, move |cx: &mut TaskContext<'_>, out: &mut Items<T>, max| {
            if chunk.len() == 0 {
                let Some((mark, items)) = ready!(receiver.poll_recv(cx)) else {
                    // Only the task's result tells an end from a panic or a shutdown.
                    match ready!(scan.poll_unpin(cx))? {
                        Err(error) if !error.kind().is_skippable() => {
                            return Poll::Ready(Err(error));
                        }
                        outcome => out.extend(outcome.err().map(Err)),
                    }
                    return Poll::Ready(Ok(Flow::End));
                };
                marker.leave(mark);
                chunk = items.into_iter();
            }
            out.extend(chunk.by_ref().take(max));
            Poll::Ready(Ok(Flow::More))
        }))
    }))
}
