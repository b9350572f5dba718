//! What every kind of server answers with.

use bytes::Bytes;
use futures::stream::BoxStream;

use super::failure::Failure;
use crate::storage::file::Stamp;

pub(super) type Body = BoxStream<'static, Result<Bytes, Failure>>;

/// The answer to a request for a range.
pub(super) struct Reply {
    pub(super) stamp: Stamp,
    /// The offset of the body, which is earlier than the range if the server ignores ranges.
    pub(super) offset: u64,
    pub(super) body: Body,
}

/// One entry of a listing.
pub(super) struct Object {
    pub(super) key: String,
    pub(super) stamp: Stamp,
}

#[derive(Default)]
pub(super) struct Page {
    pub(super) objects: Vec<Object>,
    /// Without their final slashes.
    pub(super) folders: Vec<String>,
    /// What asks for the next page.
    pub(super) next: Option<String>,
}
