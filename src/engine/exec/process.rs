//! What a forked child may do with what it inherits.
//!
//! The child has the parent's memory and descriptors, but none of its other threads. So tasks never
//! finish there, and a lock that was held stays held. Even a drop does harm: it takes such locks,
//! removes files that the parent is writing, and takes its sockets out of the epoll set.

use std::{fmt, ops::Deref};

use once_cell::race::OnceBox;

use crate::{Error, ErrorKind, Result};

/// The process in which this was made.
#[derive(Default)]
pub(crate) struct Process(forkguard::Guard);

impl Process {
    /// Reads a counter of forks, where comparing process ids would take a system call.
    #[inline]
    fn is_current(&self) -> bool {
        // A guard reports each fork only once.
        !self.0.clone().detected_fork()
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        if self.is_current() { Ok(()) } else { Err(forked()) }
    }
}

#[cold]
fn forked() -> Error {
    Error::new(
        ErrorKind::Runtime,
        "this pipeline was started before a fork, and its threads stayed in the parent: build it in \
         the child, or use the spawn start method. Give PyTorch's DataLoader `num_workers=0`",
    )
}

/// A value that a forked child can neither reach nor drop.
pub(crate) struct ProcessBound<T> {
    process: Process,
    /// Gone once it has been taken, on its owner's way out.
    value: Option<T>,
}

impl<T> ProcessBound<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { process: Process::default(), value: Some(value) }
    }

    #[inline]
    pub(crate) fn get(&self) -> Result<&T> {
        self.value.as_ref().filter(|_| self.process.is_current()).ok_or_else(forked)
    }

    #[inline]
    pub(crate) fn get_mut(&mut self) -> Result<&mut T> {
        self.value.as_mut().filter(|_| self.process.is_current()).ok_or_else(forked)
    }

    pub(crate) fn take(&mut self) -> Option<T> {
        self.value.take_if(|_| self.process.is_current())
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if !self.process.is_current() {
            std::mem::forget(self.value.take());
        }
    }
}

/// A value that outlives a pass, and that a forked child makes afresh.
///
/// It is a list with an entry for each process that has used it. It takes no lock, so two threads
/// may both make the value, and one of the two is kept.
pub(crate) struct PerProcess<T>(OnceBox<(ProcessBound<T>, PerProcess<T>)>);

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self(OnceBox::new())
    }

    pub(crate) fn get_or_init(&self, init: impl Fn() -> T) -> &T {
        let new = || Box::new((ProcessBound::new(init()), Self::new()));
        let (entry, later) = self.0.get_or_init(new);
        match &entry.value {
            Some(value) if entry.process.is_current() => value,
            _ => later.get_or_init(init),
        }
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Default> Deref for PerProcess<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.get_or_init(T::default)
    }
}

impl<T: Default + fmt::Debug> fmt::Debug for PerProcess<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
