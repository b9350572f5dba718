//! The consumer's end of a running pipeline.

use std::{
    sync::Arc,
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use super::{Input, Plan, StageContext};
use crate::{
    Result,
    engine::{Items, Pace, ProcessBound, ResumeLog},
};

/// How many items to take at a time from a pipeline whose polls are most of its cost.
const BLOCK: usize = 256;
/// The number of items over which the pace is measured.
const LAP: u64 = 1024;
const QUICK_LAP: Duration = Duration::from_micros(LAP);

pub(crate) struct Root<T> {
    input: ProcessBound<Input<T>>,
    log: Arc<ResumeLog>,
    /// Items taken ahead, last first.
    ahead: Items<T>,
    step: usize,
    /// When the lap began, and the position at which it ends. `None` where taking ahead could be
    /// noticed: from a user's stream, or from a buffer with a stated bound.
    lap: Option<(Instant, u64)>,
    trimming: Pace,
}

impl<T: Send + 'static> Root<T> {
    pub(crate) fn open(stage: &StageContext, plan: &Plan<T>, start: u64) -> Self {
        let is_plain = !plan.node.background && !plan.node.external;
        Self {
            input: ProcessBound::new(stage.enter(plan, start)),
            log: stage.log.clone(),
            ahead: Vec::new(),
            step: 1,
            lap: is_plain.then(|| (Instant::now(), start.saturating_add(LAP))),
            trimming: Pace::new(Duration::from_millis(5)),
        }
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Result<T>> {
        self.ahead.pop()
    }

    /// Fetches items for `pop`, which has run out. Returns false at the end.
    pub(crate) fn poll_more(
        &mut self,
        cx: &mut Context<'_>,
        saves_from: u64,
    ) -> Poll<Result<bool>> {
        let input = self.input.get_mut()?;
        let position = input.position();
        if ready!(input.poll_fill(cx, &mut self.ahead, self.step))? == 0 {
            return Poll::Ready(Ok(false));
        }
        self.ahead.reverse();
        if self.trimming.is_due() {
            self.log.trim(position.min(saves_from));
        }
        if let Some((began, end)) = self.lap.as_mut().filter(|(_, end)| position >= *end) {
            let time = std::mem::replace(began, Instant::now());
            self.step = if *began - time < QUICK_LAP { BLOCK } else { 1 };
            *end = position.saturating_add(LAP);
        }
        Poll::Ready(Ok(true))
    }

    /// The running stages, unless they are ahead of the consumer.
    pub(crate) fn into_input(mut self) -> Option<Input<T>> {
        self.input.take().filter(|_| self.ahead.is_empty())
    }
}
