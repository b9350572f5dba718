//! The options and the methods that every format's `Writer` has.

use super::piece::Extent;
use crate::Rank;

/// The size of a shard if no limit is set.
const SHARD_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, Default)]
pub(crate) struct Sharding {
    pub(crate) records: Option<u64>,
    pub(crate) bytes: Option<u64>,
    pub(crate) older_set: OlderSet,
    /// With the name of the job.
    pub(crate) rank: Option<(Rank, String)>,
}

/// What a write does about shards of its stem and format that are there already.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum OlderSet {
    #[default]
    Refuse,
    Replace,
    /// Overwrites those of the same names and deletes none, which programs that write TFRecord rely on.
    Overwrite,
}

impl Sharding {
    pub(super) fn limit(&self) -> Extent {
        let default_bytes = if self.records.is_some() { u64::MAX } else { SHARD_BYTES };
        let records = self.records.unwrap_or(u64::MAX);
        Extent { records, bytes: self.bytes.unwrap_or(default_bytes) }
    }
}

/// For a `Writer` with a field `sharding`. `$format` makes a `Format` for elements of the type `$R`.
macro_rules! writer_methods {
    ($extension:literal, [$R:ident: $($bound:tt)+], $format:expr) => {
        /// The most records in a shard.
        ///
        /// # Panics
        /// If `records` is 0.
        #[track_caller]
        pub fn shard_records(mut self, records: u64) -> Self {
            assert!(records > 0, "a shard must hold at least one record");
            self.sharding.records = Some(records);
            self
        }

        /// The most bytes of records in a shard, before compression. A larger record gets a shard to
        /// itself. The default is 256 MiB, unless `shard_records` is set.
        ///
        /// # Panics
        /// If `bytes` is 0.
        #[track_caller]
        pub fn shard_bytes(mut self, bytes: u64) -> Self {
            assert!(bytes > 0, "a shard must hold at least one byte");
            self.sharding.bytes = Some(bytes);
            self
        }

        /// What becomes of an older set with this stem and format. With `true` its shards are
        /// overwritten, and the rest of them are deleted at the end. With `false` the write is refused.
        ///
        /// The default is `false`. Only TFRecord's `write_shards` differs: it overwrites shards of
        /// the same names and deletes none. It fails if that leaves others with its compression, and
        /// those with another are left out of any listing that also has new ones.
        pub fn replace(mut self, replace: bool) -> Self {
            use $crate::format::writer::OlderSet::{Refuse, Replace};
            self.sharding.older_set = if replace { Replace } else { Refuse };
            self
        }

        /// Writes one rank's part of a set, which is whole once every rank has finished.
        ///
        /// Ranks take the shards' numbers in turn, and each is given its own share of the data. They
        /// never talk, so `job` is what tells their parts from those of an older write: it must be the
        /// same on every rank and after a restart, and new for other data.
        pub fn rank(mut self, rank: $crate::Rank, job: impl Into<String>) -> Self {
            self.sharding.rank = Some((rank, job.into()));
            self
        }

        /// Writes a dataset or any fallible stream as one file on any store, and returns the file.
        ///
        /// The file appears only when it is whole, and replaces any older one. The options for
        /// shards do not apply.
        ///
        /// # Errors
        /// The first error of `records`, of their encoding or of the store. Nothing is left behind.
        pub async fn write<$R: $($bound)+, E: Into<$crate::BoxError>>(
            &self,
            file: impl Into<$crate::storage::File>,
            records: impl futures::Stream<Item = $crate::Result<$R, E>>,
        ) -> $crate::Result<$crate::storage::File> {
            let (format, file) = ($format(self)?, file.into());
            $crate::format::writer::write_file(format, file, records).await
        }

        #[doc = concat!("Writes `records` in order as `STEM-00000.", $extension, "` and so on, and returns those files.")]
        ///
        /// Records are pulled only as fast as the store takes them, and are encoded on workers. Each
        /// shard appears when it is whole. With no records there is one empty shard. A hidden
        /// manifest makes [`list_files`](crate::Dataset::list_files) refuse the set until it is whole.
        ///
        /// # Errors
        /// The first error of `records`, of their encoding or of the store, after which the finished
        /// shards remain. Also if an older set is in the way (see [`replace`](Self::replace)), or if
        /// more than 100,000 shards are needed.
        pub async fn write_shards<$R: $($bound)+, E: Into<$crate::BoxError>>(
            &self,
            stem: impl Into<$crate::storage::File>,
            records: impl futures::Stream<Item = $crate::Result<$R, E>>,
        ) -> $crate::Result<Vec<$crate::storage::File>> {
            let (format, stem) = ($format(self)?, stem.into());
            $crate::format::writer::write_shards(format, &self.sharding, stem, records).await
        }

        /// As [`write_shards`](Self::write_shards), and if an earlier call failed or was killed, goes
        /// on after its last whole shard. If that call finished, this only returns its shards.
        ///
        /// It stores the dataset's [checkpoint](crate::Dataset::checkpoint) with each shard, and so
        /// knows a pipeline as that does: name a changed closure with
        /// [`version`](crate::DatasetExt::version). The input files must not have changed. With
        /// `replace(true)` it starts afresh where it cannot go on, and after a write that finished
        /// with no [`rank`](Self::rank).
        ///
        /// # Errors
        /// As for `write_shards`, and if the dataset has no checkpoints.
        pub async fn write_or_resume<$R: $($bound)+>(
            &self,
            stem: impl Into<$crate::storage::File>,
            records: $crate::Dataset<$R>,
        ) -> $crate::Result<Vec<$crate::storage::File>>
        where
            $R: Send + 'static,
        {
            let (format, stem) = ($format(self)?, stem.into());
            $crate::format::writer::write_or_resume(format, &self.sharding, stem, records).await
        }
    };
}
pub(crate) use writer_methods;
