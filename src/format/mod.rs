//! One module for each file format, and the reader that they share.

pub mod csv;
pub mod example;
pub mod files;
mod hive;
#[cfg(feature = "image")]
pub mod image;
pub mod jsonl;
pub mod npy;
#[cfg(feature = "parquet")]
pub mod parquet;
pub(crate) mod reader;
mod spelled;
pub mod text;
pub mod tfrecord;
pub mod webdataset;

/// Whether a float stands for one integer, as when pandas stores integers beside a null. From 2^53
/// on, it may have been rounded from another.
fn is_whole(value: f64) -> bool {
    value.fract() == 0.0 && value.abs() < (1u64 << f64::MANTISSA_DIGITS) as f64
}
