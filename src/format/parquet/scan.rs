//! Fetches and decodes some rows of one file, a row group at a time.

use std::{ops::Range, sync::Arc};

use super::{
    TimeUnit,
    assembler::{Assembler, Shape},
    footer::{ColumnChunk, Footer},
    group::Group,
    projection::{Choice, Projection},
};
use crate::{
    Cardinality, Dataset, ErrorKind, Result,
    engine::{
        Mark, Marker, Node, Opened, Plan, Sender, StageContext, mark_state, read_ahead, task,
    },
    format::{hive::is_marker, reader::Sampler},
    ops::origin::traced_to,
    storage::{File, Gaps},
};

/// Consecutive rows of a file.
#[derive(Clone)]
pub(super) struct Segment {
    pub(super) file: File,
    /// The footer, if it is known already.
    pub(super) footer: Option<Arc<Footer>>,
    pub(super) rows: Range<u64>,
}

impl Segment {
    pub(super) fn whole(file: File) -> Self {
        Self { file, footer: None, rows: 0..u64::MAX }
    }
}

/// What to read, and what to make of it.
pub(super) struct Recipe<T> {
    pub(super) segment: Segment,
    pub(super) choice: Choice,
    pub(super) timestamps: Option<TimeUnit>,
    pub(super) limit: u64,
    pub(super) shape: Shape<T>,
}

pub(super) fn dataset<T: Send + 'static>(
    name: &'static str,
    params: String,
    recipe: Recipe<T>,
) -> Dataset<T> {
    let node = Node::new(name, &[]).params(params).reading(recipe.segment.file.as_files());
    let Segment { file, footer, .. } = &recipe.segment;
    let element_rows = recipe.shape.table_rows.unwrap_or(1) as u64;
    let rows = if footer.is_none() { file.cardinality_as("parquet") } else { Cardinality::Unknown };
    let node = node.count(move |_| rows.map(|rows| Some(rows.div_ceil(element_rows))));
    let node = traced_to(node, file, element_rows);
    let recipe = Arc::new(recipe);
    Dataset::from_plan(Plan::new(node, move |stage, start| {
        let (marker, mark) = stage.marker(start);
        let assembler = Assembler::new(
            &recipe.shape,
            recipe.segment.file.path(),
            recipe.segment.rows.clone(),
            mark.at,
        );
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
            let error = error.with_file(self.recipe.segment.file.path());
            match error.kind() {
                ErrorKind::DamagedFile => error.with_record(self.assembler.rows.start),
                _ => error,
            }
        })
    }

    async fn read(&mut self, saved: Progress) -> Result<()> {
        let recipe = self.recipe.clone();
        let Recipe { segment: Segment { file, footer, .. }, choice, timestamps, limit, .. } =
            &*recipe;
        if is_marker(file).await? {
            return Ok(());
        }
        file.load_size().await?;
        file.check_saved_size(saved.file_size)?;
        let sampler = Sampler::new(&self.stage, file);
        sampler.verify(saved.file_size).await?;
        let footer = match footer {
            Some(footer) => footer.clone(),
            None => Arc::new(Footer::load(file, *limit).await?),
        };
        let projection = Projection::new(&footer.schema, file.path(), choice, *timestamps)?;
        self.assembler.places = projection.places.clone();
        let (groups, start) = (footer.groups_of(&self.assembler.rows), self.assembler.rows.start);
        let locate = |group| footer.locate(group, &projection, *limit);
        let fetch = |chunks: &[ColumnChunk]| {
            let (file, ranges) = (file.clone(), ranges(chunks));
            task::spawn(async move { file.read_ranges(ranges).await })
        };
        let mut ahead = None;
        for (place, group) in groups.iter().enumerate() {
            let (chunks, bytes) = locate(group)?;
            let stored = length(&chunks);
            self.sender.hold(stored);
            let fetched = match ahead.take() {
                Some(fetching) => fetching.await??,
                None if file.is_local() => file.read_ranges_local(&ranges(&chunks), Gaps::Read)?,
                None => fetch(&chunks).await??,
            };
            sampler
                .note_only(chunks.iter().zip(&fetched).map(|(at, all)| (at.bytes.start, &**all)));
            // A local read waits until it is needed, be it of the next file, which saves memory.
            match groups.get(place + 1).map(locate) {
                None if !file.is_local() => self.stage.near_end(),
                Some(Ok((next, _)))
                    if !file.is_local() && self.stage.exec.has_room_for(length(&next)) =>
                {
                    self.sender.hold(stored + length(&next));
                    ahead = Some(fetch(&next));
                }
                _ => {}
            }
            self.assembler.skip = start.saturating_sub(group.rows.start);
            let (rows, columns) =
                (group.rows.end - group.rows.start, chunks.into_iter().zip(fetched));
            let step = self.assembler.step(rows, bytes);
            let mut group = Group::open(&projection, rows, columns.collect(), step)?;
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
            let progress = Progress { file_size: self.recipe.segment.file.size() };
            self.marker.leave(Mark::new(self.sent, Vec::new(), 0, &progress));
            self.sent += items.len() as u64;
            self.sender.deliver(items, std::mem::take(&mut self.assembler.bytes)).await;
        }
        // Other readers may be waiting for the thread.
        tokio::task::yield_now().await;
    }
}

fn ranges(chunks: &[ColumnChunk]) -> Vec<Range<u64>> {
    chunks.iter().map(|chunk| chunk.bytes.clone()).collect()
}

fn length(chunks: &[ColumnChunk]) -> usize {
    chunks.iter().map(|chunk| (chunk.bytes.end - chunk.bytes.start) as usize).sum()
}
