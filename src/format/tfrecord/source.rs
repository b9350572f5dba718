//! Many indexed files as one source with random access.

use std::sync::Arc;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture, stream};

use super::{
    frame::{self, FOOTER, Frame, HEADER, OVERHEAD},
    index::{Index, stale},
};
use crate::{
    Cardinality, Dataset, Error, Result,
    engine::{FileId, Files, Node, Plan, SharedLoad, task},
    format::reader::{RowStore, Span, read_rows},
    storage::File,
};

/// How many indexes are fetched at a time.
const LOADS: usize = 32;

pub(super) fn dataset(files: Dataset<File>, limit: usize) -> Dataset<Bytes> {
    let source = Arc::new(Source { files, limit, records: SharedLoad::default() });
    let counted = source.clone();
    let mut node = Node::new("tfrecord_indexed", &[]).reading(source.clone()).count(move |_| {
        counted.records.get().map_or(Cardinality::Unknown, |all| Cardinality::Exact(all.len))
    });
    node.resources = source.files.plan.node.resources.clone();
    Dataset::from_plan(Plan::indexed(node, move |stage, rows| {
        stage.check_hidden_share(&source.files.plan.node);
        Ok(read_rows(stage, source.records.get().cloned().unwrap_or_default(), rows))
    }))
}

struct Source {
    files: Dataset<File>,
    limit: usize,
    records: SharedLoad<Arc<Records>>,
}

#[derive(Default)]
struct Records {
    parts: Vec<Part>,
    ids: Vec<FileId>,
    len: u64,
}

struct Part {
    file: File,
    index: Index,
    /// The row of the file's first record.
    first: u64,
}

impl Records {
    async fn load(files: Dataset<File>, limit: usize) -> Result<Arc<Self>> {
        let node = files.plan.node.clone();
        node.load().await?.ok();
        if node.cardinality() == Cardinality::Infinite || node.unordered.is_some() {
            return Err(Error::invalid(
                "the files must be finite and in a fixed order: repeat and shuffle the records instead",
            ));
        }
        // Skipped as one item, such an error would hide the loss of every record.
        let files: Vec<File> =
            files.try_collect().await.map_err(|error| match error.kind().is_skippable() {
                true => Error::invalid("the list of files has an error: put `ignore_errors` on it")
                    .with_source(error),
                false => error,
            })?;
        let load = move |file: File| async move {
            let index = Index::load(&file).await?;
            task::offload(move || check_limit(&file, &index, limit).map(|()| (file, index))).await?
        };
        let mut loaded = stream::iter(files.clone()).map(load).buffered(LOADS).boxed();
        let (mut parts, mut len) = (Vec::new(), 0);
        while let Some((file, index)) = loaded.try_next().await? {
            let first = len;
            len += index.len() as u64;
            parts.push(Part { file, index, first });
        }
        // A checkpoint knows these files as it would know any list of them, but always with sizes.
        let listing = Dataset::from_files(files).plan.node;
        listing.load().await??;
        let mut ids =
            listing.source.as_ref().and_then(|source| source.files.listed()).unwrap_or_default();
        ids.iter_mut().zip(&parts).for_each(|(id, part)| id.size = part.index.file_size());
        Ok(Arc::new(Records { parts, ids, len }))
    }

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

impl Files for Source {
    fn load(&self) -> BoxFuture<'_, Result<Result<()>>> {
        let load = || Records::load(self.files.clone(), self.limit);
        self.records.get_or_load(load).map(|records| records.map(|_| Ok(()))).boxed()
    }

    fn listed(&self) -> Option<Vec<FileId>> {
        self.records.get().map(|records| records.ids.clone())
    }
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
