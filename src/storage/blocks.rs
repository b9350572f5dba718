//! Reads a file from an offset to its end.

use super::{File, Io, local, remote::Ahead};
use crate::{Result, engine::Context};

/// A local file is nearly over when this much is left.
const LOCAL_TAIL: u64 = 4 << 20;

/// A sequential reader. A remote file is read ahead in the background from the first call on.
///
/// Await `ready`, and then call `read` on a worker thread until that gives `None`. It counts its
/// bytes in the stage's meter, and calls `near_end` once the end of the file has been asked for.
/// Every error names the file.
pub(crate) struct Blocks {
    io: Io,
    file: File,
    offset: u64,
    source: Source,
}

enum Source {
    Local(local::Reader, Context),
    Remote(Ahead),
}

impl Blocks {
    /// Does no I/O.
    pub(crate) fn open(cx: &Context, file: &File, offset: u64) -> Self {
        let io = Io::new(cx);
        let source = match file.is_local() {
            true => Source::Local(local::Reader::new(file), cx.clone()),
            false => Source::Remote(Ahead::new(cx, io.fetcher(file), offset)),
        };
        Self { io, file: file.clone(), offset, source }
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
        if let Source::Remote(ahead) = &mut self.source {
            ahead.seek(offset);
        }
    }

    /// Waits until `read` will give something other than `None`. Cancel-safe.
    pub(crate) async fn ready(&mut self) {
        if let Source::Remote(ahead) = &mut self.source {
            std::future::poll_fn(|cx| ahead.poll_ready(cx)).await;
        }
    }

    /// Fills the start of `buffer`, which must not be empty, and returns the number of bytes: 0 at
    /// the end, or `None` if they have not arrived yet. It blocks on the disk, never on the network.
    pub(crate) fn read(&mut self, buffer: &mut [u8]) -> Result<Option<usize>> {
        let len = match &mut self.source {
            Source::Local(reader, cx) => {
                let len = reader.read_at(self.offset, buffer)?;
                let reach = self.offset.saturating_add(len as u64 + LOCAL_TAIL);
                if self.file.size().is_some_and(|size| size <= reach) {
                    cx.near_end();
                }
                len
            }
            Source::Remote(ahead) => {
                let Some(bytes) = ahead.take(buffer.len())? else { return Ok(None) };
                buffer[..bytes.len()].copy_from_slice(&bytes);
                bytes.len()
            }
        };
        self.offset += len as u64;
        self.io.count(len);
        Ok(Some(len))
    }
}
