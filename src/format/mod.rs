//! One module for each file format, and the reader that they share.

pub mod csv;
pub mod example;
pub mod files;
mod hive;
#[cfg(feature = "image")]
pub mod image;
pub mod jsonl;
pub mod npy;
mod number;
#[cfg(feature = "parquet")]
pub mod parquet;
pub(crate) mod reader;
mod spelled;
pub mod text;
pub mod tfrecord;
pub mod tokens;
pub mod webdataset;
mod writer;

/// Whether a float with so many binary `digits` stands for one integer, as when pandas stores
/// integers beside a null. One that needs more digits may have been rounded from another.
fn is_whole(value: f64, digits: u32) -> bool {
    value.fract() == 0.0 && value.abs() < (1u64 << digits) as f64
}

/// For a value that is not written as an integer, and is asked for as the newtype `name`. To serde,
/// the half crate's floats are their bits, so `1.0` would be taken for the bits 1.
fn refuse_half<E: serde::de::Error>(name: &str) -> Result<(), E> {
    match name {
        "f16" | "bf16" => Err(E::custom(format_args!(
            "to serde, `{name}` is an integer of its bits: read an `f32`, and convert it in `map`"
        ))),
        _ => Ok(()),
    }
}
