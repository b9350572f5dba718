//! How a pass is reopened at a position: marks, the log that keeps them, and the replay rules.

mod log;
mod mark;
mod marker;
pub(crate) mod replay;

pub(crate) use self::{
    log::{ResumeLog, Saved},
    mark::{InputSpan, Mark, Words, mark_state},
    marker::Marker,
    replay::disagreement,
};
