//! What Spark and Hive write beside their rows: marker files, and columns in the names of folders.

mod de;
mod marker;
mod partition;

#[cfg(feature = "parquet")]
pub(crate) use self::de::struct_fields;
pub(crate) use self::{marker::is_marker, partition::Partition};
