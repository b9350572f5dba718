//! A stage's part of a checkpoint. All of it is part of the checkpoint format.

use std::ops::Range;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Change, Mark};
use crate::engine::with_stack;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Saved {
    /// The mark to reopen at, and perhaps a later one that the replay must pass through.
    pub(crate) marks: Vec<Mark>,
    /// For a continuation: how far its input's positions are ahead of its own.
    pub(crate) offset: u64,
    /// The positions in which every failure is listed.
    pub(crate) known: Range<u64>,
    /// The gaps between failed positions.
    pub(super) failure_gaps: Vec<u64>,
    /// Inputs below this key that are left out were read to their end, and nothing in them failed.
    pub(crate) opened: u64,
    pub(crate) inputs: Nested,
    /// For an inner dataset: a hash of its stages.
    pub(super) digest: Option<u64>,
    #[serde(default, skip_serializing_if = "Extra::is_empty")]
    pub(crate) extra: Extra,
}

/// What format 2 adds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Extra {
    /// For a chain that runs as one stage: the number of its parts.
    pub(crate) layout: Option<u64>,
    /// Set where stages were added to a dataset that had begun. This is then no stage of the
    /// outline, and its one input is that dataset.
    pub(crate) continuation: Option<Continuation>,
    /// For the last stage of a pass: the settings that stages had before a resume, oldest first.
    pub(crate) changes: Vec<Change>,
    /// For a reader: what its file held.
    pub(crate) samples: Vec<Sample>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Continuation {
    OfThisPass,
    OfAnotherPass,
}

/// Some bytes of a file, and their CRC32C.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Sample {
    pub(crate) bytes: Range<u64>,
    pub(crate) checksum: u32,
}

impl Extra {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

impl Saved {
    pub(crate) fn fits_format_1(&self) -> bool {
        self.extra.is_empty() && with_stack(|| self.inputs.0.iter().all(|(_, s)| s.fits_format_1()))
    }

    /// Whether a dataset that had begun lies here or upstream.
    pub(crate) fn holds_continuation(&self) -> bool {
        self.extra.continuation.is_some()
            || with_stack(|| self.inputs.0.iter().any(|(_, input)| input.holds_continuation()))
    }

    pub(crate) fn input(&self, key: u64) -> Option<&Self> {
        self.inputs.0.iter().find(|input| input.0 == key).map(|input| &input.1)
    }

    pub(crate) fn input_mut(&mut self, key: u64) -> Option<&mut Self> {
        self.inputs.0.iter_mut().find(|input| input.0 == key).map(|input| &mut input.1)
    }

    pub(super) fn failures(&self) -> impl Iterator<Item = u64> {
        self.failure_gaps.iter().scan(0u64, |position, gap| {
            *position = position.saturating_add(*gap);
            Some(*position)
        })
    }

    pub(super) fn set_failures(&mut self, positions: impl Iterator<Item = u64>) {
        let gaps = positions.scan(0, |last, next| Some(next - std::mem::replace(last, next)));
        self.failure_gaps = gaps.collect();
    }

    /// Becomes its first input, which takes over what belongs to the whole pass.
    pub(crate) fn remove_stage(&mut self) {
        let mut input = self.input_mut(0).map(std::mem::take).unwrap_or_else(|| {
            // An input that is left out had no failure, or had not been opened.
            let known = if self.opened > 0 { 0..u64::MAX } else { 0..0 };
            Self { opened: known.end, known, ..Self::default() }
        });
        input.extra.changes.append(&mut self.extra.changes);
        *self = Self { digest: self.digest, ..input };
    }

    /// As `remove_stage`, for a stage whose failures have its input's positions.
    pub(super) fn remove_unseen_stage(&mut self) {
        let mut failures = Vec::from_iter(self.failures());
        self.remove_stage();
        failures.extend(self.failures());
        failures.sort_unstable();
        self.set_failures(failures.into_iter());
    }
}

/// The parts of a stage's inputs, by key. Whatever recurses through them makes sure of its stack.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Nested(pub(crate) Vec<(u64, Saved)>);

impl Clone for Nested {
    fn clone(&self) -> Self {
        Self(with_stack(|| self.0.clone()))
    }
}

impl Serialize for Nested {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        with_stack(|| self.0.serialize(serializer))
    }
}

impl<'de> Deserialize<'de> for Nested {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        with_stack(|| Vec::deserialize(deserializer)).map(Self)
    }
}
