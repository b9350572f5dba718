//! Ranges of one remote file, from the disk cache if there is one.

use std::{
    ops::Range,
    sync::{Arc, OnceLock},
};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};

use super::{
    Budget, Cache,
    cache::{BLOCK, Key},
    connections::Server,
    pages::Pages,
    transfer::{Leftover, Transfer, length},
};
use crate::{Result, engine::task, storage::File};

/// Longer reads are split into concurrent requests.
const LONGEST_REQUEST: u64 = 8 << 20;
const REQUESTS_IN_READ: usize = 64;
/// The pieces in which a range is kept: read-ahead lets go of each as it is read.
const PAGE: u64 = 256 << 10;
const WHOLE: u64 = u64::MAX;

#[derive(Clone)]
pub(in crate::storage) struct Fetcher {
    pub(super) file: File,
    pub(super) budget: Arc<Budget>,
    shared: Arc<(OnceLock<Server>, Leftover)>,
}

impl Fetcher {
    pub(in crate::storage) fn new(file: &File, budget: Arc<Budget>) -> Self {
        Self { file: file.clone(), budget, shared: Arc::default() }
    }

    /// Asks for one byte, because a presigned URL allows no HEAD, and a HEAD's refusal no reason.
    pub(in crate::storage) async fn size(&self) -> Result<u64> {
        if self.file.size().is_none() {
            self.transfer(0..1, WHOLE).await?;
        }
        Ok(self.file.size().unwrap_or(0))
    }

    /// The whole file, if `check` passes its size. No more than `limit` is read before that.
    pub(in crate::storage) async fn whole(
        self,
        limit: u64,
        check: impl Fn(u64) -> Result<()>,
    ) -> Result<Bytes> {
        let mut pieces = match self.file.size() {
            Some(_) => Vec::new(),
            None => self.fetch(0..limit.clamp(1, LONGEST_REQUEST), WHOLE).await?,
        };
        let size = self.size().await?;
        check(size)?;
        pieces.extend(self.long(pieces.iter().map(|piece| piece.len() as u64).sum()..size).await?);
        join(pieces).await
    }

    /// Ranges that lie within the file, each in one piece.
    pub(in crate::storage) async fn spans(self, spans: Vec<Range<u64>>) -> Result<Vec<Bytes>> {
        let read = async |span| join(self.long(span).await?).await;
        stream::iter(spans).map(&read).buffered(self.width()).try_collect().await
    }

    /// A range for read-ahead, cut at the end of the file.
    pub(super) async fn pages(&self, range: Range<u64>) -> Result<Vec<Bytes>> {
        self.fetch(range, PAGE).await
    }

    /// Moves the end of a range on to where the next can start without fetching anything twice.
    pub(super) fn align(&self, end: u64) -> u64 {
        self.cache().and(end.checked_next_multiple_of(BLOCK)).unwrap_or(end)
    }

    pub(super) fn is_congested(&self) -> bool {
        self.shared.0.get().is_some_and(|server| server.latency().is_congested())
    }

    fn cache(&self) -> Option<&Arc<Cache>> {
        self.file.storage().cache()
    }

    fn width(&self) -> usize {
        if self.file.ignores_ranges() { 1 } else { REQUESTS_IN_READ }
    }

    /// Each request is a task, so that it never holds its place in the budget unpolled.
    async fn long(&self, range: Range<u64>) -> Result<Vec<Bytes>> {
        if length(&range) <= LONGEST_REQUEST {
            return self.fetch(range, WHOLE).await;
        }
        let starts = range.clone().step_by(LONGEST_REQUEST as usize);
        let parts = stream::iter(starts).map(|start| {
            let (this, end) = (self.clone(), range.end.min(start.saturating_add(LONGEST_REQUEST)));
            task::spawn(async move { this.fetch(start..end, WHOLE).await })
        });
        parts.buffered(self.width()).map(|part| part?).try_concat().await
    }

    async fn fetch(&self, range: Range<u64>, page: u64) -> Result<Vec<Bytes>> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let Some(cache) = self.cache() else { return self.transfer(range, page).await };
        let size = self.size().await?;
        let Some(key) = Key::of(&self.file, self.server().await?) else {
            return self.transfer(range, page).await;
        };
        let range = range.start..range.end.min(size);
        let indexes = range.start / BLOCK..range.end.div_ceil(BLOCK);
        let block = async |index: u64| {
            let span = index * BLOCK..size.min((index * BLOCK).saturating_add(BLOCK));
            let bytes = match cache.get(key, index, length(&span)).await? {
                Some(bytes) => bytes,
                None => {
                    let bytes = join(self.transfer(span.clone(), WHOLE).await?).await?;
                    cache.put(key, index, bytes.clone()).await?;
                    bytes
                }
            };
            let within = |at: u64| (at.clamp(span.start, span.end) - span.start) as usize;
            let cut = bytes.slice(within(range.start)..within(range.end));
            Ok(if cut.len() < bytes.len() / 2 { Bytes::copy_from_slice(&cut) } else { cut })
        };
        if range.is_empty() {
            Ok(Vec::new())
        } else if self.file.ignores_ranges() {
            stream::iter(indexes).then(&block).try_collect().await
        } else {
            try_join_all(indexes.map(&block)).await
        }
    }

    async fn server(&self) -> Result<&Server> {
        if let Some(server) = self.shared.0.get() {
            return Ok(server);
        }
        let server = Server::of(&self.file).await.map_err(|error| self.file.blame(error))?;
        Ok(self.shared.0.get_or_init(|| server))
    }

    async fn transfer(&self, range: Range<u64>, page: u64) -> Result<Vec<Bytes>> {
        let server = self.server().await?;
        let _turn = self.budget.request().await;
        let transfer = Transfer::new(server, &self.file, range, Pages::new(page), &self.shared.1);
        transfer.run().await.map_err(|error| self.file.blame(error))
    }
}

async fn join(mut pieces: Vec<Bytes>) -> Result<Bytes> {
    if pieces.len() <= 1 {
        return Ok(pieces.pop().unwrap_or_default());
    }
    task::offload(move || {
        let mut whole = Vec::with_capacity(pieces.iter().map(Bytes::len).sum());
        pieces.into_iter().for_each(|piece| whole.extend_from_slice(&piece));
        whole.into()
    })
    .await
}
