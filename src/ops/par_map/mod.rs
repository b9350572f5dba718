//! A map on blocking threads.

mod depth;
mod job;

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    task::{Context, Poll},
    time::Duration,
};

use self::{
    depth::Depth,
    job::{Job, Mapper, Results},
};
use crate::{
    Dataset, Parallel, Result,
    engine::{
        Allowance, Executor, Flow, Identity, Input, Items, Node, PerProcess, Plan, Polled, Pool,
        Role, Run, Side, lock, one_to_one, task,
    },
};

pub(crate) fn par_map<T: Send + 'static, U: Send + 'static, S: Send + 'static>(
    input: Dataset<T>,
    fallible: bool,
    parallel: Parallel,
    init: impl Fn() -> S + Send + Sync + 'static,
    map: impl Fn(&mut S, T) -> Result<U> + Send + Sync + 'static,
) -> Dataset<U> {
    let mapper = Mapper { idle: PerProcess::new(), init, map };
    let work: Work<T, U> = Arc::new(move |job| job.run(&mapper));
    input.then(|input| plan(input, fallible, parallel, work))
}

type Work<T, U> = Arc<dyn Fn(Job<T, U>) + Send + Sync>;

fn plan<T: Send + 'static, U: Send + 'static>(
    input: Plan<T>,
    fallible: bool,
    Parallel { count, unordered }: Parallel,
    work: Work<T, U>,
) -> Plan<U> {
    let node = Node::new(if fallible { "try_par_map" } else { "par_map" }, &[&input.node]);
    let node = node
        .seen_as(Identity::Map)
        .role(Role::Parallel)
        .fallible_if(fallible)
        .unordered_if(unordered);
    one_to_one(node, input, move |stage, wanted| {
        task::runtime()?;
        let resources = stage.exec.resources();
        let threads = count.unwrap_or(resources.thread_count());
        Ok(ParMap {
            input: wanted.open(stage)?,
            ending: None,
            work: work.clone(),
            pool: count.map_or_else(|| resources.pool().clone(), Pool::fixed),
            depth: Depth::new(threads, count.is_none()),
            allowance: Allowance::new::<U>(&stage.exec, stage.node.depth),
            cost: Arc::default(),
            unordered,
            awaited: VecDeque::new(),
            pending: 0,
            ready: VecDeque::new(),
            exec: stage.exec.clone(),
        })
    })
}

struct ParMap<T, U> {
    input: Input<T>,
    /// How the input ended, which is reported after the last result.
    ending: Option<Result<Flow>>,
    work: Work<T, U>,
    pool: Arc<Pool>,
    depth: Depth,
    allowance: Allowance,
    cost: Arc<Mutex<Option<Duration>>>,
    unordered: bool,
    /// Where results arrive, in order, with the number still to come. Unordered jobs share one place.
    awaited: VecDeque<(Arc<Results<U>>, usize)>,
    /// The sum of those numbers.
    pending: usize,
    ready: VecDeque<Result<U>>,
    exec: Executor,
}

impl<T: Send + 'static, U: Send + 'static> Run<U> for ParMap<T, U> {
    #[inline]
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<U>, max: usize) -> Polled {
        if self.ready.is_empty() {
            let latest = lock(&self.cost).take();
            latest.into_iter().for_each(|cost| self.depth.measure(cost, &self.pool));
            self.collect(cx)?;
            if !self.ready.is_empty() {
                self.depth.relieve(&self.pool);
            }
            let is_full = self.feed(cx, max);
            if self.ready.is_empty() {
                self.collect(cx)?;
            }
            self.exec.meter.counts.buffered.set(self.pending + self.ready.len());
            if self.ready.is_empty() {
                if is_full {
                    self.depth.starve();
                }
                let ending = self.ending.take_if(|_| self.pending == 0);
                return ending.map_or(Poll::Pending, Poll::Ready);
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
    /// Takes the results that are next in turn.
    fn collect(&mut self, cx: &mut Context<'_>) -> Result<()> {
        let Some((results, awaited)) = self.awaited.front_mut() else { return Ok(()) };
        results.collect(&mut self.ready, cx.waker())?;
        self.pending -= self.ready.len();
        *awaited -= self.ready.len();
        if *awaited == 0 {
            self.awaited.pop_front();
        }
        Ok(())
    }

    /// Queues input until the stage is full, and says whether it is. `leaving` ready results are
    /// about to go.
    fn feed(&mut self, cx: &mut Context<'_>, leaving: usize) -> bool {
        let mut is_waiting = false;
        while self.ending.is_none() && !is_waiting {
            let held = self.pending + self.ready.len().saturating_sub(leaving);
            let (capacity, size) = self.depth.sizes(self.allowance.update(held));
            self.exec.meter.note_capacity(capacity, self.depth.threads);
            if held + size > capacity {
                return true;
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
                self.submit(items);
            }
        }
        false
    }

    fn submit(&mut self, items: Items<T>) {
        let shared = self.unordered.then(|| self.awaited.pop_back()).flatten();
        let (results, awaited) = shared.unwrap_or_else(|| {
            (Results::new(items.len(), self.allowance.occupancy(Side::Results)), 0)
        });
        self.awaited.push_back((results.clone(), awaited + items.len()));
        self.pending += items.len();
        let mut counted = self.allowance.occupancy(Side::Inputs);
        counted.set(items.len());
        let job = Job {
            items,
            counted,
            pool: self.pool.clone(),
            results: Some(results),
            cost: self.cost.clone(),
        };
        let work = self.work.clone();
        // The job reports its own end, and stops when this stage has gone.
        self.exec.compute_on(&self.pool, async move { work(job) }).detach();
    }
}

impl<T, U> Drop for ParMap<T, U> {
    fn drop(&mut self) {
        self.awaited.iter().for_each(|(results, _)| results.abandon());
        if !Arc::ptr_eq(&self.pool, self.exec.resources().pool()) {
            self.pool.dismiss();
        }
    }
}
