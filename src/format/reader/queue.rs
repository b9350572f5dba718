//! Carries decoded chunks from a reader to its consumer, within a bound in bytes.

use std::{
    collections::VecDeque,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context as TaskContext, Poll, Waker},
};

use crate::engine::{Context, lock};

/// What all open files of a pipeline may have decoded ahead.
const PIPELINE_BYTES: usize = 32 << 20;
/// A file's share of that. More would only push records out of the processor's caches.
const FILE_BYTES: (usize, usize) = (16 << 10, 1 << 20);

/// The number of files that a pipeline has open.
#[derive(Default)]
struct OpenFiles(AtomicUsize);

struct Shared<T> {
    state: Mutex<State<T>>,
    open: Arc<OpenFiles>,
}

struct State<T> {
    values: VecDeque<(T, usize)>,
    weight: usize,
    /// Whether either side has gone.
    closed: bool,
    sender: Option<Waker>,
    receiver: Option<Waker>,
}

pub(super) struct Sender<T>(Arc<Shared<T>>);
pub(super) struct Receiver<T>(Arc<Shared<T>>);

pub(super) fn queue<T>(cx: &Context) -> (Sender<T>, Receiver<T>) {
    let open = cx.shared::<OpenFiles>();
    open.0.fetch_add(1, Relaxed);
    let state =
        State { values: VecDeque::new(), weight: 0, closed: false, sender: None, receiver: None };
    let shared = Arc::new(Shared { state: Mutex::new(state), open });
    (Sender(shared.clone()), Receiver(shared))
}

impl<T> Shared<T> {
    fn bound(&self) -> usize {
        (PIPELINE_BYTES / self.open.0.load(Relaxed).max(1)).clamp(FILE_BYTES.0, FILE_BYTES.1)
    }

    /// Changes the state, and then wakes whom the change names.
    fn update(&self, change: impl FnOnce(&mut State<T>) -> Option<Waker>) {
        let waker = change(&mut lock(&self.state));
        waker.into_iter().for_each(Waker::wake);
    }
}

impl<T> Sender<T> {
    /// How many bytes to decode at a time.
    pub(super) fn block_size(&self) -> usize {
        1 << (self.0.bound() / 4).ilog2()
    }

    /// Waits until the queue is below its bound. Returns false if the receiver has gone.
    pub(super) async fn has_room(&self) -> bool {
        std::future::poll_fn(|cx| {
            let mut state = lock(&self.0.state);
            if state.closed || state.weight < self.0.bound() {
                return Poll::Ready(!state.closed);
            }
            state.sender = Some(cx.waker().clone());
            Poll::Pending
        })
        .await
    }

    pub(super) fn send(&self, value: T, weight: usize) {
        self.0.update(|state| {
            state.values.push_back((value, weight));
            state.weight += weight;
            state.receiver.take()
        });
    }
}

impl<T> Receiver<T> {
    /// The next value, or `None` if the sender has gone.
    pub(super) fn poll_next(&self, cx: &mut TaskContext<'_>) -> Poll<Option<T>> {
        let mut polled = Poll::Pending;
        self.0.update(|state| {
            match state.values.pop_front() {
                Some((value, weight)) => {
                    state.weight -= weight;
                    polled = Poll::Ready(Some(value));
                }
                None if state.closed => polled = Poll::Ready(None),
                None => state.receiver = Some(cx.waker().clone()),
            }
            // A sender that woke for each chunk would cost a hand-off for each.
            state.sender.take_if(|_| state.weight <= self.0.bound() / 2)
        });
        polled
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.0.update(|state| {
            state.closed = true;
            state.receiver.take()
        });
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.0.open.0.fetch_sub(1, Relaxed);
        // The sender is not woken, because its owner drops it. Its waker would keep it alive.
        let mut state = lock(&self.0.state);
        state.closed = true;
        let left = (state.sender.take(), std::mem::take(&mut state.values));
        drop(state);
        drop(left);
    }
}
