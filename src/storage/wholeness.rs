//! Checks the shards that a pattern has matched against the manifests of their sets.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};

use super::{
    File,
    manifest::{Manifest, READ_ANYWAY, ShardName, ShardSet},
    pattern::Glob,
};
use crate::{Error, ErrorKind, Result};

/// How many folders, and how many sets of each, are asked at a time.
const LOADS: usize = 16;

/// The matches that belong to one set.
pub(super) struct MatchedSet {
    set: ShardSet,
    shards: BTreeMap<String, File>,
}

/// The sets in each folder, of the stores that can be written.
pub(super) fn sets_by_folder(files: &[File]) -> Vec<Vec<MatchedSet>> {
    let mut folders = BTreeMap::<_, BTreeMap<_, _>>::new();
    for file in files.iter().filter(|file| file.is_writable()) {
        let Some(name) = ShardName::parse(file.name()) else { continue };
        let sets =
            folders.entry(&file.path()[..file.path().len() - file.name().len()]).or_default();
        let new = || MatchedSet { set: ShardSet::of(file, &name), shards: BTreeMap::new() };
        let matched = sets.entry((name.stem, name.extension)).or_insert_with(new);
        matched.shards.insert(file.name().to_owned(), file.clone());
    }
    folders.into_values().map(|sets| sets.into_values().collect()).collect()
}

/// Tells each shard what its manifest says of it, and returns those that a later write has
/// superseded. `globs` are those that were searched for.
pub(super) async fn check(folders: Vec<Vec<MatchedSet>>, globs: &[Glob]) -> Result<Vec<File>> {
    let checks: Vec<_> = folders.into_iter().map(|sets| check_folder(sets, globs)).collect();
    stream::iter(checks).buffered(LOADS).try_concat().await
}

async fn check_folder(mut sets: Vec<MatchedSet>, globs: &[Glob]) -> Result<Vec<File>> {
    // Other tools' names can look like a set for each file, and one listing rules them all out.
    let is_listed = sets.len() > 1;
    if is_listed {
        let manifests = unless_denied(sets[0].set.list_manifests().await)?;
        sets.retain(|matched| manifests.contains_key(matched.set.manifest().name()));
    }
    let check = |matched: MatchedSet| async move {
        let place = matched.set.manifest();
        let loaded = place.load_json().await;
        let manifest = if is_listed || place.is_local() { loaded } else { unless_denied(loaded) }?;
        manifest.map_or(Ok(Vec::new()), |manifest| matched.compare(manifest, &place, globs))
    };
    let checks: Vec<_> = sets.into_iter().map(check).collect();
    stream::iter(checks).buffered(LOADS).try_concat().await
}

/// S3 tells those who may not list a bucket that a missing object is denied.
fn unless_denied<T: Default>(loaded: Result<T>) -> Result<T> {
    match loaded {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            tracing::info!(%error, "these shards are read without a manifest");
            Ok(T::default())
        }
        other => other,
    }
}

impl MatchedSet {
    fn compare(self, manifest: Manifest, place: &File, globs: &[Glob]) -> Result<Vec<File>> {
        let refuse = |kind, what: String| {
            Err(Error::new(kind, format!("{what}. {READ_ANYWAY}")).with_file(place.path()))
        };
        if !manifest.finished {
            let what = "the write of these shards did not finish, or is still running: wait for \
                        it, go on with it, or write them again";
            return refuse(ErrorKind::InvalidInput, what.into());
        }
        let mixed = |name: &str, how: &str| {
            let what = format!("these shards mix two runs, since `{name}` {how}");
            refuse(ErrorKind::Changed, format!("{what}: remove it, or write them again"))
        };
        let (older, mut unlisted): (BTreeMap<_, _>, _) =
            self.shards.into_iter().partition(|(name, _)| manifest.superseded.contains(name));
        let has_newer = !unlisted.is_empty();
        for entry in manifest.shards {
            match unlisted.remove(&entry.name) {
                // A shorter one may have been cut, which its reader reports as damage.
                Some(shard) if shard.size().is_some_and(|size| size > entry.bytes) => {
                    return mixed(&entry.name, "is larger than the last one wrote it");
                }
                Some(shard) => shard.note_entry(&entry),
                None if globs.iter().any(|glob| glob.covers(&place.with_name(&entry.name))) => {
                    let what = format!("the shard `{}` is missing: copy it again", entry.name);
                    return refuse(ErrorKind::Changed, what);
                }
                None => {}
            }
        }
        if let Some(name) = unlisted.keys().next() {
            return mixed(name, "is not of the last one");
        }
        let Some(first) = older.keys().next() else { return Ok(Vec::new()) };
        if has_newer {
            let manifest = place.path();
            tracing::warn!(manifest, first, "older shards with another compression are left out");
            return Ok(older.into_values().collect());
        }
        let other = older.keys().find(|name| name.rsplit('.').next() != first.rsplit('.').next());
        other.map_or(Ok(Vec::new()), |name| mixed(name, "has another compression than the first"))
    }
}
