//! The operators that join elements into batches, and take batches apart.
//!
//! Where joining copies data, an operator is two stages: one named `gather`, which only moves handles and
//! leaves the marks, and then the copy, which is one-to-one and so is skipped on a resume.

mod batch;
mod bucket;
mod group;
mod offload;
mod options;
mod pack;
mod timeout;
mod unbatch;

pub(crate) use self::{
    batch::{batch, padded_batch},
    bucket::bucket_by_sequence_length,
    pack::pack,
    unbatch::unbatch,
};
pub use self::{
    bucket::Buckets,
    options::{Batch, PaddedBatch},
    pack::{Overlong, Packing},
};
