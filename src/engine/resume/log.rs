//! What a running stage notes down so that it can be reopened: marks and failed positions.
//!
//! Logs form a tree that mirrors the open stages. A checkpoint is one walk down that tree, which
//! turns the positions that a stage must serve again into those that its inputs must.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use super::{
    Change, Continuation, InputSpan, Mark, Sample, Saved,
    align::{Alignment, stored_label},
    disagreement,
    saved::{Extra, Nested},
};
use crate::{
    Error, Result,
    engine::{Node, Outline, View, lock, with_stack},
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
    pub(crate) fn restore(saved: &Saved) -> Arc<Self> {
        Self::of(Entries::restored(saved))
    }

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

    /// What is needed to serve `position` onwards.
    pub(crate) fn save(&self, position: u64) -> Result<Saved> {
        self.save_span(position..position)
    }

    /// `used.start` is the oldest position that the stages downstream need again, and `used.end` is
    /// where their use of this one ends. A replay must repeat all between exactly, so this saves:
    ///
    /// - the last mark up to the start, to reopen at;
    /// - the last mark up to the end, against which the replay is checked;
    /// - the failures between the two;
    /// - each input, from where the first mark reopens it to where the first mark past the end had
    ///   read it. Without such a mark, all that has been read of it counts as used. A stage that
    ///   keeps step needs none, since it can tell where it stood at the very end.
    fn save_span(&self, used: Range<u64>) -> Result<Saved> {
        let entries = lock(&self.entries);
        if let Some(stage) = entries.unordered {
            return Err(Self::unordered(stage));
        }
        let base = entries.mark_up_to(used.start);
        let unpassed = entries.check.as_ref().filter(|check| check.at <= used.end);
        let check = unpassed.or(entries.mark_up_to(used.end)).filter(|&check| Some(check) != base);
        let yielded = self.reached.load(Relaxed);
        let end = used.end.min(yielded.max(entries.replayed.end));
        let known = used.start.max(entries.failures_from)..end;
        let exact = (entries.keeps_step && (used.start..=yielded).contains(&end))
            .then(|| entries.mark_in_step(end.max(check.map_or(0, |check| check.at))))
            .flatten();
        let beyond = exact.as_ref().or(entries.marks.iter().find(|mark| mark.at >= used.end));
        let opened = beyond.map_or(entries.opened, |mark| mark.next_key);
        let mut inputs = Nested::default();
        for (&key, input) in &entries.inputs {
            let used = match base {
                _ if key >= opened && input.holds_continuation() => 0..0,
                _ if key >= opened => continue,
                Some(base) if base.has_finished(key) => continue,
                Some(base) => {
                    let end = beyond.and_then(|mark| mark.find(key)).map(|span| span.read);
                    base.input(key).from..end.unwrap_or(u64::MAX)
                }
                // The sides of a `zip` read ahead by different amounts, and must change together.
                None if entries.inputs.len() > 1 && !entries.has_ended => {
                    used.start..end.max(used.start)
                }
                None => entries.shift(used.start)..entries.shift(used.end),
            };
            if used != ALL || !input.is_forgettable() {
                inputs.0.push((key, with_stack(|| input.save_span(used))?));
            }
        }
        let marks = base.into_iter().chain(check).cloned().collect();
        Ok(entries.saved(marks, known, opened, inputs))
    }

    /// All that a log holds which has been restored and not opened.
    fn unread(&self) -> Saved {
        let entries = lock(&self.entries);
        let marks = entries.marks.iter().chain(&entries.check).cloned().collect();
        let inputs = entries.inputs.iter().map(|(key, input)| (*key, input.unread()));
        let inputs = Nested(with_stack(|| inputs.collect()));
        entries.saved(marks, entries.replayed.clone(), entries.replayed_inputs, inputs)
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

    /// Checks that an inner dataset has the stages that it had before the checkpoint. `is_wrapped`
    /// says that a stage has been put after it.
    pub(crate) fn verify(&self, node: &Node, is_wrapped: bool) -> Result<()> {
        let outline = Outline::of(node, View::Checkpoint);
        let (digest, saved) = (outline.digest(), lock(&self.entries).digest);
        if let Some(saved) = saved.filter(|&saved| saved != digest) {
            let literal = Outline::of(node, View::Literal);
            let labels = literal.labels().iter().map(|label| stored_label(label)).collect();
            let aligned = Alignment::new(labels, &outline, false).ok();
            let aligned = aligned.filter(|_| literal.digest() == saved).ok_or_else(|| {
                disagreement(&format!("an inner dataset has other stages or seeds, now {node}"))
            })?;
            let mut saved = self.unread();
            let own = if is_wrapped { saved.input_mut(0) } else { Some(&mut saved) };
            own.into_iter().for_each(|own| aligned.rewrite(own));
            *lock(&self.entries) = Entries::restored(&saved);
        }
        lock(&self.entries).digest = Some(digest);
        Ok(())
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
    fn restored(saved: &Saved) -> Self {
        let inputs = saved.inputs.0.iter().map(|(key, input)| (*key, ResumeLog::restore(input)));
        let inputs: BTreeMap<_, _> = with_stack(|| inputs.collect());
        Self {
            holds_continuation: saved.extra.continuation.is_some()
                || inputs.values().any(|input| input.holds_continuation()),
            inputs,
            marks: saved.marks.first().cloned().into_iter().collect(),
            check: saved.marks.get(1).cloned(),
            offset: saved.offset,
            replayed: saved.known.clone(),
            replayed_inputs: saved.opened,
            failures: saved.failures().collect(),
            failures_from: saved.known.start,
            opened: saved.opened,
            digest: saved.digest,
            extra: saved.extra.clone(),
            // A checkpoint leaves out what lies before its marks, failures included.
            may_have_failed: true,
            ..Self::default()
        }
    }

    fn saved(&self, marks: Vec<Mark>, known: Range<u64>, opened: u64, inputs: Nested) -> Saved {
        let failures = self.failures.range(known.start..).take_while(|&&at| at < known.end);
        let (offset, digest, extra) = (self.offset, self.digest, self.extra.clone());
        let known = known.clone();
        let mut saved =
            Saved { marks, offset, known, opened, inputs, digest, extra, ..Saved::default() };
        saved.set_failures(failures.copied());
        saved
    }

    /// For a stage that keeps step: a mark at exactly `position`, which it has passed.
    fn mark_in_step(&self, position: u64) -> Option<Mark> {
        let span = |mark: &Mark| mark.inputs.first().copied().unwrap_or_default();
        let before = self.mark_up_to(position)?;
        let (key, read) = match self.marks.iter().find(|mark| mark.at >= position) {
            Some(after) if span(after).key == span(before).key => {
                (span(after).key, span(after).read.checked_sub(after.at - position)?)
            }
            // Marks have been thinned out, so it is not known where one input gave way to the next.
            Some(after)
                if span(after).key > span(before).key + 1
                    || span(after).read > after.at - position =>
            {
                return None;
            }
            _ => (span(before).key, span(before).read + (position - before.at)),
        };
        Some(Mark::new(position, vec![InputSpan::at(key, read)], key + 1, &()))
    }

    fn shift(&self, position: u64) -> u64 {
        position.saturating_add(self.offset)
    }

    fn mark_up_to(&self, position: u64) -> Option<&Mark> {
        self.marks.get(self.marks.partition_point(|mark| mark.at <= position).checked_sub(1)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A stage with a mark at every tenth output, each of which took two inputs, and its input.
    fn halving() -> (Arc<ResumeLog>, Arc<ResumeLog>) {
        let log = Arc::<ResumeLog>::default();
        (0..5).for_each(|n| log.add_mark(Mark::single(10 * n, 20 * n, 20 * n, &())));
        let input = log.input(0);
        [5, 25, 45, 85].into_iter().for_each(|position| input.add_failure(position));
        log.reach(45);
        input.reach(90);
        (log, input)
    }

    #[test]
    fn a_span_is_widened_to_the_marks_around_it() {
        let saved = halving().0.save_span(15..25).unwrap();
        assert_eq!(saved.marks.iter().map(|mark| mark.at).collect::<Vec<_>>(), [10, 20]);
        let input = &saved.inputs.0[0].1;
        assert_eq!((input.known.clone(), &input.failure_gaps), (20..60, &vec![25, 20]));
    }

    #[test]
    fn past_the_last_mark_all_that_was_read_counts_as_used() {
        assert_eq!(halving().0.save(42).unwrap().inputs.0[0].1.known, 80..90);
    }

    #[test]
    fn a_restored_log_saves_what_it_was_given() {
        let saved = halving().0.save_span(15..25).unwrap();
        assert_eq!(ResumeLog::restore(&saved).save_span(15..25).unwrap().marks, saved.marks);
        assert_eq!(ResumeLog::restore(&saved).save_span(15..25).unwrap().inputs, saved.inputs);
    }

    #[test]
    fn only_an_input_that_was_seen_to_be_all_good_is_left_out() {
        let kept = |change: fn(&ResumeLog) -> Arc<ResumeLog>| {
            let log = ResumeLog::default();
            log.add_mark(Mark::default());
            change(&log).end();
            log.save(1).unwrap().inputs.0.len()
        };
        assert_eq!(kept(|log| log.input(0)), 0);
        let failed = |log: &ResumeLog| {
            log.input(0).input(0).add_failure(0);
            log.input(0)
        };
        assert_eq!(kept(failed), 1);
        let restored = |log: &ResumeLog| {
            lock(&log.entries).inputs.insert(0, ResumeLog::restore(&Saved::default()));
            log.input(0)
        };
        assert_eq!(kept(restored), 1);
    }
}
