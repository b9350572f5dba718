//! Stages that turn one input into another number of outputs, written without any polling.

use std::{
    collections::VecDeque,
    task::{Context, Poll, ready},
};

use super::{Input, Opened, Plan, StageContext};
use crate::{
    Error, Result,
    engine::{Flow, Items, Mark, Marker, Node, Polled, Run, Words, disagreement},
};

/// The logic of such a stage. `index` is always a position in its input.
pub(crate) trait Machine<T>: Send + 'static {
    type Out: Send + 'static;

    /// Whether polls are rare enough to leave a mark at each.
    const MARKS_ALWAYS: bool = false;

    /// Whether it can restart at only a few places. Once a mark is due, it is then asked after each input.
    const RESTARTS_RARELY: bool = false;

    /// How many inputs to take for `wanted` outputs without reading too far. 0 ends the stage.
    fn demand(&self, wanted: usize) -> usize {
        wanted
    }

    fn accept(&mut self, index: u64, item: T, out: &mut Items<Self::Out>);

    /// Takes a bad element or a damaged file. An error returned ends the pass.
    fn reject(&mut self, _index: u64, error: Error, out: &mut Items<Self::Out>) -> Result<()> {
        out.push(Err(error));
        Ok(())
    }

    /// Whether a new failure, in the sense of `replay`, leaves every later output where a good element would.
    fn keeps_place(&self, _index: u64, _error: &Error) -> bool {
        false
    }

    /// Called while the input keeps the stage waiting.
    fn poll_idle(
        &mut self,
        _cx: &mut Context<'_>,
        _out: &mut Items<Self::Out>,
    ) -> Poll<Result<()>> {
        Poll::Pending
    }

    /// Called at the end of the input, which had `len` items, and again while it returns `More`.
    fn finish(&mut self, _len: u64, _out: &mut Items<Self::Out>) -> Flow {
        Flow::End
    }

    /// How to get back to the present state, in which `read` inputs have been taken. A machine
    /// that never says replays its pass on a resume.
    fn restart(&self, read: u64) -> Option<Restart<impl Words>> {
        Some(Restart { from: read, state: () })
    }
}

/// A new machine is built from `state` and fed the inputs from `from` up to the present again.
/// What it yields meanwhile is dropped.
pub(crate) struct Restart<S> {
    pub(crate) from: u64,
    pub(crate) state: S,
}

/// A stage that runs the machine that `build` makes from a mark. `build` may change the context in
/// which the input opens.
pub(crate) fn machine<T: Send + 'static, M: Machine<T>>(
    node: Node,
    input: Plan<T>,
    build: impl Fn(&mut StageContext, &Mark) -> M + Send + Sync + 'static,
) -> Plan<M::Out> {
    Plan::new(node, move |stage, start| Ok(open_machine(stage, &input, start, &build)))
}

pub(crate) fn open_machine<T: Send + 'static, M: Machine<T>>(
    stage: &StageContext,
    input: &Plan<T>,
    start: u64,
    build: impl FnOnce(&mut StageContext, &Mark) -> M,
) -> Opened<M::Out> {
    let ((marker, mark), mut stage) = (stage.marker(start), stage.clone());
    let driver = Driver {
        machine: build(&mut stage, &mark),
        input: stage.input(input, mark.input(0).from),
        marker,
        keeps_step: stage.node.keeps_step,
        refeed_to: mark.input(0).read,
        made: mark.at,
        taken: Vec::new(),
        surplus: VecDeque::new(),
        ending: None,
        owes_mark: false,
    };
    Opened::at(mark.at, driver)
}

struct Driver<T, M: Machine<T>> {
    machine: M,
    input: Input<T>,
    marker: Marker,
    keeps_step: bool,
    refeed_to: u64,
    /// The number of outputs so far, `surplus` included.
    made: u64,
    taken: Items<T>,
    surplus: VecDeque<Result<M::Out>>,
    ending: Option<Result<Flow>>,
    owes_mark: bool,
}

impl<T: Send, M: Machine<T>> Run<M::Out> for Driver<T, M> {
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<M::Out>, max: usize) -> Polled {
        if !self.surplus.is_empty() {
            out.extend(self.surplus.drain(..max.min(self.surplus.len())));
        } else if let Some(ending) = self.ending.take() {
            return Poll::Ready(ending);
        } else {
            let base = out.len();
            let flow = ready!(self.poll_step(cx, out, max));
            if !matches!(flow, Ok(Flow::More)) {
                self.ending = Some(flow);
            }
            if out.len() - base > max {
                self.surplus.extend(out.drain(base + max..));
            }
        }
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T, M: Machine<T>> Driver<T, M> {
    #[inline]
    fn poll_step(&mut self, cx: &mut Context<'_>, out: &mut Items<M::Out>, max: usize) -> Polled {
        let (first, base) = (self.input.position(), out.len());
        let refeeding = first < self.refeed_to;
        let check = self.marker.expected().map(|mark| mark.input(0).read);
        let stop = if refeeding { self.refeed_to } else { check.unwrap_or(u64::MAX) };
        let room = usize::try_from(stop.saturating_sub(first).max(1)).unwrap_or(usize::MAX);
        let count = match self.machine.demand(max).min(room).min(1 << 16) {
            0 => 0,
            demand => match self.input.poll_fill(cx, &mut self.taken, demand)? {
                Poll::Ready(count) => count,
                Poll::Pending => return self.machine.poll_idle(cx, out).map_ok(|()| Flow::More),
            },
        };
        if count == 0 {
            if refeeding || check.is_some() {
                return Poll::Ready(Err(disagreement("its input ended early")));
            }
            return Poll::Ready(Ok(self.machine.finish(first, out)));
        }

        let mut owed = None;
        for (index, item) in (first..).zip(self.taken.drain(..)) {
            let error = match item {
                Ok(item) => {
                    self.machine.accept(index, item, out);
                    if M::RESTARTS_RARELY && self.owes_mark {
                        let made = self.made + (out.len() - base) as u64;
                        owed = mark_of(&self.machine, made, index + 1);
                        self.owes_mark = owed.is_none();
                    }
                    continue;
                }
                Err(error) if self.machine.keeps_place(index, &error) => Ok(error),
                Err(error) => {
                    self.marker.admit(self.made + (out.len() - base) as u64, (0, index), error)
                }
            };
            if let Err(error) = error.and_then(|error| self.machine.reject(index, error, out)) {
                out.truncate(if refeeding { base } else { out.len() });
                return Poll::Ready(Err(error));
            }
        }
        if refeeding {
            out.truncate(base);
            return Poll::Ready(Ok(Flow::More));
        }

        self.made += (out.len() - base) as u64;
        let read = first + count as u64;
        let agrees = |mark: &Mark| (read >= mark.input(0).read).then_some(mark.at == self.made);
        (self.marker.check("the same inputs gave another number of elements", agrees))
            .inspect_err(|_| out.truncate(base))?;
        let is_due = if M::MARKS_ALWAYS { out.len() > base } else { self.marker.is_due() };
        if M::RESTARTS_RARELY {
            self.owes_mark |= is_due;
        } else if is_due || (self.keeps_step && out.len() - base != count) {
            owed = mark_of(&self.machine, self.made, read);
        }
        if let Some(mark) = owed {
            self.marker.leave(mark);
        }
        Poll::Ready(Ok(Flow::More))
    }
}

fn mark_of<T>(machine: &impl Machine<T>, made: u64, read: u64) -> Option<Mark> {
    machine.restart(read).map(|Restart { from, state }| Mark::single(made, from, read, &state))
}
