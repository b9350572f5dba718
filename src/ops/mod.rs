//! One file for each operator. Its docs are on its method, here or in `ext.rs`.

pub(crate) mod batching;
pub(crate) mod cache;
mod chain;
pub(crate) mod even;
mod filter;
pub(crate) mod global_shuffle;
pub(crate) mod group_by_window;
pub(crate) mod ignore_errors;
pub(crate) mod interleave;
pub(crate) mod map;
pub(crate) mod map_async;
pub(crate) mod mix;
pub(crate) mod origin;
pub(crate) mod par_map;
pub(crate) mod parallel;
pub(crate) mod prefetch;
#[cfg(feature = "progress")]
pub(crate) mod progress;
mod reindex;
pub(crate) mod repeat;
mod scan;
mod sequence;
pub(crate) mod shard;
pub(crate) mod shuffle;
mod skip;
mod skip_while;
mod split;
mod split_by_key;
mod take;
mod take_while;
pub(crate) mod unique;
mod unzip;
pub(crate) mod version;
pub(crate) mod window;
pub(crate) mod with_rng;
pub(crate) mod zip;
