//! The options of `convert`.

use std::{num::NonZeroU64, path::PathBuf};

use tensorfeed::storage::File;

use crate::input::Input;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub(super) input: Input,
    /// The start of the shards' names: 'out/train' gives out/train-00000.parquet and so on
    pub(super) stem: PathBuf,
    /// The format to write
    #[arg(long, value_name = "FORMAT")]
    pub(super) to: Target,
    /// The default is zstd for Parquet, and otherwise none
    #[arg(long)]
    pub(super) compression: Option<Compression>,
    /// The most records in a shard
    #[arg(long, value_name = "N")]
    pub(super) shard_records: Option<NonZeroU64>,
    /// The most bytes in a shard before compression: 256 MiB, unless --shard-records is given
    #[arg(long, value_name = "N")]
    pub(super) shard_bytes: Option<NonZeroU64>,
    /// Replaces an older set with this stem and format
    #[arg(long)]
    pub(super) replace: bool,
    /// Stores an index beside each TFRecord shard
    #[arg(long)]
    pub(super) index: bool,
    /// Keeps only these fields. One may come from a folder such as label=1
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub(super) columns: Vec<String>,
    /// Reads these columns of CSV as integers, and not as text
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub(super) ints: Vec<String>,
    /// Reads these columns of CSV as floats
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub(super) floats: Vec<String>,
    /// Rounds floats to an Example's 32 bits, and JSON's integers of over 64 bits to floats
    #[arg(long)]
    pub(super) round_floats: bool,
}

impl Arguments {
    /// What decides the output and is hidden in closures, so that no other run goes on from this one.
    /// A checkpoint would also take files of the same names in another folder.
    pub(super) fn version(&self, files: &[File]) -> String {
        let Self {
            input: Input { format, text, .. },
            compression,
            columns,
            ints,
            floats,
            round_floats,
            ..
        } = self;
        let place =
            |file: &File| std::fs::canonicalize(file.path()).unwrap_or_else(|_| file.path().into());
        let places = Vec::from_iter(files.iter().map(|file| place(file).display().to_string()));
        format!(
            "paths {:08x}, --format {format:?}, --compression {compression:?}, --columns {columns:?}, \
             --ints {ints:?}, --floats {floats:?}, --round-floats {round_floats}, {text:?}",
            crc_fast::crc32_iscsi(places.join("\n").as_bytes())
        )
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub(super) enum Target {
    /// Examples, or the records of TFRecord files as they are
    Tfrecord,
    Parquet,
    Jsonl,
    /// WebDataset shards
    #[value(alias = "webdataset")]
    Tar,
}

impl Target {
    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Tfrecord => ".tfrecord",
            Self::Parquet => ".parquet",
            Self::Jsonl => ".jsonl",
            Self::Tar => ".tar",
        }
    }
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub(super) enum Compression {
    None,
    Gzip,
    Zlib,
    Zstd,
    Xz,
    Bzip2,
}

impl From<Compression> for tensorfeed::Compression {
    fn from(compression: Compression) -> Self {
        match compression {
            Compression::None => Self::None,
            Compression::Gzip => Self::Gzip,
            Compression::Zlib => Self::Zlib,
            Compression::Zstd => Self::Zstd,
            Compression::Xz => Self::Xz,
            Compression::Bzip2 => Self::Bzip2,
        }
    }
}
