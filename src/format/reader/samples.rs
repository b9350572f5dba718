//! Ties a reader's position to its file's content, wherever the file moves.

use std::sync::Arc;

use crate::{
    Result,
    engine::{ResumeLog, Sample, StageContext},
    storage::File,
};

/// How much is sampled of the first bytes that are read, and of the latest. To check all would cost
/// a resume as much as reading the file again.
const FIRST_BYTES: usize = 64 << 10;
const LATEST_BYTES: usize = 4 << 10;

pub(crate) struct Sampler {
    log: Arc<ResumeLog>,
    file: File,
}

impl Sampler {
    pub(crate) fn new(stage: &StageContext, file: &File) -> Self {
        Self { log: stage.log.clone(), file: file.clone() }
    }

    /// Takes the bytes that have just been read at `offset`.
    pub(crate) fn note(&self, offset: u64, bytes: &[u8]) {
        self.log.samples(|samples| add(samples, offset, bytes));
    }

    /// Samples only these pieces, for a format whose resume reads nothing before them.
    #[cfg(feature = "parquet")]
    pub(crate) fn note_only<'a>(&self, pieces: impl Iterator<Item = (u64, &'a [u8])>) {
        let mut own = Vec::new();
        pieces.for_each(|(offset, bytes)| add(&mut own, offset, bytes));
        self.log.samples(|samples| *samples = own);
    }

    /// Fails if the file differs from the one that a checkpoint saw, in size or in its samples.
    pub(crate) async fn verify(&self, saved_size: Option<u64>) -> Result<()> {
        let samples = self.log.samples(|samples| samples.clone());
        let Some(end) = samples.iter().map(|sample| sample.bytes.end).max() else { return Ok(()) };
        let size = self.file.load_size().await?;
        self.file.check_saved_size(saved_size)?;
        if end <= size {
            let ranges = samples.iter().map(|sample| sample.bytes.clone()).collect();
            let found = self.file.read_ranges(ranges).await?;
            let checksums = found.iter().map(|bytes| crc_fast::crc32_iscsi(bytes));
            if checksums.eq(samples.iter().map(|sample| sample.checksum)) {
                return Ok(());
            }
        }
        Err(self.file.changed_since_checkpoint("has other content than it had"))
    }
}

fn add(samples: &mut Vec<Sample>, offset: u64, bytes: &[u8]) {
    let sample = |from: usize, to: usize| Sample {
        bytes: offset + from as u64..offset + to as u64,
        checksum: crc_fast::crc32_iscsi(&bytes[from..to]),
    };
    if samples.is_empty() && !bytes.is_empty() {
        samples.push(sample(0, bytes.len().min(FIRST_BYTES)));
    }
    let end = offset + bytes.len() as u64;
    if samples.last().is_some_and(|last| last.bytes.end < end) && !bytes.is_empty() {
        samples.truncate(1);
        samples.push(sample(bytes.len().saturating_sub(LATEST_BYTES), bytes.len()));
    }
}
