//! Many indexed files as one source with random access.

use std::sync::Arc;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture, stream};
use tokio::sync::OnceCell;

use super::{
    frame::{self, FOOTER, Frame, HEADER, OVERHEAD},
    index::{Index, stale},
};
use crate::{
    Cardinality, Dataset, Error, Result,
    engine::{Context, FileId, Files, Node, Opened, Plan, Rows, Run, deferred, task},
    format::reader::{Span, Table, gather},
    storage::File,
};

/// How many indexes are fetched at a time.
const LOADS: usize = 32;

pub(super) fn dataset(files: Dataset<File>, limit: usize) -> Dataset<Bytes> {
    let source = Arc::new(Source { files, limit, records: OnceCell::new() });
    let (counted, gathered) = (source.clone(), source.clone());
    let node = Node::new("tfrecord_indexed", &[]).reading(source.clone()).count(move |_| {
        counted.records.get().map_or(Cardinality::Unknown, |all| Cardinality::Exact(all.len))
    });
    let plan = Plan::new(node, move |cx, start| {
        Ok(Opened::at(start, source.clone().run(cx.clone(), Rows::new(start..u64::MAX))))
    });
    Dataset::from_plan(
        plan.with_gather(move |cx, rows| Ok(Box::new(gathered.clone().run(cx.clone(), rows)))),
    )
}

struct Source {
    files: Dataset<File>,
    limit: usize,
    records: OnceCell<Arc<Records>>,
}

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

impl Source {
    /// Loads on the first call. A failure is not kept, so a later pass tries again.
    async fn records(&self) -> Result<Arc<Records>> {
        self.records.get_or_try_init(|| self.read_indexes()).await.cloned()
    }

    async fn read_indexes(&self) -> Result<Arc<Records>> {
        let node = &self.files.plan.node;
        node.load().await?;
        if node.cardinality() == Cardinality::Infinite || node.unordered.is_some() {
            return Err(Error::invalid(
                "the files must be finite and in a fixed order: repeat and shuffle the records instead",
            ));
        }
        let files: Vec<File> = self.files.clone().try_collect().await?;
        let limit = self.limit;
        let load = move |file: File| async move {
            let index = Index::load(&file).await?;
            task::blocking(move || check_limit(&file, &index, limit).map(|()| (file, index)))
                .await?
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
        listing.load().await?;
        let mut ids = listing.files.as_ref().and_then(|files| files.listed()).unwrap_or_default();
        ids.iter_mut().zip(&parts).for_each(|(id, part)| id.size = part.index.file_size());
        Ok(Arc::new(Records { parts, ids, len }))
    }

    /// Yields `rows` until one lies past the end.
    fn run(self: Arc<Self>, context: Context, rows: Rows) -> impl Run<Bytes> {
        deferred(async move {
            let records = match self.records.get() {
                Some(records) => records.clone(),
                None => task::spawn(async move { self.records().await }).await??,
            };
            let len = records.len;
            Ok(gather(&context, records, rows.within(len)))
        })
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
    fn load(&self) -> BoxFuture<'_, Result<()>> {
        async { self.records().await.map(drop) }.boxed()
    }

    fn listed(&self) -> Option<Vec<FileId>> {
        self.records.get().map(|records| records.ids.clone())
    }
}

impl Records {
    /// The file that holds `row`, and the record's number there.
    fn find(&self, row: u64) -> (usize, usize) {
        let file = self.parts.partition_point(|part| part.first <= row) - 1;
        (file, (row - self.parts[file].first) as usize)
    }
}

impl Table for Records {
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
