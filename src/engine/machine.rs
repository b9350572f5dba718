//! Stages that turn one input into another number of outputs, written without any polling.

use std::{
    collections::VecDeque,
    task::{Context as TaskContext, Poll, ready},
};

use super::{
    Context, Flow, Input, Items, Mark, Marker, Node, Opened, Plan, Polled, Run, disagreement,
};
use crate::{Error, Result, error::Replay};

/// The logic of such a stage. `index` is always a position in its input.
pub(crate) trait Machine<T>: Send + 'static {
    type Out: Send + 'static;

    /// Whether errors keep their place exactly as good elements do.
    const ALIGNS_ERRORS: bool = false;

    /// Whether polls are rare enough to leave a mark at each.
    const MARKS_ALWAYS: bool = false;

    /// How many inputs to take for `wanted` outputs without reading too far. 0 ends the stage.
    fn demand(&self, wanted: usize) -> usize;

    fn accept(&mut self, index: u64, item: T, out: &mut Items<Self::Out>);

    /// Takes a bad element or a damaged file. An error returned ends the pass.
    fn reject(&mut self, _index: u64, error: Error, out: &mut Items<Self::Out>) -> Result<()> {
        out.push(Err(error));
        Ok(())
    }

    /// Called once at the end of the input, which had `len` items.
    fn finish(&mut self, _len: u64, _out: &mut Items<Self::Out>) -> Result<()> {
        Ok(())
    }

    /// How to get back to the present state, in which `read` inputs have been taken. A machine
    /// that never says replays its pass on a resume.
    fn restart(&self, read: u64) -> Option<Restart>;
}

/// A new machine is built from `state` and fed the inputs from `from` up to the present again.
/// What it yields meanwhile is dropped.
pub(crate) struct Restart {
    pub(crate) from: u64,
    pub(crate) state: Vec<u64>,
}

impl Restart {
    pub(crate) fn from(from: u64) -> Option<Self> {
        Some(Self { from, state: Vec::new() })
    }
}

/// A stage that runs the machine that `build` makes from a mark.
pub(crate) fn machine<T: Send + 'static, M: Machine<T>>(
    node: Node,
    input: Plan<T>,
    build: impl Fn(&mut Context, &Mark) -> Result<M> + Send + Sync + 'static,
) -> Plan<M::Out> {
    Plan::new(node, move |cx, start| {
        let (marker, mark) = cx.marker(start);
        // `build` may change the context in which the input opens.
        let mut cx = cx.clone();
        let machine = build(&mut cx, &mark)?;
        let held = mark.input(0);
        let driver = Driver {
            machine,
            input: cx.input(&input, held.from),
            marker,
            refeed_to: held.read,
            made: mark.at,
            taken: Vec::new(),
            surplus: VecDeque::new(),
            ending: None,
        };
        Ok(Opened::at(mark.at, driver))
    })
}

struct Driver<T, M: Machine<T>> {
    machine: M,
    input: Input<T>,
    marker: Marker,
    refeed_to: u64,
    /// The number of outputs so far, `surplus` included.
    made: u64,
    taken: Items<T>,
    surplus: VecDeque<Result<M::Out>>,
    ending: Option<Result<Flow>>,
}

impl<T: Send, M: Machine<T>> Run<M::Out> for Driver<T, M> {
    fn poll_fill(
        &mut self,
        cx: &mut TaskContext<'_>,
        out: &mut Items<M::Out>,
        max: usize,
    ) -> Polled {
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
    fn poll_step(
        &mut self,
        cx: &mut TaskContext<'_>,
        out: &mut Items<M::Out>,
        max: usize,
    ) -> Polled {
        let (first, base) = (self.input.position(), out.len());
        let refeeding = first < self.refeed_to;
        let check = self.marker.check.as_ref().map(|mark| (mark.at, mark.input(0).read));
        let stop =
            if refeeding { self.refeed_to } else { check.map_or(u64::MAX, |(_, read)| read) };
        let room = usize::try_from(stop.saturating_sub(first).max(1)).unwrap_or(usize::MAX);
        let count = match self.machine.demand(max).min(room).min(1 << 16) {
            0 => 0,
            demand => ready!(self.input.poll_fill(cx, &mut self.taken, demand))?,
        };
        if count == 0 {
            if refeeding || check.is_some() {
                return Poll::Ready(Err(disagreement("its input ended early")));
            }
            return Poll::Ready(self.machine.finish(first, out).map(|()| Flow::End));
        }

        for (index, item) in (first..).zip(self.taken.drain(..)) {
            let error = match item {
                Ok(item) => {
                    self.machine.accept(index, item, out);
                    continue;
                }
                Err(error) => error,
            };
            let replaying =
                refeeding || self.made + ((out.len() - base) as u64) < self.marker.horizon;
            let rejected = if replaying && !M::ALIGNS_ERRORS && error.replay() != Replay::Consistent
            {
                Err(disagreement("an element that was good has failed").with_source(error))
            } else {
                self.machine.reject(index, error, out)
            };
            if let Err(error) = rejected {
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
        if let Some((at, _)) = check.filter(|&(_, expected)| read >= expected) {
            self.marker.check = None;
            if at != self.made {
                out.truncate(base);
                let what = format!("{read} inputs gave {} elements, not {at}", self.made);
                return Poll::Ready(Err(disagreement(&what)));
            }
        }
        if (if M::MARKS_ALWAYS { out.len() > base } else { self.marker.is_due() })
            && let Some(Restart { from, state }) = self.machine.restart(read)
        {
            self.marker.leave(Mark::single(self.made, from, read, state));
        }
        Poll::Ready(Ok(Flow::More))
    }
}
