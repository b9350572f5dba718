//! Stages that only choose items by their position, and so keep their input's random access.

use std::{
    sync::Arc,
    task::{Context, Poll},
};

use crate::{
    Error, ErrorKind, Result,
    engine::{
        Flow, Items, Machine, Mark, Node, Opened, Plan, ReadRows, StageContext, machine,
        open_machine, with_stack,
    },
};

/// Random access through a stage, if the input with this key has it. `build` is given the input's length, may change
/// the context in which it is read, and returns the input's row for each of the stage's.
pub(super) fn reindexed<T: Send + 'static, F: Fn(u64) -> u64 + Send + Sync + 'static>(
    (key, input): (u64, &Plan<T>),
    build: impl Fn(&mut StageContext, u64) -> F + Send + Sync + 'static,
) -> Option<Arc<ReadRows<T>>> {
    let (read_rows, input) = (input.read_rows.clone()?, input.clone());
    Some(Arc::new(move |stage, rows| {
        let (len, mut stage) = (stage.len_of(&input.node)?, stage.clone());
        let rows = rows.through(build(&mut stage, len));
        // Maps have stats of their own, and a source's work counts for the stage that reads it.
        if input.node.is_skipped_in_order {
            return Ok(Box::new(stage.rows_of(key, &input, rows)?));
        }
        stage.descend(key, &input.node);
        with_stack(|| read_rows(&stage, rows))
    }))
}

/// The first `limit` items of `input`, unchanged.
pub(super) fn prefix<T: Send + 'static>(node: Node, input: Plan<T>, limit: u64) -> Plan<T> {
    let read_rows = reindexed((0, &input), |_, _| |row| row);
    let plan = Plan::new(node, move |stage, start| {
        let mut input = stage.input(&input, start);
        Ok(Opened::at(start, move |cx: &mut Context<'_>, out: &mut Items<T>, max| {
            let polled = match limit.saturating_sub(input.position()).min(max as u64) {
                0 => Poll::Ready(Ok(Flow::End)),
                left => input.poll_forward(cx, out, left as usize),
            };
            // Ending with the last item stops the work upstream without another poll.
            polled.map_ok(|flow| if input.position() >= limit { Flow::End } else { flow })
        }))
    });
    plan.with_rows(read_rows)
}

/// Every `step`-th item of `input` from `first` on. It reads only those where it can, and all of a
/// file that turns out to be compressed or cut. `prepare` may change the input's context.
pub(super) fn strided<T: Send + 'static>(
    mut node: Node,
    input: Plan<T>,
    (first, step): (u64, usize),
    prepare: fn(&mut StageContext),
) -> Plan<T> {
    node.stride = Some((first, step as u64));
    let build = move |stage: &mut StageContext, _: &Mark| {
        prepare(stage);
        let keep = move |index: u64| index.checked_sub(first).is_some_and(|n| n % step as u64 == 0);
        Select { keep, stride: step }
    };
    let read_rows = reindexed((0, &input), move |stage, _| {
        prepare(stage);
        move |row| first + row * step as u64
    });
    let Some(read_rows) = read_rows.clone().filter(|_| !node.is_skipped_in_order) else {
        return machine(node, input, build).with_rows(read_rows);
    };
    let access = (input, read_rows.clone());
    let plan = Plan::new(node, move |stage, start| {
        let (input, read_rows) = access.clone();
        Ok(Opened::after_loading(stage, move |stage, whole| {
            if let (Err(damage), false) = (whole, input.node.cardinality().exact() == Some(0)) {
                // The error takes a position and no row, so a mended file is read from its start.
                stage.marker(start).0.leave(Mark::single(1, 0, 0, &()));
                return Err(damage);
            }
            let is_logged = stage.log.has_marks() || stage.log.holds_continuation();
            let direct = (!is_logged).then(|| stage.open_rows(&*read_rows, start));
            Ok(direct
                .and_then(Result::ok)
                .unwrap_or_else(|| open_machine(stage, &input, start, build)))
        }))
    });
    plan.with_rows(Some(read_rows))
}

/// Keeps items by their position alone.
pub(super) struct Select<F> {
    pub(super) keep: F,
    /// How many inputs are sure to be needed for each output.
    pub(super) stride: usize,
}

impl<T: Send + 'static, F: Fn(u64) -> bool + Send + 'static> Machine<T> for Select<F> {
    type Out = T;

    fn demand(&self, wanted: usize) -> usize {
        // What is dropped is alive for a moment too, so not much of it is taken at a time.
        ((wanted - 1).saturating_mul(self.stride).saturating_add(1)).min(wanted.max(256))
    }

    #[inline]
    fn accept(&mut self, index: u64, element: T, out: &mut Items<T>) {
        if (self.keep)(index) {
            out.push(Ok(element));
        }
    }

    /// Damage shifts every later position, so each reader must hear of it.
    fn reject(&mut self, index: u64, error: Error, out: &mut Items<T>) -> Result<()> {
        if (self.keep)(index) || error.kind() == ErrorKind::DamagedFile {
            out.push(Err(error));
        }
        Ok(())
    }

    fn keeps_place(&self, index: u64, error: &Error) -> bool {
        (self.keep)(index) || error.kind() != ErrorKind::DamagedFile
    }
}
