//! Carries chunks of items from a producer in the background to the stage after it.

use std::{
    collections::VecDeque,
    future::poll_fn,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll, Waker},
    vec,
};

use futures::FutureExt;

use super::{Executor, Lease, Task, pool::Work};
use crate::{
    Result,
    engine::{Flow, Items, Polled, Run, lock},
};

/// What all open files of a pipeline may have decoded ahead, unless the budget is smaller.
const READERS_BYTES: usize = 32 << 20;
/// A file's share of that. More would only push records out of the processor's caches.
const FILE_BYTES: (usize, usize) = (16 << 10, 512 << 10);

/// A stage that yields what the task that `start` returns sends, and then ends as that task does.
pub(crate) fn pipe<T: Send>(
    exec: &Executor,
    start: impl FnOnce(Sender<T>) -> Task<Result<()>>,
) -> Receiver<T> {
    let state = Arc::new(Mutex::new(State {
        chunks: VecDeque::new(),
        items: 0,
        lease: exec.resources().lease(0),
        is_closed: false,
        has_starved: false,
        producer: None,
        consumer: None,
    }));
    let (working, exec) = (exec.resources().lease(0), exec.clone());
    let task = start(Sender { state: state.clone(), readers: None, working, exec });
    Receiver { state, task, chunk: Vec::new().into_iter() }
}

/// The pipe of a reader, whose producer runs on the pool and may block.
pub(crate) fn read_ahead<T: Send, F: Work<Output = Result<()>>>(
    exec: &Executor,
    produce: impl FnOnce(Sender<T>) -> F,
) -> Receiver<T> {
    pipe(exec, |mut sender| {
        sender.readers = Some(exec.shared());
        exec.compute(produce(sender))
    })
}

/// What a pipeline knows of its readers. Each that is at work holds a reference to it.
#[derive(Default)]
pub(crate) struct Readers {
    most_bytes: AtomicUsize,
}

impl Readers {
    /// The most that one of them has held.
    pub(crate) fn most_bytes(&self) -> usize {
        self.most_bytes.load(Relaxed)
    }
}

struct State<T> {
    /// Each with its number of items and its bytes, which count until the last item has gone.
    chunks: VecDeque<(Items<T>, usize, usize)>,
    items: usize,
    lease: Lease,
    is_closed: bool,
    has_starved: bool,
    /// Who waits for the chunks to be down to how many.
    producer: Option<(Waker, usize)>,
    consumer: Option<Waker>,
}

pub(crate) struct Sender<T> {
    state: Arc<Mutex<State<T>>>,
    readers: Option<Arc<Readers>>,
    working: Lease,
    exec: Executor,
}

/// What is in a pipe.
#[derive(Clone, Copy)]
pub(crate) struct Level {
    pub(crate) chunks: usize,
    pub(crate) items: usize,
    bytes: usize,
    /// Whether the consumer has found it empty since the last chunk was sent.
    pub(crate) has_starved: bool,
}

impl<T> Sender<T> {
    /// Adds a chunk, whether or not there is room.
    pub(crate) fn send(&self, items: Items<T>, bytes: usize) -> Level {
        let mut state = lock(&self.state);
        let (count, total) = (items.len(), state.lease.bytes() + bytes);
        state.chunks.push_back((items, count, bytes));
        state.items += count;
        state.lease.resize(total);
        let (level, consumer) = (state.level(), state.consumer.take());
        state.has_starved = false;
        drop(state);
        consumer.into_iter().for_each(Waker::wake);
        level
    }

    /// Waits until at most `chunks` are left.
    pub(crate) async fn drain_to(&self, chunks: usize) -> Level {
        poll_fn(|cx| {
            let mut state = lock(&self.state);
            if state.chunks.len() <= chunks {
                return Poll::Ready(state.level());
            }
            state.producer = Some((cx.waker().clone(), chunks));
            Poll::Pending
        })
        .await
    }

    /// Sends a reader's chunk, and returns when it is time to make another.
    pub(crate) async fn deliver(&self, items: Items<T>, bytes: usize) {
        let level = self.send(items, bytes);
        self.note_bytes(level.bytes);
        if (level.bytes >= self.share() && level.chunks > 1) || !self.exec.has_room_for(bytes) {
            // A producer that woke for each chunk would cost a hand-off for each.
            self.drain_to(level.chunks / 2).await;
        }
    }

    /// Counts what a reader holds outside the pipe, such as a row group.
    pub(crate) fn hold(&mut self, bytes: usize) {
        self.working.resize(bytes);
        self.note_bytes(0);
    }

    /// How many bytes a reader should decode at a time.
    pub(crate) fn block_size(&self) -> usize {
        1 << (self.share() / 2).ilog2()
    }

    fn share(&self) -> usize {
        let open = self.readers.as_ref().map_or(1, Arc::strong_count);
        let all = READERS_BYTES.min(self.exec.resources().memory_limit() / 4);
        (all / open).clamp(FILE_BYTES.0, FILE_BYTES.1)
    }

    fn note_bytes(&self, queued: usize) {
        if let Some(readers) = &self.readers {
            readers.most_bytes.fetch_max(queued + self.working.bytes(), Relaxed);
        }
    }
}

impl<T> State<T> {
    fn level(&self) -> Level {
        let Self { items, has_starved, .. } = *self;
        Level { chunks: self.chunks.len(), items, bytes: self.lease.bytes(), has_starved }
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        let mut state = lock(&self.state);
        state.is_closed = true;
        let consumer = state.consumer.take();
        drop(state);
        consumer.into_iter().for_each(Waker::wake);
    }
}

pub(crate) struct Receiver<T> {
    state: Arc<Mutex<State<T>>>,
    task: Task<Result<()>>,
    /// The rest of the first chunk.
    chunk: vec::IntoIter<Result<T>>,
}

impl<T: Send> Run<T> for Receiver<T> {
    #[inline]
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<T>, max: usize) -> Polled {
        if self.chunk.len() == 0 {
            let mut state = lock(&self.state);
            if let Some((items, ..)) = state.chunks.front_mut() {
                self.chunk = std::mem::take(items).into_iter();
            } else if state.is_closed {
                drop(state);
                // Only the task's result tells an end from an error, a panic or a shutdown.
                return self.task.poll_unpin(cx).map(|ending| ending?.map(|()| Flow::End));
            } else {
                (state.consumer, state.has_starved) = (Some(cx.waker().clone()), true);
                return Poll::Pending;
            }
        }
        out.extend(self.chunk.by_ref().take(max));
        if self.chunk.len() == 0 {
            self.release_chunk();
        }
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T> Receiver<T> {
    fn release_chunk(&self) {
        let mut state = lock(&self.state);
        let (_, count, bytes) = state.chunks.pop_front().unwrap_or_default();
        let (left, total) = (state.chunks.len(), state.lease.bytes() - bytes);
        state.items -= count;
        state.lease.resize(total);
        let producer = state.producer.take_if(|(_, chunks)| left <= *chunks);
        drop(state);
        producer.into_iter().for_each(|(waker, _)| waker.wake());
    }
}
