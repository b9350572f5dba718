//! Decides whether a pipeline can go on from a checkpoint, and where each change takes effect.

use std::{mem::discriminant, sync::OnceLock};

use super::{
    Part,
    difference::{Difference, Was, differences, other_stages},
    pass::{SavedPass, unpin},
    trace::{Logs, Trace},
};
use crate::{
    Error, Result,
    engine::{
        Change, Label, Node, Outline, Point, Reliance, Saved, Setting, Variable, View,
        align::{Alignment, CONTINUE, is_numbered},
    },
    ops::mix::MIX_HAS_ENDED,
};

/// One call of `resume` or `resume_with_changes`.
pub(crate) struct Reopening<'a> {
    takes_changes: bool,
    /// For lanes: the parts of the whole job, if the checkpoint has them all.
    lanes: Option<&'a [Part]>,
    /// Their logs and positions, made to fit this rank's stages.
    fitted: OnceLock<Vec<(Saved, u64)>>,
}

impl<'a> Reopening<'a> {
    pub(crate) fn new(takes_changes: bool, lanes: Option<&'a [Part]>) -> Self {
        Self { takes_changes, lanes, fitted: OnceLock::new() }
    }

    /// The pass as `node` must run it, and the epoch that a call among its last stages chooses.
    pub(super) async fn pass(
        &self,
        part: &Part,
        node: &Node,
        is_lane: bool,
    ) -> Result<(SavedPass, Option<u64>)> {
        let outline = Outline::of(node, View::Checkpoint);
        let label = |stage| Label::parse(&outline.label(stage).to_string());
        let mut labels = Vec::from_iter((0..outline.stages.len()).map(label));
        let pinned = unpin(&mut labels);
        let forms = if is_lane { vec![SavedPass::of(part)] } else { SavedPass::of(part).forms() };
        let (mut pass, aligned) = self.align(forms, &outline, &labels)?;
        let found = differences(&aligned, (&outline, &labels), &part.fingerprint).await?;
        aligned.rewrite(&mut pass.saved);
        let was_continued = pass.labels.iter().any(|label| label.name == CONTINUE);
        if was_continued && !node.is_continued && !pass.saved.holds_continuation() {
            return Err(Error::checkpoint(
                "stages had been added to a resumed dataset, and a checkpoint of format 1 does \
                 not say where that stood: resume it from the older checkpoint, add \
                 them, and resume the result from this one",
            ));
        }

        let logs = Logs { outline: &outline, saved: &pass.saved, position: pass.position };
        let planned = found.iter().map(|difference| self.schedule(logs, difference));
        let planned = planned.collect::<Result<Vec<_>>>()?;
        let mut changes =
            Vec::from_iter(pass.saved.extra.changes.iter().filter(|c| logs.needs(c)).cloned());
        for (difference, (change, keys)) in found.iter().zip(planned) {
            match difference.is_a_change() {
                true if self.takes_changes => {
                    tracing::warn!("resuming with a change: {}", difference.text)
                }
                true => {
                    return Err(
                        difference.refuse("Call `resume_with_changes` to go on with that change")
                    );
                }
                false => {}
            }
            let Some(change) = change.filter(|new| !new.until.is_start()) else { continue };
            let covers = |old: &Change| {
                (old.stage, discriminant(&old.was)) == (change.stage, discriminant(&change.was))
                    && old.until.order() >= change.until.order()
            };
            if !changes.iter().any(covers) {
                // The mark that a replay is checked against may rest on the old setting.
                if let Some(log) =
                    keys.iter().try_fold(&mut pass.saved, |log, &key| log.input_mut(key))
                    && log.marks.get(1).is_some_and(|check| check.at >= change.until.position)
                {
                    log.marks.truncate(1);
                }
                changes.push(change);
            }
        }
        (pass.saved.extra.changes, pass.has_ended) = (changes, pass.has_ended && found.is_empty());
        Ok((pass, pinned))
    }

    /// The first of `forms` that has the pipeline's stages.
    fn align<'o>(
        &self,
        forms: Vec<SavedPass>,
        outline: &'o Outline<'o>,
        labels: &[Label],
    ) -> Result<(SavedPass, Alignment<'o>)> {
        let (mut refusal, count) = (None, forms.len());
        for (place, pass) in forms.into_iter().enumerate() {
            let mismatch = match Alignment::new(pass.labels.clone(), outline, self.takes_changes) {
                Ok(aligned) => return Ok((pass, aligned)),
                Err(mismatch) => mismatch,
            };
            let last = pass.labels.iter().rfind(|label| is_numbered(label));
            let ends_alike =
                last.map(|label| &label.name) == labels.last().map(|label| &label.name);
            if ends_alike || (refusal.is_none() && place + 1 == count) {
                refusal = Some(other_stages(&pass.labels, outline, labels, mismatch));
            }
        }
        Err(refusal.unwrap_or_else(|| Error::checkpoint("the checkpoint has no stages")))
    }

    /// What a replay must know of a difference, and the keys that lead to its stage's log.
    fn schedule(
        &self,
        logs: Logs<'_>,
        difference: &Difference,
    ) -> Result<(Option<Change>, Vec<u64>)> {
        let (stage, trace) = (difference.stage, logs.trace(difference.stage));
        let is_blocked_by = |reliance: Reliance| match (&difference.was, reliance) {
            (Was::Setting(Setting::DrawKey { .. } | Setting::FirstEpoch(_)), _) => false,
            (_, Reliance::Elements) => true,
            (Was::Setting(Setting::Files(_)), reliance) => reliance == Reliance::Order,
            (Was::Count(_), reliance) => reliance == Reliance::Count,
            (_, Reliance::SharedOrder) => self.lanes.is_none(),
            _ => true,
        };
        let blocking = trace.reliant.iter().rfind(|(_, reliance)| is_blocked_by(*reliance));
        if let Some(&(later, reliance)) =
            blocking.filter(|_| logs.position > 0 || !trace.reached.is_start())
        {
            let remedy = match reliance {
                Reliance::SharedOrder => {
                    ", unless `Lanes` resume from the merged checkpoint of all ranks"
                }
                _ => "",
            };
            return Err(difference.refuse(&format!(
                "The `{}` after it relies on a pass as it began, so not even `resume_with_changes` \
                 takes that{remedy}. Change it only in an epoch that you start without a resume",
                logs.outline.stages[later].node.name
            )));
        }
        let was = match &difference.was {
            Was::Setting(was) => was.clone(),
            Was::Count(then) => {
                let variable = &logs.outline.stages[stage].node.variable;
                if matches!(variable, Some(Variable::Count(now)) if has_passed(&trace, *then, *now))
                {
                    return Err(difference.refuse(
                        "The pass may have come to one of the two counts, so keep the old one for \
                         this epoch",
                    ));
                }
                return Ok((None, trace.keys));
            }
        };
        let mut until = switch_point(logs, stage, &was, &trace);
        if trace.reliant.iter().any(|(_, reliance)| *reliance == Reliance::SharedOrder) {
            let is_repeated = matches!(was, Setting::Files(_)) && !until.passes.is_empty();
            if is_repeated && self.takes_changes && self.lanes.is_none() {
                tracing::warn!(
                    "each rank takes the new files with its own next pass, so ranks that are in \
                     different passes share out one of them differently: `Lanes` avoid that"
                );
            }
            // The shards make up the whole only if all of them switch at one point.
            let others = self.fitted(logs.outline).iter().map(|(saved, position)| {
                let logs = Logs { saved, position: *position, ..logs };
                switch_point(logs, stage, &was, &logs.trace(stage))
            });
            until = others.chain([until]).max_by_key(Point::order).unwrap_or_default();
        }
        if matches!(was, Setting::Weights(_)) && until.position == u64::MAX && self.takes_changes {
            tracing::warn!("{MIX_HAS_ENDED}");
        }
        Ok((Some(Change { stage, until, was }), trace.keys))
    }

    fn fitted(&self, outline: &Outline<'_>) -> &[(Saved, u64)] {
        let fit = |part| {
            let SavedPass { labels, mut saved, position, .. } = SavedPass::of(part);
            Alignment::new(labels, outline, self.takes_changes).ok()?.rewrite(&mut saved);
            Some((saved, position))
        };
        self.fitted.get_or_init(|| self.lanes.into_iter().flatten().filter_map(fit).collect())
    }
}

/// Whether a `take` had come to its old count, or past its new one.
fn has_passed(trace: &Trace, then: u64, now: u64) -> bool {
    let Point { passes, position } = &trace.reached;
    let is_short = |end: u64, may_have_ended: bool| end <= now && (end < then || !may_have_ended);
    let is_early = trace.needed.is_some_and(|end| is_short(end, end > then))
        || is_short(*position, trace.is_buffered || *position == u64::MAX);
    !is_early || passes.iter().any(|&pass| pass > 0)
}

/// The earliest point at which a stage can give up the setting that it had.
fn switch_point(logs: Logs<'_>, stage: usize, was: &Setting, trace: &Trace) -> Point {
    let Point { passes, position } = trace.reached.clone();
    let position = match was {
        Setting::FirstEpoch(_) => return Point::NEVER,
        Setting::Files(_) if position == 0 => 0,
        Setting::DrawKey { .. }
            if logs.position == 0
                && trace.reached.is_start()
                && !logs.saved.holds_continuation() =>
        {
            0
        }
        Setting::Files(_) | Setting::DrawKey { .. } => u64::MAX,
        // A later stage may have acted on this one's end. One more item shows that it had not come.
        Setting::Weights(_) if position > 0 => position.saturating_add(trace.is_buffered.into()),
        Setting::BatchSizes(_) if position > 0 && trace.is_buffered => {
            let drops = logs.outline.stages[stage].node.params.contains("drop_remainder");
            position.saturating_add(drops.into())
        }
        Setting::Weights(_) | Setting::BatchSizes(_) => position,
    };
    Point { passes, position }
}
