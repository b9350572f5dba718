//! All the values of one key, end to end: the start of every sparse or ragged result.

use super::FeatureIndex;
use crate::{
    Error, Result,
    example::{Value, cell::Cell, encoded::FEATURE_LISTS, message::Count},
};

/// A *leaf* is one feature: a record's, or one step of its feature list. A missing one is empty.
pub(super) struct Flat<T> {
    pub(super) values: Vec<T>,
    /// Where each leaf starts and the last one ends, in blocks of values.
    pub(super) leaves: Vec<usize>,
    /// For a feature list, where each record starts and the last one ends, in leaves.
    pub(super) records: Option<Vec<usize>>,
}

impl<T: Value> Flat<T> {
    /// Reads `key`, whose leaves must each hold a whole number of blocks of `block` values.
    pub(super) fn read(index: &FeatureIndex<'_>, key: &str, block: usize) -> Result<Self> {
        let (column, wanted) = (index.column(key), Count::MultipleOf(block));
        let is_list = index.map == FEATURE_LISTS;
        let mut values = Vec::new();
        if !is_list {
            let counts = column.cells().map(|cell| Ok(cell.count::<T>(wanted)?.unwrap_or(0)));
            values.reserve_exact(counts.sum::<Result<usize>>()?);
        }
        let mut leaves = Vec::with_capacity(index.len() + 1);
        leaves.push(0);
        let mut read_leaf = |leaf: Cell<'_>| {
            if !leaf.append(&mut values, wanted)?.unwrap_or(0).is_multiple_of(block) {
                return Err(leaf.mismatch::<T>(wanted));
            }
            leaves.push(values.len() / block);
            Ok(())
        };
        let mut records = is_list.then(|| vec![0]);
        for cell in column.cells() {
            match &mut records {
                Some(ends) => ends.push(ends[cell.record] + cell.each_step(&mut read_leaf)?),
                None => read_leaf(cell)?,
            }
        }
        Ok(Self { values, leaves, records })
    }

    pub(super) fn leaf(&self, leaf: usize) -> &[T] {
        &self.values[self.leaves[leaf]..self.leaves[leaf + 1]]
    }

    /// An error about one leaf of `key`, which this was read from.
    pub(super) fn error(
        &self,
        index: &FeatureIndex<'_>,
        key: &str,
        leaf: usize,
        problem: &str,
    ) -> Error {
        let column = index.column(key);
        let Some(records) = &self.records else { return column.cell(leaf).error(problem) };
        let record = records.partition_point(|&start| start <= leaf) - 1;
        Cell { step: Some(leaf - records[record]), ..column.cell(record) }.error(problem)
    }
}

/// The distances between splits.
pub(super) fn lengths(splits: &[usize]) -> impl Iterator<Item = usize> {
    splits.windows(2).map(|ends| ends[1] - ends[0])
}

/// The first row whose length differs between two lists of splits, and both its lengths.
pub(super) fn first_difference(a: &[usize], b: &[usize]) -> Option<(usize, (usize, usize))> {
    lengths(a).zip(lengths(b)).enumerate().find(|(_, (a, b))| a != b)
}
