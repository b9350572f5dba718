//! A one-to-one stage that does small copies in place and large ones on worker threads.

use std::{
    collections::VecDeque,
    pin::Pin,
    sync::Arc,
    task::{Context as TaskContext, Poll, ready},
    time::Instant,
};

use crate::{
    Result,
    engine::{
        Flow, Input, Items, Meter, Node, Opened, Plan, Polled, Run,
        task::{self, Task},
    },
};

/// A copy of fewer bytes takes little longer than handing it to another thread.
const LARGE: usize = 512 << 10;

/// How many items the stage holds at most: the one that is awaited, and the next.
const DEPTH: usize = 2;

/// `weigh` says about how many bytes `copy` will write.
pub(super) fn offload<T: Send + 'static, U: Send + 'static>(
    name: &'static str,
    params: String,
    input: Plan<T>,
    weigh: impl Fn(&T) -> usize + Send + Sync + 'static,
    copy: impl Fn(T) -> Result<U> + Send + Sync + 'static,
) -> Plan<U> {
    let node = Node::new(name, &[&input.node]).params(params).fallible_if(true);
    let (weigh, copy) = (Arc::new(weigh), Arc::new(copy));
    Plan::new(node, move |cx, start| {
        let run = Offload {
            input: cx.input(&input, start),
            weigh: weigh.clone(),
            copy: copy.clone(),
            meter: cx.meter.clone(),
            taken: Vec::new(),
            queue: VecDeque::new(),
            ending: None,
        };
        Ok(Opened::at(start, run))
    })
}

struct Offload<T, U> {
    input: Input<T>,
    weigh: Arc<dyn Fn(&T) -> usize + Send + Sync>,
    copy: Arc<dyn Fn(T) -> Result<U> + Send + Sync>,
    meter: Arc<Meter>,
    taken: Items<T>,
    queue: VecDeque<Slot<U>>,
    ending: Option<Result<Flow>>,
}

enum Slot<U> {
    Done(Result<U>),
    Running(Task<Result<U>>),
}

impl<T: Send + 'static, U: Send + 'static> Run<U> for Offload<T, U> {
    fn poll_fill(&mut self, cx: &mut TaskContext<'_>, out: &mut Items<U>, _max: usize) -> Polled {
        if self.deliver(cx, out)? {
            return Poll::Ready(Ok(Flow::More));
        }
        if let Some(ending) = self.ending.take_if(|_| self.queue.is_empty()) {
            return Poll::Ready(ending);
        }
        if self.ending.is_some() || self.queue.len() == DEPTH {
            return Poll::Pending;
        }
        // This reads ahead only while a worker is busy.
        let read = ready!(self.input.poll_fill(cx, &mut self.taken, 1));
        match self.taken.pop().map(|item| self.start(item)) {
            Some(Slot::Done(item)) if self.queue.is_empty() => out.push(item),
            Some(slot) => self.queue.push_back(slot),
            None => self.ending = Some(read.map(|_| Flow::End)),
        }
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T: Send + 'static, U: Send + 'static> Offload<T, U> {
    /// Yields the oldest item if it is ready, and returns whether it was.
    fn deliver(&mut self, cx: &mut TaskContext<'_>, out: &mut Items<U>) -> Result<bool> {
        match self.queue.pop_front() {
            None => return Ok(false),
            Some(Slot::Done(item)) => out.push(item),
            Some(Slot::Running(mut task)) => match Pin::new(&mut task).poll(cx) {
                Poll::Ready(item) => out.push(item?),
                Poll::Pending => {
                    self.queue.push_front(Slot::Running(task));
                    return Ok(false);
                }
            },
        }
        Ok(true)
    }

    fn start(&self, item: Result<T>) -> Slot<U> {
        match item {
            // Without a runtime there is no thread to keep free, and sizes should not decide
            // whether a pipeline works.
            Ok(item) if (self.weigh)(&item) >= LARGE && task::runtime().is_ok() => {
                let (copy, meter) = (self.copy.clone(), self.meter.clone());
                Slot::Running(task::blocking(move || {
                    let _span = tracing::trace_span!("work", stage = meter.name).entered();
                    let started = Instant::now();
                    let copied = copy(item);
                    meter.counts.working.add_time(started.elapsed());
                    copied
                }))
            }
            item => Slot::Done(item.and_then(&*self.copy)),
        }
    }
}
