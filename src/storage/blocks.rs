//! Reads a file from an offset to its end.

use std::task::{Context as TaskContext, Poll};

use super::{File, Io, local, remote::Ahead};
use crate::{Result, engine::Context};

/// A local file is nearly over when this much is left.
const LOCAL_TAIL: u64 = 4 << 20;

/// A sequential reader. A remote file is read ahead in the background from the first poll on.
///
/// Await `ready`, and then call `read` on a worker thread until that gives `None`. It counts its
/// bytes in the stage's meter, and calls `near_end` once the end of the file has been asked for.
/// Every error names the file.
pub(crate) struct Blocks {
    cx: Context,
    io: Io,
    file: File,
    offset: u64,
    local: Option<local::Reader>,
    remote: Option<Ahead>,
}

impl Blocks {
    /// Does no I/O.
    pub(crate) fn open(cx: &Context, file: &File, offset: u64) -> Self {
        let io = Io::new(cx);
        let remote = (!file.is_local()).then(|| Ahead::new(io.fetcher(file), offset));
        Self { cx: cx.clone(), io, file: file.clone(), offset, local: None, remote }
    }

    /// The offset of the next byte.
    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    /// The file's size, which is known at the latest once a read has given `Some`.
    pub(crate) fn size(&self) -> Option<u64> {
        self.file.size()
    }

    /// Goes on from `offset`, which may be past the end. What was read ahead of it is kept.
    pub(crate) fn seek(&mut self, offset: u64) {
        self.offset = offset;
        if let Some(ahead) = &mut self.remote {
            ahead.seek(offset);
        }
    }

    fn poll_ready(&mut self, cx: &mut TaskContext<'_>) -> Poll<()> {
        let Some(ahead) = &mut self.remote else { return Poll::Ready(()) };
        let polled = ahead.poll_ready(cx);
        self.advance(0);
        polled
    }

    /// Waits until `read` will give something other than `None`. A local file never waits.
    pub(crate) async fn ready(&mut self) {
        std::future::poll_fn(|cx| self.poll_ready(cx)).await;
    }

    /// Fills the start of `buffer`, which must not be empty, and returns the number of bytes: 0 at
    /// the end, or `None` if they have not arrived yet. It blocks on the disk, never on the network.
    pub(crate) fn read(&mut self, buffer: &mut [u8]) -> Result<Option<usize>> {
        if let Some(ahead) = &mut self.remote {
            let Some(bytes) = ahead.take(buffer.len())? else { return Ok(None) };
            buffer[..bytes.len()].copy_from_slice(&bytes);
            self.advance(bytes.len());
            return Ok(Some(bytes.len()));
        }
        let reader = self.local.get_or_insert_with(|| local::Reader::new(&self.file));
        let len = reader.read_at(self.offset, buffer)?;
        self.advance(len);
        Ok(Some(len))
    }

    fn advance(&mut self, len: usize) {
        self.offset += len as u64;
        self.io.count(len);
        let in_tail =
            || self.size().is_some_and(|size| size <= self.offset.saturating_add(LOCAL_TAIL));
        if self.remote.as_ref().map_or_else(in_tail, Ahead::has_asked_for_all) {
            self.cx.near_end();
        }
    }
}
