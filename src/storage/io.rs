//! Reads of whole files and of exact ranges.

use std::{ops::Range, sync::Arc};

use bytes::Bytes;

use super::{
    File, Storage, local,
    remote::{Budget, DEFAULT_BUDGET, Fetcher},
};
use crate::{
    Error, Result,
    engine::{Context, Meter, task},
};

/// A stage's access to storage. Cloning it is cheap. Every error from it names the file.
///
/// These reads are awaited, and so are outside the read-ahead budget: the caller bounds them.
#[derive(Clone)]
pub(crate) struct Io {
    meter: Option<Arc<Meter>>,
    pipeline: Arc<Pipeline>,
}

/// What a pipeline has for files that come from no storage value.
struct Pipeline {
    budget: Arc<Budget>,
    /// Keeps connections open from one file to the next.
    _standard: Storage,
}

impl Default for Pipeline {
    fn default() -> Self {
        Self { budget: Budget::new(DEFAULT_BUDGET), _standard: Storage::standard() }
    }
}

impl Io {
    /// Counts the bytes read in the stage's meter.
    pub(crate) fn new(cx: &Context) -> Self {
        Self { meter: Some(cx.meter.clone()), pipeline: cx.shared() }
    }

    /// For reads outside a pass, as in `Files::load`.
    pub(crate) fn detached() -> Self {
        Self { meter: None, pipeline: Arc::default() }
    }

    /// The file's size. This costs a request only if it is not known yet.
    pub(crate) async fn size(&self, file: &File) -> Result<u64> {
        if let Some(size) = file.size() {
            return Ok(size);
        }
        if !file.is_local() {
            let fetcher = self.fetcher(file);
            return task::spawn(async move { fetcher.size().await }).await?;
        }
        let file = file.clone();
        task::blocking(move || local::stat(&file)).await?
    }

    /// The whole file, in one request unless it is large. One above `limit` is a damaged file.
    pub(crate) async fn read_all(&self, file: &File, limit: u64) -> Result<Bytes> {
        let (io, target, file) = (self.clone(), file, file.clone());
        if file.is_local() {
            return task::blocking(move || io.read_all_local(&file, limit)).await?;
        }
        let check = move |size| check_limit(&file, size, limit);
        let bytes = task::spawn(self.fetcher(target).whole(limit, check)).await??;
        self.count(bytes.len());
        Ok(bytes)
    }

    /// As `read_all` for a file that `is_local`, on the calling thread, which it blocks.
    pub(crate) fn read_all_local(&self, file: &File, limit: u64) -> Result<Bytes> {
        let size = file.size().map_or_else(|| local::stat(file), Ok)?;
        check_limit(file, size, limit)?;
        self.read_local(&mut local::Reader::new(file), 0..size)
    }

    /// Exactly these bytes. A range that passes the end of the file makes it a damaged file.
    pub(crate) async fn read_range(&self, file: &File, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_ranges(file, vec![range]).await?.pop().unwrap_or_default())
    }

    /// As `read_range` for many at once, in any order. Remote ones that lie close share a request.
    pub(crate) async fn read_ranges(
        &self,
        file: &File,
        ranges: Vec<Range<u64>>,
    ) -> Result<Vec<Bytes>> {
        if file.is_local() {
            let (io, file) = (self.clone(), file.clone());
            return task::blocking(move || io.read_ranges_local(&file, &ranges)).await?;
        }
        check_ranges(file, self.size(file).await?, &ranges)?;
        let parts = task::spawn(self.fetcher(file).ranges(ranges)).await??;
        self.count(parts.iter().map(Bytes::len).sum());
        Ok(parts)
    }

    /// As `read_ranges` for a file that `is_local`, on the calling thread, which it blocks.
    pub(crate) fn read_ranges_local(
        &self,
        file: &File,
        ranges: &[Range<u64>],
    ) -> Result<Vec<Bytes>> {
        check_ranges(file, file.size().map_or_else(|| local::stat(file), Ok)?, ranges)?;
        let mut reader = local::Reader::new(file);
        ranges.iter().map(|range| self.read_local(&mut reader, range.clone())).collect()
    }

    fn read_local(&self, reader: &mut local::Reader, range: Range<u64>) -> Result<Bytes> {
        let mut buffer = vec![0; (range.end - range.start) as usize];
        self.count(reader.read_at(range.start, &mut buffer)?);
        Ok(buffer.into())
    }

    pub(super) fn fetcher(&self, file: &File) -> Fetcher {
        Fetcher::new(file, file.storage().0.budget.as_ref().unwrap_or(&self.pipeline.budget))
    }

    pub(super) fn count(&self, bytes: usize) {
        if let Some(meter) = &self.meter {
            meter.counts.bytes.add(bytes as u64);
        }
    }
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
    let Some(range) = ranges.iter().find(|range| range.start > range.end || range.end > size)
    else {
        return Ok(());
    };
    let message = format!(
        "the file has {size} bytes, but bytes {range:?} are needed: it is cut short, or its index \
         belongs to another file"
    );
    Err(file.blame(Error::damaged(message).with_offset(range.start)))
}
