//! A map whose futures run as tasks.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Context as TaskContext, Poll, ready},
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::{sync::Semaphore, task::unconstrained, time::Instant};

use crate::{
    BoxError, Dataset, Error, Parallel, Result,
    engine::{
        Flow, Input, Items, Meter, Node, Opened, Plan, Polled, Role, Run, TaskTuner,
        task::{self, Task},
    },
};

pub(crate) fn map_async<T, U, E, F>(
    input: Dataset<T>,
    Parallel { count, unordered }: Parallel,
    f: impl Fn(T) -> F + Send + Sync + 'static,
) -> Dataset<U>
where
    T: Send + 'static,
    U: Send + 'static,
    E: Into<BoxError>,
    F: Future<Output = Result<U, E>> + Send + 'static,
{
    let map: Map<T, U> =
        Arc::new(move |element| f(element).map(|result| result.map_err(Error::from_user)).boxed());
    input.then(|input| {
        let node = Node::new("map_async", &[&input.node]).role(Role::Parallel);
        Plan::new(node.fallible_if(true).unordered_if(unordered), move |cx, start| {
            task::runtime()?;
            let limit = count.unwrap_or(TaskTuner::FIRST).min(Semaphore::MAX_PERMITS);
            cx.meter.counts.parallelism.set(limit);
            cx.meter.counts.capacity.set(limit * 2);
            let map = MapAsync {
                input: cx.input(&input, start),
                taken: Vec::new(),
                ending: None,
                map: map.clone(),
                limit,
                permits: Arc::new(Semaphore::new(limit)),
                tuner: count.is_none().then(TaskTuner::default),
                tasks: match unordered {
                    true => Tasks::Unordered(FuturesUnordered::new()),
                    false => Tasks::Ordered(VecDeque::new()),
                },
                meter: cx.meter.clone(),
            };
            Ok(Opened::at(start, map))
        })
    })
}

type Map<T, U> = Arc<dyn Fn(T) -> BoxFuture<'static, Result<U>> + Send + Sync>;
/// A result, and the time that it took.
type Timed<U> = (Result<U>, Duration);

enum Tasks<U> {
    Ordered(VecDeque<Task<Timed<U>>>),
    Unordered(FuturesUnordered<Task<Timed<U>>>),
}

impl<U> Tasks<U> {
    fn len(&self) -> usize {
        match self {
            Self::Ordered(tasks) => tasks.len(),
            Self::Unordered(tasks) => tasks.len(),
        }
    }

    fn push(&mut self, task: Task<Timed<U>>) {
        match self {
            Self::Ordered(tasks) => tasks.push_back(task),
            Self::Unordered(tasks) => tasks.push(task),
        }
    }

    fn poll_next(&mut self, cx: &mut TaskContext<'_>) -> Poll<Option<Result<Timed<U>>>> {
        match self {
            Self::Ordered(tasks) => {
                let Some(first) = tasks.front_mut() else { return Poll::Ready(None) };
                let finished = ready!(first.poll_unpin(cx));
                tasks.pop_front();
                Poll::Ready(Some(finished))
            }
            Self::Unordered(tasks) => tasks.poll_next_unpin(cx),
        }
    }
}

struct MapAsync<T, U> {
    input: Input<T>,
    taken: Items<T>,
    /// How the input ended, which is reported after the last result.
    ending: Option<Result<Flow>>,
    map: Map<T, U>,
    limit: usize,
    /// There are more tasks than permits, so that one slow future does not idle the others' places.
    permits: Arc<Semaphore>,
    tuner: Option<TaskTuner>,
    tasks: Tasks<U>,
    meter: Arc<Meter>,
}

impl<T: Send + 'static, U: Send + 'static> Run<U> for MapAsync<T, U> {
    fn poll_fill(&mut self, cx: &mut TaskContext<'_>, out: &mut Items<U>, _: usize) -> Polled {
        self.feed(cx);
        self.meter.counts.buffered.set(self.tasks.len());
        match self.tasks.poll_next(cx) {
            Poll::Ready(Some(finished)) => {
                let (result, latency) = finished?;
                out.push(result);
                self.meter.counts.working.add_time(latency);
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

impl<T: Send + 'static, U: Send + 'static> MapAsync<T, U> {
    fn feed(&mut self, cx: &mut TaskContext<'_>) {
        while self.ending.is_none() && self.tasks.len() < self.limit * 2 {
            let room = (self.limit * 2 - self.tasks.len()).min(64);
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
                self.tasks.push(task::spawn(async move {
                    let _permit = match permit {
                        Some(permit) => permit,
                        None => turn.await,
                    };
                    let started = Instant::now();
                    (async move { map(item?).await }.await, started.elapsed())
                }));
            }
        }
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
        self.meter.counts.parallelism.set(self.limit);
        self.meter.counts.capacity.set(self.limit * 2);
    }
}
