//! How far one stage had come, found by walking down a checkpoint's logs.

use crate::engine::{Change, Keys, Outline, Point, Reliance, Saved, Variable};

pub(super) struct Trace {
    /// The end of what the consumer's items and the buffers rest on.
    pub(super) reached: Point,
    /// Whether a later stage holds items back, and so may have acted on the stage's end.
    pub(super) is_buffered: bool,
    /// The most items that the consumer can have needed of the stage, where that is plain to see.
    pub(super) needed: Option<u64>,
    /// The later stages that rely on the pass, last first.
    pub(super) reliant: Vec<(usize, Reliance)>,
    /// The keys that lead to the stage's log.
    pub(super) keys: Vec<u64>,
}

/// A pipeline's outline, and logs that have been made to fit it.
#[derive(Clone, Copy)]
pub(super) struct Logs<'a> {
    pub(super) outline: &'a Outline<'a>,
    pub(super) saved: &'a Saved,
    pub(super) position: u64,
}

impl Logs<'_> {
    /// The key and the number of the input of `stage` that leads to `target`.
    fn towards(self, stage: usize, log: Option<&Saved>, target: usize) -> (u64, usize) {
        let inputs = self.outline.inputs_of(stage, log.and_then(|log| log.extra.layout));
        let place = inputs.partition_point(|&input| input < target);
        (place as u64, inputs[place])
    }

    pub(super) fn trace(self, target: usize) -> Trace {
        let (reached, reliant, keys) = Default::default();
        let mut trace =
            Trace { reached, is_buffered: false, needed: Some(self.position), reliant, keys };
        // Without a log, the stage had not begun or is over.
        let (mut stage, mut log, mut is_over) = (self.outline.root(), Some(self.saved), false);
        let mut exact = trace.needed;
        loop {
            while let Some(level) = log.filter(|log| log.extra.continuation.is_some()) {
                [exact, trace.needed] =
                    [exact, trace.needed].map(|end| end?.checked_add(level.offset));
                trace.keys.push(0);
                log = level.input(0);
                is_over = log.is_none();
            }
            if stage == target {
                break;
            }
            let node = self.outline.stages[stage].node;
            let (mut key, input) = self.towards(stage, log, target);
            if let (Keys::Passes { .. }, false) = (node.keys, is_over) {
                key = log.map_or(0, |log| log.opened.saturating_sub(1));
                trace.reached.passes.push(key);
            }
            trace.reliant.extend(node.reliance.map(|reliance| (stage, reliance)));
            if let Some(own) = log {
                let is_passed = own.marks.first().is_some_and(|mark| mark.has_finished(key))
                    || (node.keeps_step && key + 1 < own.opened)
                    || (node.reliance == Some(Reliance::Count) && own.known.end > 0);
                log = own.input(key).filter(|_| !is_passed);
                // A stage that reads by random access opens no input.
                is_over = log.is_none()
                    && (is_passed || key < own.opened || (own.opened == 0 && own.known.end > 0));
                if !own.marks.is_empty() || (log.is_none() && own.opened == 0) {
                    trace.is_buffered |= !node.keeps_step;
                    trace.needed = trace.needed.and_then(|end| self.needed_by(stage, own, end));
                    exact = None;
                }
            }
            trace.keys.push(key);
            stage = input;
        }
        trace.reached.position = match log {
            _ if is_over => u64::MAX,
            None => 0,
            Some(log) => {
                let marked = log.marks.last().map_or(0, |mark| mark.at);
                marked.max(log.known.end).max(exact.unwrap_or(0))
            }
        };
        trace
    }

    /// If `stage` strides or makes batches of one size: the most items that its first `count` took.
    fn needed_by(self, stage: usize, log: &Saved, count: u64) -> Option<u64> {
        let node = self.outline.stages[stage].node;
        if let Some((first, step)) = node.stride {
            let last = count.checked_sub(1);
            return last.map_or(Some(0), |last| {
                last.checked_mul(step)?.checked_add(first)?.checked_add(1)
            });
        }
        let (Some(Variable::BatchSizes), true) =
            (&node.variable, self.saved.extra.changes.is_empty())
        else {
            return None;
        };
        let size: u64 = node.params.strip_prefix("size=")?.split(',').next()?.parse().ok()?;
        let (first, last) = (log.marks.first()?, log.marks.last()?);
        let taken = count.checked_sub(first.at)?.checked_mul(size)?;
        Some(first.input(0).from.checked_add(taken)?.max(last.input(0).read))
    }

    /// Whether a replay can still come to a point before that of `change`.
    pub(super) fn needs(self, change: &Change) -> bool {
        let (mut stage, mut log) = (self.outline.root(), self.saved);
        let mut passes = change.until.passes.iter();
        loop {
            let base = log.marks.first();
            let key = if log.extra.continuation.is_some() {
                0
            } else if stage == change.stage {
                return base.is_none_or(|mark| mark.at <= change.until.position);
            } else {
                let (keys, (mut key, input)) = (
                    self.outline.stages[stage].node.keys,
                    self.towards(stage, Some(log), change.stage),
                );
                match keys {
                    Keys::Rereads => return true,
                    Keys::Passes { .. } => {
                        let oldest = base.and_then(|mark| mark.inputs.first()).map_or(0, |s| s.key);
                        let Some(&last) = passes.next().filter(|&&last| last <= oldest) else {
                            return true;
                        };
                        key = last;
                    }
                    Keys::Inputs | Keys::Inner => {}
                }
                stage = input;
                key
            };
            if base.is_some_and(|mark| mark.has_finished(key)) {
                return false;
            }
            let Some(input) = log.input(key) else { return true };
            log = input;
        }
    }
}
