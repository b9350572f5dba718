//! The protocol between running stages.

use std::task::{Context, Poll};

use crate::Result;

/// Elements on their way to the next stage. An error among them holds a position.
pub(crate) type Items<T> = Vec<Result<T>>;

/// The outcome of one poll. After an error, the stage has ended.
pub(crate) type Polled = Poll<Result<Flow>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    More,
    End,
}

/// A running stage.
pub(crate) trait Run<T>: Send {
    /// Appends at most `max` items to `out`, where `max` is at least 1.
    ///
    /// Whatever is returned, the items appended are delivered first. `More` with no item is
    /// allowed, and is how a stage loops: it is polled again at once, or after a yield. It is
    /// never polled after `End` or an error.
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<T>, max: usize) -> Polled;
}

impl<T, F> Run<T> for F
where
    F: FnMut(&mut Context<'_>, &mut Items<T>, usize) -> Polled + Send,
{
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<T>, max: usize) -> Polled {
        self(cx, out, max)
    }
}
