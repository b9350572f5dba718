//! Estimates how much a pipeline reads, so that a case that would be slow is never run.

use crate::case::{List, Pipeline, Source, Stage};

/// Opening a file or an inner dataset costs about as much as reading this many items.
const OPENING: usize = 30;
/// No pattern matches more files.
const MOST_LISTED: usize = 12;

#[derive(Clone, Copy)]
pub(crate) struct Size {
    items: usize,
    /// The items that all stages handle in one pass.
    pub(crate) work: usize,
}

impl Size {
    pub(crate) fn of(pipeline: &Pipeline) -> Self {
        pipeline.stages.iter().fold(Self::of_source(&pipeline.source), Self::through)
    }

    fn of_source(source: &Source) -> Self {
        match source {
            Source::Range(len) | Source::FromIndexFn(len) | Source::FromPages(len) => {
                Self { items: *len, work: *len }
            }
            Source::Read(_, name) => Self::of_file(name.content.records()),
            Source::Files { list, inner, .. } => Self::of_list(list, inner),
            Source::Indexed(list, _) => Self::of_list(list, &[]),
            #[cfg(feature = "parquet")]
            Source::RowGroups(list, ..) => Self::of_list(list, &[]),
            Source::IndexedZip(list, right, _) => Self::of_list(list, &[]).plus(Self::of(right)),
            Source::Zip(left, right, _) => Self::of(left).plus(Self::of(right)),
        }
    }

    fn of_file(records: usize) -> Self {
        Self { items: records, work: records + OPENING }
    }

    fn of_list(list: &List, inner: &[Stage]) -> Self {
        let lengths = match list {
            List::FromFiles(names) => names.iter().map(|name| name.content.records()).collect(),
            List::ListFiles(_) => vec![crate::corpus::SHORT; MOST_LISTED],
        };
        let read = |records| inner.iter().fold(Self::of_file(records), Self::through);
        lengths.into_iter().map(read).fold(Self { items: 0, work: 0 }, Self::plus)
    }

    fn through(self, stage: &Stage) -> Self {
        let output = match stage {
            Stage::Repeat(count) => self.times(*count),
            // Batches and filters make epochs shorter than `items` says.
            Stage::RepeatForeverTake(count) => {
                Self { items: *count, ..self.times(2 + count / (self.items / 4).max(1)) }
            }
            Stage::TakePadTo { take, filler } => Self { items: take + filler, ..self.times(3) },
            Stage::Branches(_)
            | Stage::Pack(_)
            | Stage::PackedBatch { .. }
            | Stage::Rebatch(_)
            | Stage::ShuffleRows { .. } => self.times(2),
            Stage::Join { others, .. } => others.iter().map(Self::of).fold(self, Self::plus),
            Stage::FlatMap(inner) | Stage::Interleave(_, inner) => {
                let each = Self::of(inner).plus(Self::of_file(0));
                each.times(self.items).plus(Self { items: 0, ..self })
            }
            _ => self,
        };
        output.plus(Self { items: 0, work: output.items })
    }

    fn plus(self, other: Self) -> Self {
        let items = self.items.saturating_add(other.items);
        Self { items, work: self.work.saturating_add(other.work) }
    }

    fn times(self, count: usize) -> Self {
        Self { items: self.items.saturating_mul(count), work: self.work.saturating_mul(count) }
    }
}
