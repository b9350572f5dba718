//! The sliding shuffle buffer.
//!
//! A buffer of `n` keeps `n - 1` items between steps. Each input then draws one of `n` places: a
//! slot, whose item it replaces, or its own, in which case it leaves at once. The draw depends on
//! the position alone, so a resume refills the slots by reading from the oldest item on.

use std::task::{Context, Poll, ready};

use crate::{
    Dataset, Error,
    engine::{
        Flow, Input, Items, Mark, Marker, Meter, Node, Opened, Plan, Polled, Run, disagreement,
        mark_state, random::Draws, warm,
    },
};

/// The most items that one poll moves, so that a large buffer does not hold up the runtime.
const STEP: u64 = 1024;
/// For how many positions ahead the slot is asked into the cache.
const WARMED_AHEAD: u64 = 16;

#[track_caller]
pub(crate) fn shuffle<T: Send + 'static>(
    input: Dataset<T>,
    buffer: usize,
    seed: u64,
) -> Dataset<T> {
    assert!(buffer > 0, "the buffer of a shuffle must not be 0");
    input.then(|input| {
        let size = if buffer == usize::MAX { "all".to_owned() } else { buffer.to_string() };
        let node = Node::new("shuffle", &[&input.node]);
        let node = node.params(format!("buffer={size}, seed={seed}")).permuting().keeping_rows();
        Plan::new(node, move |stage, start| {
            let (marker, mark) = stage.marker(start);
            let held = mark.input(0);
            stage.exec.meter.counts.capacity.set(buffer);
            let shuffle = Shuffle {
                input: stage.input(&input, held.from),
                draws: stage.draws(seed),
                kept: buffer as u64 - 1,
                slots: Vec::new(),
                origins: Vec::new(),
                made: mark.at,
                marked: mark.at,
                refill_to: held.read,
                must_end: mark.state::<Progress>().input_has_ended,
                draining: false,
                marker,
                meter: stage.exec.meter.clone(),
            };
            Ok(Opened::at(mark.at, shuffle))
        })
    })
}

mark_state! { struct Progress { input_has_ended: bool } }

struct Shuffle<T> {
    input: Input<T>,
    draws: Draws,
    /// The number of slots once the buffer is full.
    kept: u64,
    slots: Items<T>,
    /// The input position of each slot's item.
    origins: Vec<u64>,
    made: u64,
    marked: u64,
    /// The inputs that had been read at the mark that this pass resumed from.
    refill_to: u64,
    /// Whether the input had ended at that mark.
    must_end: bool,
    draining: bool,
    marker: Marker,
    meter: std::sync::Arc<Meter>,
}

impl<T: Send> Run<T> for Shuffle<T> {
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<T>, max: usize) -> Polled {
        if self.draining {
            return Poll::Ready(Ok(self.drain(out, max)));
        }
        let (first, base) = (self.input.position(), out.len());
        let to_store = self.refill_to.max(self.kept).saturating_sub(first);
        let wanted = if to_store > 0 { to_store } else { max as u64 }.min(STEP);
        let count = ready!(self.input.poll_fill(cx, out, wanted as usize))? as u64;
        if (count == 0 && first < self.refill_to)
            || (self.must_end && first + count > self.refill_to)
        {
            out.truncate(base);
            return Poll::Ready(Err(disagreement("its input has another length")));
        }
        if count == 0 {
            self.draining = true;
            self.mark();
        } else if to_store > 0 {
            for (position, item) in (first..).zip(out.drain(base..)) {
                self.store(position, item);
            }
            self.meter.counts.buffered.set(self.slots.len());
        } else {
            for (position, item) in (first..).zip(&mut out[base..]) {
                let later = self.slot_for(position.wrapping_add(WARMED_AHEAD));
                warm(self.slots.as_ptr().wrapping_add(later));
                warm(self.origins.as_ptr().wrapping_add(later));
                self.exchange(position, item);
            }
            self.made += count;
            // Finding the oldest item visits every slot.
            if self.made - self.marked > self.kept / 2 && self.marker.is_due() {
                self.mark();
            }
        }
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T> Shuffle<T> {
    #[inline]
    fn slot_for(&self, position: u64) -> usize {
        self.draws.below(position.wrapping_sub(self.kept), self.kept + 1) as usize
    }

    #[inline]
    fn exchange(&mut self, position: u64, item: &mut crate::Result<T>) {
        let slot = self.slot_for(position);
        if let Some(held) = self.slots.get_mut(slot) {
            std::mem::swap(held, item);
            self.origins[slot] = position;
        }
    }

    /// Takes an item while the buffer fills, or is filled again after a resume.
    fn store(&mut self, position: u64, mut item: crate::Result<T>) {
        let before = position.min(self.kept) as usize;
        if self.slots.len() < before {
            // Each of these is replaced before the refill ends.
            let gap = disagreement("the shuffle buffer was not refilled");
            self.slots.resize_with(before, || Err(Error::clone(&gap)));
            self.origins.resize(before, 0);
        }
        if position < self.kept {
            self.slots.push(item);
            self.origins.push(position);
        } else {
            self.exchange(position, &mut item);
        }
    }

    fn drain(&mut self, out: &mut Items<T>, max: usize) -> Flow {
        for _ in 0..max.min(self.slots.len()).min(STEP as usize) {
            let slot = self.draws.below(self.made, self.slots.len() as u64);
            out.push(self.slots.swap_remove(slot as usize));
            self.made += 1;
        }
        self.meter.counts.buffered.set(self.slots.len());
        if self.slots.is_empty() { Flow::End } else { Flow::More }
    }

    fn mark(&mut self) {
        let read = self.input.position();
        let oldest = self.origins.iter().copied().min().unwrap_or(read);
        let progress = Progress { input_has_ended: self.draining };
        self.marker.leave(Mark::single(self.made, oldest, read, &progress));
        self.marked = self.made;
    }
}
