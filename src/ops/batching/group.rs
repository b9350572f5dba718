//! Collects consecutive elements into groups.

use std::task::{Context, Poll};

use super::{
    Batch, STEP,
    resized::{Resized, Sizes},
    timeout::Deadline,
};
use crate::{
    Result,
    engine::{Flow, Items, Machine, Node, Plan, Restart, Variable, Words, open_machine},
};

/// A stage that yields what `join` makes of each group. `join` must be cheap, and must not fail.
pub(super) fn grouped<T: Send + 'static, B: Send + 'static>(
    name: &'static str,
    input: Plan<T>,
    batch: &Batch,
    join: impl Fn(Vec<T>) -> Result<B> + Copy + Send + Sync + 'static,
) -> Plan<B> {
    let (size, batch, counter) = (batch.size, batch.clone(), batch.clone());
    let node = Node::new(name, &[&input.node])
        .params(batch.describe())
        .varying(Variable::BatchSizes)
        .count(move |inputs| counter.count(inputs[0]))
        .unordered_if(batch.timeout.is_some())
        // The timer can fail with its runtime.
        .fallible_if(batch.timeout.is_some());
    Plan::new(node, move |stage, start| {
        Ok(match stage.earlier().next() {
            None => open_machine(stage, &input, start, |_, _| Grouper {
                group: Group::new(size),
                batch: batch.clone(),
                join,
                deadline: None,
            }),
            Some(_) => open_machine(stage, &input, start, |stage, mark| {
                Resized::new(Sizes::new(stage, mark, &[size]), batch.drop_remainder, join)
            }),
        })
    })
}

/// The elements of a batch that is not yet full.
struct Group<T> {
    items: Vec<T>,
    size: usize,
    /// The position of the first item.
    first: u64,
    /// How much room to take at once. It grows only with what has been seen.
    capacity: usize,
}

impl<T> Group<T> {
    fn new(size: usize) -> Self {
        Self { items: Vec::new(), size, first: 0, capacity: size.min(STEP) }
    }

    /// Returns whether the group is now full.
    #[inline]
    fn push(&mut self, index: u64, item: T) -> bool {
        if self.items.is_empty() {
            self.first = index;
            self.items.reserve_exact(self.capacity);
        }
        self.items.push(item);
        self.items.len() == self.size
    }

    fn take(&mut self) -> Vec<T> {
        self.capacity = self.capacity.max(self.items.len());
        std::mem::take(&mut self.items)
    }

    fn missing(&self) -> usize {
        self.size - self.items.len()
    }

    /// The position of the oldest element that is held.
    fn oldest(&self) -> Option<u64> {
        (!self.items.is_empty()).then_some(self.first)
    }
}

struct Grouper<T, F> {
    group: Group<T>,
    batch: Batch,
    join: F,
    deadline: Option<Deadline>,
}

impl<T, B, F: Fn(Vec<T>) -> Result<B>> Grouper<T, F> {
    fn flush(&mut self, out: &mut Items<B>) {
        self.deadline = None;
        out.push((self.join)(self.group.take()));
    }
}

impl<T, B, F> Machine<T> for Grouper<T, F>
where
    T: Send + 'static,
    B: Send + 'static,
    F: Fn(Vec<T>) -> Result<B> + Send + 'static,
{
    type Out = B;

    const MARKS_ALWAYS: bool = true;

    fn demand(&self, wanted: usize) -> usize {
        let later = self.group.size.saturating_mul(wanted - 1);
        self.group.missing().saturating_add(later).min(STEP)
    }

    #[inline]
    fn accept(&mut self, index: u64, item: T, out: &mut Items<B>) {
        if self.group.push(index, item) {
            self.flush(out);
        } else if let Some(timeout) = self.batch.timeout
            && self.group.first == index
        {
            self.deadline = Deadline::after(timeout);
        }
    }

    fn poll_idle(&mut self, cx: &mut Context<'_>, out: &mut Items<B>) -> Poll<Result<()>> {
        let passed = self.deadline.as_mut().map_or(Poll::Pending, |deadline| deadline.poll(cx));
        passed.map_ok(|()| self.flush(out))
    }

    fn finish(&mut self, _len: u64, out: &mut Items<B>) -> Flow {
        if self.group.oldest().is_some() && !self.batch.drop_remainder {
            self.flush(out);
        }
        Flow::End
    }

    fn restart(&self, read: u64) -> Option<Restart<impl Words>> {
        Some(Restart { from: self.group.oldest().unwrap_or(read), state: () })
    }
}
