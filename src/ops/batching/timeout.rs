//! Grouping that gives up waiting for a full batch.

use std::{
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::time::{Instant, sleep_until};

use super::group::Grouper;
use crate::{
    Result,
    engine::{Flow, Input, Items, Machine, Node, Opened, Plan, Polled, Run, Task, task},
};

pub(super) fn timed<T, B, F>(
    node: Node,
    input: Plan<T>,
    timeout: Duration,
    new: impl Fn() -> Grouper<T, F> + Send + Sync + 'static,
) -> Plan<B>
where
    T: Send + 'static,
    B: Send + 'static,
    F: Fn(Vec<T>) -> Result<B> + Send + 'static,
{
    // The timer can fail with its runtime.
    Plan::new(node.fallible_if(true), move |stage, _| {
        let (input, grouper) = (stage.input(&input, 0), new());
        let run = Timed { input, grouper, taken: Vec::new(), timeout, deadline: None, timer: None };
        Ok(Opened::at(0, run))
    })
}

struct Timed<T, F> {
    input: Input<T>,
    grouper: Grouper<T, F>,
    taken: Items<T>,
    timeout: Duration,
    /// `None` while nothing is held, or if the timeout is too long for the clock.
    deadline: Option<Instant>,
    /// A task, because a bare `Sleep` panics once its runtime is gone.
    timer: Option<Task<()>>,
}

impl<T, B, F> Run<B> for Timed<T, F>
where
    T: Send + 'static,
    B: Send + 'static,
    F: Fn(Vec<T>) -> Result<B> + Send + 'static,
{
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<B>, max: usize) -> Polled {
        let (first, oldest) = (self.input.position(), self.grouper.group.oldest());
        // Any input may be an error, which is an output, so no more are read than there is room for.
        let demand = self.grouper.demand(1).min(max);
        match self.input.poll_fill(cx, &mut self.taken, demand)? {
            Poll::Ready(0) => {
                return Poll::Ready(Ok(self.grouper.finish(first, out)));
            }
            Poll::Ready(_) => {
                for (index, item) in (first..).zip(self.taken.drain(..)) {
                    match item {
                        Ok(item) => self.grouper.accept(index, item, out),
                        Err(error) => out.push(Err(error)),
                    }
                }
            }
            Poll::Pending => {
                ready!(self.poll_deadline(cx))?;
                self.grouper.flush(out);
            }
        }
        let now_oldest = self.grouper.group.oldest();
        if now_oldest != oldest {
            self.deadline = now_oldest.and_then(|_| Instant::now().checked_add(self.timeout));
            self.timer = None;
        }
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T, F> Timed<T, F> {
    fn poll_deadline(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        match self.deadline {
            None => Poll::Pending,
            Some(deadline) if deadline <= Instant::now() => Poll::Ready(Ok(())),
            Some(deadline) => {
                let start = || task::spawn(async move { sleep_until(deadline).await });
                Pin::new(self.timer.get_or_insert_with(start)).poll(cx)
            }
        }
    }
}
