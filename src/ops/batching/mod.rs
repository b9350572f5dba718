//! The operators that join elements into batches, and take batches apart.
//!
//! Where joining copies data, an operator is two stages: one named `gather`, which only moves handles and
//! leaves the marks, and then the copy, which is one-to-one and so is skipped on a resume.

mod batch;
mod blocks;
mod bucket;
mod budgeted;
mod group;
mod offload;
mod options;
mod pack;
mod packing;
mod piece;
mod rebatch;
mod resized;
mod timeout;
mod unbatch;

#[cfg(feature = "parquet")]
pub(crate) use self::blocks::in_blocks;
pub(crate) use self::{
    batch::{batch, padded_batch},
    blocks::shuffle_rows,
    bucket::bucket_by_sequence_length,
    budgeted::budgeted_batch,
    pack::{pack, packed_batch},
    rebatch::rebatch,
    unbatch::unbatch,
};
pub use self::{
    bucket::Buckets,
    budgeted::TokenBudget,
    options::{Batch, PaddedBatch},
    packing::{Overlong, Packing},
};

/// The most elements to read in one step, which keeps them in cache and lets the task yield.
const STEP: usize = 1024;
