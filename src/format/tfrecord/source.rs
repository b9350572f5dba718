//! Many indexed files as one source with random access.

use bytes::Bytes;

use super::{
    frame::{self, FOOTER, Frame, HEADER, OVERHEAD},
    index::{Index, stale},
};
use crate::{
    Dataset, Error, Result,
    engine::{Plan, task},
    format::reader::{Catalog, Contents, RowStore, Span, read_rows},
    ops::origin::{Origin, traced},
    storage::File,
};

pub(super) fn dataset(files: Dataset<File>, limit: usize) -> Dataset<Bytes> {
    let catalog = Catalog::<Records>::new(files, move |file| async move {
        let index = Index::load(&file).await?;
        task::offload(move || check_limit(&file, &index, limit).map(|()| (file, index))).await?
    });
    let len = |all: &Records, files| all.parts.get(files).map_or(all.len, |part: &Part| part.first);
    let (node, located) = (catalog.node("tfrecord_indexed", len), catalog.clone());
    let node = traced(node, move |row| {
        let records = located.get()?;
        let (part, record) = records.find(row);
        Some(Origin::new(records.parts[part].file.path().into(), record as u64))
    });
    Dataset::from_plan(Plan::indexed(node, move |stage, rows| {
        stage.check_hidden_share(&catalog.files.plan.node);
        Ok(read_rows(stage, catalog.get().cloned().unwrap_or_default(), rows))
    }))
}

#[derive(Default)]
struct Records {
    parts: Vec<Part>,
    len: u64,
}

struct Part {
    file: File,
    index: Index,
    /// The row of the file's first record.
    first: u64,
}

impl Contents for Records {
    type Part = (File, Index);

    fn from_parts(parts: Vec<Self::Part>) -> Self {
        let mut all = Self::default();
        for (file, index) in parts {
            let first = all.len;
            all.len += index.len() as u64;
            all.parts.push(Part { file, index, first });
        }
        all
    }

    fn identify((_, index): &Self::Part) -> (u64, u32) {
        (index.file_size(), index.checksum())
    }
}

impl Records {
    /// The file that holds `row`, and the record's number there.
    fn find(&self, row: u64) -> (usize, usize) {
        let file = self.parts.partition_point(|part| part.first <= row) - 1;
        (file, (row - self.parts[file].first) as usize)
    }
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

impl RowStore for Records {
    type Row = Bytes;

    fn file(&self, index: usize) -> &File {
        &self.parts[index].file
    }

    fn locate(&self, row: u64) -> Span {
        let (file, record) = self.find(row);
        Span { file, bytes: self.parts[file].index.frame(record) }
    }

    fn decode(&self, row: u64, bytes: &[u8]) -> Result<Bytes> {
        let (part, record) = self.find(row);
        let Part { file, index, .. } = &self.parts[part];
        let (tag, data) = (index.tag(record), &bytes[HEADER..bytes.len() - FOOTER]);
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
        Err(error.with_record(record as u64).with_offset(index.frame(record).start))
    }
}
