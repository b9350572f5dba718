//! The writer that every format shares.
//!
//! `batches` has workers turn a stream's elements into a [`Format`]'s [`Piece`]s. `shards` deals
//! those out to files, and an `output` runs each file's [`Encoder`] and uploads its bytes. `set`
//! keeps the manifest true, and `progress` is what a later run or another rank needs to know.

mod batches;
mod compressor;
mod format;
mod options;
mod output;
mod piece;
mod progress;
mod set;
mod shards;
mod trail;

#[cfg(feature = "parquet")]
pub(crate) use self::piece::Filling;
pub(crate) use self::{
    compressor::{Compressor, Joined},
    format::{Encoder, Format, index_of},
    options::{OlderSet, Sharding, writer_methods},
    output::Output,
    piece::{Extent, Piece},
    shards::{write_file, write_or_resume, write_shards},
};
