//! What ties a checkpoint to its stages and files.

use serde::{Deserialize, Serialize};

use crate::{
    Error, ErrorKind, Result,
    engine::{FileId, Node, Outline, SourceFiles, View, random},
};

/// More files than this share digests, which keeps a checkpoint small.
const MOST_DIGESTS: usize = 256;

/// Part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub(super) stages: Vec<String>,
    /// For each source of files that had been listed: their number, and digests of runs of them.
    files: Vec<Option<(u64, Vec<u32>)>>,
    /// In format 2, for each source with random access: digests of its files' checksums.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    contents: Vec<(usize, Vec<u32>)>,
}

impl Fingerprint {
    pub(super) fn of(node: &Node) -> Self {
        let outline = Outline::of(node, View::Checkpoint);
        let sources = outline.stages.iter().filter_map(|stage| stage.node.source.as_deref());
        let files = sources.clone().map(|source| summary(source).cloned()).collect();
        let contents =
            sources.enumerate().filter_map(|(at, one)| Some((at, contents(one)?.clone())));
        Self { stages: outline.labels(), files, contents: contents.collect() }
    }

    pub(super) fn fits_format_1(&self) -> bool {
        let lists_zeros = |label: &String| label.starts_with("sample_from_datasets(weights=");
        self.contents.is_empty() && !self.stages.iter().any(lists_zeros)
    }

    /// Compares a source, which so many others followed, with what was saved. If files have been
    /// added after the others, it returns how many those others are.
    pub(super) async fn check(&self, source: &SourceFiles, later: usize) -> Result<Option<u64>> {
        let place = self.files.len().checked_sub(later.saturating_add(1));
        let Some(saved @ (count, saved_digests)) = place.and_then(|at| self.files[at].as_ref())
        else {
            return Ok(None);
        };
        // A damaged file is for the pass to report.
        source.files.load().await?.ok();
        let is_same = summary(source) == Some(saved);
        let listed = || source.files.listed().unwrap_or_default();
        if !is_same {
            let files = listed();
            let first = files.get(..*count as usize).map(|first| digests(&relative(first), *count));
            if first.as_ref() != Some(saved_digests) {
                let now = digests(&files, *count);
                return Err(changed(&files, *count, (saved_digests, &now), "another name or size"));
            }
        }
        if let Some((_, saved)) = self.contents.iter().find(|(at, _)| Some(*at) == place) {
            let now = match is_same {
                true => contents(source).cloned(),
                false => {
                    source.files.checksums().map(|all| content_digests(&all[..*count as usize]))
                }
            };
            if let Some(now) = now.filter(|now| now != saved) {
                return Err(changed(&listed(), *count, (saved, &now), "other content"));
            }
        }
        Ok((!is_same).then_some(*count))
    }
}

/// The number and the digests of a source's files, once they are listed. All lanes share them.
fn summary(source: &SourceFiles) -> Option<&(u64, Vec<u32>)> {
    source.digests.get().or_else(|| {
        let files = source.files.listed()?;
        let count = files.len() as u64;
        Some(source.digests.get_or_init(|| (count, digests(&files, count))))
    })
}

fn contents(source: &SourceFiles) -> Option<&Vec<u32>> {
    source.content_digests.get().or_else(|| {
        let checksums = source.files.checksums()?;
        Some(source.content_digests.get_or_init(|| content_digests(&checksums)))
    })
}

fn run_length(count: u64) -> usize {
    (count as usize).div_ceil(MOST_DIGESTS).max(1)
}

fn digests(files: &[FileId], count: u64) -> Vec<u32> {
    let words = |file: &FileId| [random::hash_bytes(file.name.as_bytes()), file.size];
    let runs = files.chunks(run_length(count));
    runs.map(|run| random::hash(run.iter().flat_map(words)) as u32).collect()
}

fn content_digests(checksums: &[u32]) -> Vec<u32> {
    let runs = checksums.chunks(run_length(checksums.len() as u64));
    runs.map(|run| random::hash(run.iter().map(|&checksum| checksum.into())) as u32).collect()
}

/// The names in a listing of only these files, which may share a longer folder than all do.
fn relative(files: &[FileId]) -> Vec<FileId> {
    let first = files.first().map_or("", |file| &file.name);
    let mut folders = first.rmatch_indices('/').map(|(at, _)| &first[..=at]);
    let shared = folders.find(|folder| files.iter().all(|file| file.name.starts_with(folder)));
    let rename = |file: &FileId| file.name[shared.map_or(0, str::len)..].to_owned();
    files.iter().map(|file| FileId { name: rename(file), ..file.clone() }).collect()
}

fn changed(files: &[FileId], count: u64, (saved, now): (&[u32], &[u32]), what: &str) -> Error {
    let same = now.iter().zip(saved).take_while(|(now, then)| now == then).count();
    let place = match files.chunks(run_length(count)).nth(same) {
        Some([file]) => {
            format!("the first with {what} is `{}`, now {} bytes", file.name, file.size)
        }
        Some([first, .., last]) => {
            format!("the first with {what} is among `{}` to `{}`", first.name, last.name)
        }
        _ => "the last ones are gone".to_owned(),
    };
    Error::new(
        ErrorKind::Changed,
        format!(
            "the files have changed since the checkpoint, which saw {count} where there are now {}: \
             {place}. Restore them: `resume_with_changes` takes only new files that sort after \
             the old ones",
            files.len()
        ),
    )
}
