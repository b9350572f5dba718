//! What one rank has written of a set, for a later run and for the other ranks.
//!
//! docs/writing.md describes the stored form.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    Checkpoint, Error, Result,
    engine::{Node, random},
    storage::{File, ShardEntry},
};

/// A stored format.
#[derive(Serialize, Deserialize)]
pub(super) struct Progress {
    pub(super) job: Job,
    /// A digest of the names, sizes and versions of the files that the pipeline reads.
    pub(super) inputs: Option<u32>,
    pub(super) finished: bool,
    pub(super) shards: Vec<StoredShard>,
    /// Where the elements go on after those shards.
    pub(super) rest: Option<Rest>,
}

/// What all the ranks and all the runs of one write have in common.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) name: Option<String>,
    pub(super) world_size: usize,
    /// How the shards' names end.
    pub(super) extension: String,
    pub(super) indexed: bool,
    pub(super) shard_records: u64,
    pub(super) shard_bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoredShard {
    #[serde(flatten)]
    pub(super) entry: ShardEntry,
    /// Tells the shard from one of the same size that another write has put in its place.
    pub(super) version: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Rest {
    pub(super) checkpoint: Checkpoint,
    /// How many rows of the table after the checkpoint are in the shards too.
    pub(super) written: u64,
}

impl Progress {
    /// Its shards among those that exist, if they are all as they were written.
    pub(super) fn find_shards(&self, existing: &BTreeMap<String, File>) -> Result<Vec<File>> {
        let find = |StoredShard { entry, version }: &StoredShard| {
            let is_same =
                |file: &&File| (file.size(), file.version()) == (Some(entry.bytes), version);
            existing.get(&entry.name).filter(is_same).cloned().ok_or_else(|| {
                Error::checkpoint(format!("its shard `{}` is gone or has changed", entry.name))
            })
        };
        self.shards.iter().map(find).collect()
    }
}

/// A checkpoint takes files that have moved, and so cannot tell one that was rewritten at its size.
pub(super) async fn digest_inputs(pipeline: &Node) -> Result<u32> {
    let mut words = Vec::new();
    for source in pipeline.sources() {
        // A damaged file is for the pass to report.
        source.files.load_versions().await?.ok();
        for file in source.files.listed().unwrap_or_default() {
            words.extend([file.name, file.version].map(|text| random::hash_bytes(text.as_bytes())));
        }
    }
    Ok(random::hash(words) as u32)
}
