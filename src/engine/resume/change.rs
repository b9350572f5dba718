//! The settings that stages had before a resume, for as long as a replay needs them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::engine::{Cardinality, Keys, Node, Outline, View};

/// An earlier setting, and the point at which the next takes over. Part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Change {
    /// The stage's number in the outline.
    pub(crate) stage: usize,
    pub(crate) until: Point,
    pub(crate) was: Setting,
}

/// A point in the life of a stage. Part of the checkpoint format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Point {
    /// The pass of each `repeat` downstream, outermost first. All passes of those that are not
    /// listed come before the point.
    pub(crate) passes: Vec<u64>,
    /// The position in the stage's output. A setting that holds for whole passes has 0 or the maximum.
    pub(crate) position: u64,
}

impl Point {
    pub(crate) const NEVER: Self = Self { passes: Vec::new(), position: u64::MAX };

    pub(crate) fn is_start(&self) -> bool {
        self.position == 0 && self.passes.iter().all(|&pass| pass == 0)
    }

    /// A key that sorts points in time.
    pub(crate) fn order(&self) -> Vec<u64> {
        self.passes.iter().copied().chain([self.position]).collect()
    }
}

/// Part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Setting {
    /// One for each bucket.
    BatchSizes(Vec<usize>),
    /// The bits of each corpus's weight. Any beyond the present corpora is of one that was removed.
    Weights(Vec<u64>),
    /// The number of a listing's files.
    Files(u64),
    /// What a stage's draws take from the stages upstream, which an added corpus alters.
    DrawKey { random_stages: u64, share: u64 },
    /// The epoch in which a `repeat` began.
    FirstEpoch(u64),
}

/// The changes in one pass over a stage and all upstream, which are numbered from 0.
#[derive(Clone, Default)]
pub(crate) struct Changes(Option<Arc<[Change]>>);

impl Changes {
    fn of(changes: impl Iterator<Item = Change>) -> Self {
        Self(Some(Arc::from_iter(changes)).filter(|all: &Arc<[_]>| !all.is_empty()))
    }

    fn iter(&self) -> impl Iterator<Item = &Change> {
        self.0.iter().flat_map(|all| all.iter())
    }

    pub(crate) fn add_older(&mut self, older: Vec<Change>) {
        if !older.is_empty() {
            *self = Self::of(older.into_iter().chain(self.iter().cloned()));
        }
    }

    /// Those for the input of `node` that has this key.
    pub(crate) fn of_input(&self, node: &Node, key: u64) -> Self {
        let Some(numbers) = self.0.as_ref().and_then(|_| node.numbers_of(node.keys.input(key)?))
        else {
            return Self::default();
        };
        let upstream = self.iter().filter(|change| numbers.contains(&change.stage));
        Self::of(upstream.cloned().filter_map(|Change { stage, mut until, was }| {
            if matches!(node.keys, Keys::Passes { .. })
                && !until.passes.is_empty()
                && until.passes.remove(0).checked_sub(key)? > 0
            {
                until = Point::NEVER;
            }
            Some(Change { stage: stage - numbers.start, until, was })
        }))
    }

    /// The settings that `node` has in this pass before its present one, each with its end.
    pub(crate) fn earlier(&self, node: &Node) -> impl Iterator<Item = (u64, &Setting)> {
        let number = node.numbered - 1;
        self.in_force().filter(move |c| c.stage == number).map(|c| (c.until.position, &c.was))
    }

    fn in_force(&self) -> impl Iterator<Item = &Change> {
        self.iter().filter(|change| !change.until.is_start())
    }

    pub(crate) fn has_batch_sizes(&self) -> bool {
        self.in_force().any(|change| matches!(change.was, Setting::BatchSizes(_)))
    }

    /// As `counted.count_with`, for only the files that this pass over `node` reads.
    pub(crate) fn count(
        &self,
        node: &Node,
        counted: &Node,
        count: &dyn Fn(&Node, &[Cardinality]) -> Cardinality,
    ) -> Cardinality {
        let outline = self.0.as_ref().map(|_| Outline::of(node, View::Checkpoint));
        let files_read = |source: &Node| {
            let (files, stages) = (&source.source.as_ref()?.files, &outline.as_ref()?.stages);
            self.in_force().find_map(|change| {
                let listed = &stages.get(change.stage)?.node.source.as_ref()?.files;
                let Setting::Files(count) = change.was else { return None };
                Arc::ptr_eq(files, listed).then_some(Cardinality::Exact(count))
            })
        };
        counted.count_with(&|node, inputs| match files_read(node) {
            Some(files) => count(node, &[files]),
            None => count(node, inputs),
        })
    }
}
