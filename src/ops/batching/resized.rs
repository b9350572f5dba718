//! Batches in a pass whose batch size has changed at a resume.

use std::collections::VecDeque;

use super::STEP;
use crate::{
    Error, Result,
    engine::{Flow, Items, Machine, Mark, Restart, Setting, StageContext, Words},
};

/// The batch size of each bucket, which follows the number of outputs.
pub(super) struct Sizes {
    /// Each with the position at which the next takes over. Those in force come last.
    schedule: Vec<(u64, Vec<usize>)>,
    made: u64,
    refeed_to: u64,
}

impl Sizes {
    pub(super) fn new(stage: &StageContext, mark: &Mark, present: &[usize]) -> Self {
        let earlier = stage.earlier().filter_map(|(until, setting)| match setting {
            Setting::BatchSizes(sizes) => Some((until, sizes.clone())),
            _ => None,
        });
        let earlier =
            earlier.filter(|(until, sizes)| *until > mark.at && sizes.len() == present.len());
        let mut schedule = Vec::from_iter(earlier.chain([(u64::MAX, present.to_vec())]));
        schedule.reverse();
        Self { schedule, made: mark.at, refeed_to: mark.input(0).read }
    }

    pub(super) fn of(&self, bucket: usize) -> usize {
        self.schedule.last().map_or(1, |(_, sizes)| sizes[bucket].max(1))
    }

    pub(super) fn missing(&self, bucket: usize, held: usize) -> usize {
        self.of(bucket).saturating_sub(held).max(1)
    }

    pub(super) fn count_output(&mut self) {
        self.made += 1;
        while self.schedule.pop_if(|(until, _)| *until <= self.made).is_some() {}
    }

    /// Whether the input at `index` was held at the mark. Outputs are dropped while those are read.
    pub(super) fn is_refeed(&self, index: u64) -> bool {
        index < self.refeed_to
    }

    /// What was held at the mark may be more than a batch of the new size.
    pub(super) fn may_be_overfull(&self, index: u64) -> bool {
        index == self.refeed_to
    }
}

/// Elements with their positions, so that a batch can take only the first.
pub(super) struct OpenBatch<T>(VecDeque<(u64, T)>);

impl<T> Default for OpenBatch<T> {
    fn default() -> Self {
        Self(VecDeque::new())
    }
}

impl<T> OpenBatch<T> {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn push(&mut self, index: u64, item: T) {
        self.0.push_back((index, item));
    }

    pub(super) fn take(&mut self, most: usize) -> Vec<T> {
        self.0.drain(..most.min(self.len())).map(|(_, item)| item).collect()
    }

    pub(super) fn oldest(&self) -> Option<u64> {
        self.0.front().map(|(index, _)| *index)
    }
}

pub(super) struct Resized<T, F> {
    held: OpenBatch<T>,
    sizes: Sizes,
    drop_remainder: bool,
    join: F,
}

impl<T, B, F: Fn(Vec<T>) -> Result<B>> Resized<T, F> {
    pub(super) fn new(sizes: Sizes, drop_remainder: bool, join: F) -> Self {
        Self { held: OpenBatch::default(), sizes, drop_remainder, join }
    }

    fn flush(&mut self, out: &mut Items<B>) {
        while self.held.len() >= self.sizes.of(0) {
            out.push((self.join)(self.held.take(self.sizes.of(0))));
            self.sizes.count_output();
        }
    }
}

impl<T, B, F> Machine<T> for Resized<T, F>
where
    T: Send + 'static,
    B: Send + 'static,
    F: Fn(Vec<T>) -> Result<B> + Send + 'static,
{
    type Out = B;

    const MARKS_ALWAYS: bool = true;

    fn demand(&self, _wanted: usize) -> usize {
        self.sizes.missing(0, self.held.len()).min(STEP)
    }

    fn accept(&mut self, index: u64, item: T, out: &mut Items<B>) {
        self.held.push(index, item);
        if !self.sizes.is_refeed(index) {
            self.flush(out);
        }
    }

    fn reject(&mut self, index: u64, error: Error, out: &mut Items<B>) -> Result<()> {
        if !self.sizes.is_refeed(index) {
            self.flush(out);
            out.push(Err(error));
            self.sizes.count_output();
            self.flush(out);
        }
        Ok(())
    }

    fn finish(&mut self, _len: u64, out: &mut Items<B>) -> Flow {
        self.flush(out);
        if self.held.len() > 0 && !self.drop_remainder {
            out.push((self.join)(self.held.take(usize::MAX)));
        }
        Flow::End
    }

    fn restart(&self, read: u64) -> Option<Restart<impl Words>> {
        Some(Restart { from: self.held.oldest().unwrap_or(read), state: () })
    }
}
