//! A `.npy` file as a source that knows its length and has random access.

use std::{marker::PhantomData, sync::Arc};

use futures::{FutureExt, future::BoxFuture};

use super::{
    Reader, Row, archive,
    decoder::Rows,
    header::{Layout, MOST_HEADER_BYTES},
};
use crate::{
    Cardinality, Dataset, Error, Result,
    engine::{FileId, Files, Node, Opened, Plan, SharedLoad, StageContext, disagreement},
    format::hive::is_marker,
    format::reader::{self, ByteWindow, Compression, Decoder, HEAD, RowStore, Section, Sink, Span},
    ops::origin::traced_to,
    storage::File,
};

pub(super) fn dataset<R: Row>(file: File, options: Reader) -> Dataset<R> {
    let (params, limit) = (options.array.clone().unwrap_or_default(), options.max_row_bytes);
    let source = Arc::new(Source::<R> { file: file.clone(), options, head: SharedLoad::default() });
    let (counted, opened) = (source.clone(), source.clone());
    let node = Node::new("npy", &[]).params(params).reading(source.clone()).count(move |_| {
        counted.head.get().map_or(Cardinality::Unknown, |head| Cardinality::Exact(head.layout.rows))
    });
    let plan = match source.options.array {
        None => reader::plan(node, file, move || Rows::<R>::new(limit)),
        Some(_) => Plan::new(traced_to(node, &file, 1), move |stage, start| {
            let source = opened.clone();
            Ok(Opened::after_loading(stage, move |stage, whole| source.open(stage, start, whole)))
        }),
    };
    let read_rows = move |stage: &_, rows| {
        let head = source.store()?;
        if !head.layout.is_by_column() {
            return Ok(reader::read_rows(stage, head, rows));
        }
        let mut columns = head.layout.columns();
        columns.start += head.section.bytes.start;
        Ok(columns.read_rows(stage, head.file.clone(), rows))
    };
    Dataset::from_plan(plan.with_rows(Some(Arc::new(read_rows))))
}

struct Source<R> {
    file: File,
    options: Reader,
    head: SharedLoad<Arc<Head<R>>>,
}

/// What the start of the array tells.
struct Head<R> {
    file: File,
    section: Section,
    layout: Layout,
    compression: Compression,
    /// Of the section, as it is stored.
    size: u64,
    /// Of the section's start, which has the header and the first rows.
    checksum: u32,
    row: PhantomData<fn() -> R>,
}

impl<R: Row> Source<R> {
    async fn read_head(file: File, options: Reader) -> Result<Arc<Head<R>>> {
        if is_marker(&file).await? {
            let (section, compression) = (Section::whole(), Compression::None);
            let (layout, size, checksum, row) = Default::default();
            return Ok(Arc::new(Head { file, section, layout, compression, size, checksum, row }));
        }
        let section = match &options.array {
            Some(name) => archive::locate(&file, name).await?,
            None => Section::whole(),
        };
        let (start, limit) = (section.bytes.start, options.max_row_bytes);
        let size = section.bytes.end.min(file.load_size().await?) - start;
        let bytes = file.read_range(start..start + size.min(MOST_HEADER_BYTES as u64)).await?;
        let compression = match section.is_deflated() {
            true => Compression::Gzip,
            false => Compression::detect(&bytes[..bytes.len().min(HEAD)])?,
        };
        let layout = if compression == Compression::None {
            if !archive::is_zip(&bytes) {
                reader::refuse_foreign(&bytes)?;
            }
            Layout::parse::<R>(&bytes, true, limit)?
        } else {
            let node = Node::new("npy", &[]).reading(file.as_files());
            let (file, section) = (file.clone(), section.clone());
            let plan = Plan::new(node, move |stage, start| {
                let decoder = HeaderOnly::<R> { limit, row: PhantomData };
                Ok(reader::open(stage, start, &file, section.clone(), decoder))
            });
            Dataset::from_plan(plan).try_next().await?
        };
        let layout = layout.ok_or_else(|| Error::damaged("the file has no header"))?;
        let checksum = crc_fast::crc32_iscsi(&bytes);
        Ok(Arc::new(Head { file, section, layout, compression, size, checksum, row: PhantomData }))
    }

    fn head(&self) -> Result<&Arc<Head<R>>> {
        self.head.get().ok_or_else(|| Error::invalid("the header is not loaded"))
    }

    /// Reads an array of an `.npz` file in order, once loading has shown whether that is `whole`.
    fn open(&self, stage: &StageContext, start: u64, whole: Result<()>) -> Result<Opened<R>> {
        // Damage takes the first row's position, and leaves a mark but no sample of the file.
        let was_whole = stage.log.samples(|samples| !samples.is_empty());
        if start > 0 && stage.log.has_marks() && was_whole != whole.is_ok() {
            return Err(disagreement("a file has been mended or damaged"));
        }
        whole.inspect_err(|_| drop(stage.marker(start)))?;
        let decoder = Rows::new(self.options.max_row_bytes);
        Ok(reader::open(stage, start, &self.file, self.head()?.section.clone(), decoder))
    }

    fn store(&self) -> Result<Arc<Head<R>>> {
        let head = self.head()?;
        let refusal = match head.compression {
            Compression::None if head.size == head.layout.end() => return Ok(head.clone()),
            Compression::None => head.layout.misfit(head.size).to_string(),
            _ if head.section.is_deflated() => "a compressed array has no random access: save it \
                with `numpy.savez`, or use `shuffle`"
                .to_owned(),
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
        let loading =
            self.head.get_or_load(|| Self::read_head(self.file.clone(), self.options.clone()));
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
        let start = self.section.bytes.start + self.layout.start + row * size;
        Span { file: 0, bytes: start..start + size }
    }

    fn decode(&self, _: u64, bytes: &[u8]) -> Result<R> {
        Ok(self.layout.row(bytes))
    }
}
