//! A task that polls the input, and a bounded channel from it to the consumer.

use std::{
    collections::VecDeque,
    future::poll_fn,
    panic::{AssertUnwindSafe, resume_unwind},
    sync::{Arc, Mutex},
    task::{Context as TaskContext, Poll, Waker, ready},
    time::{Duration, Instant},
};

use futures::FutureExt;

use crate::{
    Auto, Result,
    engine::{
        Flow, Input, Items, Meter, Node, Opened, Plan, Polled, Role, Run, lock,
        task::{self, Task},
    },
};

const FIRST_AUTO: usize = 4;
const MOST_AUTO: usize = 64;
/// For elements that pass so quickly that they cannot be large, and hand-offs are their main cost.
const MOST_AUTO_QUICK: usize = 1024;
/// The least time over which `Auto` judges whether more room would help.
const PERIOD: Duration = Duration::from_millis(50);
const QUICK: Duration = Duration::from_micros(5);

/// The depth of a [`prefetch`](crate::DatasetExt::prefetch). A number or [`Auto`] converts to this.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Prefetch(Option<usize>);

impl Prefetch {
    /// Room for `depth` elements.
    ///
    /// # Panics
    /// If `depth` is 0.
    #[track_caller]
    pub fn new(depth: usize) -> Self {
        assert!(depth > 0, "the depth of a prefetch must not be 0");
        Self(Some(depth))
    }

    /// As much room as [`Auto`] chooses.
    pub fn auto() -> Self {
        Self(None)
    }
}

impl From<usize> for Prefetch {
    #[track_caller]
    fn from(depth: usize) -> Self {
        Self::new(depth)
    }
}

impl From<Auto> for Prefetch {
    fn from(_: Auto) -> Self {
        Self::auto()
    }
}

pub(crate) fn prefetch<T: Send + 'static>(input: Plan<T>, Prefetch(depth): Prefetch) -> Plan<T> {
    let node = Node::new("prefetch", &[&input.node]).role(Role::Prefetch);
    Plan::new(node, move |cx, start| {
        let capacity = depth.unwrap_or(FIRST_AUTO);
        cx.meter.counts.capacity.set(capacity);
        let channel = Channel {
            items: VecDeque::new(),
            lent: 0,
            capacity,
            full_since: None,
            blocked: Duration::ZERO,
            producer: None,
            consumer: None,
        };
        let channel = Arc::new(Mutex::new(channel));
        let producing = produce(cx.input(&input, start), channel.clone(), cx.meter.clone());
        let receiver = Receiver {
            channel,
            task: task::spawn(AssertUnwindSafe(producing).catch_unwind()),
            ending: None,
            ready: VecDeque::new(),
            pace: depth.is_none().then(|| (Instant::now(), 0)),
            meter: cx.meter.clone(),
        };
        Ok(Opened::at(start, receiver))
    })
}

struct Channel<T> {
    items: VecDeque<Result<T>>,
    /// Items that the receiver has taken but not yet passed on. They still count as room used.
    lent: usize,
    capacity: usize,
    full_since: Option<Instant>,
    /// How long the producer has had no room, since the depth was last considered.
    blocked: Duration,
    producer: Option<Waker>,
    consumer: Option<Waker>,
}

/// The result is the end marker.
async fn produce<T>(
    mut input: Input<T>,
    channel: Arc<Mutex<Channel<T>>>,
    meter: Arc<Meter>,
) -> Result<()> {
    let mut taken = Vec::new();
    let mut step = 1;
    loop {
        let count = poll_fn(|cx| {
            let mut channel = lock(&channel);
            let room = channel.capacity.saturating_sub(channel.items.len() + channel.lent);
            if room == 0 {
                channel.full_since.get_or_insert_with(Instant::now);
                channel.producer = Some(cx.waker().clone());
                return Poll::Pending;
            }
            drop(channel);
            let started = Instant::now();
            let polled = ready!(input.poll_fill(cx, &mut taken, room.min(step)));
            // Several items at a time only while that keeps none of them waiting.
            let is_quick = started.elapsed() < Duration::from_micros(20);
            step = if is_quick { (step * 2).min(256) } else { step.div_ceil(4) };
            Poll::Ready(polled)
        });
        if count.await? == 0 {
            return Ok(());
        }
        let mut channel = lock(&channel);
        channel.items.extend(taken.drain(..));
        meter.counts.buffered.set(channel.items.len() + channel.lent);
        let consumer = channel.consumer.take();
        drop(channel);
        consumer.into_iter().for_each(Waker::wake);
    }
}

type Ending = std::thread::Result<Result<()>>;

struct Receiver<T> {
    channel: Arc<Mutex<Channel<T>>>,
    task: Task<Ending>,
    ending: Option<Result<Ending>>,
    ready: VecDeque<Result<T>>,
    /// For `Auto`: when the depth was last considered, and the items received since.
    pace: Option<(Instant, u32)>,
    meter: Arc<Meter>,
}

impl<T: Send> Run<T> for Receiver<T> {
    #[inline]
    fn poll_fill(&mut self, cx: &mut TaskContext<'_>, out: &mut Items<T>, max: usize) -> Polled {
        if self.ready.is_empty() {
            self.receive(cx, max);
        }
        if !self.ready.is_empty() {
            out.extend(self.ready.drain(..max.min(self.ready.len())));
        } else if let Some(ending) = self.ending.take() {
            return Poll::Ready(ending?.unwrap_or_else(|p| resume_unwind(p)).map(|()| Flow::End));
        } else {
            // Its last items may have arrived meanwhile, so the ending waits for the next poll.
            self.ending = Some(ready!(self.task.poll_unpin(cx)));
        }
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T> Receiver<T> {
    fn receive(&mut self, cx: &mut TaskContext<'_>, max: usize) {
        let mut channel = lock(&self.channel);
        let count = max.max(channel.capacity / 8).min(channel.items.len());
        self.ready.extend(channel.items.drain(..count));
        channel.lent = count.saturating_sub(max);
        self.meter.counts.buffered.set(channel.items.len() + channel.lent);
        if count == 0 {
            channel.consumer = Some(cx.waker().clone());
        }
        if let Some(since) = channel.full_since.take() {
            channel.blocked += since.elapsed();
        }
        if let Some((since, received)) = &mut self.pace {
            *received = received.saturating_add(count as u32);
            // Empty after having been full: more room would have saved this wait.
            if count == 0 && !channel.blocked.is_zero() {
                let period = since.elapsed();
                let is_quick = period < QUICK * *received;
                if is_quick || period >= PERIOD {
                    // A buffer that is full only while the consumer waits for a core costs nothing.
                    let helps = is_quick || channel.blocked > period / 8;
                    let most = if is_quick { MOST_AUTO_QUICK } else { MOST_AUTO };
                    channel.capacity = (channel.capacity << u8::from(helps)).min(most);
                    channel.blocked = Duration::ZERO;
                    self.meter.counts.capacity.set(channel.capacity);
                    self.pace = Some((Instant::now(), 0));
                }
            }
        }
        let producer = channel.producer.take();
        drop(channel);
        producer.into_iter().for_each(Waker::wake);
    }
}
