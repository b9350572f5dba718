//! Where data lives: local disk, S3, GCS, Azure and HTTP.
//!
//! Every reader takes a path, a URL or a [`File`] from [`Dataset::list_files`](crate::Dataset::list_files),
//! and needs no set-up. Build a [`Storage`] to change settings or to share them between pipelines.

mod blocks;
mod file;
mod io;
mod listing;
mod local;
mod location;
mod pattern;
mod remote;
mod search;
mod settings;
mod upload;
mod walk;

pub(crate) use self::{blocks::Blocks, io::Io, listing::Listing, upload::Upload};
pub use self::{file::File, settings::Storage};
