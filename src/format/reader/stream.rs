//! Makes a dataset of a decoder and a file.

use super::{
    Columns, Decoder, Sampler, Section,
    pump::{Pump, Restart, Step, Then},
};
use crate::{
    Dataset, ErrorKind, Result,
    engine::{
        Mark, Marker, Node, Opened, Plan, Rows, Sender, StageContext, disagreement, mark_state,
        read_ahead,
    },
    format::hive::is_marker,
    ops::origin::traced_to,
    storage::{Blocks, File},
};

/// The records of `file`. `params` are the options that decide them, and never the file's name.
pub(crate) fn read<D: Decoder>(
    name: &'static str,
    params: String,
    file: File,
    make: impl Fn() -> D + Send + Sync + 'static,
) -> Dataset<D::Item> {
    let node = Node::new(name, &[]).params(params).reading(file.as_files());
    Dataset::from_plan(plan(node, file, make))
}

/// As `read`, for a format that we write with this extension, so that a manifest may have its count.
pub(crate) fn read_shard<D: Decoder>(
    (name, extension): (&'static str, &str),
    params: String,
    file: File,
    make: impl Fn() -> D + Send + Sync + 'static,
) -> Dataset<D::Item> {
    let records = file.cardinality_as(extension);
    let node = Node::new(name, &[]).params(params).reading(file.as_files());
    Dataset::from_plan(plan(node.count(move |_| records), file, make))
}

/// As `read`, for a format that describes its own stage.
pub(crate) fn plan<D: Decoder>(
    node: Node,
    file: File,
    make: impl Fn() -> D + Send + Sync + 'static,
) -> Plan<D::Item> {
    Plan::new(traced_to(node, &file, 1), move |stage, start| {
        Ok(open(stage, start, &file, Section::whole(), make()))
    })
}

/// Opens a stage that yields the records in `section`.
pub(crate) fn open<D: Decoder>(
    stage: &StageContext,
    start: u64,
    file: &File,
    section: Section,
    decoder: D,
) -> Opened<D::Item> {
    let ((marker, mark), exec) = (stage.marker(start), &stage.exec);
    let Progress { file_size: saved_size, offset, decoder: state } = mark.state();
    let restart = (offset > 0 || mark.at > 0).then_some(Restart { record: mark.at, offset, state });
    let pump = Pump::new(decoder, file.path().into()).within(exec.resources().memory_limit());
    let first = section.bytes.start + if pump.needs_header() { 0 } else { offset };
    let blocks = exec.enter(|| Blocks::open(stage, file, first));
    let (stage, file, sampler) = (stage.clone(), file.clone(), Sampler::new(stage, file));
    let produce = |sender| {
        Producer { stage, file, section, pump, blocks, sampler, saved_size, sender, marker }
            .run(restart)
    };
    Opened::at(mark.at, read_ahead(exec, produce))
}

mark_state! {
    struct Progress {
        file_size: Option<u64>,
        offset: u64,
        decoder: Vec<u64>,
    }
}

struct Producer<D: Decoder> {
    stage: StageContext,
    file: File,
    section: Section,
    pump: Pump<D>,
    blocks: Blocks,
    sampler: Sampler,
    saved_size: Option<u64>,
    sender: Sender<D::Item>,
    marker: Marker,
}

impl<D: Decoder> Producer<D> {
    async fn run(mut self, restart: Option<Restart>) -> Result<()> {
        if !D::TAKES_ANY_BYTES && is_marker(&self.file).await? {
            return Ok(());
        }
        self.sampler.verify(self.saved_size).await?;
        // A file that can only be read from its start still leaves this mark, for its size.
        let mut first = Some(Restart { record: 0, offset: 0, state: Vec::new() });
        if let Some(restart) = restart {
            if self.pump.needs_header() {
                self.read_header().await?;
                if let Some(columns) = self.columns() {
                    return self.gather(columns, restart.record).await;
                }
                self.blocks.seek(self.section.bytes.start + restart.offset);
            }
            self.pump.jump(&restart);
            first = None;
        }
        loop {
            let Step { items, weight, restart, then } = self.pump.step(self.sender.block_size());
            if let Some(columns) = self.columns() {
                return self.gather(columns, 0).await;
            }
            let ends_in_damage =
                matches!(items.last(), Some(Err(e)) if e.kind() != ErrorKind::BadElement);
            if !items.is_empty() {
                for Restart { record, offset, state } in first.take().into_iter().chain(restart) {
                    let file_size = self.file.size().or(Some(0));
                    let progress = Progress { file_size, offset, decoder: state };
                    self.marker.leave(Mark::new(record, Vec::new(), 0, &progress));
                }
                self.sender.deliver(items, weight).await;
            }
            match then {
                Then::Step => {}
                Then::Feed => self.feed().await?,
                Then::End if ends_in_damage => return Ok(()),
                // A file that is cut between two records looks whole to its decoder.
                Then::End => return self.file.check_entry(),
            }
        }
    }

    fn columns(&self) -> Option<Result<Columns<D::Item>>> {
        let bytes = &self.section.bytes;
        self.pump.columns(bytes.end.min(self.file.size()?).saturating_sub(bytes.start))
    }

    /// Reads the rest by ranges, from the row `first` on.
    async fn gather(self, columns: Result<Columns<D::Item>>, first: u64) -> Result<()> {
        let Self { stage, file, section, pump, blocks, mut sender, marker, .. } = self;
        drop((pump, blocks));
        let progress = Progress { file_size: file.size(), offset: 0, decoder: Vec::new() };
        let leave_mark = |sent| marker.leave(Mark::new(first + sent, Vec::new(), 0, &progress));
        leave_mark(0);
        let mut columns = columns.map_err(|error| error.with_file(file.path()))?;
        columns.start += section.bytes.start;
        columns.send(&stage, &file, Rows::new(first..columns.rows), &mut sender, leave_mark).await
    }

    async fn read_header(&mut self) -> Result<()> {
        loop {
            let step = self.pump.step(self.sender.block_size());
            match step.then {
                _ if step.restart.is_some() || !self.pump.needs_header() => return Ok(()),
                _ if self.columns().is_some() => return Ok(()),
                Then::Step => {}
                Then::Feed => self.feed().await?,
                Then::End => {
                    let error = disagreement("the file's header can no longer be read");
                    return Err(error.with_file(self.file.path()));
                }
            }
        }
    }

    async fn feed(&mut self) -> Result<()> {
        // This gives other readers a turn, and lets a cancelled one stop, even if nothing is decoded.
        tokio::task::yield_now().await;
        if let Some(before) = self.section.before.take() {
            self.pump.feed(Some(before));
            return Ok(());
        }
        let (end, offset) = (self.section.bytes.end, self.blocks.offset());
        if offset >= end {
            self.stage.near_end();
            self.pump.feed(self.section.after.take());
            return Ok(());
        }
        let left = end.min(self.file.size().unwrap_or(u64::MAX)).saturating_sub(offset);
        let wanted = left.clamp(1, self.sender.block_size() as u64) as usize;
        self.sender.hold(wanted + self.pump.unused_bytes());
        let block = self.blocks.read(wanted).await?;
        self.file.check_saved_size(self.saved_size.take())?;
        self.sampler.note(self.blocks.offset() - block.len() as u64, &block);
        self.pump.feed((!block.is_empty()).then_some(block));
        Ok(())
    }
}
