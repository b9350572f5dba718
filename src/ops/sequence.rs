//! Parts read one after another, for `repeat` and `chain`.

use std::{
    sync::Arc,
    task::{Context as TaskContext, Poll, ready},
};

use crate::{
    engine::{
        Context, Cursor, EndSignal, Flow, Held, Items, Mark, Marker, Node, Opened, Plan, Polled,
        Run, disagreement,
    },
    error::Replay,
};

pub(super) struct Parts<T> {
    /// The plan of each part. The last one serves for all later parts.
    pub(super) plans: Vec<Plan<T>>,
    /// `None` goes on until a part has no good element.
    pub(super) count: Option<u64>,
    /// A part's epoch, from that of the whole and the part's number.
    pub(super) epoch: Box<dyn Fn(u64, u64) -> u64 + Send + Sync>,
}

pub(super) fn sequence<T: Send + 'static>(node: Node, parts: Parts<T>) -> Plan<T> {
    let parts = Arc::new(parts);
    Plan::new(node, move |cx, start| {
        let (marker, mark) = cx.marker(start);
        let number = mark.word(0);
        let sequence = Sequence {
            current: parts.open(cx, number, mark.input(number).from),
            next: None,
            begun_at: mark.word(1),
            has_good: mark.word(2) == 1,
            parts: parts.clone(),
            cx: cx.clone(),
            marker,
        };
        Ok(Opened::at(mark.at, sequence))
    })
}

struct Part<T> {
    number: u64,
    cursor: Cursor<T>,
    near_end: EndSignal,
}

impl<T> Parts<T> {
    fn open(&self, cx: &Context, number: u64, start: u64) -> Option<Part<T>> {
        if self.count.is_some_and(|count| number >= count) {
            return None;
        }
        let near_end = EndSignal::default();
        let cx = cx.with(|cx| {
            cx.epoch = (self.epoch)(cx.epoch, number);
            if self.count != Some(number + 1) {
                cx.end_signal = Some(near_end.clone());
            }
        });
        let slot = self.slot(number);
        let cursor = Cursor::new(cx.open(number, slot, &self.plans[slot], start));
        Some(Part { number, cursor, near_end })
    }

    fn slot(&self, number: u64) -> usize {
        number.min(self.plans.len() as u64 - 1) as usize
    }
}

struct Sequence<T> {
    parts: Arc<Parts<T>>,
    cx: Context,
    marker: Marker,
    current: Option<Part<T>>,
    /// Opened early, so that its first reads overlap with the end of the current part.
    next: Option<Part<T>>,
    /// The position at which the current part began.
    begun_at: u64,
    has_good: bool,
}

impl<T: Send> Run<T> for Sequence<T> {
    fn poll_fill(&mut self, cx: &mut TaskContext<'_>, out: &mut Items<T>, max: usize) -> Polled {
        let Some(part) = &mut self.current else { return Poll::Ready(Ok(Flow::End)) };
        let (number, base) = (part.number, out.len());
        if let Some(next) = &mut self.next {
            let _ = next.cursor.poll_ready(cx, 1);
        } else if part.near_end.is_raised() {
            let node = &self.parts.plans[self.parts.slot(number + 1)].node;
            if node.background && !node.external {
                self.next = self.parts.open(&self.cx, number + 1, 0);
                return Poll::Ready(Ok(Flow::More));
            }
        }

        let count = ready!(part.cursor.poll_fill(cx, out, max))?;
        let read = part.cursor.position();
        if let Some(check) = self.marker.check.as_ref().filter(|check| number < check.word(0)) {
            let (end, expected) = (self.begun_at + read, check.word(1));
            if end > expected || (count == 0 && number + 1 == check.word(0) && end != expected) {
                out.truncate(base);
                return Poll::Ready(Err(disagreement("an earlier part has another length")));
            }
        }
        if count > 0 {
            self.has_good = self.has_good
                || out[base..].iter().any(|item| {
                    item.as_ref().err().is_none_or(|error| error.replay() != Replay::Consistent)
                });
            if self.marker.is_due() {
                self.mark(number, read);
            }
        } else if self.parts.count.is_none() && !self.has_good {
            self.current = None;
        } else {
            self.current = self.next.take().or_else(|| self.parts.open(&self.cx, number + 1, 0));
            (self.begun_at, self.has_good) = (self.begun_at + read, false);
            if self.current.is_some() {
                self.mark(number + 1, 0);
            }
        }
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T> Sequence<T> {
    fn mark(&self, number: u64, read: u64) {
        self.marker.leave(Mark {
            at: self.begun_at + read,
            inputs: vec![Held::at(number, read)],
            next_key: number + 1,
            state: vec![number, self.begun_at, self.has_good.into()],
        });
    }
}
