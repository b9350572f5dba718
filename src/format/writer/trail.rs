//! Finds a dataset's checkpoint at a record that the writer has long since pulled.

use std::collections::VecDeque;

use super::progress::Rest;
use crate::{Checkpoint, Dataset, Result};

/// A dataset of any elements.
pub(super) trait Rewindable {
    fn position(&self) -> u64;

    fn save_from(&mut self, position: u64);

    fn checkpoint_at(&self, position: u64) -> Result<Checkpoint>;
}

impl<T: Send + 'static> Rewindable for Dataset<T> {
    fn position(&self) -> u64 {
        self.place.position
    }

    fn save_from(&mut self, position: u64) {
        self.saves_from = position;
    }

    fn checkpoint_at(&self, position: u64) -> Result<Checkpoint> {
        Dataset::checkpoint_at(self, position)
    }
}

/// For each element that is not yet in a file, and for the next: the number of records before it,
/// and the dataset's position there.
pub(super) struct Trail(VecDeque<(u64, u64)>);

impl Trail {
    pub(super) fn new(dataset: &mut dyn Rewindable) -> Self {
        dataset.save_from(dataset.position());
        Self([(0, dataset.position())].into())
    }

    /// Notes the element that has just been pulled.
    pub(super) fn push(&mut self, dataset: &dyn Rewindable, records: u64) {
        let before = self.0.back().map_or(0, |&(before, _)| before);
        self.0.push_back((before + records, dataset.position()));
    }

    /// Lets go of the elements that lie within the first `records`.
    pub(super) fn pass(&mut self, dataset: &mut dyn Rewindable, records: u64) {
        let passed = self.0.partition_point(|&(before, _)| before <= records) - 1;
        self.0.drain(..passed);
        dataset.save_from(self.0[0].1);
    }

    pub(super) fn rest_after(
        &mut self,
        dataset: &mut dyn Rewindable,
        records: u64,
    ) -> Result<Rest> {
        self.pass(dataset, records);
        let (before, position) = self.0[0];
        Ok(Rest { checkpoint: dataset.checkpoint_at(position)?, written: records - before })
    }
}
