//! Reads a file from an offset to its end.

use bytes::{Bytes, BytesMut};

use super::{File, io::count_read, local, remote::Ahead};
use crate::{Result, engine::StageContext};

/// A local file is nearly over when this much is left.
const LOCAL_TAIL: u64 = 4 << 20;

/// A sequential reader. A remote file is read ahead in the background from the first call on.
///
/// It counts its bytes in the stage's meter, and calls `near_end` once the end of the file has been
/// asked for. Every error names the file.
pub(crate) struct Blocks {
    file: File,
    offset: u64,
    source: Source,
}

enum Source {
    /// With the last block, whose memory serves again once the caller is done with it.
    Local(local::Reader, StageContext, Bytes),
    Remote(Ahead),
}

impl Blocks {
    /// Does no I/O.
    pub(crate) fn open(stage: &StageContext, file: &File, offset: u64) -> Self {
        let source = match file.is_local() {
            true => Source::Local(local::Reader::new(file), stage.clone(), Bytes::new()),
            false => Source::Remote(Ahead::new(stage, file.fetcher(), offset)),
        };
        Self { file: file.clone(), offset, source }
    }

    /// The offset of the next byte.
    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    /// Goes on from `offset`, which may be past the end. What was read ahead of it is kept.
    pub(crate) fn seek(&mut self, offset: u64) {
        self.offset = offset;
        if let Source::Remote(ahead) = &mut self.source {
            ahead.seek(offset);
        }
    }

    /// The next 1 to `most` bytes, or none at the end. The file's size is known by then. It blocks
    /// on the disk, and awaits the network.
    pub(crate) async fn read(&mut self, most: usize) -> Result<Bytes> {
        let block = match &mut self.source {
            Source::Local(reader, stage, spare) => {
                let mut buffer = BytesMut::from(std::mem::take(spare));
                buffer.resize(most, 0);
                let len = reader.read_at(self.offset, &mut buffer)?;
                let reach = self.offset.saturating_add(len as u64 + LOCAL_TAIL);
                if self.file.size().is_some_and(|size| size <= reach) {
                    stage.near_end();
                }
                *spare = buffer.freeze();
                spare.slice(..len)
            }
            Source::Remote(ahead) => {
                std::future::poll_fn(|cx| ahead.poll_ready(cx)).await;
                ahead.take(most)?
            }
        };
        self.offset += block.len() as u64;
        count_read(block.len());
        Ok(block)
    }
}
