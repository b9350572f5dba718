//! Where data lives: local disk, S3, GCS, Azure, the Hugging Face Hub and HTTP.
//!
//! Every reader takes a path, a URL or a [`File`] from
//! [`Dataset::list_files`](crate::Dataset::list_files), and needs no set-up. Build a [`Storage`]
//! to change settings or to share them between pipelines.
//!
//! | Location | Credentials |
//! |---|---|
//! | `data/a.tfrecord`, `file:///data/a.tfrecord` | |
//! | `s3://bucket/key` | `AWS_*` variables, the machine's role, or a profile with the feature `aws-profile` |
//! | `gs://bucket/key` | `GOOGLE_*` variables, application default credentials, or the machine's account |
//! | `az://container/key`, with the feature `azure` | `AZURE_*` variables, or a managed identity |
//! | `hf://datasets/owner/name/path`, `hf://datasets/owner/name@revision/path` | `HF_TOKEN` |
//! | `https://host/path`, `http://host/path` | in the URL, or [`StorageBuilder::bearer_token`] |
//!
//! Remote files are read ahead in concurrent ranges, within one byte budget. Failed requests are
//! retried, and slow ones are sent a second time. Every read is pinned to one version of its file.

mod blocks;
mod builder;
mod file;
mod folder;
mod handle;
mod io;
mod listing;
mod local;
mod location;
mod manifest;
mod pattern;
mod remote;
mod search;
mod upload;
mod walk;
mod wholeness;

pub(crate) use self::{
    blocks::Blocks,
    io::{Gaps, LOCAL_GAP, REMOTE_GAP},
    manifest::{Manifest, ShardEntry, ShardSet},
    upload::Upload,
};
pub use self::{builder::StorageBuilder, file::File, handle::Storage};
