//! A map whose futures run as tasks.

use std::{
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
    time::Duration,
};

use futures::{FutureExt, stream::FuturesUnordered};
use pin_project::pin_project;
use tokio::{sync::Semaphore, task::unconstrained, time::Instant};

use crate::{
    BoxError, Dataset, Error, Parallel, Result,
    engine::{
        Allowance, Executor, Flow, Identity, Input, Items, Node, Occupancy, Plan, Polled, Role,
        Run, Side, TaskQueue, one_to_one, task,
    },
};

pub(crate) fn map_async<T, U, E, F>(
    input: Dataset<T>,
    parallel: Parallel,
    f: impl Fn(T) -> F + Send + Sync + 'static,
) -> Dataset<U>
where
    T: Send + 'static,
    U: Send + 'static,
    E: Into<BoxError>,
    F: Future<Output = Result<U, E>> + Send + 'static,
{
    input.then(|input| {
        let node = Node::new("map_async", &[&input.node]).seen_as(Identity::Map);
        let node = node.advice("raise its parallelism, or pass `Auto`");
        in_tasks(node, input, parallel, move |element| UserFuture(f(element)))
    })
}

/// A stage that awaits `map` of each element in a task of its own.
pub(super) fn in_tasks<T, U, F>(
    node: Node,
    input: Plan<T>,
    Parallel { count, unordered }: Parallel,
    map: impl Fn(T) -> F + Send + Sync + 'static,
) -> Plan<U>
where
    T: Send + 'static,
    U: Send + 'static,
    F: Future<Output = Result<U>> + Send + 'static,
{
    let map: Map<T, F> = Arc::new(map);
    let node = node.role(Role::Parallel).fallible_if(true).unordered_if(unordered);
    one_to_one(node, input, move |stage, wanted| {
        task::runtime()?;
        let limit = count.unwrap_or(TaskTuner::FIRST).min(Semaphore::MAX_PERMITS);
        Ok(MapAsync {
            input: wanted.open(stage)?,
            taken: Vec::new(),
            ending: None,
            map: map.clone(),
            limit,
            permits: Arc::new(Semaphore::new(limit)),
            tuner: count.is_none().then(TaskTuner::default),
            tasks: match unordered {
                true => TaskQueue::Unordered(FuturesUnordered::new()),
                false => TaskQueue::ordered(),
            },
            allowance: Allowance::new::<U>(&stage.exec, stage.node.depth),
            exec: stage.exec.clone(),
        })
    })
}

/// A caller's future, whose error becomes a bad element. It lives inside its task's allocation.
#[pin_project]
pub(super) struct UserFuture<F>(#[pin] pub(super) F);

impl<U, E: Into<BoxError>, F: Future<Output = Result<U, E>>> Future for UserFuture<F> {
    type Output = Result<U>;

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Result<U>> {
        Poll::Ready(ready!(self.project().0.poll(cx)).map_err(Error::from_user))
    }
}

type Map<T, F> = Arc<dyn Fn(T) -> F + Send + Sync>;

struct Finished<U> {
    result: Result<U>,
    latency: Duration,
    _counted: Occupancy,
}

struct MapAsync<T, U, F> {
    input: Input<T>,
    taken: Items<T>,
    /// How the input ended, which is reported after the last result.
    ending: Option<Result<Flow>>,
    map: Map<T, F>,
    limit: usize,
    /// There are more tasks than permits, so that one slow future does not idle the others' places.
    permits: Arc<Semaphore>,
    tuner: Option<TaskTuner>,
    tasks: TaskQueue<Finished<U>>,
    allowance: Allowance,
    exec: Executor,
}

impl<T, U, F> Run<U> for MapAsync<T, U, F>
where
    T: Send + 'static,
    U: Send + 'static,
    F: Future<Output = Result<U>> + Send + 'static,
{
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<U>, _: usize) -> Polled {
        self.feed(cx);
        self.exec.meter.counts.buffered.set(self.tasks.len());
        match self.tasks.poll_next(cx) {
            Poll::Ready(Some(finished)) => {
                let Finished { result, latency, .. } = finished?;
                out.push(result);
                self.exec.meter.counts.working.add_time(latency);
                self.tune(latency);
                Poll::Ready(Ok(Flow::More))
            }
            Poll::Ready(None) => self.ending.take().map_or(Poll::Pending, Poll::Ready),
            Poll::Pending => {
                if let Some(tuner) = self.tuner.as_mut().filter(|_| self.tasks.len() >= self.limit)
                {
                    tuner.starve();
                }
                Poll::Pending
            }
        }
    }
}

impl<T, U, F> MapAsync<T, U, F>
where
    T: Send + 'static,
    U: Send + 'static,
    F: Future<Output = Result<U>> + Send + 'static,
{
    fn feed(&mut self, cx: &mut Context<'_>) {
        while self.ending.is_none()
            && let room @ 1.. = self.room().min(self.tasks.len().clamp(1, 64))
        {
            match self.input.poll_forward(cx, &mut self.taken, room) {
                Poll::Pending => return,
                Poll::Ready(Ok(Flow::More)) => {}
                Poll::Ready(ending) => self.ending = Some(ending),
            }
            for item in self.taken.drain(..) {
                // Joining the queue here, and not in the task, makes futures start in order.
                let mut turn = Box::pin(unconstrained(self.permits.clone().acquire_owned()));
                let permit = turn.as_mut().now_or_never();
                let map = self.map.clone();
                let [mut taken, mut made] =
                    [Side::Inputs, Side::Results].map(|side| self.allowance.occupancy(side));
                taken.set(1);
                self.tasks.push(self.exec.spawn(async move {
                    let _permit = match permit {
                        Some(permit) => permit,
                        None => turn.await,
                    };
                    let started = Instant::now();
                    let result = async move { map(item?).await }.await;
                    drop(taken);
                    made.set(1);
                    Finished { result, latency: started.elapsed(), _counted: made }
                }));
            }
        }
    }

    /// How many more elements the stage may take.
    fn room(&mut self) -> usize {
        let (held, affordable) = (self.tasks.len(), self.allowance.update(self.tasks.len()));
        let capacity = (self.limit * 2).min(self.tuner.as_ref().map_or(usize::MAX, |_| affordable));
        self.exec.meter.note_capacity(capacity, self.limit);
        capacity.saturating_sub(held)
    }

    fn tune(&mut self, latency: Duration) {
        let Some(tuner) = &mut self.tuner else { return };
        let wanted = tuner.update(self.limit, latency);
        if wanted > self.limit {
            self.permits.add_permits(wanted - self.limit);
            self.limit = wanted;
        } else {
            self.limit -= self.permits.forget_permits(self.limit - wanted);
        }
    }
}

/// Chooses the number of futures of an async map.
#[derive(Default)]
struct TaskTuner {
    finished: u32,
    latency: Duration,
    /// The mean latency when nothing queues. It drifts up, to follow work that has become slower.
    unloaded: Option<Duration>,
    starved: bool,
}

impl TaskTuner {
    const FIRST: usize = 8;
    const MOST: usize = 256;

    /// Notes that the consumer waited although every place was taken.
    fn starve(&mut self) {
        self.starved = true;
    }

    /// Takes the latency of one future, and returns the number of futures to run.
    fn update(&mut self, futures: usize, latency: Duration) -> usize {
        self.finished += 1;
        self.latency += latency;
        if (self.finished as usize) < futures {
            return futures;
        }
        let mean = self.latency / self.finished;
        let unloaded = self.unloaded.map_or(mean, |unloaded| mean.min(unloaded.mul_f64(1.25)));
        let starved = self.starved;
        *self = Self { unloaded: Some(unloaded), ..Self::default() };
        match starved {
            true if mean <= unloaded * 2 => (futures * 2).min(Self::MOST),
            true => futures,
            false => (futures - futures / 8).max(Self::FIRST),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn futures_grow_only_for_a_waiting_consumer() {
        let run = |starved| {
            let (mut tuner, mut futures) = (TaskTuner::default(), TaskTuner::FIRST);
            for _ in 0..2000 {
                tuner.starved = starved;
                futures = tuner.update(futures, Duration::from_millis(5));
            }
            futures
        };
        assert_eq!((run(false), run(true)), (8, 256));
    }
}
