//! The reader that every format shares.
//!
//! Blocks from storage go through an `Unpacker`, which decompresses them, and a `Buffer`, which
//! joins them, to a format's [`Decoder`]. A `Pump` ties those together and does no I/O. `stream`
//! runs a pump in the `background` and hands its chunks to the consumer through a bounded `queue`.
//! Formats with random access use `gather` instead.

mod background;
mod buffer;
mod compression;
mod decoder;
mod gather;
#[cfg(test)]
pub(crate) mod harness;
mod inflater;
mod pool;
mod pump;
mod queue;
mod recycler;
mod stream;
#[cfg(test)]
mod tests;
mod unpacker;

pub use self::compression::Compression;
#[cfg(any(test, fuzzing))]
pub(crate) use self::pump::decode_all;
#[cfg(fuzzing)]
pub(crate) use self::pump::fuzz;
pub(crate) use self::{
    compression::HEAD,
    decoder::{Decoder, RUN, Sink, Window},
    gather::{Span, Table, gather},
    pump::decode_bytes,
    stream::{plan, read},
};
