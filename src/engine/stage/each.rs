//! Stages that turn each element into one other, on the polling task.

use std::task::{Context, Poll, ready};

use super::{Opened, Plan, StageContext};
use crate::{
    Result,
    engine::{Flow, Items, Node},
};

/// A stage that runs the function that `build` makes for a pass on each position and element.
pub(crate) fn each<T, U, F>(
    node: Node,
    input: Plan<T>,
    build: impl Fn(&mut StageContext) -> F + Send + Sync + 'static,
) -> Plan<U>
where
    T: Send + 'static,
    U: 'static,
    F: FnMut(u64, T) -> Result<U> + Send + 'static,
{
    Plan::new(node, move |stage, start| {
        // `build` may change the context in which the input opens.
        let mut stage = stage.clone();
        let mut convert = build(&mut stage);
        let mut input = stage.input(&input, start);
        let mut taken = Vec::new();
        Ok(Opened::at(start, move |cx: &mut Context<'_>, out: &mut Items<U>, max: usize| {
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
