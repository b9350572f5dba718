//! The description of a stage: everything that is known about it without running it.

use std::{
    any::Any,
    fmt,
    ops::Range,
    sync::{Arc, OnceLock},
};

use super::{Cardinality, Files, Identity, InnerCounts, Keys, Label, Reliance, Variable};
use crate::{
    Result,
    engine::{Meter, Resources, Role},
};

/// A fold of up to this many parts runs as nested pairs, as checkpoints of format 1 have it. A longer
/// one runs as a single stage, so that an element does not pass through one for each part.
const MOST_NESTED: usize = 8;

type Count = Arc<dyn Fn(&[Cardinality]) -> Cardinality + Send + Sync>;

/// A source's files, and their number and digests, which checkpoints compute once.
pub(crate) struct SourceFiles {
    pub(crate) files: Arc<dyn Files>,
    pub(crate) digests: OnceLock<(u64, Vec<u32>)>,
    pub(crate) content_digests: OnceLock<Vec<u32>>,
}

/// A stage and its inputs.
#[derive(Clone, Default)]
pub(crate) struct Node {
    pub(crate) name: &'static str,
    /// The parameters that decide the output. Checkpoints store them, so their form is fixed.
    pub(crate) params: String,
    pub(crate) inputs: Vec<Arc<Node>>,
    /// How many of the last inputs are corpora of weight 0, which only a replay reads.
    retired: usize,
    role: Role,
    advice: Option<&'static str>,
    pub(crate) source: Option<Arc<SourceFiles>>,
    /// A source of many files is given their number, where a pass reads only the first.
    count: Option<Count>,
    /// For a stage of inner datasets: what can find out their counts.
    pub(crate) inner_counts: Option<Arc<dyn InnerCounts>>,
    /// For a stage that yields batches: a stage whose cardinality is the number of their rows.
    pub(crate) rows: Option<Arc<Node>>,
    /// What `count` is given in place of the inputs' cardinalities.
    counted_by: Option<Arc<Node>>,
    /// The epoch that this stage and its inputs always run in.
    pub(crate) pinned: Option<u64>,
    pub(crate) is_random: bool,
    /// Whether it yields exactly its input's items, in another order.
    pub(crate) only_reorders: bool,
    /// Whether it stands for a left fold of stages with two inputs, as which it is stored.
    pub(crate) is_fold: bool,
    pub(crate) identity: Identity,
    pub(crate) keys: Keys,
    pub(crate) variable: Option<Variable>,
    pub(crate) reliance: Option<Reliance>,
    /// Whether it holds nothing back, and between two marks yields one item for each that it takes.
    pub(crate) keeps_step: bool,
    /// For a stage that chooses by position: the first that it keeps, and the step to each next.
    pub(crate) stride: Option<(u64, u64)>,
    /// What one operator tells another, and the engine does not read.
    pub(crate) detail: Option<Arc<dyn Any + Send + Sync>>,

    // The rest cover everything upstream as well.
    /// The most stages between this one and a source.
    pub(crate) depth: usize,
    /// The number of stages in a checkpoint's outline.
    pub(crate) numbered: usize,
    /// Whether it goes on with a dataset that had begun.
    pub(crate) is_continued: bool,
    pub(crate) resources: Option<Resources>,
    /// The name of a stage whose order depends on timing.
    pub(crate) unordered: Option<&'static str>,
    /// What to log if a later stage loses the count.
    pub(crate) warning_if_uncounted: Option<&'static str>,
    pub(crate) one_pass: bool,
    /// Whether each epoch has another order.
    pub(crate) reshuffles: bool,
    /// Whether any item can be an error, and whether any that has not been skipped.
    pub(crate) fallible: bool,
    pub(crate) shows_errors: bool,
    /// Whether it starts work that then goes on by itself.
    pub(crate) background: bool,
    /// Whether a user's stream is read, which makes progress only while it is polled.
    pub(crate) external: bool,
    /// Whether `skip` and `shard` read it in order even if it has random access. Stored
    /// checkpoints rest on that behind a map, a `chain` or a `cache`.
    pub(crate) is_skipped_in_order: bool,
    /// Whether sources are joined end to end, so that one can be lost without the others.
    pub(crate) joins_parts: bool,
    pub(crate) random_stages: u64,
    /// A hash of which share of the data this is, which makes ranks draw differently; 0 for all of it.
    pub(crate) share: u64,
}

impl Node {
    /// A stage that yields as many items as its first input has. A source's count is unknown.
    pub(crate) fn new(name: &'static str, inputs: &[&Arc<Node>]) -> Self {
        let alone = Self { name, numbered: 1, ..Self::default() };
        inputs.iter().fold(alone, |node, input| node.with_input(input))
    }

    /// Adds a corpus of weight 0, after all the other inputs.
    pub(crate) fn with_retired(self, input: &Arc<Node>) -> Self {
        Self { retired: self.retired + 1, ..self }.holding(input)
    }

    fn holding(mut self, input: &Arc<Node>) -> Self {
        self.depth = self.depth.max(input.depth + 1);
        self.numbered = self.numbered.saturating_add(input.numbered + usize::from(self.is_fold));
        self.is_continued |= input.is_continued;
        self.inputs.push(input.clone());
        self
    }

    pub(crate) fn with_input(mut self, input: &Arc<Node>) -> Self {
        self.resources = self.resources.or_else(|| input.resources.clone());
        self.unordered = self.unordered.or(input.unordered);
        self.warning_if_uncounted = self.warning_if_uncounted.or(input.warning_if_uncounted);
        self.one_pass |= input.one_pass;
        self.reshuffles |= input.reshuffles;
        self.fallible |= input.fallible;
        self.shows_errors |= input.shows_errors;
        self.background |= input.background;
        self.external |= input.external;
        self.joins_parts |= input.joins_parts;
        self.is_skipped_in_order |= input.is_skipped_in_order;
        self.random_stages = self.random_stages.wrapping_add(input.random_stages);
        self.share = if self.share == 0 { input.share } else { self.share };
        self.holding(input)
    }

    pub(crate) fn live_inputs(&self) -> &[Arc<Node>] {
        &self.inputs[..self.inputs.len() - self.retired]
    }

    /// The numbers of the stages of one input, in this stage's outline.
    pub(crate) fn numbers_of(&self, place: usize) -> Option<Range<usize>> {
        let (count, earlier) = (self.inputs.get(place)?.numbered, &self.inputs[..place]);
        let pairs = if self.is_fold { place.saturating_sub(1) } else { 0 };
        let first = earlier.iter().map(|input| input.numbered).sum::<usize>() + pairs;
        Some(first..first + count)
    }

    /// For a fold that runs as one stage: the number of its parts.
    pub(crate) fn flat_layout(&self) -> Option<u64> {
        (self.is_fold && self.inputs.len() > MOST_NESTED).then_some(self.inputs.len() as u64)
    }

    pub(crate) fn seen_as(self, identity: Identity) -> Self {
        let node = Self { identity, ..self };
        Self { numbered: node.numbered - usize::from(!node.is_numbered()), ..node }
    }

    /// Whether a checkpoint's outline has it, and so it has a log of its own.
    pub(crate) fn is_numbered(&self) -> bool {
        matches!(self.identity, Identity::Own | Identity::Map)
    }

    pub(crate) fn varying(self, variable: Variable) -> Self {
        Self { variable: Some(variable), ..self }
    }

    pub(crate) fn relying_on(self, reliance: Reliance) -> Self {
        Self { reliance: Some(reliance), ..self }
    }

    pub(crate) fn keyed_by(self, keys: Keys) -> Self {
        Self { keys, ..self }
    }

    pub(crate) fn in_step(self) -> Self {
        Self { keeps_step: true, ..self }
    }

    pub(crate) fn skipped_in_order(self, is_skipped_in_order: bool) -> Self {
        Self { is_skipped_in_order, ..self }
    }

    pub(crate) fn params(self, params: impl Into<String>) -> Self {
        Self { params: params.into(), ..self }
    }

    /// Sets the cardinality as a function of the inputs'. It is asked again after `load`.
    pub(crate) fn count(
        self,
        count: impl Fn(&[Cardinality]) -> Cardinality + Send + Sync + 'static,
    ) -> Self {
        Self { count: Some(Arc::new(count)), ..self }
    }

    /// For a stage whose count depends on the values that it sees.
    pub(crate) fn uncounted(mut self) -> Self {
        if let Some(warning) = self.warning_if_uncounted.take() {
            tracing::warn!("{warning}");
        }
        self.count(|inputs| match inputs {
            [Cardinality::Exact(0)] => Cardinality::Exact(0),
            _ => Cardinality::Unknown,
        })
    }

    /// For a stage whose count follows from that of `rows`, where they are known.
    pub(crate) fn counting(self, rows: Option<Arc<Node>>) -> Self {
        if rows.is_some() {
            Self { counted_by: rows, count: None, ..self }
        } else {
            self.uncounted()
        }
    }

    /// For a stage that passes on every batch of its input as it is.
    pub(crate) fn keeping_rows(self) -> Self {
        Self { rows: self.inputs[0].rows.clone(), ..self }
    }

    pub(crate) fn fallible_if(self, fallible: bool) -> Self {
        if fallible { Self { fallible, shows_errors: true, ..self } } else { self }
    }

    pub(crate) fn unordered_if(self, unordered: bool) -> Self {
        Self { unordered: self.unordered.or(unordered.then_some(self.name)), ..self }
    }

    pub(crate) fn random(self) -> Self {
        Self { is_random: true, random_stages: self.random_stages.wrapping_add(1), ..self }
    }

    /// For a random stage that reorders its input.
    pub(crate) fn shuffling(self) -> Self {
        Self { reshuffles: true, ..self.random() }
    }

    /// As `shuffling`, for a stage that does nothing else.
    pub(crate) fn permuting(self) -> Self {
        Self { only_reorders: true, ..self.shuffling() }
    }

    /// For a stage whose input is the same in every epoch.
    pub(crate) fn in_one_order(self) -> Self {
        Self { reshuffles: false, ..self }
    }

    /// Says where the stage's work runs. Anything but `Inline` goes on in the background.
    pub(crate) fn role(self, role: Role) -> Self {
        Self { role, background: self.background || role != Role::Inline, ..self }
    }

    /// What the stats say to try if this stage is the bottleneck.
    pub(crate) fn advice(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }

    /// For a source that reads or lists `files`.
    pub(crate) fn reading(self, files: Arc<dyn Files>) -> Self {
        let (digests, content_digests) = Default::default();
        let source = Some(Arc::new(SourceFiles { files, digests, content_digests }));
        Self { source, ..self }.role(Role::Reader).fallible_if(true)
    }

    pub(crate) fn new_meter(&self) -> Arc<Meter> {
        Meter::new(self.name, self.role, self.advice)
    }

    pub(crate) fn cardinality(&self) -> Cardinality {
        self.count_with(&Self::count_from)
    }

    /// The cardinality, were each stage's what `count` makes of its inputs'.
    pub(crate) fn count_with(
        &self,
        count: &dyn Fn(&Node, &[Cardinality]) -> Cardinality,
    ) -> Cardinality {
        self.evaluate(|node, inputs| match &node.counted_by {
            Some(rows) => count(node, &[rows.count_with(count)]),
            None => count(node, &inputs),
        })
    }

    /// The cardinality that this stage would have on inputs of these.
    pub(crate) fn count_from(&self, inputs: &[Cardinality]) -> Cardinality {
        match &self.count {
            Some(count) => count(inputs),
            None => inputs.first().copied().unwrap_or(Cardinality::Unknown),
        }
    }

    /// This stage and all upstream of it, each after its inputs.
    pub(crate) fn stages(&self) -> Vec<&Node> {
        let mut stages = Vec::new();
        let mut pending = vec![self];
        while let Some(node) = pending.pop() {
            stages.push(node);
            pending.extend(node.live_inputs().iter().map(|input| &**input));
        }
        stages.reverse();
        stages
    }

    /// Computes a value for each stage from those of its inputs, without recursion.
    fn evaluate<R>(&self, value: impl Fn(&Node, Vec<R>) -> R) -> R {
        let mut values = Vec::new();
        for node in self.stages() {
            let inputs = values.split_off(values.len() - node.live_inputs().len());
            values.push(value(node, inputs));
        }
        values.remove(0)
    }

    /// The files of each source, in the order of `stages`.
    pub(crate) fn sources(&self) -> Vec<&SourceFiles> {
        self.stages().into_iter().filter_map(|node| node.source.as_deref()).collect()
    }

    /// Lists every source's files. The inner error is that of the first damaged one.
    pub(crate) async fn load(&self) -> Result<Result<()>> {
        let mut damage = Ok(());
        for node in self.stages() {
            if let Some(source) = &node.source {
                damage =
                    damage.and(source.files.load().await.map_err(|e| e.with_stage(node.name))?);
            }
        }
        Ok(damage)
    }

    /// Counts the inner datasets whose counts take no reading, once the files are listed.
    pub(crate) async fn load_inner_counts(&self) {
        let stages: Vec<_> = self.stages().iter().filter_map(|n| n.inner_counts.clone()).collect();
        for counts in stages {
            counts.load().await;
        }
    }

    fn label(&self) -> Label {
        Label { name: self.name.into(), params: self.params.clone(), pinned: self.pinned }
    }
}

/// The chain from the sources on.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.evaluate(|node, inputs| match inputs.as_slice() {
            [] => node.label().to_string(),
            [input] => format!("{input} -> {}", node.label()),
            inputs => format!("[{}] -> {}", inputs.join("; "), node.label()),
        }))
    }
}
