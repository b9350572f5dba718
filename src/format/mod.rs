//! One module for each file format, and the reader that they share.

pub mod csv;
pub mod example;
pub mod files;
#[cfg(feature = "image")]
pub mod image;
pub mod jsonl;
pub mod npy;
#[cfg(feature = "parquet")]
pub mod parquet;
pub(crate) mod reader;
pub mod text;
pub mod tfrecord;
pub mod webdataset;
