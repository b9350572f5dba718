//! Input pipelines for training loops: tf.data as async streams, reproducible and resumable.
//!
//! ```no_run
//! use tensorfeed::{example::{FixedLen, Schema}, prelude::*, tfrecord};
//!
//! # async fn train() -> tensorfeed::Result<()> {
//! let schema = Schema::new((FixedLen::<f32>::new("x").shape(784), FixedLen::<i64>::new("label")));
//! let train = Dataset::list_files("s3://bucket/train-*.tfrecord")
//!     .shuffle(1_000, 7)
//!     .interleave(16, tfrecord::read)
//!     .shuffle(10_000, 7)
//!     .batch(256)
//!     .try_par_map(Auto, move |records| schema.parse_batch(&records))
//!     .prefetch(Auto);
//!
//! for epoch in 0..10 {
//!     let mut batches = train.epoch(epoch);
//!     while let Some((x, labels)) = batches.try_next().await? {
//!         // `x` is an `Array2<f32>`, and `labels` an `Array1<i64>`.
//!     }
//! }
//! # Ok(()) }
//! ```
//!
//! | To | See |
//! |---|---|
//! | Start a pipeline, or map, filter and join | [`Dataset`] |
//! | Shuffle, batch, interleave, prefetch and map in parallel | [`DatasetExt`] |
//! | Read files | [`tfrecord`], [`example`], [`csv`], [`text`], [`jsonl`], [`webdataset`], [`npy`], [`tokens`], [`files`] |
//! | Write shards | [`tfrecord::Writer`], [`jsonl::Writer`], [`webdataset::Writer`], `parquet::Writer` |
//! | Add a format, a source or a stage | [`files::frames`], [`Dataset::from_index_fn`], [`Dataset::from_pages`], [`Stage`], [`DatasetExt::through`] |
//! | Reach a bucket | [`Dataset::list_files`], [`storage`] |
//! | Stop and go on | [`Dataset::checkpoint`], [`Dataset::resume`] |
//! | Run on several ranks | [`Rank`], [`DatasetExt::shard`], [`Lanes`] |
//! | Handle bad data | [`ErrorKind`], [`DatasetExt::ignore_errors`] |
//! | Bound threads and memory | [`Resources`] |
//! | See where the time goes | [`Dataset::stats`] |
//!
//! The output follows from the pipeline, its data, its seeds and the epoch alone. Threads, timing,
//! the store and the release never change it, unless a stage is made `unordered` or has a timeout.
//! Closures must be pure, because a resume may call them again.
//!
//! # Features
//!
//! The default build reads local disk, S3, GCS and HTTP, and needs only cargo and a C compiler.
//!
//! | Feature | Adds |
//! |---|---|
//! | `image` | The module `image`: JPEG, PNG, WebP, BMP and GIF, masks, boxes and augmentation |
//! | `turbojpeg` | Faster JPEG decoding with libjpeg-turbo. Needs cmake and nasm |
//! | `parquet` | The module `parquet` |
//! | `arrow-60` | Parquet rows as record batches of Arrow 60, and back |
//! | `half-2` | `f16` and `bf16` of half 2: as images, in batches, and from `.npy` and Parquet |
//! | `azure` | `az://` locations |
//! | `aws-profile` | Credentials and regions from `~/.aws` |
//! | `object-store-0-14` | A store of your own, built with object_store 0.14 |
//! | `progress` | `with_progress`, a progress bar |
//! | `cli` | The command `tensorfeed`, and with it `arrow-60`, `image` and `azure` |
//! | `testing` | The module `testing`: the checks that our operators pass, for yours |
#![cfg_attr(docsrs, feature(doc_cfg))]

macro_rules! default_is_new {
    ($type:ty) => {
        impl Default for $type {
            fn default() -> Self {
                Self::new()
            }
        }
    };
}

mod blocking;
mod checkpoint;
mod dataset;
mod distributed;
mod engine;
mod error;
mod ext;
mod format;
#[cfg(doctest)]
mod manual;
mod ops;
mod source;
mod stats;
pub mod storage;
pub mod tensor;
#[cfg(feature = "testing")]
pub mod testing;

pub use bytes;
pub use ndarray;
pub use tokio_util::codec;

#[cfg(feature = "image")]
pub use self::format::image;
#[cfg(feature = "parquet")]
pub use self::format::parquet;
pub use self::{
    blocking::{BlockingIter, BlockingLanes},
    checkpoint::Checkpoint,
    dataset::Dataset,
    distributed::{Lanes, Rank},
    engine::{Cardinality, Resources},
    error::{BoxError, Error, ErrorKind, Result, ok},
    ext::DatasetExt,
    format::{
        csv, example, files, jsonl, npy, reader::Compression, text, tfrecord, tokens, webdataset,
    },
    ops::{
        batching::{Batch, Buckets, Overlong, Packing, PaddedBatch, TokenBudget},
        interleave::Interleave,
        mix::{Choices, Sampling},
        origin::Origin,
        parallel::{Auto, Parallel},
        prefetch::Prefetch,
        stage::Stage,
        window::Window,
        with_rng::ElementRng,
        zip_many::{Zip, zip},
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
