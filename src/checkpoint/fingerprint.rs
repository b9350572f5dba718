//! What ties a checkpoint to its stages and files.

use serde::{Deserialize, Serialize};

use crate::{
    Error, ErrorKind, Result,
    engine::{FileId, Node, random},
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
        let stages = node.stages();
        let summary = |node: &&Node| {
            if node.file_digests.get().is_none() {
                let files = node.files.as_ref()?.listed()?;
                let count = files.len() as u64;
                node.file_digests.get_or_init(|| (count, digests(&files, count)));
            }
            node.file_digests.get().cloned()
        };
        Self {
            stages: stages.iter().map(|node| node.label()).collect(),
            files: stages.iter().filter(|node| node.files.is_some()).map(summary).collect(),
        }
    }

    pub(super) async fn check(&self, node: &Node) -> Result<()> {
        let stages = node.stages();
        let labels: Vec<_> = stages.iter().map(|node| node.label()).collect();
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
        let sources = stages.iter().filter_map(|node| node.files.as_ref());
        for (source, saved) in sources.zip(&self.files) {
            if let Some((count, saved)) = saved {
                source.load().await?;
                check_files(&source.listed().unwrap_or_default(), *count, saved)?;
            }
        }
        Ok(())
    }
}

fn run_length(count: u64) -> usize {
    (count as usize).div_ceil(MOST_DIGESTS).max(1)
}

fn digests(files: &[FileId], count: u64) -> Vec<u32> {
    let words = |file: &FileId| [random::hash_bytes(file.name.as_bytes()), file.size];
    let runs = files.chunks(run_length(count));
    runs.map(|run| random::hash(run.iter().flat_map(words)) as u32).collect()
}

fn check_files(files: &[FileId], count: u64, saved: &[u32]) -> Result<()> {
    let now = digests(files, count);
    if files.len() as u64 == count && now == saved {
        return Ok(());
    }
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
    Err(Error::new(
        ErrorKind::Changed,
        format!(
            "the files have changed since the checkpoint, which saw {count} where there are now {}: \
             {place}. Restore them, or start the epoch afresh",
            files.len()
        ),
    ))
}
