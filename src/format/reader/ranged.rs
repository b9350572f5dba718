//! Random access: reads rows whose places in their files are known, in any order.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures::future::try_join_all;

use crate::{
    Result,
    engine::{Flow, Items, Rows, Run, StageContext, TaskQueue, task},
    storage::{File, Gaps, LOCAL_GAP},
};

/// Rows are fetched in lots, up to this many at a time.
const LOTS: usize = 4;
/// A lot ends with the row that takes it to any of these.
const LOT_BYTES: u64 = 2 << 20;
const LOT_ROWS: usize = 4096;
const LOT_REQUESTS: usize = 64;

/// Rows in files.
pub(crate) trait RowStore: Send + Sync + 'static {
    type Row: Send + 'static;

    const GAPS: Gaps = Gaps::Read;

    fn file(&self, index: usize) -> &File;

    fn locate(&self, row: u64) -> Span;

    /// Turns the bytes of a row's span into an element. It runs on a blocking thread.
    fn decode(&self, row: u64, bytes: &[u8]) -> Result<Self::Row>;
}

/// Some bytes of one of a store's files.
pub(crate) struct Span {
    pub(crate) file: usize,
    pub(crate) bytes: Range<u64>,
}

/// Rows that are fetched together.
#[derive(Default)]
struct Lot {
    /// Each row, its file, and its place among that file's ranges.
    rows: Vec<(u64, usize, usize)>,
    ranges: BTreeMap<usize, Vec<Range<u64>>>,
    bytes: u64,
}

/// Yields one item for each of `rows`.
pub(crate) fn read_rows<S: RowStore>(
    stage: &StageContext,
    store: Arc<S>,
    rows: Rows,
) -> Box<dyn Run<S::Row>> {
    let (stage, mut rows) = (stage.clone(), rows.peekable());
    let (mut lots, mut items, mut lease) = (TaskQueue::ordered(), Vec::new().into_iter(), None);
    Box::new(move |cx: &mut Context<'_>, out: &mut Items<S::Row>, max| {
        let exec = &stage.exec;
        while lots.len() < LOTS
            && rows.peek().is_some()
            && (lots.len() + items.len() == 0 || exec.has_room_for(LOT_BYTES as usize))
        {
            let (lot, store) = (Lot::next(&*store, &mut rows), store.clone());
            let lease = exec.resources().lease(lot.bytes as usize);
            lots.push(exec.spawn(async move { (lot.fetch(store).await, lease) }));
            if rows.peek().is_none() {
                stage.near_end();
            }
        }
        if items.len() == 0 {
            let Some(fetched) = ready!(lots.poll_next(cx)) else {
                return Poll::Ready(Ok(Flow::End));
            };
            let (decoded, held) = fetched?;
            (items, _) = (decoded?.into_iter(), lease.replace(held));
            // The next poll first replaces this lot.
            return Poll::Ready(Ok(Flow::More));
        }
        out.extend(items.by_ref().take(max));
        Poll::Ready(Ok(Flow::More))
    })
}

impl Lot {
    fn next<S: RowStore>(store: &S, rows: &mut impl Iterator<Item = u64>) -> Self {
        let (mut lot, mut requests) = (Self::default(), 0);
        let gap = S::GAPS.longest(LOCAL_GAP);
        while lot.rows.len() < LOT_ROWS
            && lot.bytes < LOT_BYTES
            && requests < LOT_REQUESTS
            && let Some(row) = rows.next()
        {
            let Span { file, bytes } = store.locate(row);
            let ranges = lot.ranges.entry(file).or_default();
            let is_near = |last: &&Range<u64>| (last.start..=last.end + gap).contains(&bytes.start);
            match ranges.last().filter(is_near) {
                Some(last) => lot.bytes += bytes.start.saturating_sub(last.end),
                None => requests += usize::from(!store.file(file).is_local()),
            }
            lot.bytes += bytes.end - bytes.start;
            lot.rows.push((row, file, ranges.len()));
            ranges.push(bytes);
        }
        lot
    }

    async fn fetch<S: RowStore>(self, store: Arc<S>) -> Result<Items<S::Row>> {
        let (local, remote): (Vec<_>, Vec<_>) =
            self.ranges.into_iter().partition(|(file, _)| store.file(*file).is_local());
        let request = async |(file, ranges)| {
            Result::<_>::Ok((file, store.file(file).read_ranges_with(ranges, S::GAPS).await?))
        };
        let mut fetched =
            BTreeMap::from_iter(try_join_all(remote.into_iter().map(&request)).await?);
        let decode = move || {
            for (file, ranges) in local {
                fetched.insert(file, store.file(file).read_ranges_local(&ranges, S::GAPS)?);
            }
            let rows = self.rows.into_iter();
            Ok(rows.map(|(row, file, place)| store.decode(row, &fetched[&file][place])).collect())
        };
        task::offload(decode).await?
    }
}
