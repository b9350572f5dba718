//! Many indexed files as one source with random access.

use std::ops::Range;

use bytes::Bytes;

use super::{
    frame::{self, FOOTER, Frame, HEADER, OVERHEAD},
    index::{Index, stale},
};
use crate::{
    Dataset, Error, Result,
    engine::task,
    format::reader::{FileRows, indexed},
    storage::File,
};

pub(super) fn dataset(files: Dataset<File>, limit: usize) -> Dataset<Bytes> {
    indexed(("tfrecord_indexed", String::new()), files, move |file| async move {
        let index = Index::load(&file).await?;
        task::offload(move || check_limit(&file, &index, limit).map(|()| index)).await?
    })
}

/// Refuses a long record before any of it is fetched.
fn check_limit(file: &File, index: &Index, limit: usize) -> Result<()> {
    for record in 0..index.len() {
        let frame = index.frame(record);
        let length = frame.end - frame.start - OVERHEAD as u64;
        if length > limit as u64 {
            let error = Error::invalid(frame::too_long(length, limit).to_string());
            return Err(error.with_file(file.path()).with_record(record as u64));
        }
    }
    Ok(())
}

impl FileRows for Index {
    type Row = Bytes;

    fn len(&self) -> u64 {
        Index::len(self) as u64
    }

    fn locate(&self, record: u64) -> Range<u64> {
        self.frame(record as usize)
    }

    fn identify(&self) -> (u64, u32) {
        (self.file_size(), self.checksum())
    }

    fn decode(&self, file: &File, record: u64, bytes: &[u8]) -> Result<Bytes> {
        let (tag, data) = (self.tag(record as usize), &bytes[HEADER..bytes.len() - FOOTER]);
        // One fault spoils the stored checksum or the data. Other contents differ in both.
        let is_ours = frame::tag(bytes) == tag || frame::tag(&frame::checksum(data)) == tag;
        let error = match frame::parse(bytes, usize::MAX) {
            Ok(Frame::Whole(found)) if is_ours && found.len() == data.len() => {
                return Ok(Bytes::copy_from_slice(found));
            }
            Ok(Frame::Corrupt(length)) if is_ours => frame::bad_data(length).with_file(file.path()),
            Err(error) if is_ours => Error::bad_element(error.to_string()).with_file(file.path()),
            _ => stale(file, "describes another record here"),
        };
        Err(error.with_record(record).with_offset(self.locate(record).start))
    }
}
