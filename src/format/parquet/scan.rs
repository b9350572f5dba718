//! Fetches one file's row groups from any row on, and has workers decode them.

use std::{
    ops::Range,
    sync::{Arc, Mutex},
    time::Instant,
};

use bytes::Bytes;
use futures::{FutureExt, future::BoxFuture};
use tokio::sync::mpsc::Sender;

use super::{
    cutter::{Cutter, Shape},
    footer::{self, Choice, Footer},
    group::Group,
};
use crate::{
    Error, ErrorKind, Result,
    engine::{Context, Items, Mark, lock, task},
    storage::{File, Io},
};

/// What to read, and what to make of it.
pub(super) struct Recipe<T> {
    pub(super) file: File,
    pub(super) choice: Choice,
    pub(super) limit: u64,
    pub(super) shape: Shape<T>,
}

/// Some items, and the mark of the first. Its state is the file's size.
pub(super) type Chunk<T> = (Mark, Items<T>);

pub(super) struct Scan<T> {
    recipe: Arc<Recipe<T>>,
    cx: Context,
    io: Io,
    sender: Sender<Chunk<T>>,
    /// The mark of the next chunk.
    mark: Mark,
    /// Lent to one worker at a time, so the lock is never contended.
    cutter: Arc<Mutex<Cutter<T>>>,
}

impl<T: Send + 'static> Scan<T> {
    pub(super) fn new(
        recipe: Arc<Recipe<T>>,
        cx: &Context,
        mark: Mark,
        sender: Sender<Chunk<T>>,
    ) -> Self {
        let cutter = Arc::new(Mutex::new(Cutter::new(&recipe.shape, recipe.file.path(), mark.at)));
        Self { recipe, cx: cx.clone(), io: Io::new(cx), sender, mark, cutter }
    }

    pub(super) async fn run(mut self) -> Result<()> {
        let mut outcome = self.read().await;
        // After a failure of the store a resume reads on, so the last table must not be short.
        if outcome.as_ref().err().is_none_or(|error| error.kind().is_skippable()) {
            outcome = self.work(Cutter::close_table).await.and(outcome);
        }
        outcome.map_err(|error| {
            let error = error.with_file(self.recipe.file.path());
            match error.kind() {
                ErrorKind::DamagedFile => error.with_record(lock(&self.cutter).row),
                _ => error,
            }
        })
    }

    async fn read(&mut self) -> Result<()> {
        let (footer, limit) = (self.open().await?, self.recipe.limit);
        let (mut groups, mut first, start) = (Vec::new(), 0, lock(&self.cutter).row);
        for (index, rows) in footer.rows()?.into_iter().enumerate() {
            if rows > 0 && first + rows > start {
                groups.push((index, rows, start.saturating_sub(first)));
            }
            first += rows;
        }
        let mut ahead = None;
        for (place, &(index, rows, skip)) in groups.iter().enumerate() {
            let (ranges, bytes) = footer.locate(index, limit)?;
            let columns = ahead.take().unwrap_or_else(|| self.fetch(ranges)).await?;
            match groups.get(place + 1).map(|&(next, ..)| footer.locate(next, limit)) {
                Some(next) => ahead = next.ok().map(|(ranges, _)| self.fetch(ranges)),
                None => self.cx.near_end(),
            }
            let footer = footer.clone();
            let begin = move |cutter: &mut Cutter<T>| {
                cutter.skip = skip;
                cutter.cut(Group::open(footer, index, columns, cutter.step(rows, bytes))?)
            };
            let mut rest = self.work(begin).await?;
            while let Some(group) = rest {
                rest = self.work(|cutter| cutter.cut(group)).await?;
            }
        }
        Ok(())
    }

    async fn open(&mut self) -> Result<Arc<Footer>> {
        let recipe = self.recipe.clone();
        let size = self.io.size(&recipe.file).await?;
        if let Some(before) = self.mark.state.first().filter(|&&before| before != size) {
            let message = format!(
                "the file had {before} bytes when the checkpoint was taken, and now has {size}: \
                 restore it, or start the epoch again"
            );
            return Err(Error::new(ErrorKind::Changed, message));
        }
        self.mark.state = vec![size];
        let (bytes, start) = footer::fetch(&self.io, &recipe.file, recipe.limit).await?;
        self.work(move |_| Footer::parse(&bytes, start, &recipe.choice).map(Arc::new)).await
    }

    /// A remote read starts at once. A local one waits until it is needed, which saves memory.
    fn fetch(&self, ranges: Vec<Range<u64>>) -> BoxFuture<'static, Result<Vec<Bytes>>> {
        let (io, file) = (self.io.clone(), self.recipe.file.clone());
        let read = async move { io.read_ranges(&file, ranges).await };
        if self.recipe.file.is_local() {
            return read.boxed();
        }
        task::spawn(read).map(|result| result?).boxed()
    }

    /// Runs `step` on a worker, and sends on the items that it made, even if it then failed.
    async fn work<R: Send + 'static>(
        &mut self,
        step: impl FnOnce(&mut Cutter<T>) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        let (cutter, meter) = (self.cutter.clone(), self.cx.meter.clone());
        let (result, items) = task::blocking(move || {
            let _span = tracing::trace_span!("work", stage = meter.name).entered();
            let (started, mut cutter) = (Instant::now(), lock(&cutter));
            let result = step(&mut cutter);
            meter.counts.working.add_time(started.elapsed());
            (result, std::mem::take(&mut cutter.items))
        })
        .await?;
        if !items.is_empty() {
            let mark = self.mark.clone();
            self.mark.at += items.len() as u64;
            // The receiver goes only with its stage, which cancels this task.
            self.sender.send((mark, items)).await.ok();
        }
        result
    }
}
