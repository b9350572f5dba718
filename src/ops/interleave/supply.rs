//! Turns the input's elements into open inner datasets, some of them ahead of their turn.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Context as TaskContext, Poll, ready},
};

use crate::{
    Dataset, Prefetch, Result,
    engine::{Context, Cursor, EndSignal, Node, Plan, disagreement, random},
    error::Replay,
    ops::prefetch::prefetch,
    source::table,
};

/// The most inner datasets that are opened ahead of their turn, unless the cycle is longer.
const MOST_AHEAD: usize = 64;

pub(super) type Make<T, U> = Arc<dyn Fn(T) -> Dataset<U> + Send + Sync>;

pub(super) struct Inner<U> {
    /// One more than its element's position in the input, whose own key is 0.
    pub(super) key: u64,
    pub(super) cursor: Cursor<U>,
    /// `None` if it reads no file, and so will give no signal.
    near_end: Option<EndSignal>,
}

impl<U> Inner<U> {
    fn is_near_end(&self) -> bool {
        self.near_end.as_ref().is_none_or(EndSignal::is_raised)
    }
}

pub(super) struct Supply<T, U> {
    cx: Context,
    input: Cursor<T>,
    /// How the input ended.
    ending: Option<Result<()>>,
    make: Make<T, U>,
    /// Whether a user's stream gets a task, so that it makes progress between its turns.
    spawns: bool,
    /// Whether what is read now was also read before a checkpoint.
    pub(super) is_replaying: bool,
    ahead: VecDeque<Inner<U>>,
    depth: usize,
    /// Whether the latest inner dataset works in the background, so that opening early helps.
    gains: bool,
}

impl<T, U: Send + 'static> Supply<T, U> {
    pub(super) fn new(cx: &Context, input: Cursor<T>, make: Make<T, U>, spawns: bool) -> Self {
        let (cx, ahead) = (cx.clone(), VecDeque::new());
        Self {
            cx,
            input,
            ending: None,
            make,
            spawns,
            is_replaying: false,
            ahead,
            depth: 1,
            gains: false,
        }
    }

    /// The number of the input's elements that have been handed out.
    pub(super) fn taken(&self) -> u64 {
        self.input.position() - self.ahead.len() as u64
    }

    /// The next inner dataset, or `None` when there are no more.
    pub(super) fn poll_next(&mut self, cx: &mut TaskContext<'_>) -> Poll<Result<Option<Inner<U>>>> {
        if let Some(mut inner) = self.ahead.pop_front() {
            if inner.cursor.poll_ready(cx, 1).is_pending() {
                self.depth += usize::from(self.depth < MOST_AHEAD);
            }
            return Poll::Ready(Ok(Some(inner)));
        }
        if self.ending.is_none() {
            let inner = ready!(self.poll_open(cx, |_| Some(0)));
            if inner.is_some() {
                return Poll::Ready(Ok(inner));
            }
        }
        Poll::Ready(self.ending.clone().unwrap_or(Ok(())).map(|()| None))
    }

    /// Takes one element, and opens it at the position that `start` gives for its key, if any.
    pub(super) fn poll_open(
        &mut self,
        cx: &mut TaskContext<'_>,
        start: impl FnOnce(u64) -> Option<u64>,
    ) -> Poll<Option<Inner<U>>> {
        let key = self.input.position() + 1;
        Poll::Ready(match ready!(self.input.poll_next(cx, 1)) {
            Ok(Some(item)) => start(key).map(|start| {
                let mut inner = self.open(key, item, start);
                if self.gains {
                    let _ = inner.cursor.poll_ready(cx, 1);
                }
                inner
            }),
            ending => {
                self.ending = Some(ending.map(|_| ()));
                None
            }
        })
    }

    /// The error that ended the input, if it has ended.
    pub(super) fn ending(&self) -> Option<&Result<()>> {
        self.ending.as_ref()
    }

    /// Opens the datasets that `vacant` slots and those about to fall vacant will need.
    pub(super) fn look_ahead<'a>(
        &mut self,
        cx: &mut TaskContext<'_>,
        vacant: usize,
        open: impl Iterator<Item = &'a Inner<U>>,
    ) {
        if !self.gains {
            return;
        }
        let (count, ending) = open.fold((0usize, 0), |(count, ending), inner| {
            (count + 1, ending + usize::from(inner.is_near_end()))
        });
        let short = self.ahead.iter().filter(|inner| inner.is_near_end()).count();
        let (mut soon, most) = (ending + short, self.depth.max(count.saturating_add(vacant)));
        for _ in 0..MOST_AHEAD {
            let wanted = vacant.saturating_add(soon.min(most));
            if self.ahead.len() >= wanted || self.ending.is_some() || !self.gains {
                break;
            }
            let Poll::Ready(Some(inner)) = self.poll_open(cx, |_| Some(0)) else { break };
            soon += usize::from(inner.is_near_end());
            self.ahead.push_back(inner);
        }
        self.cx.meter.counts.parallelism.set(count + self.ahead.len());
        if self.ending.is_some() && ending == count && self.ahead.iter().all(Inner::is_near_end) {
            self.cx.near_end();
        }
    }

    fn open(&mut self, key: u64, item: Result<T>, start: u64) -> Inner<U> {
        let mut plan = match item {
            Ok(element) => (self.make)(element).into_plan(self.cx.epoch),
            // An error takes a turn as a dataset of one item would.
            Err(mut error) => {
                if self.is_replaying && error.replay() != Replay::Consistent {
                    error = disagreement("an element that was good has failed").with_source(error);
                }
                table(Node::new("error", &[]).fallible_if(true), 1, move |_| Err(error.clone()))
            }
        };
        if plan.node.name != "error"
            && let Err(error) = self.cx.track.input(key).verify(&plan.node)
        {
            plan = Plan::new(Node::clone(&plan.node), move |_, _| Err(error.clone()));
        }
        if self.spawns && plan.node.external {
            plan = prefetch(plan, Prefetch::auto());
        }
        self.gains = plan.node.background;
        let reads = self.gains && plan.node.stages().iter().any(|node| node.files.is_some());
        let near_end = reads.then(EndSignal::default);
        let cx = self.cx.with(|cx| {
            cx.scope = random::hash([cx.scope, cx.node.shard_path, cx.node.random_stages, key]);
            cx.end_signal = near_end.clone();
        });
        Inner { key, cursor: Cursor::new(cx.open(key, 1, &plan, start)), near_end }
    }
}
