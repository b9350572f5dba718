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
pub mod tokens;
pub mod webdataset;

/// Whether a float with so many binary `digits` stands for one integer, as when pandas stores
/// integers beside a null. One that needs more digits may have been rounded from another.
fn is_whole(value: f64, digits: u32) -> bool {
    value.fract() == 0.0 && value.abs() < (1u64 << digits) as f64
}
