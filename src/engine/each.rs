//! Stages that turn each element into one other, on the polling task.

use std::task::{Context as TaskContext, Poll, ready};

use super::{Context, Flow, Items, Node, Opened, Plan};
use crate::Result;

/// A stage that runs the function that `build` makes for a pass on each position and element.
pub(crate) fn each<T, U, F>(
    node: Node,
    input: Plan<T>,
    build: impl Fn(&mut Context) -> F + Send + Sync + 'static,
) -> Plan<U>
where
    T: Send + 'static,
    F: FnMut(u64, T) -> Result<U> + Send + 'static,
{
    Plan::new(node, move |cx, start| {
        // `build` may change the context in which the input opens.
        let mut cx = cx.clone();
        let mut convert = build(&mut cx);
        let mut input = cx.input(&input, start);
        let mut taken = Vec::new();
        Ok(Opened::at(start, move |cx: &mut TaskContext<'_>, out: &mut Items<U>, max: usize| {
            let first = input.position();
            if ready!(input.poll_fill(cx, &mut taken, max.min(1024)))? == 0 {
                return Poll::Ready(Ok(Flow::End));
            }
            let items = taken.drain(..).enumerate();
            out.extend(items.map(|(offset, item)| convert(first + offset as u64, item?)));
            Poll::Ready(Ok(Flow::More))
        }))
    })
}
