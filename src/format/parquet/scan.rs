//! Fetches and decodes one file's row groups, from any row on.

use std::{ops::Range, sync::Arc};

use super::{
    assembler::{Assembler, Shape},
    footer::{self, Choice, Footer},
    group::Group,
};
use crate::{
    Dataset, ErrorKind, Result,
    engine::{
        Mark, Marker, Node, Opened, Plan, Sender, StageContext, mark_state, read_ahead, task,
    },
    storage::File,
};

/// What to read, and what to make of it.
pub(super) struct Recipe<T> {
    pub(super) file: File,
    pub(super) choice: Choice,
    pub(super) limit: u64,
    pub(super) shape: Shape<T>,
}

pub(super) fn dataset<T: Send + 'static>(
    name: &'static str,
    params: String,
    recipe: Recipe<T>,
) -> Dataset<T> {
    let node = Node::new(name, &[]).params(params).reading(recipe.file.as_files());
    let recipe = Arc::new(recipe);
    Dataset::from_plan(Plan::new(node, move |stage, start| {
        let (marker, mark) = stage.marker(start);
        let assembler = Assembler::new(&recipe.shape, recipe.file.path(), mark.at);
        let produce = |sender| {
            let (recipe, stage) = (recipe.clone(), stage.clone());
            Scan { recipe, stage, sender, marker, sent: mark.at, assembler }.run(mark.state())
        };
        Ok(Opened::at(mark.at, read_ahead(&stage.exec, produce)))
    }))
}

mark_state! { struct Progress { file_size: Option<u64> } }

struct Scan<T> {
    recipe: Arc<Recipe<T>>,
    stage: StageContext,
    sender: Sender<T>,
    marker: Marker,
    /// The position of the next item.
    sent: u64,
    assembler: Assembler<T>,
}

impl<T: Send + 'static> Scan<T> {
    async fn run(mut self, saved: Progress) -> Result<()> {
        let mut outcome = self.read(saved).await;
        self.sender.hold(0);
        self.stage.near_end();
        // After a failure of the store a resume reads on, so the last table must not be short.
        if outcome.as_ref().err().is_none_or(|error| error.kind().is_skippable()) {
            outcome = self.assembler.close_table().and(outcome);
            self.send().await;
        }
        outcome.map_err(|error| {
            let error = error.with_file(self.recipe.file.path());
            match error.kind() {
                ErrorKind::DamagedFile => error.with_record(self.assembler.row),
                _ => error,
            }
        })
    }

    async fn read(&mut self, saved: Progress) -> Result<()> {
        let recipe = self.recipe.clone();
        let Recipe { file, choice, limit, .. } = &*recipe;
        file.load_size().await?;
        file.check_saved_size(saved.file_size)?;
        let (bytes, pages_end) = footer::fetch(file, *limit).await?;
        let footer = Arc::new(Footer::parse(&bytes, pages_end, choice)?);
        let (mut groups, mut first, start) = (Vec::new(), 0, self.assembler.row);
        for (index, rows) in footer.rows()?.into_iter().enumerate() {
            if rows > 0 && first + rows > start {
                groups.push((index, rows, start.saturating_sub(first)));
            }
            first += rows;
        }
        let fetch = |ranges| {
            let file = file.clone();
            task::spawn(async move { file.read_ranges(ranges).await })
        };
        let mut ahead = None;
        for (place, &(index, rows, skip)) in groups.iter().enumerate() {
            let (ranges, bytes) = footer.locate(index, *limit)?;
            let stored = length(&ranges);
            self.sender.hold(stored);
            let columns = match ahead.take() {
                Some(fetching) => fetching.await??,
                None if file.is_local() => file.read_ranges_local(&ranges)?,
                None => fetch(ranges).await??,
            };
            // A local read waits until it is needed, be it of the next file, which saves memory.
            match groups.get(place + 1).map(|&(next, ..)| footer.locate(next, *limit)) {
                None if !file.is_local() => self.stage.near_end(),
                Some(Ok((next, _)))
                    if !file.is_local() && self.stage.exec.has_room_for(length(&next)) =>
                {
                    self.sender.hold(stored + length(&next));
                    ahead = Some(fetch(next));
                }
                _ => {}
            }
            self.assembler.skip = skip;
            let mut group =
                Group::open(footer.clone(), index, columns, self.assembler.step(rows, bytes))?;
            let mut goes_on = true;
            while goes_on {
                // The rows before an error are sent too.
                let decoded = self.assembler.decode(&mut group);
                self.send().await;
                goes_on = decoded?;
            }
        }
        Ok(())
    }

    async fn send(&mut self) {
        let items = std::mem::take(&mut self.assembler.items);
        if !items.is_empty() {
            let progress = Progress { file_size: self.recipe.file.size() };
            self.marker.leave(Mark::new(self.sent, Vec::new(), 0, &progress));
            self.sent += items.len() as u64;
            self.sender.deliver(items, std::mem::take(&mut self.assembler.bytes)).await;
        }
        // Other readers may be waiting for the thread.
        tokio::task::yield_now().await;
    }
}

fn length(ranges: &[Range<u64>]) -> usize {
    ranges.iter().map(|range| (range.end - range.start) as usize).sum()
}
