//! The messages of TensorFlow's `example.proto` and `feature.proto`, for prost to encode.
//!
//! prost's own maps leave out an empty key or value, which TensorFlow's parser refuses. So a map
//! is written here as protobuf defines it, a list of entries, with both fields always present.

use bytes::Bytes;
use prost::{Message, Oneof};

#[derive(Clone, PartialEq, Message)]
pub(super) struct Features {
    #[prost(message, repeated, tag = "1")]
    pub(super) entries: Vec<FeatureEntry>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct FeatureEntry {
    #[prost(string, required, tag = "1")]
    pub(super) key: String,
    #[prost(message, required, tag = "2")]
    pub(super) value: Feature,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct FeatureLists {
    #[prost(message, repeated, tag = "1")]
    pub(super) entries: Vec<FeatureListEntry>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct FeatureListEntry {
    #[prost(string, required, tag = "1")]
    pub(super) key: String,
    #[prost(message, required, tag = "2")]
    pub(super) value: FeatureList,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct FeatureList {
    #[prost(message, repeated, tag = "1")]
    pub(super) steps: Vec<Feature>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Feature {
    #[prost(oneof = "List", tags = "1, 2, 3")]
    pub(super) list: Option<List>,
}

#[derive(Clone, PartialEq, Oneof)]
pub(super) enum List {
    #[prost(message, tag = "1")]
    Bytes(BytesList),
    #[prost(message, tag = "2")]
    Floats(FloatList),
    #[prost(message, tag = "3")]
    Ints(Int64List),
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct BytesList {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub(super) values: Vec<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct FloatList {
    #[prost(float, repeated, tag = "1")]
    pub(super) values: Vec<f32>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Int64List {
    #[prost(int64, repeated, tag = "1")]
    pub(super) values: Vec<i64>,
}
