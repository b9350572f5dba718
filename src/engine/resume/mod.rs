//! How a pass is reopened at a position: marks, the log that keeps them, the replay rules, and
//! what a changed pipeline needs of the one before.

pub(crate) mod align;
mod change;
mod log;
mod mark;
mod marker;
pub(crate) mod replay;
mod saved;

pub(crate) use self::{
    change::{Change, Changes, Point, Setting},
    log::ResumeLog,
    mark::{Encoded, InputSpan, Mark, Words, mark_state},
    marker::Marker,
    replay::disagreement,
    saved::{Continuation, Sample, Saved},
};
