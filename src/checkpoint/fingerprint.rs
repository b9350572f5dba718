//! What ties a checkpoint to its stages and files.

use serde::{Deserialize, Serialize};

use crate::{
    Error, ErrorKind, Result,
    engine::{FileId, Node, SourceFiles, random},
};

/// More files than this share digests, which keeps a checkpoint small.
const MOST_DIGESTS: usize = 256;

/// Part of the checkpoint format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    stages: Vec<String>,
    /// For each source of files that had been listed: their number, and digests of runs of them.
    files: Vec<Option<(u64, Vec<u32>)>>,
}

impl Fingerprint {
    pub(super) fn of(node: &Node) -> Self {
        let files = node.sources().into_iter().map(|source| summary(source).cloned()).collect();
        Self { stages: node.labels(), files }
    }

    pub(super) async fn check(&self, node: &Node) -> Result<()> {
        let labels = node.labels();
        if labels != self.stages {
            let same =
                labels.iter().zip(&self.stages).take_while(|(now, then)| now == then).count();
            let [then, now] = [&self.stages, &labels]
                .map(|all| all.get(same).map_or("nothing".into(), |s| format!("`{s}`")));
            return Err(Error::checkpoint(format!(
                "the checkpoint comes from other stages or seeds: stage {} was {then} and is now \
                 {now}. Build the pipeline as it was ({}), or start the epoch afresh",
                same + 1,
                self.stages.join(" -> ")
            )));
        }
        for (source, saved) in node.sources().into_iter().zip(&self.files) {
            let Some(saved) = saved else { continue };
            // A damaged file is for the pass to report.
            source.files.load().await?.ok();
            if summary(source) != Some(saved) {
                return Err(changed(&source.files.listed().unwrap_or_default(), saved.0, &saved.1));
            }
        }
        Ok(())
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

fn run_length(count: u64) -> usize {
    (count as usize).div_ceil(MOST_DIGESTS).max(1)
}

fn digests(files: &[FileId], count: u64) -> Vec<u32> {
    let words = |file: &FileId| [random::hash_bytes(file.name.as_bytes()), file.size];
    let runs = files.chunks(run_length(count));
    runs.map(|run| random::hash(run.iter().flat_map(words)) as u32).collect()
}

fn changed(files: &[FileId], count: u64, saved: &[u32]) -> Error {
    let now = digests(files, count);
    let same = now.iter().zip(saved).take_while(|(now, then)| now == then).count();
    let place = match files.chunks(run_length(count)).nth(same) {
        Some([file]) => format!(
            "the first with another name or size is `{}`, now {} bytes",
            file.name, file.size
        ),
        Some([first, .., last]) => format!(
            "the first with another name or size is among `{}` to `{}`",
            first.name, last.name
        ),
        _ => "the last ones are gone".to_owned(),
    };
    Error::new(
        ErrorKind::Changed,
        format!(
            "the files have changed since the checkpoint, which saw {count} where there are now {}: \
             {place}. Restore them, or start the epoch afresh",
            files.len()
        ),
    )
}
