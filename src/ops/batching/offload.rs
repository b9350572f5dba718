//! A one-to-one stage that does small copies in place and large ones on worker threads.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Context, Poll, ready},
};

use crate::{
    Result,
    engine::{
        Executor, Flow, Input, Items, Lease, Node, Opened, Plan, Polled, Run, Task, TaskQueue, task,
    },
};

/// A copy of fewer bytes takes little longer than handing it to another thread.
const LARGE: usize = 512 << 10;
/// An item of fewer bytes is not worth gathering with others, and a job not worth a thread.
const SMALL_ITEM: usize = 8 << 10;
const SMALL_JOB: usize = 64 << 10;

/// How far the stage reads past the item that is awaited, if the budget allows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    /// To the next, while a worker is busy with that one.
    Next,
    /// To a job for each thread. Items that are ready are gathered into jobs of `LARGE` bytes.
    Ahead,
}

/// `weigh` says about how many bytes `copy` will write.
pub(super) fn offload<T: Send + 'static, U: Send + 'static>(
    node: Node,
    input: Plan<T>,
    reach: Reach,
    weigh: impl Fn(&T) -> usize + Send + Sync + 'static,
    copy: impl Fn(T) -> Result<U> + Send + Sync + 'static,
) -> Plan<U> {
    let (weigh, copy) = (Arc::new(weigh), Arc::new(copy));
    // What is read ahead of a user's stream is lost to it if the pass stops early.
    let reach = if node.external { Reach::Next } else { reach };
    Plan::new(node.fallible_if(true), move |stage, start| {
        let offload = Offload {
            input: stage.input(&input, start),
            ending: None,
            reach,
            weigh: weigh.clone(),
            copy: copy.clone(),
            job: Vec::new(),
            weight: 0,
            last_weight: 0,
            copies: TaskQueue::ordered(),
            done: VecDeque::new(),
            exec: stage.exec.clone(),
        };
        Ok(Opened::at(start, offload))
    })
}

struct Offload<T, U> {
    input: Input<T>,
    ending: Option<Result<Flow>>,
    reach: Reach,
    weigh: Arc<dyn Fn(&T) -> usize + Send + Sync>,
    copy: Arc<dyn Fn(T) -> Result<U> + Send + Sync>,
    /// The items that have not been handed over, their weight, and that of the job before.
    job: Items<T>,
    weight: usize,
    last_weight: usize,
    copies: TaskQueue<(Items<U>, Option<Lease>)>,
    done: VecDeque<Result<U>>,
    exec: Executor,
}

impl<T: Send + 'static, U: Send + 'static> Run<U> for Offload<T, U> {
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<U>, max: usize) -> Polled {
        if self.done.is_empty() {
            // Workers get their next jobs before the consumer gets these results.
            while self.reach == Reach::Ahead && self.done.is_empty() && self.feed(cx).is_ready() {}
            if let Poll::Ready(Some(copied)) = self.copies.poll_next(cx) {
                self.done.extend(copied?.0);
            } else if self.done.is_empty() {
                if let Some(ending) = self.ending.take_if(|_| self.copies.len() == 0) {
                    return Poll::Ready(ending);
                }
                ready!(if self.reach == Reach::Next { self.feed(cx) } else { Poll::Pending });
            }
        }
        out.extend(self.done.drain(..max.min(self.done.len())));
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T: Send + 'static, U: Send + 'static> Offload<T, U> {
    /// Takes one item. It is pending if there is none, or no room.
    fn feed(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let (jobs, gathers) = (self.copies.len(), self.reach == Reach::Ahead);
        let most = if gathers { self.exec.resources().thread_count() } else { 1 };
        if self.ending.is_some()
            || (jobs > 0 && (jobs > most || !self.exec.has_room_for(self.last_weight)))
        {
            return Poll::Pending;
        }
        let is_due = match self.input.poll_forward(cx, &mut self.job, 1) {
            // While a worker is busy, the job can wait to be filled.
            Poll::Pending if jobs > 0 || self.job.is_empty() => return Poll::Pending,
            Poll::Pending => true,
            Poll::Ready(Ok(Flow::More)) => {
                let weight = self.job.last().and_then(|item| item.as_ref().ok());
                let weight = weight.map_or(0, &*self.weigh);
                self.weight = self.weight.saturating_add(weight);
                !gathers || weight < SMALL_ITEM || self.weight >= LARGE
            }
            Poll::Ready(ending) => {
                self.ending = Some(ending);
                !self.job.is_empty()
            }
        };
        if is_due {
            self.submit(if gathers { SMALL_JOB } else { LARGE });
        }
        Poll::Ready(())
    }

    fn submit(&mut self, least_for_worker: usize) {
        self.last_weight = std::mem::take(&mut self.weight);
        // Without a runtime there is no thread to keep free, and sizes should not decide whether a
        // pipeline works.
        if self.last_weight >= least_for_worker && task::runtime().is_ok() {
            let (job, copy) = (std::mem::take(&mut self.job), self.copy.clone());
            let lease = Some(self.exec.resources().lease(self.last_weight));
            let copies = job.into_iter().map(move |item| item.and_then(&*copy));
            return self.copies.push(self.exec.compute(async move { (copies.collect(), lease) }));
        }
        let copies = self.job.drain(..).map(|item| item.and_then(&*self.copy));
        match self.copies.len() {
            0 => self.done.extend(copies),
            _ => self.copies.push(Task::ready(Some((copies.collect(), None)))),
        }
    }
}
