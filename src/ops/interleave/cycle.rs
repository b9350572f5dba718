//! The slots of an ordered interleave, visited in turn.

use std::task::{Context, Poll, ready};

use super::{
    Interleave,
    opener::{Inner, Opener},
};
use crate::{
    Result,
    engine::{Flow, InputSpan, Items, Mark, Marker, Polled, Run, disagreement, mark_state},
};

mark_state! {
    struct Progress {
        turn: usize,
        given: usize,
        drained: bool,
        /// The key of the inner dataset in each slot, or 0 for a vacant one.
        keys: Vec<u64>,
    }
}

pub(super) struct Cycle<T, U> {
    options: Interleave,
    opener: Opener<T, U>,
    /// Grows to the cycle's length as slots are first visited.
    slots: Vec<Option<Inner<U>>>,
    turn: usize,
    /// The items that the slot has given in this turn.
    given: usize,
    /// Whether the input has ended, after which vacant slots are removed.
    drained: bool,
    made: u64,
    marker: Marker,
    /// The mark whose slots are still being reopened, and their keys.
    reopening: Option<(Mark, Vec<u64>)>,
}

impl<T: Send, U: Send + 'static> Run<U> for Cycle<T, U> {
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<U>, max: usize) -> Polled {
        if self.reopening.is_some() {
            return self.poll_reopen(cx).map_ok(|()| Flow::More);
        }
        let until_check = self.check()?;
        let base = out.len();
        let polled = self.poll_turns(cx, out, max.min(until_check).min(1024));
        self.made += (out.len() - base) as u64;
        let is_due = self.marker.is_due();
        if is_due && !matches!(polled, Poll::Ready(Err(_))) {
            self.marker.leave(self.mark());
        }
        if is_due || polled.is_pending() {
            let open = self.slots.iter().flatten();
            let vacant = if self.drained { 0 } else { self.options.cycle - open.clone().count() };
            self.opener.look_ahead(cx, (&self.marker, self.made), vacant, open);
        }
        polled
    }
}

impl<T, U: Send + 'static> Cycle<T, U> {
    pub(super) fn new(
        options: Interleave,
        opener: Opener<T, U>,
        marker: Marker,
        mark: Mark,
    ) -> Self {
        let Progress { turn, given, drained, keys } = mark.state();
        let (slots, made) = (keys.iter().map(|_| None).collect(), mark.at);
        let reopening = Some((mark, keys));
        Self { options, opener, slots, turn, given, drained, made, marker, reopening }
    }

    #[inline]
    fn poll_turns(&mut self, cx: &mut Context<'_>, out: &mut Items<U>, max: usize) -> Polled {
        let full = out.len() + max;
        let share = max.div_ceil(self.slots.len().max(1));
        let mut ended = 0;
        while out.len() < full && ended < 16 {
            if self.slots.get(self.turn).is_none_or(Option::is_none) {
                ready!(self.poll_vacant(cx))?;
                if self.slots.is_empty() {
                    return Poll::Ready(Ok(Flow::End));
                }
                continue;
            }
            let Some(inner) = &mut self.slots[self.turn] else { continue };
            let polled = match (self.options.block - self.given).min(full - out.len()) {
                1 => inner.cursor.poll_next(cx, share).map_ok(|item| {
                    item.map_or(0, |item| {
                        out.push(item);
                        1
                    })
                }),
                wanted => inner.cursor.poll_fill(cx, out, wanted),
            };
            match ready!(polled)? {
                0 => {
                    self.slots[self.turn] = None;
                    self.next_turn();
                    ended += 1;
                }
                count if self.given + count == self.options.block => self.next_turn(),
                count => self.given += count,
            }
        }
        Poll::Ready(Ok(Flow::More))
    }

    /// Fills the slot whose turn it is, or removes it if the input has ended.
    fn poll_vacant(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        if self.turn == self.slots.len() {
            self.slots.push(None);
        }
        let inner = if self.drained {
            None
        } else {
            ready!(self.opener.poll_next(cx, (&self.marker, self.made)))?
        };
        if inner.is_some() {
            self.slots[self.turn] = inner;
        } else {
            self.drained = true;
            self.slots.remove(self.turn);
            self.turn %= self.slots.len().max(1);
        }
        Poll::Ready(Ok(()))
    }

    #[inline]
    fn next_turn(&mut self) {
        let length = if self.drained { self.slots.len() } else { self.options.cycle };
        self.turn = if self.turn + 1 < length { self.turn + 1 } else { 0 };
        self.given = 0;
    }

    fn mark(&self) -> Mark {
        let keys = self.slots.iter().map(|slot| slot.as_ref().map_or(0, |inner| inner.key));
        let Self { turn, given, drained, .. } = *self;
        let progress = Progress { turn, given, drained, keys: keys.collect() };
        self.opener.mark(self.made, self.slots.iter().flatten(), &progress)
    }

    /// Reads the input again up to where the mark was left, and reopens what the slots held.
    fn poll_reopen(&mut self, cx: &mut Context<'_>) -> Poll<Result<()>> {
        let taken = self.opener.taken();
        let Some((mark, keys)) =
            self.reopening.as_ref().filter(|(mark, _)| taken < mark.input(0).read)
        else {
            self.reopening = None;
            return Poll::Ready(Ok(()));
        };
        let slot = keys.iter().position(|&key| key == taken + 1);
        let start = slot.map(|_| mark.input(taken + 1).from);
        let inner = ready!(self.opener.poll_open(cx, (&self.marker, self.made), start));
        if let Some(slot) = slot {
            self.slots[slot] = inner;
        }
        Poll::Ready(match self.opener.ending() {
            Some(ending) => ending.clone().and(Err(disagreement("its input ended early"))),
            None => Ok(()),
        })
    }

    /// Compares a replay with the checkpoint's later mark, and returns the distance to that mark.
    fn check(&mut self) -> Result<usize> {
        match self.marker.expected().map(|mark| mark.at.saturating_sub(self.made)) {
            Some(0) => {
                let now = self.mark();
                let agrees = |span: &InputSpan| span.key == 0 || now.input(span.key) == *span;
                let what = "an inner dataset has another length";
                self.marker.check(what, |mark| Some(mark.inputs.iter().all(agrees)))?;
                Ok(usize::MAX)
            }
            distance => Ok(distance.and_then(|n| n.try_into().ok()).unwrap_or(usize::MAX)),
        }
    }
}
