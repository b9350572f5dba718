//! The protocol between stages, and the wrapper that gives each one its position, stats and yielding.

use std::{
    sync::Arc,
    task::{Context as TaskContext, Poll, ready},
};

use super::{Context, Meter, Plan, Track, clock::Clock};
use crate::{Error, Result, error::Replay};

/// Elements on their way to the next stage. An error among them holds a position.
pub(crate) type Items<T> = Vec<Result<T>>;

/// The outcome of one poll. An error here ends the pass, and holds no position.
pub(crate) type Polled = Poll<Result<Flow>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    More,
    End,
}

/// A running stage.
pub(crate) trait Run<T>: Send {
    /// Appends at most `max` items to `out`, where `max` is at least 1.
    ///
    /// Whatever is returned, the items appended are delivered first. `More` with no item is
    /// allowed, and is how a stage loops: it is polled again at once, or after a yield. It is
    /// never polled after `End` or an error.
    fn poll_fill(&mut self, cx: &mut TaskContext<'_>, out: &mut Items<T>, max: usize) -> Polled;
}

impl<T, F> Run<T> for F
where
    F: FnMut(&mut TaskContext<'_>, &mut Items<T>, usize) -> Polled + Send,
{
    fn poll_fill(&mut self, cx: &mut TaskContext<'_>, out: &mut Items<T>, max: usize) -> Polled {
        self(cx, out, max)
    }
}

/// An open stage, as the stage after it sees it.
pub(crate) struct Input<T> {
    /// Gone once the stage has ended, which frees its buffers and tasks.
    run: Option<Box<dyn Run<T>>>,
    failure: Option<Error>,
    position: u64,
    start: u64,
    /// Positions below this were read before a checkpoint, and must fail as they did then.
    horizon: u64,
    fallible: bool,
    track: Arc<Track>,
    meter: Arc<Meter>,
    clock: Clock,
}

/// The error for a resumed pass that does not repeat what it did before the checkpoint.
pub(crate) fn disagreement(what: &str) -> Error {
    Error::checkpoint(format!(
        "cannot resume exactly, because {what}: the data or a closure gives other results than \
         before the checkpoint"
    ))
}

impl<T> Input<T> {
    /// Opens `plan`, whose own context `cx` is. A failure is reported by the first poll.
    pub(crate) fn open(cx: &Context, plan: &Plan<T>, start: u64) -> Self {
        let mut input = Self {
            run: None,
            failure: None,
            position: start,
            start,
            horizon: cx.track.open(&plan.node),
            fallible: plan.node.fallible,
            track: cx.track.clone(),
            meter: cx.meter.clone(),
            clock: Clock::default(),
        };
        match cx.check_order().and_then(|()| (plan.open)(cx, start)) {
            Ok(opened) => (input.position, input.run) = (opened.position, Some(opened.run)),
            Err(error) => input.fail(error),
        }
        input
    }

    /// The position of the next item.
    pub(crate) fn position(&self) -> u64 {
        self.position.max(self.start)
    }

    /// Appends 1 to `max` items and returns their number, or returns 0 at the end.
    #[inline]
    pub(crate) fn poll_fill(
        &mut self,
        cx: &mut TaskContext<'_>,
        out: &mut Items<T>,
        max: usize,
    ) -> Poll<Result<usize>> {
        let base = out.len();
        while let Some(run) = &mut self.run {
            let started = ready!(self.clock.start(cx, &self.meter.counts));
            let surplus = self.start.saturating_sub(self.position);
            let wanted = if surplus > 0 { surplus.min(max as u64) as usize } else { max };
            let polled = if let Some(started) = started {
                let _span = tracing::trace_span!("poll", stage = self.meter.name).entered();
                let polled = run.poll_fill(cx, out, wanted);
                self.clock.stop(started, &self.meter.counts);
                polled
            } else {
                run.poll_fill(cx, out, wanted)
            };
            debug_assert!(out.len() - base <= wanted, "{} overfilled", self.meter.name);

            debug_assert!(
                self.fallible || out[base..].iter().all(Result::is_ok),
                "{}",
                self.meter.name
            );
            if surplus == 0
                && (self.position < self.horizon
                    || (self.fallible && out[base..].iter().any(Result::is_err)))
            {
                self.review(out, base);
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
                self.track.reach(self.position);
                self.meter.counts.elements.add(count as u64);
                return Poll::Ready(Ok(count));
            }
            if pending && self.run.is_some() {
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
        cx: &mut TaskContext<'_>,
        out: &mut Items<T>,
        max: usize,
    ) -> Polled {
        self.poll_fill(cx, out, max).map_ok(|count| if count == 0 { Flow::End } else { Flow::More })
    }

    #[cold]
    fn end(&mut self, polled: Polled) {
        match polled {
            _ if self.run.is_none() => {}
            Poll::Ready(Err(error)) => self.fail(error),
            _ if self.position < self.start => self.fail(disagreement(&format!(
                "this stage ended after {} elements, and had given {}",
                self.position, self.start
            ))),
            _ => {
                self.run = None;
                self.track.end();
            }
        }
    }

    fn fail(&mut self, error: Error) {
        self.run = None;
        self.failure = Some(self.claim(error));
    }

    /// Names this stage in an error that arose here.
    fn claim(&self, error: Error) -> Error {
        if error.is_claimed() {
            return error;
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

    /// Ends the pass at a fatal error, and records the others. In a replay it repeats the failures
    /// that were recorded, because the positions of all later elements may rest on them.
    #[cold]
    fn review(&mut self, out: &mut Items<T>, base: usize) {
        let mut failed = Vec::new();
        let positions = self.position..self.position + (out.len() - base) as u64;
        let (known, recorded) = self.track.failures_in(positions.clone());
        for (index, position) in (base..).zip(positions) {
            let failed_before = recorded.binary_search(&position).is_ok();
            let error = match &out[index] {
                Err(error) if !error.kind().is_skippable() => {
                    self.fail(error.clone());
                    out.truncate(index);
                    break;
                }
                Err(error) if error.is_claimed() => continue,
                Err(error) if known.contains(&position) && !failed_before => {
                    error.clone().with_replay(Replay::Fresh)
                }
                Err(error) => {
                    failed.push(position);
                    error.clone()
                }
                Ok(_) if failed_before => {
                    Error::bad_element("this element failed before the checkpoint was taken")
                }
                Ok(_) => continue,
            };
            out[index] = Err(self.claim(error));
        }
        self.track.record_failures(failed);
    }
}
