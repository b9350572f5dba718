//! What every stage stands on. ARCHITECTURE.md explains how the parts fit together.
//!
//! Each of `run`, `exec`, `plan`, `resume` and `stage` imports only those before it.

mod exec;
mod plan;
pub(crate) mod random;
mod resume;
mod run;
mod stage;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::{exec::resources::Resources, plan::Cardinality};
pub(crate) use self::{exec::*, plan::*, resume::*, run::*, stage::*};

/// Locks a mutex. A panic reaches the consumer by another route, so poison adds nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes sure of the stack when a level of a tree that mirrors the stages drops those below it.
macro_rules! drops_with_stack {
    ($type:ident$(<$T:ident>)?, $below:ident) => {
        impl$(<$T>)? Drop for $type$(<$T>)? {
            fn drop(&mut self) {
                $crate::engine::with_stack(|| drop(std::mem::take(&mut self.$below)));
            }
        }
    };
}
use drops_with_stack;

/// Runs one level of a recursion over a pipeline's stages, on a new stack if this one is low.
pub(crate) fn with_stack<R>(level: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(512 << 10, 4 << 20, level)
}
