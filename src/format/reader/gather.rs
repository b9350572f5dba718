//! Random access: reads rows whose places in their files are known, in any order.

use std::{
    collections::VecDeque,
    ops::Range,
    sync::Arc,
    task::{Context as TaskContext, Poll, ready},
    time::Instant,
    vec,
};

use bytes::Bytes;
use futures::{FutureExt, future::try_join_all};

use crate::{
    Result,
    engine::{
        Context, Flow, Items, Polled, Rows, Run,
        task::{self, Task},
    },
    storage::{File, Io},
};

/// Rows are fetched in lots, this many at a time.
const LOTS: usize = 4;
/// A lot ends with the row that takes it to any of these.
const LOT_BYTES: u64 = 2 << 20;
const LOT_ROWS: usize = 4096;
const LOT_REQUESTS: usize = 64;
/// Rows that lie closer than this are read together.
const GAP: u64 = 4096;

/// Rows in files.
pub(crate) trait Table: Send + Sync + 'static {
    type Row: Send + 'static;

    fn file(&self, index: usize) -> &File;

    fn locate(&self, row: u64) -> Span;

    /// Turns the bytes of a row's span into an element. It runs on a blocking thread.
    fn decode(&self, row: u64, bytes: &[u8]) -> Result<Self::Row>;
}

/// Some bytes of one of a table's files.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(crate) file: usize,
    pub(crate) bytes: Range<u64>,
}

impl Span {
    /// Whether `next` starts in this span or soon after it.
    fn reaches(&self, next: &Self) -> bool {
        self.file == next.file
            && (self.bytes.start..self.bytes.end + GAP).contains(&next.bytes.start)
    }
}

/// Yields one item for each of `rows`.
pub(crate) fn gather<T: Table>(cx: &Context, table: Arc<T>, rows: Rows) -> Box<dyn Run<T::Row>> {
    let (lots, items) = (VecDeque::new(), Vec::new().into_iter());
    Box::new(Gather { cx: cx.clone(), table, rows: Some(rows), lots, items })
}

struct Gather<T: Table> {
    cx: Context,
    table: Arc<T>,
    rows: Option<Rows>,
    lots: VecDeque<Task<Result<Items<T::Row>>>>,
    items: vec::IntoIter<Result<T::Row>>,
}

impl<T: Table> Run<T::Row> for Gather<T> {
    fn poll_fill(
        &mut self,
        cx: &mut TaskContext<'_>,
        out: &mut Items<T::Row>,
        max: usize,
    ) -> Polled {
        if self.items.len() == 0 {
            self.top_up();
            let Some(lot) = self.lots.front_mut() else { return Poll::Ready(Ok(Flow::End)) };
            self.items = ready!(lot.poll_unpin(cx))??.into_iter();
            self.lots.pop_front();
            self.top_up();
        }
        out.extend(self.items.by_ref().take(max));
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T: Table> Gather<T> {
    fn top_up(&mut self) {
        while self.lots.len() < LOTS && self.rows.is_some() {
            let lot = self.next_lot();
            self.lots.push_back(task::spawn(fetch(self.cx.clone(), self.table.clone(), lot)));
        }
    }

    fn next_lot(&mut self) -> Vec<(u64, Span)> {
        let (mut lot, mut bytes, mut requests) = (Vec::<(u64, Span)>::new(), 0, 0);
        while lot.len() < LOT_ROWS && bytes < LOT_BYTES && requests < LOT_REQUESTS {
            let Some(row) = self.rows.as_mut().and_then(Iterator::next) else {
                self.rows = None;
                self.cx.near_end();
                break;
            };
            let span = self.table.locate(row);
            match lot.last().filter(|(_, last)| last.reaches(&span)) {
                Some((_, last)) => bytes += span.bytes.start.saturating_sub(last.bytes.end),
                None => requests += usize::from(!self.table.file(span.file).is_local()),
            }
            bytes += span.bytes.end - span.bytes.start;
            lot.push((row, span));
        }
        lot
    }
}

/// The spans that cover a lot, sorted, with neighbours joined.
fn cover(lot: &[(u64, Span)]) -> Vec<Span> {
    let mut spans: Vec<_> = lot.iter().map(|(_, span)| span.clone()).collect();
    spans.sort_unstable_by_key(|span| (span.file, span.bytes.start));
    spans.dedup_by(|next, kept| {
        let joined = kept.reaches(next);
        if joined {
            kept.bytes.end = kept.bytes.end.max(next.bytes.end);
        }
        joined
    });
    spans
}

/// The ranges of each file.
fn by_file(spans: &[Span]) -> impl Iterator<Item = (usize, Vec<Range<u64>>)> {
    let ranges = |spans: &[Span]| spans.iter().map(|span| span.bytes.clone()).collect();
    spans.chunk_by(|a, b| a.file == b.file).map(move |spans| (spans[0].file, ranges(spans)))
}

async fn fetch<T: Table>(
    cx: Context,
    table: Arc<T>,
    lot: Vec<(u64, Span)>,
) -> Result<Items<T::Row>> {
    let (io, spans) = (Io::new(&cx), cover(&lot));
    let remote = by_file(&spans).filter(|(file, _)| !table.file(*file).is_local());
    let requests: Vec<_> = remote.map(|(file, at)| io.read_ranges(table.file(file), at)).collect();
    let mut fetched = try_join_all(requests).await?.into_iter();
    task::blocking(move || {
        let started = Instant::now();
        let mut blocks: Vec<Bytes> = Vec::with_capacity(spans.len());
        for (file, ranges) in by_file(&spans) {
            match table.file(file) {
                file if file.is_local() => blocks.extend(io.read_ranges_local(file, &ranges)?),
                _ => blocks.extend(fetched.next().unwrap_or_default()),
            }
        }
        let decode = |(row, Span { file, bytes }): (u64, Span)| {
            let at = spans.partition_point(|s| (s.file, s.bytes.start) <= (file, bytes.start)) - 1;
            let start = spans[at].bytes.start;
            table.decode(
                row,
                &blocks[at][(bytes.start - start) as usize..(bytes.end - start) as usize],
            )
        };
        let items = lot.into_iter().map(decode).collect();
        cx.meter.counts.working.add_time(started.elapsed());
        Ok(items)
    })
    .await?
}
