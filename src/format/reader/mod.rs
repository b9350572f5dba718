//! The reader that every format shares.
//!
//! Blocks from storage go through an `Unpacker`, which decompresses them, and a `Buffer`, which
//! joins them, to a format's [`Decoder`]. A `Pump` ties those together and does no I/O. `stream`
//! runs a pump on the pool and sends its chunks through the engine's pipe. Formats with random
//! access use `ranged` instead, and rows that are stored by column come from `columns`.

mod buffer;
mod catalog;
mod codecs;
mod columns;
mod compression;
mod decoder;
mod foreign;
#[cfg(test)]
pub(crate) mod harness;
mod indexed;
mod inflater;
mod progress;
mod pump;
mod ranged;
mod samples;
mod section;
mod stream;
#[cfg(test)]
mod tests;
mod unpacker;
mod zstd;

pub use self::compression::Compression;
#[cfg(any(test, fuzzing))]
pub(crate) use self::pump::{compare_blocks, decode_all};
pub(crate) use self::{
    catalog::{Catalog, Contents},
    columns::Columns,
    compression::HEAD,
    decoder::{ByteWindow, Decoder, Sink},
    foreign::{refuse_foreign, refuse_placeholder},
    indexed::{FileRows, indexed},
    pump::decode_bytes,
    ranged::{RowStore, Span, read_rows},
    samples::Sampler,
    section::Section,
    stream::{open, plan, read, read_shard},
    unpacker::decompress,
};
