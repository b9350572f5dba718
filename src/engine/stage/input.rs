//! The wrapper that gives each running stage its position, stats, yielding and handling of errors.

use std::{
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures::FutureExt;

use super::{
    Opened, StageContext,
    plan::{MOST_DEPTH, too_deep},
};
use crate::{
    Error, Result,
    engine::{
        Clock, Flow, Items, Meter, Node, Polled, ResumeLog, Run, disagreement, replay, with_stack,
    },
};

/// Every this many stages, a poll makes sure of its stack.
const STACK_CHECKS: usize = 16;
/// Further stages yield only in their own loops, or a poll would come down anew for each of them.
const YIELDING_STAGES: usize = 32;

/// An open stage, as the stage after it sees it.
pub(crate) struct Input<T> {
    /// Gone once the stage has ended, which frees its buffers and tasks.
    stage: Option<Opened<T>>,
    failure: Option<Error>,
    position: u64,
    start: u64,
    /// Positions below this were read before a checkpoint, and must fail as they did then.
    replay_end: u64,
    /// A replay repeats failures, also where the stage that had them has been replaced.
    may_fail: bool,
    /// Under random access, the failures are logged by the stage that asked for the rows.
    is_logged: bool,
    node: Arc<Node>,
    distance: usize,
    log: Arc<ResumeLog>,
    meter: Arc<Meter>,
    clock: Clock,
}

crate::engine::drops_with_stack!(Input<T>, stage);

impl<T> Input<T> {
    /// Opens the stage whose own context `stage` is. A failure is reported by the first poll.
    pub(crate) fn open(
        stage: &StageContext,
        open: impl FnOnce() -> Result<Opened<T>>,
        start: u64,
    ) -> Self {
        // A stage that checkpoints do not see leaves the log to its input.
        let log = if stage.node.is_numbered() { stage.log.clone() } else { Arc::default() };
        let mut input = Self {
            stage: None,
            failure: None,
            position: 0,
            start,
            replay_end: log.open(&stage.node),
            may_fail: stage.node.fallible || stage.log.may_have_failed(),
            is_logged: true,
            node: stage.node.clone(),
            distance: stage.distance,
            log,
            meter: stage.exec.meter.clone(),
            clock: Clock::default(),
        };
        // A closure can nest datasets to a depth that no plan shows.
        let allowed =
            if stage.distance < MOST_DEPTH { stage.check_order() } else { Err(too_deep()) };
        input.begin(allowed.and_then(|()| with_stack(open)));
        input
    }

    /// Rows that were asked for by random access, which no checkpoint sees.
    pub(super) fn unlogged(stage: &StageContext, rows: Box<dyn Run<T>>) -> Self {
        let stage = stage.with(|stage| stage.log = Arc::default());
        let mut input = Self::open(&stage, || Ok(Opened::Running(0, rows)), 0);
        input.is_logged = false;
        input
    }

    fn begin(&mut self, opened: Result<Opened<T>>) {
        if let Ok(Opened::Running(position, _)) = opened {
            self.position = position;
        }
        match opened {
            Ok(stage) => self.stage = Some(stage),
            Err(error) => self.fail(error),
        }
    }

    /// The position of the next item.
    pub(crate) fn position(&self) -> u64 {
        self.position.max(self.start)
    }

    /// Appends 1 to `max` items and returns their number, or returns 0 at the end. An error from
    /// this call is never skippable.
    #[inline]
    pub(crate) fn poll_fill(
        &mut self,
        cx: &mut Context<'_>,
        out: &mut Items<T>,
        max: usize,
    ) -> Poll<Result<usize>> {
        let (base, checks_stack) = (out.len(), self.distance % STACK_CHECKS == STACK_CHECKS - 1);
        if self.distance >= YIELDING_STAGES {
            self.clock.ready_since = None;
        }
        while let Some(stage) = &mut self.stage {
            let Opened::Running(_, run) = stage else {
                ready!(self.poll_opening(cx));
                continue;
            };
            let started = ready!(self.clock.start(cx, &self.meter.counts));
            let surplus = self.start.saturating_sub(self.position);
            let wanted = if surplus > 0 { surplus.min(max as u64) as usize } else { max };
            let polled = if started.is_some() || checks_stack {
                let _span = tracing::trace_span!("poll", stage = self.meter.name).entered();
                let mut poll = || run.poll_fill(cx, out, wanted);
                let polled = if checks_stack { with_stack(poll) } else { poll() };
                started.into_iter().for_each(|at| self.clock.stop(at, &self.meter.counts));
                polled
            } else {
                run.poll_fill(cx, out, wanted)
            };
            let name = self.meter.name;
            debug_assert!(out.len() - base <= wanted, "{name} overfilled");
            debug_assert!(self.may_fail || out[base..].iter().all(Result::is_ok), "{name} failed");

            if surplus == 0
                && (self.position < self.replay_end
                    || (self.node.fallible && out[base..].iter().any(Result::is_err)))
                && let Err(fatal) =
                    replay::review(&self.log, self.position, (out, base), |e| self.claim(e))
            {
                self.fail(fatal);
            }
            let mut count = out.len() - base;
            self.position += count as u64;
            if surplus > 0 {
                self.discard(out, base);
                count = 0;
            }
            let pending = polled.is_pending();
            if !pending && !matches!(polled, Poll::Ready(Ok(Flow::More))) {
                self.end(polled);
            }
            if count > 0 {
                self.log.reach(self.position);
                self.meter.counts.elements.add(count as u64);
                return Poll::Ready(Ok(count));
            }
            if pending && self.stage.is_some() {
                self.clock.pending();
                return Poll::Pending;
            }
        }
        Poll::Ready(self.failure.take().map_or(Ok(0), Err))
    }

    /// Forwards this input's items unchanged.
    #[inline]
    pub(crate) fn poll_forward(
        &mut self,
        cx: &mut Context<'_>,
        out: &mut Items<T>,
        max: usize,
    ) -> Polled {
        self.poll_fill(cx, out, max).map_ok(|count| if count == 0 { Flow::End } else { Flow::More })
    }

    #[cold]
    fn poll_opening(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some(Opened::Later(opening)) = &mut self.stage else { return Poll::Ready(()) };
        ready!(self.clock.start(cx, &self.meter.counts));
        let polled = with_stack(|| opening.poll_unpin(cx));
        if polled.is_pending() {
            self.clock.pending();
        }
        polled.map(|opened| self.begin(opened))
    }

    #[cold]
    fn end(&mut self, polled: Polled) {
        match polled {
            _ if self.stage.is_none() => {}
            Poll::Ready(Err(error)) => self.fail(error),
            // Beyond the replay, a start may have been skipped to, and need not exist.
            _ if self.position < self.start.min(self.replay_end) => {
                self.fail(disagreement(&format!(
                    "this stage ended after {} elements, and had given {}",
                    self.position, self.start
                )))
            }
            _ => {
                self.stage = None;
                self.log.end();
            }
        }
    }

    /// An error's kind alone decides its effect: a skippable one becomes the stage's last item.
    fn fail(&mut self, error: Error) {
        (self.stage, self.failure) = match error.kind().is_skippable() {
            true => (Some(Opened::at(self.position, LastItem(error))), None),
            false => (None, Some(self.claim(error))),
        };
    }

    /// Names this stage in an error that arose here.
    fn claim(&self, error: Error) -> Error {
        if error.is_claimed() {
            return error;
        }
        if !self.is_logged {
            return error.with_stage(self.meter.name).unclaimed();
        }
        if self.node.fallible && !self.node.shows_errors && error.kind().is_skippable() {
            tracing::warn!("skipping an element again that failed before the checkpoint");
            return replay::hide(error);
        }
        self.meter.counts.errors.add(1);
        error.with_stage(self.meter.name)
    }

    /// Drops items that were delivered before a checkpoint.
    #[cold]
    fn discard(&mut self, out: &mut Items<T>, base: usize) {
        let errors = out.drain(base..).filter_map(Result::err);
        if let Some(fatal) = { errors }.find(|error| !error.kind().is_skippable()) {
            self.fail(fatal);
        }
    }
}

/// A stage that only passes its input on.
impl<T: Send> Run<T> for Input<T> {
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<T>, max: usize) -> Polled {
        self.poll_forward(cx, out, max)
    }
}

struct LastItem(Error);

impl<T> Run<T> for LastItem {
    fn poll_fill(&mut self, _: &mut Context<'_>, out: &mut Items<T>, _: usize) -> Polled {
        out.push(Err(self.0.clone()));
        Poll::Ready(Ok(Flow::End))
    }
}
