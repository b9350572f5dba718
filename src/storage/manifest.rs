//! Sets of shards: their names, and the hidden files that say whether they are whole.
//!
//! docs/writing.md describes the stored forms.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{File, Upload};
use crate::{Error, ErrorKind, Result, engine::task};

const FORMAT: u32 = 1;
const MANIFEST_PREFIX: &str = ".manifest-";
/// Several times what the most shards with the longest names take.
const MOST_BYTES: u64 = 256 << 20;
const DIGITS: usize = 5;
const EXTENSIONS: [&str; 4] = ["tfrecord", "parquet", "jsonl", "tar"];
const COMPRESSIONS: [&str; 5] = [".gz", ".zlib", ".zst", ".xz", ".bz2"];

pub(super) const READ_ANYWAY: &str = "To read the shards anyway, list them with \
    `Storage::builder().ignore_manifests()`, or pass `--ignore-manifests` to the command";

/// The name `STEM-00000.EXTENSION`, with any compression after it, taken apart.
pub(super) struct ShardName<'a> {
    pub(super) stem: &'a str,
    number: usize,
    pub(super) extension: &'static str,
}

impl<'a> ShardName<'a> {
    pub(super) fn parse(name: &'a str) -> Option<Self> {
        let name = COMPRESSIONS.iter().find_map(|end| name.strip_suffix(end)).unwrap_or(name);
        let (name, extension) = name.rsplit_once('.')?;
        let (stem, digits) = name.rsplit_once('-')?;
        let is_number = digits.len() == DIGITS && digits.bytes().all(|byte| byte.is_ascii_digit());
        let number = digits.parse().ok().filter(|_| is_number)?;
        Some(Self { stem, number, extension: EXTENSIONS.into_iter().find(|&e| e == extension)? })
    }
}

/// The shards in one folder that have one stem and one format, however they are compressed.
#[derive(Clone)]
pub(crate) struct ShardSet {
    /// Any file of the folder, which need not exist.
    neighbour: File,
    stem: String,
    extension: &'static str,
}

impl ShardSet {
    /// With more, names would need a sixth digit, and would no longer sort in order.
    pub(crate) const MOST_SHARDS: usize = 10usize.pow(DIGITS as u32);

    pub(crate) fn new(stem: &File, extension: &'static str) -> Self {
        // A stem may end in a slash, and then is not itself in the folder.
        let neighbour = stem.sibling("", "-");
        let stem = neighbour.name().strip_suffix('-').unwrap_or_default().to_owned();
        Self { neighbour, stem, extension }
    }

    pub(super) fn of(shard: &File, name: &ShardName<'_>) -> Self {
        Self { neighbour: shard.clone(), stem: name.stem.to_owned(), extension: name.extension }
    }

    /// The number of the shard that has this name, if it is one of this set.
    pub(crate) fn number_of(&self, name: &str) -> Option<usize> {
        let name = ShardName::parse(name)?;
        (name.stem == self.stem && name.extension == self.extension).then_some(name.number)
    }

    pub(crate) fn manifest(&self) -> File {
        self.neighbour.with_name(&format!("{MANIFEST_PREFIX}{}.{}.json", self.stem, self.extension))
    }

    /// The manifests of every set in the folder.
    pub(super) async fn list_manifests(&self) -> Result<BTreeMap<String, File>> {
        self.neighbour.list_siblings(MANIFEST_PREFIX).await
    }

    pub(crate) fn progress(&self, rank: usize) -> File {
        self.neighbour.with_name(&format!(".progress-{}.{}-{rank}.json", self.stem, self.extension))
    }

    /// The files whose names are those of shards between `prefix` and `suffix`, by the shards' names.
    pub(crate) async fn list(&self, prefix: &str, suffix: &str) -> Result<BTreeMap<String, File>> {
        let files = self.neighbour.list_siblings(&format!("{prefix}{}-", self.stem)).await?;
        let of_shard = |(name, file): (String, File)| {
            let shard = name.strip_prefix(prefix)?.strip_suffix(suffix)?;
            self.number_of(shard).map(|_| (shard.to_owned(), file))
        };
        Ok(files.into_iter().filter_map(of_shard).collect())
    }
}

/// A stored format.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) finished: bool,
    pub(crate) shards: Vec<ShardEntry>,
    /// The shards of whole older sets that have another compression, and were not deleted.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) superseded: BTreeSet<String>,
}

/// Part of the stored formats.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ShardEntry {
    pub(crate) name: String,
    pub(crate) bytes: u64,
    pub(crate) records: u64,
}

#[derive(Serialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    content: T,
}

impl File {
    /// Reads a manifest or a record of progress. `None` if there is none.
    pub(crate) async fn load_json<T: DeserializeOwned + Send + 'static>(
        &self,
    ) -> Result<Option<T>> {
        let parsed = match self.read_all(MOST_BYTES).await {
            Ok(bytes) => task::offload(move || parse(&bytes)).await?,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) if error.kind().is_skippable() => Err(damaged(error)),
            Err(error) => Err(error),
        };
        parsed.map(Some).map_err(|error| self.blame(error))
    }

    /// The counterpart of `load_json`. Returns the size.
    pub(crate) async fn store_json(&self, content: &(impl Serialize + Sync)) -> Result<u64> {
        let mut bytes = serde_json::to_vec(&Versioned { format: FORMAT, content })
            .expect("numbers and text always encode");
        bytes.push(b'\n');
        let size = bytes.len() as u64;
        Upload::whole(self, bytes.into()).await.map(|_| size)
    }
}

fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
    }

    match serde_json::from_slice::<Header>(bytes).map_err(damaged)?.format {
        FORMAT => serde_json::from_slice(bytes).map_err(damaged),
        later => Err(Error::invalid(format!(
            "this record of a set of shards has format {later}, and this release reads format \
             {FORMAT}: upgrade tensorfeed"
        ))),
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!(
        "this record of a set of shards is damaged ({cause}): copy it again, or delete it to do \
         without its checks"
    ))
}
