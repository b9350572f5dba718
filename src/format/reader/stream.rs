//! Makes a dataset of a decoder and a file.

use super::{
    Decoder, Sampler,
    pump::{Pump, Restart, Step, Then},
};
use crate::{
    Dataset, Result,
    engine::{Mark, Marker, Node, Opened, Plan, Sender, disagreement, mark_state, read_ahead},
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

/// As `read`, for a format that describes its own stage.
pub(crate) fn plan<D: Decoder>(
    node: Node,
    file: File,
    make: impl Fn() -> D + Send + Sync + 'static,
) -> Plan<D::Item> {
    Plan::new(traced_to(node, &file, 1), move |stage, start| {
        let ((marker, mark), exec) = (stage.marker(start), &stage.exec);
        let Progress { file_size: saved_size, offset, decoder: state } = mark.state();
        let restart =
            (offset > 0 || mark.at > 0).then_some(Restart { record: mark.at, offset, state });
        let pump = Pump::new(make(), file.path().into()).within(exec.resources().memory_limit());
        let blocks =
            exec.enter(|| Blocks::open(stage, &file, if pump.needs_header() { 0 } else { offset }));
        let (file, sampler) = (file.clone(), Sampler::new(stage, &file));
        let produce = |sender| {
            Producer { file, pump, blocks, sampler, saved_size, sender, marker }.run(restart)
        };
        Ok(Opened::at(mark.at, read_ahead(exec, produce)))
    })
}

mark_state! {
    struct Progress {
        file_size: Option<u64>,
        offset: u64,
        decoder: Vec<u64>,
    }
}

struct Producer<D: Decoder> {
    file: File,
    pump: Pump<D>,
    blocks: Blocks,
    sampler: Sampler,
    saved_size: Option<u64>,
    sender: Sender<D::Item>,
    marker: Marker,
}

impl<D: Decoder> Producer<D> {
    async fn run(mut self, restart: Option<Restart>) -> Result<()> {
        self.sampler.verify(self.saved_size).await?;
        // A file that can only be read from its start still leaves this mark, for its size.
        let mut first = Some(Restart { record: 0, offset: 0, state: Vec::new() });
        if let Some(restart) = restart {
            if self.pump.needs_header() {
                self.read_header().await?;
                self.blocks.seek(restart.offset);
            }
            self.pump.jump(&restart);
            first = None;
        }
        loop {
            let Step { items, weight, restart, then } = self.pump.step(self.sender.block_size());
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
                Then::End => return Ok(()),
            }
        }
    }

    async fn read_header(&mut self) -> Result<()> {
        loop {
            let step = self.pump.step(self.sender.block_size());
            match step.then {
                _ if step.restart.is_some() || !self.pump.needs_header() => return Ok(()),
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
        let left = self.file.size().map(|size| size.saturating_sub(self.blocks.offset()));
        let wanted = left.unwrap_or(u64::MAX).clamp(1, self.sender.block_size() as u64);
        self.sender.hold(wanted as usize);
        let block = self.blocks.read(wanted as usize).await?;
        self.file.check_saved_size(self.saved_size.take())?;
        self.sampler.note(self.blocks.offset() - block.len() as u64, &block);
        self.pump.feed((!block.is_empty()).then_some(block));
        Ok(())
    }
}
