//! The ways in which a record can say how its values divide into rows.

use super::{
    FeatureIndex,
    flat::{Flat, first_difference, lengths},
};
use crate::{Result, example::Value};

const DEFAULT_MAX_EMPTY_ROWS: usize = 1 << 16;

/// How a level of a [`NestedFeature`](super::NestedFeature) divides the level below into rows.
///
/// All but `uniform` name an integer feature. For the rows `[a, b], [], [c]` it holds:
///
/// | Partition | Feature |
/// |---|---|
/// | `row_lengths` | 2, 0, 1 |
/// | `row_splits` | 0, 2, 2, 3 |
/// | `row_starts` | 0, 2, 2 |
/// | `row_limits` | 2, 2, 3 |
/// | `value_row_ids` | 0, 0, 2 |
///
/// A partition is always checked against the values. A missing one has no rows.
#[derive(Clone, Debug)]
#[must_use]
pub struct Partition(Layout);

#[derive(Clone, Debug)]
enum Layout {
    Uniform(usize),
    Stored(String, Encoding),
}

#[derive(Clone, Copy, Debug)]
enum Encoding {
    Lengths,
    Splits,
    Starts,
    Limits,
    Ids { max_empty_rows: usize },
}

/// A level of rows over a whole batch.
pub(super) struct Level {
    /// Where each row starts and the last one ends, in items of the level below.
    pub(super) rows: Vec<usize>,
    /// Where each leaf starts and the last one ends, in rows.
    pub(super) leaves: Vec<usize>,
}

impl Partition {
    /// `key` holds the length of each row.
    #[doc(alias = "RowLengths")]
    pub fn row_lengths(key: impl Into<String>) -> Self {
        Self(Layout::Stored(key.into(), Encoding::Lengths))
    }

    /// `key` holds where each row starts, and then where the last one ends.
    #[doc(alias = "RowSplits")]
    pub fn row_splits(key: impl Into<String>) -> Self {
        Self(Layout::Stored(key.into(), Encoding::Splits))
    }

    /// `key` holds where each row starts.
    #[doc(alias = "RowStarts")]
    pub fn row_starts(key: impl Into<String>) -> Self {
        Self(Layout::Stored(key.into(), Encoding::Starts))
    }

    /// `key` holds where each row ends.
    #[doc(alias = "RowLimits")]
    pub fn row_limits(key: impl Into<String>) -> Self {
        Self(Layout::Stored(key.into(), Encoding::Limits))
    }

    /// `key` holds the row of each value, in rising order.
    ///
    /// One damaged id could ask for billions of rows, so a record whose ids skip more than
    /// 65,536 rows is an error. [`value_row_ids_with_limit`](Self::value_row_ids_with_limit)
    /// changes that.
    #[doc(alias = "ValueRowIds")]
    pub fn value_row_ids(key: impl Into<String>) -> Self {
        Self::value_row_ids_with_limit(key, DEFAULT_MAX_EMPTY_ROWS)
    }

    /// As [`value_row_ids`](Self::value_row_ids), with another limit on one record's empty rows.
    pub fn value_row_ids_with_limit(key: impl Into<String>, max_empty_rows: usize) -> Self {
        Self(Layout::Stored(key.into(), Encoding::Ids { max_empty_rows }))
    }

    /// Every row has this length. For the innermost levels,
    /// [`RaggedFeature::shape`](super::RaggedFeature::shape) needs no splits in the result.
    ///
    /// # Panics
    ///
    /// If `length` is zero.
    #[doc(alias = "UniformRowLength")]
    #[track_caller]
    pub fn uniform(length: usize) -> Self {
        assert!(length > 0, "uniform rows must have a length of at least 1");
        Self(Layout::Uniform(length))
    }

    pub(super) fn key(&self) -> Option<&str> {
        match &self.0 {
            Layout::Uniform(_) => None,
            Layout::Stored(key, _) => Some(key),
        }
    }

    /// Divides the items of each leaf into rows. `below` holds the splits of leaves into items,
    /// and `values` is what was read from `value_key`.
    pub(super) fn divide<T: Value>(
        &self,
        index: &FeatureIndex<'_>,
        (value_key, values): (&str, &Flat<T>),
        below: &[usize],
    ) -> Result<Level> {
        let mut level = Level { rows: vec![0], leaves: vec![0] };
        let (key, encoding) = match &self.0 {
            Layout::Stored(key, encoding) => (key, *encoding),
            &Layout::Uniform(length) => {
                for (leaf, items) in lengths(below).enumerate() {
                    if !items.is_multiple_of(length) {
                        let problem = format!(
                            "has {items} items to divide into rows of {length}. Check the partitions"
                        );
                        return Err(values.error(index, value_key, leaf, &problem));
                    }
                    level.rows.extend((1..=items / length).map(|row| below[leaf] + row * length));
                    level.leaves.push(level.rows.len() - 1);
                }
                return Ok(level);
            }
        };

        let stored = Flat::<i64>::read(index, key, 1)?;
        if let (Some(own), Some(theirs)) = (&stored.records, &values.records)
            && let Some((record, (own, theirs))) = first_difference(own, theirs)
        {
            let problem =
                format!("has {own} steps, but {value_key:?} has {theirs}. Write one for each");
            return Err(index.column(key).cell(record).error(&problem));
        }
        let mut skipped = 0;
        for (leaf, items) in lengths(below).enumerate() {
            // All the steps of a record share its limit on empty rows.
            if stored.records.as_ref().is_none_or(|starts| starts.binary_search(&leaf).is_ok()) {
                skipped = 0;
            }
            if let Err(fault) =
                encoding.append(stored.leaf(leaf), items, &mut skipped, &mut level.rows)
            {
                let problem = format!(
                    "does not divide the {items} items of {value_key:?} into rows: {fault}"
                );
                return Err(stored.error(index, key, leaf, &problem));
            }
            level.leaves.push(level.rows.len() - 1);
        }
        Ok(level)
    }
}

impl Encoding {
    /// Appends where each row of one leaf ends. The last of `rows` is where the leaf starts, and
    /// `skipped` counts the rows that the record's ids have left empty.
    fn append(
        self,
        stored: &[i64],
        items: usize,
        skipped: &mut u64,
        rows: &mut Vec<usize>,
    ) -> Result<(), String> {
        let base = rows[rows.len() - 1];
        match (self, stored) {
            (_, []) => push_ends([], items, rows),
            (Self::Lengths, _) => {
                let add = |end: &mut i64, &length: &i64| {
                    *end = end.saturating_add(length);
                    Some(*end)
                };
                push_ends(stored.iter().scan(0, add), items, rows)
            }
            (Self::Limits, ends) | (Self::Splits, [0, ends @ ..]) => {
                push_ends(ends.iter().copied(), items, rows)
            }
            (Self::Starts, [0, ends @ ..]) => {
                push_ends(ends.iter().copied().chain([items as i64]), items, rows)
            }
            (Self::Splits | Self::Starts, [first, ..]) => {
                Err(format!("the first row starts at {first}, not at 0"))
            }
            (Self::Ids { max_empty_rows }, &[first, ..]) => {
                if stored.len() != items {
                    return Err(format!("it has {} row ids", stored.len()));
                }
                if first < 0 || !stored.is_sorted() {
                    return Err("its row ids are negative or out of order".into());
                }
                let count = stored[items - 1].unsigned_abs() + 1;
                *skipped = skipped.saturating_add(count - stored.chunk_by(i64::eq).count() as u64);
                if *skipped > max_empty_rows as u64 {
                    return Err(format!(
                        "its row ids skip {skipped} rows, and the limit is {max_empty_rows}. If \
                         that is meant, use `Partition::value_row_ids_with_limit`"
                    ));
                }
                if !usize::try_from(count).is_ok_and(|count| rows.try_reserve(count).is_ok()) {
                    return Err(format!("its {count} rows do not fit in memory"));
                }
                let first_row = rows.len();
                for (item, &row) in stored.iter().enumerate() {
                    rows.resize(first_row + row as usize, base + item);
                }
                rows.push(base + items);
                Ok(())
            }
        }
    }
}

fn push_ends(
    ends: impl IntoIterator<Item = i64>,
    items: usize,
    rows: &mut Vec<usize>,
) -> Result<(), String> {
    let (base, mut start) = (rows[rows.len() - 1], 0);
    for (row, end) in ends.into_iter().enumerate() {
        start = (usize::try_from(end).ok().filter(|end| (start..=items).contains(end)))
            .ok_or_else(|| format!("row {row} would run from {start} to {end}"))?;
        rows.push(base + start);
    }
    if start == items { Ok(()) } else { Err(format!("its rows hold {start}")) }
}
