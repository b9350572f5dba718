//! One rank's write of a set of shards, as the store sees it.
//!
//! The manifest says "unfinished" from before the first shard appears until every rank's last one
//! is there. So wherever a write stops, a reader finds the older set, the new one, or an error.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::{
    Format, OlderSet, Sharding,
    format::INDEX_AFFIXES,
    piece::Extent,
    progress::{Job, Progress, Rest, StoredShard},
};
use crate::{
    Error, ErrorKind, Result,
    storage::{File, Manifest, ShardEntry, ShardSet},
};

/// How many small requests are made at a time.
const REQUESTS: usize = 16;
/// A longer record of progress waits until as much data has been written, since it is stored whole.
const SMALL_PROGRESS: u64 = 64 << 10;

pub(super) struct SetWrite {
    set: ShardSet,
    stem: File,
    rank: usize,
    older_set: OlderSet,
    /// The older shards that stay, because they have another compression.
    superseded: BTreeSet<String>,
    progress: Progress,
    shards: Vec<File>,
    has_begun: bool,
    /// The size of the stored progress, and that of the shards that have been added since.
    stored_bytes: u64,
    added_bytes: u64,
}

impl SetWrite {
    /// `inputs` is given for a write that can be resumed.
    pub(super) fn new(
        format: &impl Format,
        sharding: &Sharding,
        stem: File,
        inputs: Option<u32>,
    ) -> Self {
        let ((extension, compression), limit) = (format.extensions(), sharding.limit());
        let (rank, name) = sharding.rank.clone().unzip();
        let job = Job {
            name,
            world_size: rank.map_or(1, |rank| rank.world_size()),
            extension: format!("{extension}{compression}"),
            indexed: format.is_indexed(),
            shard_records: limit.records,
            shard_bytes: limit.bytes,
        };
        Self {
            set: ShardSet::new(&stem, extension),
            stem,
            rank: rank.map_or(0, |rank| rank.index()),
            older_set: match sharding.older_set {
                OlderSet::Overwrite if inputs.is_some() || rank.is_some() => OlderSet::Refuse,
                chosen => chosen,
            },
            superseded: BTreeSet::new(),
            progress: Progress { job, inputs, finished: false, shards: Vec::new(), rest: None },
            shards: Vec::new(),
            has_begun: false,
            stored_bytes: 0,
            added_bytes: 0,
        }
    }

    pub(super) fn limit(&self) -> Extent {
        Extent { records: self.progress.job.shard_records, bytes: self.progress.job.shard_bytes }
    }

    /// Even a set with no records has one, so that a pattern matches.
    pub(super) fn lacks_first_shard(&self) -> bool {
        self.rank == 0 && self.shards.is_empty()
    }

    /// Ranks take the numbers in turn.
    pub(super) fn next_shard(&self) -> Result<File> {
        let Job { world_size, extension, .. } = &self.progress.job;
        let number = self.shards.len() * world_size + self.rank;
        if number >= ShardSet::MOST_SHARDS {
            let message = format!("more than {} shards: make them larger", ShardSet::MOST_SHARDS);
            return Err(self.stem.blame(Error::invalid(message)));
        }
        Ok(self.stem.sibling("", &format!("-{number:05}.{extension}")))
    }

    /// Every rank's shards that are there now, by name.
    async fn list_shards(&self) -> Result<BTreeMap<String, File>> {
        let needs_all = self.keeps_progress() || self.older_set == OlderSet::Replace;
        match self.set.list("", "").await {
            // A writer may have no right to list. Readers still find what it could not see.
            Err(error) if error.kind() == ErrorKind::PermissionDenied && !needs_all => {
                let Ok(next) = self.next_shard() else { return Ok(BTreeMap::new()) };
                let found = next.load_size().await.map(|_| (next.name().to_owned(), next));
                Ok(found.into_iter().collect())
            }
            listed => listed,
        }
    }

    fn is_own(&self, shard: &str) -> bool {
        self.set.number_of(shard).is_some_and(|n| n % self.progress.job.world_size == self.rank)
    }

    async fn load_manifest(&self) -> Result<Option<Manifest>> {
        self.set.manifest().load_json().await
    }

    /// Refuses to start where older shards are in the way. `why` they cannot be gone on from.
    pub(super) async fn claim(&mut self, why: Option<Error>) -> Result<()> {
        let mut older = self.list_shards().await?;
        match self.older_set {
            OlderSet::Replace => older.clear(),
            OlderSet::Overwrite => {
                older.retain(|name, _| !name.ends_with(&self.progress.job.extension));
                if !older.is_empty() {
                    // Only what was a whole set may go on being read by a pattern of its own.
                    self.superseded = match self.load_manifest().await? {
                        Some(Manifest { shards, superseded, .. }) => {
                            shards.into_iter().map(|shard| shard.name).chain(superseded).collect()
                        }
                        None => older.keys().cloned().collect(),
                    };
                    self.superseded.retain(|name| older.remove(name).is_some());
                }
            }
            OlderSet::Refuse => {
                // The other ranks' shards are of this write only while the set is unfinished.
                let has_others = older.keys().any(|name| !self.is_own(name));
                if has_others && self.load_manifest().await?.is_some_and(|set| !set.finished) {
                    older.retain(|name, _| self.is_own(name));
                }
            }
        }
        let Some(shard) = older.values().next() else { return Ok(()) };
        let message = "this shard is of an earlier write: choose another stem, or replace that set \
                       with `replace(true)`, which is `--replace` in the command";
        Err(shard.blame(match why {
            Some(why) => Error::invalid(format!("{message}. It cannot go on")).with_source(why),
            None => Error::invalid(message),
        }))
    }

    /// What an earlier run of this write has left, and its shards. An error of the kind
    /// `Checkpoint` says that the run was of another write.
    pub(super) async fn load_earlier(&self) -> Result<Option<(Progress, Vec<File>)>> {
        let earlier: Option<Progress> = self.set.progress(self.rank).load_json().await?;
        let Some(earlier) = earlier else { return Ok(None) };
        let is_over = match earlier.finished {
            // Only a job's name says that a finished write is not the one to replace.
            true => self.older_set == OlderSet::Replace && self.progress.job.name.is_none(),
            false => self.load_manifest().await?.is_some_and(|set| set.finished),
        };
        if is_over {
            return Ok(None);
        }
        if earlier.job != self.progress.job {
            return Err(Error::checkpoint(
                "it had another job, world size, compression, index or limit",
            ));
        }
        if earlier.inputs != self.progress.inputs {
            return Err(Error::checkpoint("it read other files, or was not made to be resumed"));
        }
        let shards = earlier.find_shards(&self.list_shards().await?)?;
        Ok(Some((earlier, shards)))
    }

    pub(super) fn go_on_from(&mut self, earlier: Progress, shards: Vec<File>) {
        (self.progress, self.shards) = (earlier, shards);
    }

    /// Must come before any shard appears.
    pub(super) async fn begin(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.has_begun, true) {
            // No other rank may go on taking an earlier run of this one for finished.
            self.store_progress().await?;
            self.set.manifest().store_json(&Manifest::default()).await?;
        }
        Ok(())
    }

    /// Notes a shard that has appeared. `rest` is given if the write can go on after it.
    pub(super) async fn add(
        &mut self,
        shard: File,
        entry: ShardEntry,
        rest: Option<Rest>,
    ) -> Result<()> {
        // What an upload returns as its version need not be what a listing shows.
        let seen = shard.with_name(&entry.name);
        if self.keeps_progress() {
            seen.load_size().await?;
        }
        self.added_bytes += entry.bytes;
        self.progress.shards.push(StoredShard { entry, version: seen.version().to_owned() });
        self.shards.push(shard);
        if rest.is_some() && self.stored_bytes <= self.added_bytes.max(SMALL_PROGRESS) {
            self.progress.rest = rest;
            self.store_progress().await?;
        }
        Ok(())
    }

    fn keeps_progress(&self) -> bool {
        self.progress.inputs.is_some() || self.progress.job.name.is_some()
    }

    async fn store_progress(&mut self) -> Result<()> {
        if self.keeps_progress() {
            self.stored_bytes = self.set.progress(self.rank).store_json(&self.progress).await?;
            self.added_bytes = 0;
        }
        Ok(())
    }

    /// `rest` is the end of the elements.
    pub(super) async fn finish(mut self, rest: Option<Rest>) -> Result<Vec<File>> {
        let new: BTreeSet<_> = self.shards.iter().map(File::name).collect();
        let mut older = self.list_shards().await?;
        older.retain(|name, _| {
            self.is_own(name) && !new.contains(&**name) && !self.superseded.contains(name)
        });
        if self.older_set == OlderSet::Replace {
            let mut indexes = self.set.list(INDEX_AFFIXES.0, INDEX_AFFIXES.1).await?;
            let is_new = |shard: &str| self.progress.job.indexed && new.contains(shard);
            indexes.retain(|shard, _| self.is_own(shard) && !is_new(shard));
            let unwanted = std::mem::take(&mut older).into_values().chain(indexes.into_values());
            let removals: Vec<_> = unwanted.map(File::remove).collect();
            stream::iter(removals).buffer_unordered(REQUESTS).try_collect::<()>().await?;
        }
        (self.progress.finished, self.progress.rest) = (true, rest);
        self.store_progress().await?;
        if let Some(shards) = self.entries_of_all_ranks().await? {
            let superseded = std::mem::take(&mut self.superseded);
            self.set
                .manifest()
                .store_json(&Manifest { finished: true, shards, superseded })
                .await?;
        }
        if let Some(shard) = older.values().next() {
            return Err(shard.blame(Error::invalid(format!(
                "the new shards are whole, but {} from this one on are left from an earlier run and \
                 would be read with them: delete those, or write with `replace(true)`",
                older.len()
            ))));
        }
        let written = self.shards.iter().zip(&self.progress.shards);
        written.for_each(|(shard, written)| shard.note_entry(&written.entry));
        Ok(self.shards)
    }

    /// `None` unless all have finished. Each looks after it has stored its own progress, so the
    /// last one sees them all.
    async fn entries_of_all_ranks(&self) -> Result<Option<Vec<ShardEntry>>> {
        let world_size = self.progress.job.world_size;
        let load = |place: File| async move { place.load_json::<Progress>().await };
        let places = (1..world_size).map(|step| self.set.progress((self.rank + step) % world_size));
        let loads: Vec<_> = places.map(load).collect();
        let (mut loads, mut others) = (stream::iter(loads).buffered(REQUESTS), Vec::new());
        while let Some(other) = loads.try_next().await? {
            let job = &self.progress.job;
            match other.filter(|other| other.finished && other.job.name == job.name) {
                Some(other) => others.push(other),
                None => return Ok(None),
            }
        }
        let existing = if others.is_empty() { BTreeMap::new() } else { self.list_shards().await? };
        let fits = |other: &Progress| {
            other.job == self.progress.job && other.find_shards(&existing).is_ok()
        };
        if !others.iter().all(fits) {
            tracing::warn!(
                stem = self.stem.path(),
                "another rank has finished this job with other options, or its shards have changed: \
                 the set is not whole until that rank writes them again"
            );
            return Ok(None);
        }
        let written = others.iter().chain([&self.progress]).flat_map(|rank| &rank.shards);
        let mut entries: Vec<_> = written.map(|written| written.entry.clone()).collect();
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Some(entries))
    }
}
