//! What every stage stands on. ARCHITECTURE.md explains how the parts fit together.

pub(crate) mod allocator;
mod clock;
mod context;
mod cursor;
mod deferred;
mod each;
mod input;
mod machine;
mod meter;
mod node;
mod plan;
pub(crate) mod random;
mod root;
pub(crate) mod task;
mod track;
mod tuner;
mod usage;
mod workers;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use self::{
    clock::Pace,
    context::{Context, EndSignal},
    cursor::Cursor,
    deferred::{blocks, deferred},
    each::each,
    input::{Flow, Input, Items, Polled, Run, disagreement},
    machine::{Machine, Restart, machine},
    meter::{Meter, Role},
    node::{FileId, Files, Node},
    plan::{Gather, Opened, Plan, Rows},
    root::Root,
    track::{Held, Mark, Marker, Saved, Track},
    tuner::{TaskTuner, ThreadTuner, cores},
    usage::{Stopwatch, Usage},
    workers::Workers,
};
pub use node::Cardinality;

/// Locks a mutex. A panic reaches the consumer by another route, so poison adds nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
