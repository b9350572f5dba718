//! Stages that turn each item into one other, and so keep their input's random access.

use std::{
    sync::Arc,
    task::{Context, Poll, ready},
};

use super::{Input, Opened, Plan, ReadRows, StageContext};
use crate::{
    Result,
    engine::{Flow, Items, Node, Rows, Run},
};

/// The items that such a stage is to take from its input.
pub(crate) struct Wanted<'a, T> {
    input: &'a Plan<T>,
    start: u64,
    /// `None` stands for all from `start` on.
    rows: Option<Rows>,
}

impl<T: Send + 'static> Wanted<'_, T> {
    pub(crate) fn open(self, stage: &StageContext) -> Result<Input<T>> {
        match self.rows {
            Some(rows) => stage.rows_of(0, self.input, rows),
            None => Ok(stage.input(self.input, self.start)),
        }
    }
}

/// A stage that runs what `build` makes, whether it is read in order or by random access.
pub(crate) fn one_to_one<T: Send + 'static, U: 'static, R: Run<U> + 'static>(
    node: Node,
    input: Plan<T>,
    build: impl Fn(&StageContext, Wanted<'_, T>) -> Result<R> + Send + Sync + 'static,
) -> Plan<U> {
    let has_rows = input.read_rows.is_some() && node.unordered.is_none();
    let open = Arc::new(move |stage: &StageContext, start, rows| {
        build(stage, Wanted { input: &input, start, rows })
    });
    let read_rows = has_rows.then(|| open.clone()).map(|open| -> Arc<ReadRows<U>> {
        Arc::new(move |stage, rows| Ok(Box::new(open(stage, 0, Some(rows))?)))
    });
    let in_order = move |stage: &_, start| Ok(Opened::at(start, open(stage, start, None)?));
    Plan::new(node.skipped_in_order(true), in_order).with_rows(read_rows)
}

/// A stage that runs the function that `build` makes for a pass on each position and element, on
/// the polling task. `build` may change the context in which the input opens.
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
    one_to_one(node, input, move |stage, wanted| {
        let (mut stage, mut rows) = (stage.clone(), wanted.rows.clone());
        let mut convert = build(&mut stage);
        let (mut input, mut taken) = (wanted.open(&stage)?, Vec::new());
        Ok(move |cx: &mut Context<'_>, out: &mut Items<U>, max: usize| {
            let first = input.position();
            if ready!(input.poll_fill(cx, &mut taken, max.min(1024)))? == 0 {
                return Poll::Ready(Ok(Flow::End));
            }
            let items = taken.drain(..);
            match &mut rows {
                Some(rows) => out.extend(items.zip(rows).map(|(item, row)| convert(row, item?))),
                None => out.extend(
                    items.enumerate().map(|(offset, item)| convert(first + offset as u64, item?)),
                ),
            }
            Poll::Ready(Ok(Flow::More))
        })
    })
}
