//! Images, Parquet and half floats.

#[cfg(feature = "half-2")]
mod half_floats;
#[cfg(feature = "image")]
mod image_augment;
#[cfg(feature = "image")]
mod image_batch;
#[cfg(feature = "image")]
mod image_decode;
#[cfg(feature = "image")]
mod image_folders;
#[cfg(feature = "image")]
mod image_formats;
#[cfg(feature = "image")]
mod image_masks;
#[cfg(feature = "image")]
mod image_mixing;
#[cfg(feature = "image")]
mod image_orientation;
#[cfg(feature = "image")]
mod image_transform;
#[cfg(feature = "parquet")]
#[path = "../support/observe.rs"]
mod observe;
#[cfg(feature = "parquet")]
mod parquet_columns;
#[cfg(feature = "parquet")]
mod parquet_damage;
#[cfg(feature = "parquet")]
mod parquet_dataset;
#[cfg(feature = "parquet")]
mod parquet_reading;
#[cfg(feature = "parquet")]
mod parquet_remote;
#[cfg(feature = "parquet")]
mod parquet_writers;
#[cfg(any(feature = "image", feature = "parquet"))]
mod real;
#[cfg(feature = "image")]
mod samples;
#[cfg(feature = "parquet")]
mod tables;
