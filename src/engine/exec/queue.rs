//! Tasks that run at once, and give their results one after another.

use std::{
    collections::VecDeque,
    task::{Context, Poll, ready},
};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};

use super::Task;
use crate::Result;

/// A task's panic is raised in its turn, after the results before it.
pub(crate) enum TaskQueue<T> {
    Ordered(VecDeque<Task<T>>),
    Unordered(FuturesUnordered<Task<T>>),
}

impl<T> TaskQueue<T> {
    pub(crate) fn ordered() -> Self {
        Self::Ordered(VecDeque::new())
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Ordered(tasks) => tasks.len(),
            Self::Unordered(tasks) => tasks.len(),
        }
    }

    pub(crate) fn push(&mut self, task: Task<T>) {
        match self {
            Self::Ordered(tasks) => tasks.push_back(task),
            Self::Unordered(tasks) => tasks.push(task),
        }
    }

    /// The next result, or `None` while the queue is empty.
    pub(crate) fn poll_next(&mut self, cx: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        match self {
            Self::Ordered(tasks) => {
                let Some(first) = tasks.front_mut() else { return Poll::Ready(None) };
                let finished = ready!(first.poll_unpin(cx));
                tasks.pop_front();
                Poll::Ready(Some(finished))
            }
            Self::Unordered(tasks) => tasks.poll_next_unpin(cx),
        }
    }
}
