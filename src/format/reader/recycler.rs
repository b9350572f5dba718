//! Memory for records, which serves again once its record has been dropped.
//!
//! A record is allocated on one thread and freed on another, in shuffled order. With glibc that
//! cost a third of the time on small records, and tripled the memory, because what is free in one
//! thread's arena cannot serve another's. So a reader keeps a handle to each record, and now and
//! then looks for those of which it is the last owner.

use std::{collections::VecDeque, sync::Mutex};

use bytes::{Bytes, BytesMut};

use crate::engine::{Lease, Resources, lock};

/// Longer records are left to the allocator.
const LONGEST: usize = 1 << 20;
/// Two neighbours of up to this length share a buffer, which halves the cache misses on reference
/// counts. Whatever holds one keeps about twice its size alive, and a shuffle one and a half times.
const SHORT: usize = 512;
/// Past this, or its share of a quarter of the budget, a recycler forgets all its buffers, which may
/// be kept for good or be of sizes that no longer occur.
const MOST_BYTES: usize = 128 << 20;
/// The handles to test at a time. Their cache misses overlap.
const SWEEP: usize = 32;
/// A class shrinks only after this many rounds with too much. What it frees stays in one thread's
/// arena, so shrinking in each epoch to grow again at its end would add up.
const PATIENCE: usize = 64;

/// The recyclers of a pipeline. A reader takes one for each step, so none is locked while it works.
#[derive(Default)]
pub(super) struct Recyclers(Mutex<VecDeque<Recycler>>);

impl Recyclers {
    /// They are lent in turn, so that each comes to hold an equal share of the records.
    pub(super) fn lend(&self) -> Recycler {
        lock(&self.0).pop_front().unwrap_or_default()
    }

    pub(super) fn take_back(&self, mut recycler: Recycler, resources: &Resources) {
        if recycler.bytes > MOST_BYTES.min(resources.memory_limit() / 4 / resources.thread_count())
        {
            recycler = Recycler::default();
        }
        recycler.lease.get_or_insert_with(|| resources.lease(0)).resize(recycler.bytes);
        lock(&self.0).push_back(recycler);
    }
}

#[derive(Default)]
pub(super) struct Recycler {
    classes: Vec<Class>,
    bytes: usize,
    lease: Option<Lease>,
    /// Scratch space: buffers, each with the number of records in it.
    filled: Vec<(Filled, usize)>,
}

/// A buffer, and its class if it is to be reused.
type Filled = (Bytes, Option<usize>);

/// The buffers of one size.
#[derive(Default)]
struct Class {
    /// Oldest first.
    lent: VecDeque<Bytes>,
    free: Vec<Bytes>,
    /// The free ones among `SWEEP` handles, on average over recent sweeps, in 256ths.
    average_free: usize,
    /// How many to allocate before the next sweep.
    shortfall: usize,
    /// The handles tested since a sweep last found no surplus.
    surplus: usize,
}

impl Recycler {
    pub(super) fn copy(&mut self, record: &[u8]) -> Bytes {
        let mut copy = Bytes::new();
        self.copy_all(&[record], |made| copy = made);
        copy
    }

    /// Emits a copy of each of `records`.
    pub(super) fn copy_all(&mut self, mut records: &[&[u8]], mut emit: impl FnMut(Bytes)) {
        // Taking a handle is an atomic operation, which waits for every write before it. So all
        // the copying comes first, and its cache misses overlap.
        let mut filled = std::mem::take(&mut self.filled);
        let mut rest = records;
        while !rest.is_empty() {
            let shorts = rest.iter().take(2).take_while(|record| record.len() <= SHORT).count();
            let group;
            (group, rest) = rest.split_at(shorts.max(1));
            filled.push((self.fill(group), group.len()));
        }
        for ((mut buffer, class), count) in filled.drain(..) {
            if let Some(class) = class {
                self.classes[class].lent.push_back(buffer.clone());
            }
            records[..count - 1].iter().for_each(|record| emit(buffer.split_to(record.len())));
            emit(buffer);
            records = &records[count..];
        }
        self.filled = filled;
    }

    #[inline]
    fn fill(&mut self, group: &[&[u8]]) -> Filled {
        let len = group.iter().map(|record| record.len()).sum();
        if len == 0 || len > LONGEST {
            return (group.concat().into(), None);
        }
        let (index, size) = size_class(len);
        if index >= self.classes.len() {
            self.classes.resize_with(index + 1, Class::default);
        }
        let class = &mut self.classes[index];
        while class.free.is_empty() && class.shortfall == 0 {
            self.bytes -= class.sweep() * size;
        }
        let mut buffer = class.free.pop().map_or_else(
            || {
                class.shortfall -= 1;
                self.bytes += size;
                // Splitting gives it a reference count that survives the way to `Bytes` and back.
                BytesMut::with_capacity(size).split_off(0)
            },
            BytesMut::from,
        );
        buffer.clear();
        group.iter().for_each(|record| buffer.extend_from_slice(record));
        (buffer.freeze(), Some(index))
    }
}

impl Class {
    /// Tests the oldest handles, and returns the number of buffers that it has let go of.
    ///
    /// The class grows while under a quarter are free, and shrinks while over half are, so it holds
    /// about a fifth more than is in use. It goes by an average, or each unlucky sweep would add to it.
    fn sweep(&mut self) -> usize {
        let count = self.lent.len().min(SWEEP);
        let tested = self.lent.iter().take(count).enumerate();
        let unused = tested.fold(0u32, |all, (at, lent)| all | u32::from(lent.is_unique()) << at);
        let before = self.lent.len();
        for at in 0..count {
            let Some(handle) = self.lent.pop_front() else { break };
            if unused >> at & 1 == 1 {
                self.free.push(handle);
            } else {
                self.lent.push_back(handle);
            }
        }
        self.surplus = if self.free.len() > SWEEP / 2 { self.surplus + count } else { 0 };
        if self.surplus > PATIENCE * before {
            self.free.pop();
        }
        self.average_free =
            (self.average_free * 15 + 256 * SWEEP * self.free.len() / count.max(1)) / 16;
        if self.average_free < 256 * SWEEP / 4 || before <= SWEEP {
            self.shortfall = (count / 4).max(1).saturating_sub(self.free.len());
        }
        before - self.lent.len() - self.free.len()
    }
}

/// The class of a length, and the size of its buffers: at most 15 bytes or a sixteenth more.
#[inline]
fn size_class(len: usize) -> (usize, usize) {
    let shift = (len - 1).max(256).ilog2() as usize - 4;
    let steps = ((len - 1) >> shift) + 1;
    ((shift - 4) * 16 + steps, steps << shift)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::random::Draws;

    #[test]
    fn a_class_has_one_size_that_fits_closely() {
        let mut last = (0, 0);
        for len in 1..=LONGEST {
            let (index, size) = size_class(len);
            assert!(size >= len && size - len <= (len / 16).max(15), "{len}");
            assert!((index, size) == last || (index > last.0 && size > last.1), "{len}");
            last = (index, size);
        }
    }

    #[test]
    fn shuffled_records_stay_intact_and_keep_little_more_than_their_size() {
        let record = |n: u64| n.to_le_bytes().repeat(20 + n as usize % 40);
        let mut recycler = Recycler::default();
        let mut held: Vec<_> = (0..5_000).map(|n| (n, recycler.copy(&record(n)))).collect();
        for n in 5_000..100_000 {
            let slot = &mut held[Draws(1).below(n, 5_000) as usize];
            let (old, bytes) = std::mem::replace(slot, (n, recycler.copy(&record(n))));
            assert_eq!(bytes, record(old));
        }
        let size: usize = held.iter().map(|(_, bytes)| bytes.len()).sum();
        assert!(recycler.bytes < size * 3 / 2, "{} for {size}", recycler.bytes);

        drop(held);
        (0..800_000).for_each(|n| drop(recycler.copy(&record(n))));
        assert!(recycler.bytes < size / 4, "memory is given back");
    }

    #[test]
    fn records_that_are_kept_for_good_are_forgotten() {
        let (recyclers, record) = (Recyclers::default(), vec![1; LONGEST]);
        let (resources, mut kept) =
            (Resources::new().threads(2).memory_bytes(64 << 20), Vec::new());
        for _ in 0..50 {
            let mut recycler = recyclers.lend();
            kept.push(recycler.copy(&record));
            recyclers.take_back(recycler, &resources);
            assert!(resources.memory_held() <= 8 << 20);
        }
        assert!(resources.memory_held() > 0);
    }
}
