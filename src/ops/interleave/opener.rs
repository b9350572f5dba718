//! Turns the input's elements into open inner datasets, some of them ahead of their turn.

use std::{
    collections::VecDeque,
    sync::Arc,
    task::{Context, Poll, ready},
};

use crate::{
    Dataset, Prefetch, Result,
    engine::{
        Cursor, EndSignal, Executor, Identity, InputSpan, Mark, Marker, Node, Pipeline, Plan,
        Readers, StageContext, Words, random,
    },
    ops::prefetch::prefetch,
    source::in_memory,
};

/// The most inner datasets that are opened ahead of their turn, and the most bytes that their readers
/// hold, unless one for each slot of the cycle is more.
const MOST_AHEAD: usize = 64;
const MOST_AHEAD_BYTES: usize = 64 << 20;

/// The interleave's marker, and the number of items that it has made.
type Standing<'a> = (&'a Marker, u64);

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

pub(super) struct Opener<T, U> {
    stage: StageContext,
    readers: Arc<Readers>,
    input: Cursor<T>,
    /// How the input ended.
    ending: Option<Result<()>>,
    make: Make<T, U>,
    /// Whether a user's stream gets a task, so that it makes progress between its turns.
    spawns: bool,
    ahead: VecDeque<Inner<U>>,
    depth: usize,
    /// Whether the latest inner dataset works in the background, so that opening early helps.
    gains: bool,
}

impl<T, U: Send + 'static> Opener<T, U> {
    pub(super) fn new(
        stage: &StageContext,
        input: Cursor<T>,
        make: Make<T, U>,
        spawns: bool,
    ) -> Self {
        let (stage, readers, ahead) = (stage.clone(), stage.exec.shared(), VecDeque::new());
        Self { stage, readers, input, ending: None, make, spawns, ahead, depth: 1, gains: false }
    }

    /// The number of the input's elements that have been handed out.
    pub(super) fn taken(&self) -> u64 {
        self.input.position() - self.ahead.len() as u64
    }

    /// The interleave's mark after `made` items, while these inner datasets are in its slots.
    pub(super) fn mark<'a>(
        &self,
        made: u64,
        open: impl Iterator<Item = &'a Inner<U>>,
        state: &impl Words,
    ) -> Mark {
        let mut inputs = vec![InputSpan::at(0, self.taken())];
        for inner in open {
            inputs[0].from = inputs[0].from.min(inner.key - 1);
            inputs.push(InputSpan::at(inner.key, inner.cursor.position()));
        }
        Mark::new(made, inputs, self.taken() + 1, state)
    }

    /// The next inner dataset, or `None` when there are no more.
    pub(super) fn poll_next(
        &mut self,
        cx: &mut Context<'_>,
        standing: Standing<'_>,
    ) -> Poll<Result<Option<Inner<U>>>> {
        if let Some(mut inner) = self.ahead.pop_front() {
            if inner.cursor.poll_ready(cx, 1).is_pending() {
                self.depth += usize::from(self.depth < MOST_AHEAD);
            }
            return Poll::Ready(Ok(Some(inner)));
        }
        if self.ending.is_none() {
            let inner = ready!(self.poll_open(cx, standing, Some(0)));
            if inner.is_some() {
                return Poll::Ready(Ok(inner));
            }
        }
        Poll::Ready(self.ending.clone().unwrap_or(Ok(())).map(|()| None))
    }

    /// Takes one element, and opens it at `start`, if any.
    pub(super) fn poll_open(
        &mut self,
        cx: &mut Context<'_>,
        (marker, made): Standing<'_>,
        start: Option<u64>,
    ) -> Poll<Option<Inner<U>>> {
        let key = self.input.position() + 1;
        Poll::Ready(match ready!(self.input.poll_next(cx, 1)) {
            Ok(Some(item)) => start.map(|start| {
                let admit =
                    |error| marker.admit(made, (0, key - 1), error).unwrap_or_else(|fatal| fatal);
                let mut inner = self.open(key, item.map_err(admit), start);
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
        cx: &mut Context<'_>,
        standing: Standing<'_>,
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
        let mut soon = ending + short;
        for _ in 0..MOST_AHEAD {
            let each = self.readers.most_bytes();
            let most =
                self.depth.min(MOST_AHEAD_BYTES / each.max(1)).max(count.saturating_add(vacant));
            let wanted = vacant.saturating_add(soon.min(most));
            if self.ahead.len() >= wanted || self.ending.is_some() || !self.gains {
                break;
            }
            // Those that are open ahead may not have taken their memory yet.
            let early = (self.ahead.len() + 1).saturating_sub(vacant);
            if early > 0 && !self.stage.exec.has_room_for(each.saturating_mul(early)) {
                break;
            }
            let Poll::Ready(Some(inner)) = self.poll_open(cx, standing, Some(0)) else { break };
            soon += usize::from(inner.is_near_end());
            self.ahead.push_back(inner);
        }
        self.stage.exec.meter.counts.parallelism.set(count + self.ahead.len());
        if self.ending.is_some() && ending == count && self.ahead.iter().all(Inner::is_near_end) {
            self.stage.near_end();
        }
    }

    fn open(&mut self, key: u64, item: Result<T>, start: u64) -> Inner<U> {
        let mut plan = match item {
            Ok(element) => {
                let plan = (self.make)(element).into_plan(self.stage.epoch);
                let is_wrapped = self.spawns && plan.node.external;
                match self.stage.log.input(key).verify(&plan.node, is_wrapped) {
                    Ok(()) => plan,
                    Err(error) => Plan::failing(Node::clone(&plan.node), error),
                }
            }
            // An error takes a turn as a dataset of one item would.
            Err(error) => in_memory(Node::new("error", &[]).fallible_if(true), 1, 1, move |_| {
                Err(error.clone())
            }),
        };
        self.stage.check_hidden_share(&plan.node);
        if self.spawns && plan.node.external {
            plan = prefetch(plan, Prefetch::auto(), Identity::Own);
        }
        self.gains = plan.node.background;
        let reads = self.gains && !plan.node.sources().is_empty();
        let near_end = reads.then(EndSignal::default);
        let stage = self.stage.with(|stage| {
            let (random_stages, share) = stage.draw_key();
            stage.scope = random::hash([stage.scope, share, random_stages, key]);
            stage.end_signal = near_end.clone();
            if let Some(own) =
                plan.node.resources.as_ref().filter(|own| !own.is_same(stage.exec.resources()))
            {
                stage.exec = Executor::new(Pipeline::new(Some(own)), stage.exec.meter.clone());
            }
        });
        Inner { key, cursor: Cursor::new(stage.open(key, 1, &plan, start)), near_end }
    }
}
