//! A `.npy` file as a source that knows its length and has random access.

use std::{marker::PhantomData, sync::Arc};

use futures::{FutureExt, future::BoxFuture};

use super::{
    Row,
    decoder::Rows,
    header::{Layout, MOST_HEADER_BYTES},
};
use crate::{
    Cardinality, Dataset, Error, Result,
    engine::{FileId, Files, Node, SharedLoad},
    format::reader::{self, ByteWindow, Compression, Decoder, HEAD, RowStore, Sink, Span},
    storage::File,
};

pub(super) fn dataset<R: Row>(file: File, limit: usize) -> Dataset<R> {
    let source = Arc::new(Source::<R> { file: file.clone(), limit, head: SharedLoad::default() });
    let counted = source.clone();
    let node = Node::new("npy", &[]).reading(source.clone()).count(move |_| {
        counted.head.get().map_or(Cardinality::Unknown, |head| Cardinality::Exact(head.layout.rows))
    });
    let plan = reader::plan(node, file, move || Rows::<R>::new(limit));
    let read_rows = move |stage: &_, rows| Ok(reader::read_rows(stage, source.store()?, rows));
    Dataset::from_plan(plan.with_rows(Some(Arc::new(read_rows))))
}

struct Source<R> {
    file: File,
    limit: usize,
    head: SharedLoad<Arc<Head<R>>>,
}

/// What the start of the file tells.
struct Head<R> {
    file: File,
    layout: Layout,
    compression: Compression,
    size: u64,
    /// Of the file's start, which has the header and the first rows.
    checksum: u32,
    row: PhantomData<fn() -> R>,
}

impl<R: Row> Source<R> {
    async fn read_head(file: File, limit: usize) -> Result<Arc<Head<R>>> {
        let size = file.load_size().await?;
        let bytes = file.read_range(0..size.min(MOST_HEADER_BYTES as u64)).await?;
        let compression = Compression::detect(&bytes[..bytes.len().min(HEAD)])?;
        let layout = if compression == Compression::None {
            reader::refuse_foreign(&bytes)?;
            Layout::parse::<R>(&bytes, true, limit)?
        } else {
            let make = move || HeaderOnly::<R> { limit, row: PhantomData };
            reader::read("npy", String::new(), file.clone(), make).try_next().await?
        };
        let layout = layout.ok_or_else(|| Error::damaged("the file has no header"))?;
        let checksum = crc_fast::crc32_iscsi(&bytes);
        Ok(Arc::new(Head { file, layout, compression, size, checksum, row: PhantomData }))
    }

    fn store(&self) -> Result<Arc<Head<R>>> {
        let head = self.head.get().ok_or_else(|| Error::invalid("the header is not loaded"))?;
        let refusal = match head.compression {
            Compression::None if head.size == head.layout.end() => return Ok(head.clone()),
            Compression::None => head.layout.misfit(head.size).to_string(),
            other => format!(
                "a {} file has no random access: decompress it, or use `shuffle`",
                other.name()
            ),
        };
        // No row is to blame, so this is not an error that could be skipped.
        Err(Error::invalid(refusal).with_file(self.file.path()))
    }
}

impl<R: Row> Files for Source<R> {
    fn load(&self) -> BoxFuture<'_, Result<Result<()>>> {
        let loading = self.head.get_or_load(|| Self::read_head(self.file.clone(), self.limit));
        let sort = |head: Result<_>| match head.map_err(|error| error.with_file(self.file.path())) {
            Err(error) if !error.kind().is_skippable() => Err(error),
            head => Ok(head.map(drop)),
        };
        loading.map(sort).boxed()
    }

    fn listed(&self) -> Option<Vec<FileId>> {
        self.file.listed()
    }

    fn checksums(&self) -> Option<Vec<u32>> {
        self.head.get().map(|head| vec![head.checksum])
    }
}

/// Emits the layout of a compressed file, and then stops its reader with an error that nobody sees.
struct HeaderOnly<R> {
    limit: usize,
    row: PhantomData<fn() -> R>,
}

impl<R: Row> Decoder for HeaderOnly<R> {
    type Item = Layout;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<Layout>) -> Result<usize> {
        let Some(layout) = Layout::parse::<R>(window.bytes, window.last, self.limit)? else {
            return Ok(0);
        };
        out.push(layout);
        Err(Error::damaged("only the header was wanted"))
    }
}

impl<R: Row> RowStore for Head<R> {
    type Row = R;

    fn file(&self, _: usize) -> &File {
        &self.file
    }

    fn locate(&self, row: u64) -> Span {
        let size = self.layout.row_bytes as u64;
        let start = self.layout.start + row * size;
        Span { file: 0, bytes: start..start + size }
    }

    fn decode(&self, _: u64, bytes: &[u8]) -> Result<R> {
        Ok(self.layout.row(bytes))
    }
}
