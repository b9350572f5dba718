//! Turns logs into a checkpoint's parts, and back.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use super::{ALL, Entries, ResumeLog};
use crate::{
    Result,
    engine::{
        InputSpan, Mark, Node, Outline, Saved, View,
        align::{Alignment, stored_label},
        disagreement, lock,
        resume::saved::Nested,
        with_stack,
    },
};

impl ResumeLog {
    pub(crate) fn restore(saved: &Saved) -> Arc<Self> {
        Self::of(Entries::restored(saved))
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
