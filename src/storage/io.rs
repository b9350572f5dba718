//! Reads of whole files and of exact ranges. Every error from them names the file.
//!
//! They are awaited, so the caller bounds them and counts their memory. Their work and their bytes
//! count for the current stage, if there is one.

use std::{
    ops::{Range, RangeInclusive},
    sync::Arc,
};

use bytes::Bytes;

use super::{
    File, Storage, local,
    remote::{Budget, Fetcher},
};
use crate::{
    Error, Result,
    engine::{Executor, Recycler, Role, task},
};

/// Reading across a gap this long takes less time than another read.
pub(crate) const LOCAL_GAP: u64 = 4096;
pub(crate) const REMOTE_GAP: u64 = 128 << 10;
/// Ranges are joined into reads of up to this length.
const LONGEST_JOINED: u64 = 8 << 20;
/// Local reads from this length on reuse buffers, which all have room for the longest that they take.
/// On Unix the part that is not filled takes no memory, and at that size glibc keeps none in its arenas.
const REUSED: RangeInclusive<usize> = 4 << 20..=33 << 20;

/// What becomes of a short gap between two ranges that are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gaps {
    /// It is read with them, to save a request.
    Read,
    /// It is left out, since it is likely to be another rank's share.
    Skip,
}

impl Gaps {
    /// The longest gap to read, where one of `short` bytes costs as much as a request.
    pub(crate) fn longest(self, short: u64) -> u64 {
        if self == Self::Read { short } else { 0 }
    }
}

/// What a pipeline has for files that come from no storage value.
struct PipelineStorage {
    budget: Arc<Budget>,
    /// Keeps connections open from one file to the next.
    _standard: Storage,
}

impl Default for PipelineStorage {
    fn default() -> Self {
        Self { budget: Budget::new(None), _standard: Storage::standard() }
    }
}

impl File {
    /// The file's size. This costs a request only if it is not known yet.
    ///
    /// # Errors
    /// If the file is missing or cannot be reached.
    pub async fn load_size(&self) -> Result<u64> {
        match (self.size(), self.clone()) {
            (Some(size), _) => Ok(size),
            (None, file) if file.is_local() => task::offload(move || local::stat(&file)).await?,
            (None, file) => task::spawn(async move { file.fetcher().size().await }).await?,
        }
    }

    /// The whole file, in one request unless it is large. One above `limit` is a damaged file.
    pub(crate) async fn read_all(&self, limit: u64) -> Result<Bytes> {
        let file = self.clone();
        if self.is_local() {
            let read = move || {
                let size = file.local_size()?;
                check_limit(&file, size, limit)?;
                read_local(&mut local::Reader::new(&file), 0, size as usize)
            };
            return task::offload(read).await?;
        }
        let check = move |size| check_limit(&file, size, limit);
        task::spawn(self.fetcher().whole(limit, check)).await?.inspect(|all| count_read(all.len()))
    }

    /// Exactly these bytes, as they are stored. Requests are retried as any reader's are.
    ///
    /// ```
    /// # use tensorfeed::storage::File;
    /// # tensorfeed::__doctest(async {
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("a.bin");
    /// std::fs::write(&path, "body+footer")?;
    /// let file = File::from(&path);
    /// let size = file.load_size().await?;
    /// assert_eq!(file.read_range(size - 6..size).await?, "footer");
    /// assert_eq!(file.read_ranges(vec![4..5, 0..4]).await?, ["+", "body"]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// If the file is missing, has changed or cannot be reached. A range that passes its end is a
    /// [`DamagedFile`](crate::ErrorKind::DamagedFile) error.
    pub async fn read_range(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_ranges(vec![range]).await?.pop().unwrap_or_default())
    }

    /// As [`read_range`](Self::read_range) for many at once, in any order. Those that lie close share
    /// a read and its memory.
    ///
    /// # Errors
    /// As for `read_range`.
    pub async fn read_ranges(&self, ranges: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        self.read_ranges_with(ranges, Gaps::Read).await
    }

    pub(crate) async fn read_ranges_with(
        &self,
        ranges: Vec<Range<u64>>,
        gaps: Gaps,
    ) -> Result<Vec<Bytes>> {
        if self.is_local() {
            let file = self.clone();
            return task::offload(move || file.read_ranges_local(&ranges, gaps)).await?;
        }
        check_ranges(self, self.load_size().await?, &ranges)?;
        let spans = coalesce(&ranges, gaps.longest(REMOTE_GAP));
        let blocks = task::spawn(self.fetcher().spans(spans.clone())).await??;
        count_read(ranges.iter().map(|range| (range.end - range.start) as usize).sum());
        Ok(cut(&ranges, &spans, &blocks))
    }

    /// As `read_ranges` for a file that `is_local`, on the calling thread, which it blocks.
    pub(crate) fn read_ranges_local(
        &self,
        ranges: &[Range<u64>],
        gaps: Gaps,
    ) -> Result<Vec<Bytes>> {
        check_ranges(self, self.local_size()?, ranges)?;
        let (spans, mut reader) =
            (coalesce(ranges, gaps.longest(LOCAL_GAP)), local::Reader::new(self));
        let blocks = spans.iter().map(|span| {
            let (len, room) = ((span.end - span.start) as usize, *REUSED.end());
            if !cfg!(unix) || !REUSED.contains(&len) {
                return read_local(&mut reader, span.start, len);
            }
            let recycler = Recycler::<{ 128 << 20 }>::current();
            // The length of a buffer is the most that it has held, and so the memory that it takes.
            let spare = recycler.take(room);
            let longest = spare.as_ref().map_or(len, |spare| spare.len().max(len));
            let mut buffer = spare.unwrap_or_else(|| vec![0; room]);
            buffer.resize(longest, 0);
            count_read(reader.read_at(span.start, &mut buffer[..len])?);
            Ok(recycler.lend(buffer).slice(..len))
        });
        Ok(cut(ranges, &spans, &blocks.collect::<Result<Vec<_>>>()?))
    }

    fn local_size(&self) -> Result<u64> {
        self.size().map_or_else(|| local::stat(self), Ok)
    }

    pub(super) fn fetcher(&self) -> Fetcher {
        let shared =
            Executor::current().map(|exec| (exec.shared::<PipelineStorage>(), exec.meter.role));
        // A user's `map_async` has its own limit on requests, which may be higher than the budget's.
        let readers =
            shared.filter(|(_, role)| *role == Role::Reader).map(|(own, _)| own.budget.clone());
        let budget = self.storage().budget().cloned().or(readers);
        Fetcher::new(self, budget.unwrap_or_else(|| Budget::new(None)))
    }
}

pub(super) fn count_read(bytes: usize) {
    Executor::current().inspect(|exec| exec.meter.counts.bytes.add(bytes as u64));
}

fn read_local(reader: &mut local::Reader, offset: u64, len: usize) -> Result<Bytes> {
    let mut buffer = vec![0; len];
    count_read(reader.read_at(offset, &mut buffer)?);
    Ok(buffer.into())
}

/// Spans that cover `ranges`, each of which lies within the last span that starts at or before it.
fn coalesce(ranges: &[Range<u64>], gap: u64) -> Vec<Range<u64>> {
    let mut spans = ranges.to_vec();
    spans.sort_unstable_by_key(|span| (span.start, span.end));
    spans.dedup_by(|next, kept| {
        let is_near = next.start <= kept.end + gap && next.end - kept.start <= LONGEST_JOINED;
        let joins = is_near || next.start < kept.end || next.start == kept.start;
        kept.end = if joins { kept.end.max(next.end) } else { kept.end };
        joins
    });
    spans
}

fn cut(ranges: &[Range<u64>], spans: &[Range<u64>], blocks: &[Bytes]) -> Vec<Bytes> {
    let piece = |range: &Range<u64>| {
        let at = spans.partition_point(|span| span.start <= range.start) - 1;
        let within = |offset: u64| (offset - spans[at].start) as usize;
        blocks[at].slice(within(range.start)..within(range.end))
    };
    ranges.iter().map(piece).collect()
}

fn check_limit(file: &File, size: u64, limit: u64) -> Result<()> {
    if size <= limit.min(isize::MAX as u64) {
        return Ok(());
    }
    Err(file.blame(Error::damaged(format!(
        "the file has {size} bytes, and at most {limit} are read at once: raise the limit if that \
         is intended"
    ))))
}

fn check_ranges(file: &File, size: u64, ranges: &[Range<u64>]) -> Result<()> {
    let is_outside = |range: &&Range<u64>| range.start > range.end || range.end > size;
    let Some(range) = ranges.iter().find(is_outside) else { return Ok(()) };
    let message = format!(
        "the file has {size} bytes, but bytes {range:?} are needed: it is cut short, or its index \
         belongs to another file"
    );
    Err(file.blame(Error::damaged(message).with_offset(range.start)))
}
