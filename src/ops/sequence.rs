//! Parts read one after another, for `repeat` and `chain`.

use std::{
    sync::Arc,
    task::{Context, Poll, ready},
};

use crate::engine::{
    Cursor, EndSignal, Flow, InputSpan, Items, Mark, Marker, Opened, Plan, Polled, Run,
    StageContext, mark_state, replay,
};

pub(super) struct Parts<T> {
    /// The plan of each part. The last one serves for all later parts.
    pub(super) plans: Arc<Vec<Plan<T>>>,
    /// `None` goes on until a part has no good element.
    pub(super) count: Option<u64>,
    /// If each part is an epoch of its own: the number of the first.
    pub(super) epochs: Option<u64>,
}

mark_state! {
    struct Progress {
        /// The number of the current part, and the position at which it began.
        part: u64,
        begun_at: u64,
        has_good: bool,
    }
}

struct Part<T> {
    cursor: Cursor<T>,
    near_end: EndSignal,
}

impl<T: Send + 'static> Parts<T> {
    pub(super) fn open(self, stage: &StageContext, start: u64) -> Opened<T> {
        let (marker, mark) = stage.marker(start);
        let progress: Progress = mark.state();
        let current = self.open_part(stage, progress.part, mark.input(progress.part).from);
        let stage = stage.clone();
        Opened::at(mark.at, Sequence { parts: self, stage, marker, current, next: None, progress })
    }

    fn open_part(&self, stage: &StageContext, number: u64, start: u64) -> Option<Part<T>> {
        if self.count.is_some_and(|count| number >= count) {
            return None;
        }
        let near_end = EndSignal::default();
        let stage = stage.with(|stage| {
            if let Some(first) = self.epochs {
                let outer = stage.epoch.wrapping_mul(self.count.unwrap_or(1 << 32));
                stage.epoch = outer.wrapping_add(number).wrapping_add(first);
            }
            if self.count != Some(number + 1) {
                stage.end_signal = Some(near_end.clone());
            }
        });
        let slot = self.slot(number);
        Some(Part {
            cursor: Cursor::new(stage.open(number, slot, &self.plans[slot], start)),
            near_end,
        })
    }

    fn slot(&self, number: u64) -> usize {
        number.min(self.plans.len() as u64 - 1) as usize
    }
}

struct Sequence<T> {
    parts: Parts<T>,
    stage: StageContext,
    marker: Marker,
    current: Option<Part<T>>,
    /// Opened early, so that its first reads overlap with the end of the current part.
    next: Option<Part<T>>,
    progress: Progress,
}

impl<T: Send + 'static> Run<T> for Sequence<T> {
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<T>, max: usize) -> Polled {
        let Some(part) = &mut self.current else { return Poll::Ready(Ok(Flow::End)) };
        let (following, base) = (self.progress.part + 1, out.len());
        if let Some(next) = &mut self.next {
            let _ = next.cursor.poll_ready(cx, 1);
        } else if part.near_end.is_raised() {
            let node = &self.parts.plans[self.parts.slot(following)].node;
            if node.background && !node.external && self.stage.exec.has_room_for(0) {
                self.next = self.parts.open_part(&self.stage, following, 0);
                return Poll::Ready(Ok(Flow::More));
            }
        }

        let count = ready!(part.cursor.poll_fill(cx, out, max))?;
        let read = part.cursor.position();
        let end = self.progress.begun_at + read;
        let agrees = |mark: &Mark| match mark.state() {
            Progress { part, .. } if part < following => Some(true),
            Progress { part, begun_at, .. } => {
                (end > begun_at || (count == 0 && part == following)).then_some(end == begun_at)
            }
        };
        (self.marker.check("an earlier part has another length", agrees))
            .inspect_err(|_| out.truncate(base))?;
        if count > 0 {
            self.progress.has_good = self.progress.has_good
                || out[base..].iter().any(|item| item.as_ref().err().is_none_or(replay::is_new));
            if self.marker.is_due() {
                self.mark(read);
            }
        } else if self.parts.count.is_none() && !self.progress.has_good {
            self.current = None;
        } else {
            self.current =
                self.next.take().or_else(|| self.parts.open_part(&self.stage, following, 0));
            self.progress = Progress { part: following, begun_at: end, has_good: false };
            if self.current.is_some() {
                self.mark(0);
            }
        }
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T> Sequence<T> {
    fn mark(&self, read: u64) {
        let Progress { part, begun_at, .. } = self.progress;
        let inputs = vec![InputSpan::at(part, read)];
        self.marker.leave(Mark::new(begun_at + read, inputs, part + 1, &self.progress));
    }
}
