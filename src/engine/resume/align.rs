//! Pairs the stages of a checkpoint with those of a pipeline, and rewrites its logs to fit them.

use super::{Continuation, InputSpan, Mark, Saved, Setting, saved::Nested};
use crate::engine::{Label, Outline, RETIRED, Variable, keys_by_place, places_by_key, with_stack};

/// A checkpoint of format 1 may list these, which an outline leaves out or calls `map`.
const UNSEEN: [&str; 2] = ["prefetch", "inspect"];
const MAPS: [&str; 4] = ["try_map", "par_map", "try_par_map", "map_async"];
pub(crate) const CONTINUE: &str = "continue";

/// Whether a stored label is that of a stage of the outline.
pub(crate) fn is_numbered(label: &Label) -> bool {
    !UNSEEN.contains(&&*label.name) && ![CONTINUE, RETIRED].contains(&&*label.name)
}

/// A stored label, as an outline would give it.
pub(crate) fn stored_label(text: &str) -> Label {
    let label = Label::parse(text);
    if MAPS.contains(&&*label.name) { Label { name: "map".into(), ..label } } else { label }
}

/// What the checkpoint says of a stage.
pub(crate) struct Former {
    pub(crate) label: Label,
    /// Its number then, and the lowest number upstream.
    number: usize,
    first: usize,
    /// For each level of logs above its own, outermost first: whether that is a continuation.
    wrappers: Vec<bool>,
    /// For a source: how many others follow it.
    pub(crate) later_sources: usize,
    /// For a mix: each corpus's weight, and the place that it has now.
    corpora: Vec<(f64, Option<usize>)>,
}

impl Former {
    /// A value for each of a mix's `count` corpora, and then one for each that is gone but counts.
    fn reordered<V: Copy + Default + PartialEq>(&self, values: &[V], count: usize) -> Vec<V> {
        let mut now = vec![V::default(); count];
        for (place, &value) in values.iter().enumerate() {
            match self.corpora.get(place).and_then(|corpus| corpus.1) {
                Some(place) => now[place] = value,
                None => now.extend((value != V::default()).then_some(value)),
            }
        }
        now
    }

    /// The weights that a mix's `count` corpora had.
    pub(crate) fn weights(&self, count: usize) -> Vec<f64> {
        self.reordered(&Vec::from_iter(self.corpora.iter().map(|corpus| corpus.0)), count)
    }
}

/// Where the pipeline has a stage of another kind: that stage, and the label in its place.
pub(crate) struct Mismatch {
    pub(crate) stage: Option<usize>,
    pub(crate) stored: Option<Label>,
}

pub(crate) struct Alignment<'a> {
    outline: &'a Outline<'a>,
    /// For each stage of the outline. Those of an added corpus have none.
    pub(crate) former: Vec<Option<Former>>,
    /// The labels that are still to be paired, from the last on, and how many of them are numbered.
    stored: Vec<Label>,
    numbered: usize,
    sources: usize,
    takes_changes: bool,
}

impl<'a> Alignment<'a> {
    /// Only the stages' kinds must agree. Their parameters are for the caller to compare.
    pub(crate) fn new(
        stored: Vec<Label>,
        outline: &'a Outline<'a>,
        takes_changes: bool,
    ) -> Result<Self, Mismatch> {
        let former = outline.stages.iter().map(|_| None).collect();
        let numbered = stored.iter().filter(|label| is_numbered(label)).count();
        let mut all = Self { outline, former, stored, numbered, sources: 0, takes_changes };
        all.pair(outline.root())?;
        all.stored.pop().map_or(Ok(all), |left| Err(Mismatch { stage: None, stored: Some(left) }))
    }

    fn pair(&mut self, number: usize) -> Result<(), Mismatch> {
        let stage = &self.outline.stages[number];
        let mismatch = |stored| Mismatch { stage: Some(number), stored };
        let (mut wrappers, mut pinned) = (Vec::new(), None);
        while let Some(wrapper) = self.stored.pop_if(|label| !is_numbered(label)) {
            wrappers.push(wrapper.name == CONTINUE);
            pinned = wrapper.pinned.or(pinned);
        }
        let mut label = self.stored.pop().ok_or_else(|| mismatch(None))?;
        label.pinned = label.pinned.or(pinned);
        if label.name != self.outline.label(number).name {
            return Err(mismatch(Some(label)));
        }
        self.numbered -= 1;
        let (own, later_sources, mut corpora) = (self.numbered, self.sources, Vec::new());
        self.sources += usize::from(stage.node.source.is_some());
        if let Some(Variable::Weights(now)) = &stage.node.variable {
            corpora = self.corpora(&label, now).ok_or_else(|| mismatch(Some(label.clone())))?;
            let keys = keys_by_place(now);
            for place in places_by_key(&label.weights()).into_iter().rev() {
                let retired = self.stored.pop_if(|label| label.name == RETIRED);
                match corpora[place].1 {
                    Some(now) => with_stack(|| self.pair(stage.inputs[keys[now]]))?,
                    None => self.pass_over(retired).ok_or_else(|| mismatch(Some(label.clone())))?,
                }
            }
        } else {
            stage.inputs.iter().rev().try_for_each(|&input| with_stack(|| self.pair(input)))?;
        }
        let first = self.numbered;
        self.former[number] =
            Some(Former { label, number: own, first, wrappers, later_sources, corpora });
        Ok(())
    }

    /// Corpora keep their places, unless all that differs is which of weight 0 are listed.
    fn corpora(&self, label: &Label, now: &[f64]) -> Option<Vec<(f64, Option<usize>)>> {
        let then = label.weights();
        let live = |weights: &[f64]| Vec::from_iter(weights.iter().copied().filter(|&w| w > 0.0));
        let lists_zeros = label.params.starts_with("weights=");
        let may_differ_in_zeros = match then.len().cmp(&now.len()) {
            _ if !lists_zeros => true,
            std::cmp::Ordering::Less => !self.takes_changes && !then.contains(&0.0),
            std::cmp::Ordering::Equal => false,
            std::cmp::Ordering::Greater => !now.contains(&0.0),
        };
        if may_differ_in_zeros && live(&then) == live(now) {
            let mut places = places_by_key(now).into_iter();
            let place = |weight: f64| (weight, (weight > 0.0).then(|| places.next()).flatten());
            return Some(then.into_iter().map(place).collect());
        }
        (then.len() <= now.len()).then(|| then.into_iter().zip((0..).map(Some)).collect())
    }

    /// Drops the labels of a retired corpus that is gone.
    fn pass_over(&mut self, retired: Option<Label>) -> Option<()> {
        let retired = retired?;
        let (labels, sources) = retired.params.split_once(", ")?;
        let gone = self.stored.drain(self.stored.len().checked_sub(labels.parse().ok()?)?..);
        self.numbered -= gone.filter(is_numbered).count();
        self.sources = self.sources.checked_add(sources.parse().ok()?)?;
        Some(())
    }

    /// Makes `saved` what the pipeline's own stages would have saved.
    pub(crate) fn rewrite(&self, saved: &mut Saved) {
        self.rewrite_stage(self.outline.root(), saved);
    }

    fn rewrite_stage(&self, number: usize, mut saved: &mut Saved) {
        let Some(former) = &self.former[number] else { return };
        for &is_continuation in &former.wrappers {
            if !is_continuation {
                saved.remove_unseen_stage();
                continue;
            }
            let has_begun = saved.offset > 0;
            let kind =
                if has_begun { Continuation::OfThisPass } else { Continuation::OfAnotherPass };
            saved.extra.continuation = saved.input(0).map(|_| kind);
            let Some(input) = saved.input_mut(0) else { return };
            saved = input;
        }
        self.renumber(number, saved);
        while former.wrappers.is_empty() && saved.extra.continuation.is_some() {
            let Some(input) = saved.input_mut(0) else { return };
            saved = input;
            self.renumber(number, saved);
        }
        let node = self.outline.stages[number].node;
        if let Some(Variable::Weights(now)) = &node.variable {
            rekey(saved, former, now);
        } else if node.keeps_step {
            if saved.extra.layout.is_some() {
                nest_first_parts(saved, self.outline.parts_of(number));
            }
            drop_unused_parts(saved);
        }
        let inputs = self.outline.inputs_of(number, saved.extra.layout);
        for (key, input) in &mut saved.inputs.0 {
            if let Some(&stage) = node.keys.input(*key).and_then(|place| inputs.get(place)) {
                with_stack(|| self.rewrite_stage(stage, input));
            }
        }
    }

    /// Gives earlier changes the present numbers of their stages, counted from the first upstream.
    fn renumber(&self, number: usize, saved: &mut Saved) {
        let upstream = self.outline.stages[number].first..=number;
        let first = self.former[number].as_ref().map_or(0, |former| former.first);
        saved.extra.changes.retain_mut(|change| {
            let found = upstream.clone().find_map(|stage| {
                let former = self.former[stage].as_ref()?;
                (former.number - first == change.stage).then_some((stage, former))
            });
            let Some((stage, former)) = found else { return false };
            if let Setting::Weights(weights) = &mut change.was {
                *weights = former.reordered(weights, self.outline.stages[stage].inputs.len());
            }
            change.stage = stage - upstream.start();
            true
        });
    }
}

/// Gives each corpus of a mix the key that it has now. The key after theirs counts the picks.
fn rekey(saved: &mut Saved, former: &Former, now: &[f64]) {
    let (keys, count) = (keys_by_place(now), now.len() as u64);
    let corpora = places_by_key(&former.label.weights()).into_iter();
    let moved = corpora.map(|place| former.corpora[place].1.map(|now| keys[now] as u64));
    let moved = Vec::from_iter(moved.chain([Some(count)]));
    let added = Vec::from_iter((0..count).filter(|&key| !moved.contains(&Some(key))));
    let present = |key: u64| *moved.get(key as usize)?;
    for mark in saved.marks.iter_mut().filter(|mark| mark.next_key > 0) {
        let kept =
            mark.inputs.iter().filter_map(|s| Some(InputSpan { key: present(s.key)?, ..*s }));
        mark.inputs = kept.chain(added.iter().map(|&key| InputSpan::at(key, 0))).collect();
        mark.inputs.sort_by_key(|span| span.key);
        mark.next_key = count + 1;
    }
    if saved.opened > 0 {
        let kept = saved.inputs.0.drain(..).filter_map(|(key, input)| Some((present(key)?, input)));
        saved.inputs.0 = kept.chain(added.iter().map(|&key| (key, Saved::default()))).collect();
        saved.opened = count + 1;
    } else {
        saved.inputs.0.retain_mut(|(key, _)| present(*key).map(|now| *key = now).is_some());
    }
}

/// Where a chain ran as one stage and now has only so many `parts`, gives the first a log for all
/// that it holds.
fn nest_first_parts(saved: &mut Saved, parts: u64) {
    let Some(moved) = saved.extra.layout.and_then(|all| all.checked_sub(parts)).filter(|&n| n > 0)
    else {
        return;
    };
    let part = |mark: &Mark| mark.inputs.first().map_or(0, |span| span.key);
    let (inner, later) = saved.inputs.0.drain(..).partition(|(key, _)| *key <= moved);
    let mut first = Saved { inputs: Nested(inner), known: saved.known.clone(), ..Saved::default() };
    first.marks = saved.marks.iter().filter(|mark| part(mark) <= moved).cloned().collect();
    (first.opened, first.extra.layout) = (saved.opened.min(moved + 1), Some(moved + 1));
    let is_over = first.marks.is_empty() && !saved.marks.is_empty();
    let later = Vec::into_iter(later).map(|(key, input)| (key - moved, input));
    saved.inputs.0 = (!is_over).then_some((0, first)).into_iter().chain(later).collect();
    (saved.opened, saved.extra.layout) = (saved.opened.saturating_sub(moved).max(1), Some(parts));
    for mark in &mut saved.marks {
        // A sequence's state starts with its part, and the position at which that began.
        let key = part(mark).saturating_sub(moved);
        let begun_at = if key == 0 { 0 } else { mark.at - mark.input(part(mark)).read };
        let span = InputSpan::at(key, mark.at - begun_at);
        *mark = Mark::new(mark.at, vec![span], key + 1, &vec![key, begun_at]);
    }
}

/// Forgets the parts of a sequence that had been opened ahead of their turn.
fn drop_unused_parts(saved: &mut Saved) {
    let Some(mark) = saved.marks.last() else { return };
    let InputSpan { key, read, .. } = mark.inputs.first().copied().unwrap_or_default();
    let used = read.saturating_add(saved.known.end.saturating_sub(mark.at));
    if saved.opened > key + 1 && saved.input(key).is_some_and(|part| part.known.end >= used) {
        saved.inputs.0.retain(|part| part.0 <= key || part.1.holds_continuation());
        saved.opened = key + 1;
    }
}
