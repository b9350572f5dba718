//! Input pipelines for training loops.
#![cfg_attr(docsrs, feature(doc_cfg))]

mod blocking;
mod checkpoint;
mod dataset;
mod distributed;
mod engine;
mod error;
mod ext;
mod format;
mod ops;
mod source;
mod stats;
pub mod storage;
pub mod tensor;

pub use bytes;
pub use ndarray;

#[cfg(feature = "image")]
pub use self::format::image;
#[cfg(feature = "parquet")]
pub use self::format::parquet;
pub use self::{
    blocking::BlockingIter,
    checkpoint::Checkpoint,
    dataset::Dataset,
    distributed::{Lanes, Rank},
    engine::Cardinality,
    error::{BoxError, Error, ErrorKind, Result, ok},
    ext::DatasetExt,
    format::{csv, example, files, jsonl, npy, text, tfrecord, webdataset},
    ops::{
        batching::{Batch, Buckets, Overlong, Packing, PaddedBatch},
        interleave::Interleave,
        mix::{Choices, Sampling},
        parallel::{Auto, Parallel},
        prefetch::Prefetch,
        window::Window,
        with_rng::ElementRng,
        zip::{Zip, zip},
    },
    source::Pass,
    stats::{Bottleneck, BottleneckKind, Monitor, StageStats, Stats},
    tensor::{pad_value::PadValue, padding::Padding},
};

/// What nearly every program needs: `use tensorfeed::prelude::*;`.
pub mod prelude {
    pub use crate::{Auto, Batch, Dataset, DatasetExt, Interleave, Parallel};
}

/// Runs a documentation example. Not part of the API.
#[doc(hidden)]
pub fn __doctest(example: impl Future<Output = Result<(), BoxError>>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    runtime.expect("a runtime").block_on(example).expect("the example");
}
