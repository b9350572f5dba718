//! What a running stage notes down so that it can be reopened: marks and failed positions.
//!
//! Logs form a tree that mirrors the open stages. A checkpoint is one walk down that tree, which
//! turns the positions that a stage must serve again into those that its inputs must.

mod saving;

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{Change, Continuation, Mark, Sample, saved::Extra};
use crate::{
    Error,
    engine::{Node, lock, with_stack},
};

/// Past this many marks, the older ones are thinned out.
const MOST_MARKS: usize = 512;
/// Past this many failed positions in one stage, the oldest are forgotten.
const MOST_FAILURES: usize = 1 << 16;
const ALL: Range<u64> = 0..u64::MAX;

#[derive(Debug, Default)]
pub(crate) struct ResumeLog {
    entries: Mutex<Entries>,
    /// The number of items that the stage has yielded.
    reached: AtomicU64,
}

#[derive(Debug, Default)]
struct Entries {
    /// Empty for a one-to-one stage. Otherwise the first is early enough for any checkpoint.
    marks: VecDeque<Mark>,
    /// A checkpoint's later mark, until the stage has left one as late.
    check: Option<Mark>,
    offset: u64,
    /// The positions whose outcome a checkpoint recorded, and the inputs that it had seen opened.
    replayed: Range<u64>,
    replayed_inputs: u64,
    failures: BTreeSet<u64>,
    failures_from: u64,
    inputs: BTreeMap<u64, Arc<ResumeLog>>,
    opened: u64,
    /// The number of inputs at which to look for some to forget.
    next_sweep: usize,
    digest: Option<u64>,
    extra: Extra,
    /// Whether a dataset that had begun lies here or upstream, so that checkpoints hold this log
    /// even before it is opened.
    holds_continuation: bool,
    /// Whether it is a continuation whose stage has not been opened.
    is_seed: bool,
    keeps_step: bool,
    unordered: Option<&'static str>,
    has_ended: bool,
    /// Whether something has failed here, or may have where this log did not see it.
    may_have_failed: bool,
}

crate::engine::drops_with_stack!(ResumeLog, entries);

impl ResumeLog {
    /// The log of a stage that has not been opened, some of whose inputs hold a continuation.
    pub(crate) fn unopened(inputs: Vec<Arc<Self>>, layout: Option<u64>) -> Arc<Self> {
        let inputs: BTreeMap<_, _> =
            (0..).zip(inputs).filter(|(_, input)| input.holds_continuation()).collect();
        let (holds_continuation, extra) =
            (!inputs.is_empty(), Extra { layout, ..Extra::default() });
        Self::of(Entries { inputs, holds_continuation, extra, ..Entries::default() })
    }

    /// As `continue_from`, until the stage opens and decides for itself.
    pub(crate) fn unused_continuation(input: Arc<Self>, position: Option<u64>) -> Arc<Self> {
        let log = Self::of(Entries::default());
        log.continue_from(input, position);
        lock(&log.entries).is_seed = true;
        log
    }

    fn of(entries: Entries) -> Arc<Self> {
        Arc::new(Self { entries: Mutex::new(entries), reached: AtomicU64::new(0) })
    }

    pub(crate) fn unordered(stage: &str) -> Error {
        Error::checkpoint(format!(
            "the order of `{stage}` depends on timing, so a position in it cannot be found again: \
             remove `unordered()` or the timeout"
        ))
    }

    /// Forgets all that only positions before `position` need, in time that follows from what it forgets.
    pub(crate) fn trim(&self, position: u64) {
        let entries = &mut *lock(&self.entries);
        entries.failures = entries.failures.split_off(&position);
        let stale = entries.marks.partition_point(|mark| mark.at <= position).saturating_sub(1);
        entries.marks.drain(..stale);
        let trim = |input: &Self, from| (from > 0).then(|| with_stack(|| input.trim(from)));
        let Some(base) = entries.marks.front() else {
            let from = entries.shift(position);
            return entries.inputs.values().for_each(|input| _ = trim(input, from));
        };
        let later = entries.inputs.split_off(&base.next_key);
        let mut begun = std::mem::replace(&mut entries.inputs, later);
        for span in &base.inputs {
            if let Some(input) = begun.remove(&span.key) {
                trim(&input, span.from);
                entries.inputs.insert(span.key, input);
            }
        }
    }

    /// The log of an input, which a checkpoint may have filled in.
    pub(crate) fn input(&self, key: u64) -> Arc<Self> {
        let entries = &mut *lock(&self.entries);
        if entries.inputs.len() >= entries.next_sweep + 64 && !entries.marks.is_empty() {
            let spans = entries.marks.iter().flat_map(|mark| &mark.inputs);
            let marked: BTreeSet<_> = spans.map(|span| span.key).collect();
            entries.inputs.retain(|key, input| marked.contains(key) || !input.is_forgettable());
            entries.next_sweep = entries.inputs.len() * 2;
        }
        entries.opened = entries.opened.max(key + 1);
        let (replayed, opened) =
            if key < entries.replayed_inputs { (ALL, ALL.end) } else { (0..0, 0) };
        let new = || {
            Self::of(Entries { replayed, replayed_inputs: opened, opened, ..Entries::default() })
        };
        entries.inputs.entry(key).or_insert_with(new).clone()
    }

    /// Whether neither a checkpoint nor a stage has put anything in it.
    pub(crate) fn is_unused(&self) -> bool {
        let entries = lock(&self.entries);
        entries.is_seed
            || (entries.inputs.is_empty() && !entries.may_have_failed && entries.opened == 0)
    }

    /// Makes this a level above `input`, the log of a dataset that stages were added to. `position`
    /// is how far that had come, if it was in this pass.
    pub(crate) fn continue_from(&self, input: Arc<Self>, position: Option<u64>) {
        let entries = &mut *lock(&self.entries);
        entries.extra.continuation =
            Some(position.map_or(Continuation::OfAnotherPass, |_| Continuation::OfThisPass));
        (entries.inputs, entries.opened) = ([(0, input)].into(), 1);
        (entries.offset, entries.may_have_failed) = (position.unwrap_or(0), position.is_some());
        (entries.holds_continuation, entries.is_seed) = (true, false);
    }

    /// For such a level: its kind, and how far its input's positions are ahead.
    pub(crate) fn continuation(&self) -> Option<(Continuation, u64)> {
        let entries = lock(&self.entries);
        Some((entries.extra.continuation?, entries.offset))
    }

    pub(crate) fn holds_continuation(&self) -> bool {
        lock(&self.entries).holds_continuation
    }

    pub(crate) fn changes(&self) -> Vec<Change> {
        lock(&self.entries).extra.changes.clone()
    }

    /// What a reader has seen of its file, before a checkpoint or since.
    pub(crate) fn samples<R>(&self, access: impl FnOnce(&mut Vec<Sample>) -> R) -> R {
        access(&mut lock(&self.entries).extra.samples)
    }

    pub(crate) fn may_have_failed(&self) -> bool {
        lock(&self.entries).may_have_failed
    }

    /// Says that the stage serves this pass without its input, in which a replay may meet failures.
    pub(crate) fn bypass(&self, input: &Node) {
        lock(&self.entries).may_have_failed |= input.fallible;
    }

    /// Whether a checkpoint holds marks of this stage. Ask before the stage has its marker.
    pub(crate) fn has_marks(&self) -> bool {
        !lock(&self.entries).marks.is_empty()
    }

    /// The layout of the stage's inputs: that of the checkpoint if it has any, or else `wanted`.
    pub(crate) fn layout(&self, wanted: Option<u64>) -> Option<u64> {
        let mut entries = lock(&self.entries);
        if entries.marks.is_empty() && entries.inputs.is_empty() {
            entries.extra.layout = wanted;
        }
        entries.extra.layout
    }

    /// Returns the end of the positions that were read before a checkpoint.
    pub(crate) fn open(&self, node: &Node) -> u64 {
        let mut entries = lock(&self.entries);
        (entries.unordered, entries.keeps_step) = (node.unordered, node.keeps_step);
        entries.replayed.end
    }

    #[inline]
    pub(crate) fn reach(&self, position: u64) {
        self.reached.store(position, Relaxed);
    }

    pub(crate) fn end(&self) {
        lock(&self.entries).has_ended = true;
    }

    /// The last mark at or before `start`, a later one to check against, and the end of the replay.
    pub(super) fn first_marks(&self, start: u64) -> (Mark, Option<Mark>, u64) {
        let mut entries = lock(&self.entries);
        if entries.mark_up_to(start).is_none() {
            entries.marks.push_front(Mark::default());
        }
        let mark = entries.mark_up_to(start).cloned().unwrap_or_default();
        (mark, entries.check.clone(), entries.replayed.end)
    }

    pub(super) fn add_mark(&self, mark: Mark) {
        let Entries { marks, check, .. } = &mut *lock(&self.entries);
        check.take_if(|check| check.at <= mark.at);
        match marks.back_mut() {
            Some(last) if last.at > mark.at => {}
            Some(last) if last.at == mark.at => *last = mark,
            _ => marks.push_back(mark),
        }
        if marks.len() > MOST_MARKS {
            // Gaps grow with age, so a replay overshoots by a fraction of what it needs.
            let newest = marks.back().map_or(0, |mark| mark.at);
            let mut kept = None;
            marks.retain(|mark| {
                let keep = kept.is_none_or(|kept| mark.at - kept > (newest - mark.at) / 16);
                kept = if keep { Some(mark.at) } else { kept };
                keep
            });
        }
    }

    /// The positions whose outcome a checkpoint recorded, and the failures among `positions`.
    pub(super) fn failures_in(&self, positions: Range<u64>) -> (Range<u64>, Vec<u64>) {
        let entries = lock(&self.entries);
        let known = entries.replayed.start.max(entries.failures_from)..entries.replayed.end;
        (known, entries.failures.range(positions).copied().collect())
    }

    pub(super) fn add_failure(&self, position: u64) {
        let mut entries = lock(&self.entries);
        entries.may_have_failed = true;
        entries.failures.insert(position);
        if entries.failures.len() > MOST_FAILURES {
            entries.failures_from = entries.failures.pop_first().map_or(0, |oldest| oldest + 1);
        }
    }

    /// Whether this input can be left out of a checkpoint, which then says that all of it was good.
    fn is_forgettable(&self) -> bool {
        let has_ended = lock(&self.entries).has_ended;
        has_ended && self.was_all_good()
    }

    fn was_all_good(&self) -> bool {
        let entries = lock(&self.entries);
        !entries.may_have_failed
            && entries.unordered.is_none()
            && with_stack(|| entries.inputs.values().all(|input| input.was_all_good()))
    }
}

impl Entries {
    fn shift(&self, position: u64) -> u64 {
        position.saturating_add(self.offset)
    }

    fn mark_up_to(&self, position: u64) -> Option<&Mark> {
        self.marks.get(self.marks.partition_point(|mark| mark.at <= position).checked_sub(1)?)
    }
}
