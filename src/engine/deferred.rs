//! Stages that are easier to write with `async`.

use std::task::{Context, Poll, ready};

use futures::Stream;

use super::{Flow, Items, Run};
use crate::Result;

/// A stage that cannot start until `opening` has finished, which the first poll sets going.
pub(crate) fn deferred<T>(
    opening: impl Future<Output = Result<Box<dyn Run<T>>>> + Send,
) -> impl Run<T> {
    let mut opening = Box::pin(opening);
    let mut opened = None;
    move |cx: &mut Context<'_>, out: &mut Items<T>, max| {
        let run = match &mut opened {
            Some(run) => run,
            None => opened.insert(ready!(opening.as_mut().poll(cx))?),
        };
        run.poll_fill(cx, out, max)
    }
}

/// A stage that yields the items of each block in turn. An error of the stream ends the pass.
pub(crate) fn blocks<T: Send>(blocks: impl Stream<Item = Result<Items<T>>> + Send) -> impl Run<T> {
    let mut blocks = Box::pin(blocks);
    let mut block = Vec::new().into_iter();
    move |cx: &mut Context<'_>, out: &mut Items<T>, max| {
        if block.len() == 0 {
            match ready!(blocks.as_mut().poll_next(cx)) {
                Some(next) => block = next?.into_iter(),
                None => return Poll::Ready(Ok(Flow::End)),
            }
        }
        out.extend(block.by_ref().take(max));
        Poll::Ready(Ok(Flow::More))
    }
}
