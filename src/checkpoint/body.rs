//! What a checkpoint holds.

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use crate::engine::Saved;

/// Part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Body {
    pub(crate) epoch: u64,
    /// The items delivered, or for lanes the steps.
    pub(crate) position: u64,
    /// The number of lanes in the whole job, or 0 for a plain dataset.
    pub(crate) lanes: u64,
    pub(crate) parts: Vec<Part>,
}

/// The position of a dataset or of one lane. Part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Part {
    pub(crate) lane: u64,
    /// Whether a lane has been read to its end.
    pub(crate) ended: bool,
    pub(super) data_epoch: u64,
    pub(super) position: u64,
    pub(super) fingerprint: Fingerprint,
    pub(super) saved: Saved,
}
