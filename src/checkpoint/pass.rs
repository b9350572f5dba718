//! The pass that a checkpoint describes, with and without the stages that were added after a resume.

use super::Part;
use crate::engine::{
    Label, Saved,
    align::{CONTINUE, is_numbered, stored_label},
};

/// The stored names of the stages that give one item for each that they take, at least up to some end.
const ONE_TO_ONE: [&str; 8] =
    ["map", "inspect", "prefetch", "enumerate", "version", "take", "scan", "with_rng"];

#[derive(Clone)]
pub(super) struct SavedPass {
    /// With no epoch among the last, since `epoch` has that.
    pub(super) labels: Vec<Label>,
    pub(super) saved: Saved,
    pub(super) position: u64,
    /// The epoch that the stages were in.
    pub(super) epoch: u64,
    /// Whether the lane had ended, and nothing has changed that could make it longer.
    pub(super) has_ended: bool,
}

impl SavedPass {
    pub(super) fn of(part: &Part) -> Self {
        let labels = part.fingerprint.stages.iter().map(|label| stored_label(label)).collect();
        let (saved, position, epoch) = (part.saved.clone(), part.position, part.data_epoch);
        Self { labels, saved, position, epoch, has_ended: part.ended }.unpinned()
    }

    fn unpinned(mut self) -> Self {
        let pinned = unpin(&mut self.labels);
        Self { epoch: pinned.unwrap_or(self.epoch), ..self }
    }

    /// Each pipeline that this pass also is a pass of, the shortest first and itself last.
    pub(super) fn forms(self) -> Vec<Self> {
        let (mut forms, mut added) = (vec![self], 0);
        let is_continued = |pass: &Self| {
            pass.saved.holds_continuation() || pass.labels.iter().any(|l| l.name == CONTINUE)
        };
        while let Some(last) = forms.last().filter(|last| is_continued(last))
            && let Some((shorter, was_continuation)) = last.clone().without_last()
        {
            added = if was_continuation { forms.len() } else { added };
            forms.push(shorter);
        }
        forms.truncate(added + 1);
        forms.reverse();
        forms
    }

    /// The same place in the last stage's input, and whether that stage was a continuation.
    fn without_last(mut self) -> Option<(Self, bool)> {
        let read = self.saved.input(0)?.known.end;
        let label = self.labels.pop_if(|_| self.saved.extra.continuation.is_none());
        let is_continuation = label.as_ref().is_none_or(|label| label.name == CONTINUE);
        self.position = match label {
            Some(Label { name, params, .. }) if name == "skip" => {
                let (skipped, mark) = (params.parse().ok()?, self.saved.marks.first());
                let (at, taken) = mark.map_or((0, 0), |mark| (mark.at, mark.input(0).read));
                // Errors of damaged files come out of what is skipped, which only `read` shows.
                let was_read = (1..=self.saved.known.end).contains(&self.position);
                let most = if was_read { read.max(skipped) } else { u64::MAX };
                taken.max(skipped).saturating_add(self.position.checked_sub(at)?).min(most)
            }
            Some(label) if !is_continuation && !ONE_TO_ONE.contains(&&*label.name) => return None,
            _ => self.position.saturating_add(self.saved.offset),
        };
        self.saved.remove_stage();
        Some((self.unpinned(), is_continuation))
    }
}

/// Takes the epoch off the last stages. It makes no difference after which of them it is chosen.
pub(super) fn unpin(labels: &mut [Label]) -> Option<u64> {
    let mut pinned = None;
    for label in labels.iter_mut().rev() {
        pinned = label.pinned.take().or(pinned);
        let keeps_order = ONE_TO_ONE.contains(&&*label.name) || label.name == "skip";
        if is_numbered(label) && (!keeps_order || label.name == "with_rng") {
            break;
        }
    }
    pinned
}
