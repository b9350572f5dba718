//! What running stages note down so that they can be reopened: marks and failed positions.
//!
//! Tracks form a tree that mirrors the open stages. A checkpoint is one walk down that tree, which
//! turns the positions that a stage must serve again into those that its inputs must.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{Node, Pace, disagreement, lock};
use crate::{Error, Result};

/// Past this many marks, the older ones are thinned out.
const MOST_MARKS: usize = 512;
/// Past this many failed positions in one stage, the oldest are forgotten.
const MOST_FAILURES: usize = 1 << 16;

/// A state from which a stage can be reopened. Part of the checkpoint format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// The position of the stage's next output.
    pub(crate) at: u64,
    /// The inputs that are being read.
    pub(crate) inputs: Vec<Held>,
    /// Inputs with a lower key that are not in `inputs` are finished. The rest have not begun.
    pub(crate) next_key: u64,
    /// Whatever else the stage needs.
    pub(crate) state: Vec<u64>,
}

/// Where a stage stands in one input. Part of the checkpoint format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Held {
    pub(crate) key: u64,
    /// The oldest position that the stage still needs.
    pub(crate) from: u64,
    /// The number of items that it has taken.
    pub(crate) read: u64,
}

impl Held {
    /// An input of which nothing is held back.
    pub(crate) fn at(key: u64, position: u64) -> Self {
        Self { key, from: position, read: position }
    }
}

impl Mark {
    /// The mark of a stage with one input.
    pub(crate) fn single(at: u64, from: u64, read: u64, state: Vec<u64>) -> Self {
        Self { at, inputs: vec![Held { key: 0, from, read }], next_key: 1, state }
    }

    /// Where to reopen an input: at its start, unless the mark holds it.
    pub(crate) fn input(&self, key: u64) -> Held {
        self.find(key).unwrap_or(Held::at(key, 0))
    }

    /// A word of the state. The mark that every stage starts from reads as zeros.
    pub(crate) fn word(&self, index: usize) -> u64 {
        self.state.get(index).copied().unwrap_or(0)
    }

    fn find(&self, key: u64) -> Option<Held> {
        self.inputs.iter().find(|held| held.key == key).copied()
    }

    pub(crate) fn has_finished(&self, key: u64) -> bool {
        key < self.next_key && self.find(key).is_none()
    }
}

/// A stage's part of a checkpoint. Part of the checkpoint format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Saved {
    /// The mark to reopen at, and perhaps a later one that the replay must pass through.
    marks: Vec<Mark>,
    /// For a stage without marks: how far its inputs' positions are ahead of its own.
    offset: u64,
    /// The positions in which every failure is listed.
    known: Range<u64>,
    /// The gaps between failed positions.
    failure_gaps: Vec<u64>,
    /// Inputs below this key that are left out were read to their end, and nothing in them failed.
    opened: u64,
    inputs: Vec<(u64, Saved)>,
    /// For an inner dataset: a hash of its stages.
    digest: Option<u64>,
}

#[derive(Debug, Default)]
pub(crate) struct Track {
    notes: Mutex<Notes>,
    reached: AtomicU64,
    ended: AtomicBool,
}

#[derive(Debug, Default)]
struct Notes {
    /// Empty for a one-to-one stage. Otherwise the first is early enough for any checkpoint.
    marks: VecDeque<Mark>,
    check: Option<Mark>,
    offset: u64,
    /// The positions that were read before the checkpoint that this track came from.
    replayed: Range<u64>,
    replayed_inputs: u64,
    failures: VecDeque<u64>,
    failures_from: u64,
    inputs: BTreeMap<u64, Arc<Track>>,
    opened: u64,
    /// The number of inputs at which to look for some to forget.
    crowded: usize,
    digest: Option<u64>,
    unordered: Option<&'static str>,
}

impl Track {
    pub(crate) fn restore(saved: &Saved) -> Arc<Self> {
        let failures = saved.failure_gaps.iter().scan(0u64, |position, gap| {
            *position = position.saturating_add(*gap);
            Some(*position)
        });
        let inputs = saved.inputs.iter().map(|(key, input)| (*key, Self::restore(input)));
        let notes = Notes {
            marks: saved.marks.first().cloned().into_iter().collect(),
            check: saved.marks.get(1).cloned(),
            offset: saved.offset,
            replayed: saved.known.clone(),
            replayed_inputs: saved.opened,
            failures: failures.collect(),
            failures_from: saved.known.start,
            inputs: inputs.collect(),
            opened: saved.opened,
            digest: saved.digest,
            ..Notes::default()
        };
        Arc::new(Self {
            notes: Mutex::new(notes),
            reached: AtomicU64::new(0),
            ended: AtomicBool::new(false),
        })
    }

    /// What is needed to serve `position` onwards.
    pub(crate) fn save(&self, position: u64) -> Result<Saved> {
        self.save_range(position..position)
    }

    /// `needed` runs from the oldest position to serve again to the end of those that have been used.
    fn save_range(&self, needed: Range<u64>) -> Result<Saved> {
        let notes = lock(&self.notes);
        if let Some(stage) = notes.unordered {
            return Err(Self::unordered(stage));
        }
        let before =
            |position| notes.marks.partition_point(|mark| mark.at <= position).checked_sub(1);
        let (base, check) = (before(needed.start), before(needed.end));
        let beyond = notes.marks.iter().find(|mark| mark.at >= needed.end);
        let reached = self.reached.load(Relaxed).max(notes.replayed.end);
        let known = needed.start.max(notes.failures_from)..needed.end.min(reached);
        let failures = notes.failures.iter().filter(|position| known.contains(position));
        let mut saved = Saved {
            marks: [base, check.filter(|_| check != base)]
                .into_iter()
                .flatten()
                .map(|i| notes.marks[i].clone())
                .collect(),
            offset: notes.offset,
            failure_gaps: failures
                .scan(0, |last, &next| Some(next - std::mem::replace(last, next)))
                .collect(),
            known,
            opened: beyond.map_or(notes.opened, |mark| mark.next_key),
            inputs: Vec::new(),
            digest: notes.digest,
        };
        let opened = saved.opened;
        for (&key, input) in notes.inputs.range(..opened) {
            let needed = match saved.marks.first() {
                Some(base) if base.has_finished(key) => continue,
                Some(base) => {
                    let end =
                        beyond.and_then(|mark| mark.find(key)).map_or(u64::MAX, |held| held.read);
                    base.input(key).from..end
                }
                None => notes.shift(needed.start)..notes.shift(needed.end),
            };
            if needed != (0..u64::MAX) || !input.is_forgettable() {
                saved.inputs.push((key, input.save_range(needed)?));
            }
        }
        Ok(saved)
    }

    pub(crate) fn unordered(stage: &str) -> Error {
        Error::checkpoint(format!(
            "the order of `{stage}` depends on timing, so a position in it cannot be found again: \
             remove `unordered()` or the timeout"
        ))
    }

    /// Forgets all that only positions before `position` need.
    pub(crate) fn trim(&self, position: u64) {
        let notes = &mut *lock(&self.notes);
        let stale = notes.failures.partition_point(|&failed| failed < position);
        notes.failures.drain(..stale);
        let stale = notes.marks.partition_point(|mark| mark.at <= position).saturating_sub(1);
        notes.marks.drain(..stale);
        let shifted = notes.shift(position);
        let base = notes.marks.front();
        notes.inputs.retain(|&key, _| !base.is_some_and(|base| base.has_finished(key)));
        for (&key, input) in &notes.inputs {
            match base.map_or(shifted, |base| base.input(key).from) {
                0 => {}
                from => input.trim(from),
            }
        }
    }

    /// The track of an input, which a checkpoint may have filled in.
    pub(crate) fn input(&self, key: u64) -> Arc<Self> {
        let notes = &mut *lock(&self.notes);
        if notes.inputs.len() >= notes.crowded + 64 && !notes.marks.is_empty() {
            let held: std::collections::BTreeSet<_> =
                notes.marks.iter().flat_map(|mark| &mark.inputs).map(|held| held.key).collect();
            notes.inputs.retain(|key, input| held.contains(key) || !input.is_forgettable());
            notes.crowded = notes.inputs.len() * 2;
        }
        notes.opened = notes.opened.max(key + 1);
        let replayed = key < notes.replayed_inputs;
        let input = notes.inputs.entry(key).or_insert_with(|| match replayed {
            true => {
                Self::restore(&Saved { known: 0..u64::MAX, opened: u64::MAX, ..Saved::default() })
            }
            false => Arc::default(),
        });
        input.clone()
    }

    /// Makes `input` the track of a one-to-one stage's input, which is `offset` positions ahead.
    /// Returns false, and keeps the track that is there, if a checkpoint has put one there.
    pub(crate) fn adopt(&self, input: Arc<Self>, offset: u64) -> bool {
        let mut notes = lock(&self.notes);
        let vacant = notes.inputs.is_empty();
        if vacant {
            notes.inputs.insert(0, input);
        }
        (notes.offset, notes.opened) = (offset, 1);
        vacant
    }

    /// Checks that an inner dataset has the stages that it had before the checkpoint.
    pub(crate) fn verify(&self, node: &Node) -> Result<()> {
        let digest = node.digest();
        match lock(&self.notes).digest.replace(digest) {
            Some(saved) if saved != digest => Err(disagreement(&format!(
                "an inner dataset has other stages or seeds, now {node}"
            ))),
            _ => Ok(()),
        }
    }

    /// Returns the end of the positions that were read before a checkpoint.
    pub(super) fn open(&self, node: &Node) -> u64 {
        let mut notes = lock(&self.notes);
        notes.unordered = node.unordered;
        notes.replayed.end
    }

    #[inline]
    pub(super) fn reach(&self, position: u64) {
        self.reached.store(position, Relaxed);
    }

    pub(super) fn end(&self) {
        self.ended.store(true, Relaxed);
    }

    /// The positions whose outcome a checkpoint recorded, and the failures among `positions`.
    pub(super) fn failures_in(&self, positions: Range<u64>) -> (Range<u64>, Vec<u64>) {
        let notes = lock(&self.notes);
        let first = notes.failures.partition_point(|&failed| failed < positions.start);
        let failures = notes.failures.range(first..).take_while(|&&failed| failed < positions.end);
        (
            notes.replayed.start.max(notes.failures_from)..notes.replayed.end,
            failures.copied().collect(),
        )
    }

    pub(super) fn record_failures(&self, positions: Vec<u64>) {
        let mut notes = lock(&self.notes);
        for position in positions {
            if notes.failures.back().is_none_or(|&last| last < position) {
                notes.failures.push_back(position);
            }
        }
        while notes.failures.len() > MOST_FAILURES {
            notes.failures_from = notes.failures.pop_front().map_or(0, |oldest| oldest + 1);
        }
    }

    /// Whether reading this input again from its start needs nothing from here.
    fn is_forgettable(&self) -> bool {
        self.ended.load(Relaxed) && self.is_clean()
    }

    fn is_clean(&self) -> bool {
        let notes = lock(&self.notes);
        notes.failures.is_empty()
            && notes.unordered.is_none()
            && notes.inputs.values().all(|input| input.is_clean())
    }
}

impl Notes {
    fn shift(&self, position: u64) -> u64 {
        position.saturating_add(self.offset)
    }
}

/// A stage's pen for its track.
pub(crate) struct Marker {
    track: Arc<Track>,
    pace: Pace,
    /// A later mark from the checkpoint. A replay that misses it has gone wrong.
    pub(crate) check: Option<Mark>,
    /// Output positions below this were used before the checkpoint.
    pub(crate) horizon: u64,
}

impl Marker {
    pub(super) fn open(track: &Arc<Track>, start: u64) -> (Self, Mark) {
        let mut notes = lock(&track.notes);
        if notes.marks.front().is_none_or(|first| first.at > start) {
            notes.marks.push_front(Mark::default());
        }
        let mark = notes.marks[notes.marks.partition_point(|mark| mark.at <= start) - 1].clone();
        let marker = Self {
            track: track.clone(),
            pace: Pace::new(Duration::from_micros(50)),
            check: notes.check.take(),
            horizon: notes.replayed.end,
        };
        (marker, mark)
    }

    /// Whether it is worth leaving a mark now. For stages that could do so at every poll.
    #[inline]
    pub(crate) fn is_due(&mut self) -> bool {
        self.pace.is_due()
    }

    /// Leaves a mark. It may lie ahead of what the stage has yielded.
    pub(crate) fn leave(&self, mark: Mark) {
        let marks = &mut lock(&self.track.notes).marks;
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
}
