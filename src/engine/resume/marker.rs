//! How a stage that is not one-to-one leaves marks, and holds a replay to them.

use std::{sync::Arc, time::Duration};

use super::{Mark, ResumeLog, disagreement, replay};
use crate::{Error, Result, engine::Pace};

pub(crate) struct Marker {
    log: Arc<ResumeLog>,
    pace: Pace,
    /// The mark at which the stage reopened.
    base: Mark,
    /// A later mark from the checkpoint. A replay that misses it has gone wrong.
    check: Option<Mark>,
    /// Output positions below this were used before the checkpoint.
    replay_end: u64,
}

impl Marker {
    pub(crate) fn open(log: &Arc<ResumeLog>, start: u64) -> (Self, Mark) {
        let (mark, check, replay_end) = log.first_marks(start);
        let pace = Pace::new(Duration::from_micros(50));
        (Self { log: log.clone(), pace, base: mark.clone(), check, replay_end }, mark)
    }

    /// Whether it is worth leaving a mark now. For stages that could do so at every poll.
    #[inline]
    pub(crate) fn is_due(&mut self) -> bool {
        self.pace.is_due()
    }

    /// Leaves a mark. It may lie ahead of what the stage has yielded.
    pub(crate) fn leave(&self, mark: Mark) {
        self.log.add_mark(mark);
    }

    /// The mark that the replay has yet to pass through.
    #[inline]
    pub(crate) fn expected(&self) -> Option<&Mark> {
        self.check.as_ref()
    }

    /// Compares the replay with that mark. `agrees` gives `None` while it cannot tell yet.
    #[inline]
    pub(crate) fn check(
        &mut self,
        otherwise: &str,
        agrees: impl FnOnce(&Mark) -> Option<bool>,
    ) -> Result<()> {
        let Some(agrees) = self.check.as_ref().and_then(agrees) else { return Ok(()) };
        self.check = None;
        agrees.then_some(()).ok_or_else(|| disagreement(otherwise))
    }

    /// Takes an error from a stage that counts it otherwise than a good element, when that stage
    /// has made `made` outputs. The error has this `position` in the input with this `key`.
    ///
    /// If the element was good before the checkpoint and outputs rest on that, the pass ends. If
    /// none does, later ones will rest on the failure, so every replay must repeat it.
    pub(crate) fn admit(
        &self,
        made: u64,
        (key, position): (u64, u64),
        error: Error,
    ) -> Result<Error> {
        if !replay::is_new(&error) {
            return Ok(error);
        }
        if made < self.replay_end || position < self.base.input(key).read {
            let cause = replay::plain(&error);
            return Err(disagreement("an element that was good has failed").with_source(cause));
        }
        self.log.input(key).add_failure(position);
        Ok(replay::settle(error))
    }
}
