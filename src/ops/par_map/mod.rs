//! A map on blocking threads.

mod tray;
mod window;

use std::{
    collections::VecDeque,
    panic::resume_unwind,
    sync::{Arc, Mutex},
    task::{Context as TaskContext, Poll},
};

use self::{
    tray::{Chunk, Failure, Mapper, Tray},
    window::Window,
};
use crate::{
    Dataset, Parallel, Result,
    engine::{
        Flow, Input, Items, Meter, Node, Opened, Plan, Polled, Role, Run, ThreadTuner, Usage,
        Workers, cores, lock, task,
    },
};

/// The stage can fail if its name starts with `try_`.
pub(crate) fn par_map<T: Send + 'static, U: Send + 'static, S: Send + 'static>(
    input: Dataset<T>,
    name: &'static str,
    parallel: Parallel,
    init: impl Fn() -> S + Send + Sync + 'static,
    map: impl Fn(&mut S, T) -> Result<U> + Send + Sync + 'static,
) -> Dataset<U> {
    let mapper = Mapper { idle: Mutex::default(), init, map };
    let work: Work<T, U> = Arc::new(move |chunk| chunk.run(&mapper));
    input.then(|input| plan(input, name, parallel, work))
}

type Work<T, U> = Arc<dyn Fn(Chunk<T, U>) + Send + Sync>;

fn plan<T: Send + 'static, U: Send + 'static>(
    input: Plan<T>,
    name: &'static str,
    Parallel { count, unordered }: Parallel,
    work: Work<T, U>,
) -> Plan<U> {
    let node = Node::new(name, &[&input.node]).role(Role::Parallel);
    Plan::new(
        node.fallible_if(name.starts_with("try_")).unordered_if(unordered),
        move |cx, start| {
            task::runtime()?;
            let threads = count.unwrap_or_else(cores);
            let map = ParMap {
                input: cx.input(&input, start),
                ending: None,
                work: work.clone(),
                workers: Workers::new(threads, cx.meter.clone()),
                window: Window::new(threads),
                tuner: count.is_none().then(|| ThreadTuner::new(cx)),
                usage: Arc::default(),
                unordered,
                trays: VecDeque::new(),
                pending: 0,
                ready: VecDeque::new(),
                meter: cx.meter.clone(),
            };
            Ok(Opened::at(start, map))
        },
    )
}

struct ParMap<T, U> {
    input: Input<T>,
    /// How the input ended, which is reported after the last result.
    ending: Option<Result<Flow>>,
    work: Work<T, U>,
    workers: Workers,
    window: Window,
    tuner: Option<ThreadTuner>,
    usage: Arc<Mutex<Usage>>,
    /// All chunks then share one tray.
    unordered: bool,
    /// Each tray in order, with the number of results still to come from it.
    trays: VecDeque<(Arc<Tray<U>>, usize)>,
    /// The sum of those numbers.
    pending: usize,
    ready: VecDeque<Result<U>>,
    meter: Arc<Meter>,
}

impl<T: Send + 'static, U: Send + 'static> Run<U> for ParMap<T, U> {
    #[inline]
    fn poll_fill(&mut self, cx: &mut TaskContext<'_>, out: &mut Items<U>, max: usize) -> Polled {
        if self.ready.is_empty() {
            self.tune();
            self.collect(cx)?;
            let is_full = self.feed(cx, max)?;
            if self.ready.is_empty() {
                self.collect(cx)?;
            }
            self.meter.counts.buffered.set(self.pending + self.ready.len());
            if self.ready.is_empty() {
                if is_full {
                    self.window.starve();
                }
                return self
                    .ending
                    .take_if(|_| self.pending == 0)
                    .map_or(Poll::Pending, Poll::Ready);
            }
        }
        match max {
            1 => out.extend(self.ready.pop_front()),
            _ => out.extend(self.ready.drain(..max.min(self.ready.len()))),
        }
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T: Send + 'static, U: Send + 'static> ParMap<T, U> {
    fn tune(&mut self) {
        let usage = std::mem::take(&mut *lock(&self.usage));
        if usage.elements == 0 {
            return;
        }
        self.window.measure(usage);
        if let Some(tuner) = &mut self.tuner {
            let threads = tuner.update(self.window.threads, usage);
            if threads != self.window.threads {
                self.window.threads = threads;
                self.workers.set_limit(threads);
            }
        }
        self.meter.counts.capacity.set(self.window.size());
    }

    /// Takes what the first tray has.
    fn collect(&mut self, cx: &mut TaskContext<'_>) -> Result<()> {
        let Some((tray, awaited)) = self.trays.front_mut() else { return Ok(()) };
        match tray.collect(&mut self.ready, cx.waker()) {
            Some(Failure::Panic(payload)) => resume_unwind(payload),
            Some(Failure::Dropped) => return Err(task::shut_down()),
            None => {}
        }
        self.pending -= self.ready.len();
        *awaited -= self.ready.len();
        if *awaited == 0 {
            self.trays.pop_front();
        }
        Ok(())
    }

    /// Queues input until the window is full, and says whether it is. `leaving` ready results are
    /// about to go.
    fn feed(&mut self, cx: &mut TaskContext<'_>, leaving: usize) -> Result<bool> {
        let size = self.window.chunk();
        let mut is_waiting = false;
        while self.ending.is_none() && !is_waiting {
            if self.pending + self.ready.len().saturating_sub(leaving) + size > self.window.size() {
                return Ok(true);
            }
            let mut items = Vec::with_capacity(size);
            while items.len() < size && self.ending.is_none() && !is_waiting {
                let room = size - items.len();
                match self.input.poll_forward(cx, &mut items, room) {
                    Poll::Pending => is_waiting = true,
                    Poll::Ready(Ok(Flow::More)) => {}
                    Poll::Ready(ending) => self.ending = Some(ending),
                }
            }
            if !items.is_empty() {
                self.submit(items)?;
            }
        }
        Ok(false)
    }

    fn submit(&mut self, items: Items<T>) -> Result<()> {
        if !self.unordered || self.trays.is_empty() {
            self.trays.push_back((Tray::new(items.len()), 0));
        }
        self.pending += items.len();
        let tray = self.trays.back_mut().map(|(tray, awaited)| {
            *awaited += items.len();
            tray.clone()
        });
        let (usage, is_tuned) = (self.usage.clone(), self.tuner.is_some());
        let (work, chunk) = (self.work.clone(), Chunk { items, tray, usage, is_tuned });
        self.workers.submit(move || work(chunk))
    }
}

impl<T, U> Drop for ParMap<T, U> {
    fn drop(&mut self) {
        self.trays.iter().for_each(|(tray, _)| tray.abandon());
    }
}
