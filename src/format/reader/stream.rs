//! Makes a dataset of a decoder and a file.

use std::{
    panic::{AssertUnwindSafe, resume_unwind},
    sync::Arc,
    task::{Context as TaskContext, Poll, ready},
    thread,
    time::Instant,
    vec,
};

use bytes::{Bytes, BytesMut};
use futures::FutureExt;

use super::{
    Decoder,
    background::{Background, take_turns},
    pool::Pool,
    pump::{Chunk, Pump, Restart, Then},
    queue::{Receiver, Sender, queue},
    recycler::Recyclers,
};
use crate::{
    Dataset, Error, ErrorKind, Result,
    engine::{Flow, Items, Mark, Marker, Node, Opened, Plan, Polled, Run, disagreement, task},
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
    Plan::new(node, move |cx, start| {
        let (marker, mark) = cx.marker(start);
        let (restart, size) = from_mark(&mark);
        let (sender, chunks) = queue(cx);
        let pump = Pump::new(make(), file.path().into());
        let offset = restart.as_ref().filter(|_| !pump.needs_header()).map_or(0, |at| at.offset);
        let blocks = Blocks::open(cx, &file, offset);
        let (file, pool) = (file.clone(), Pool::of(cx));
        let producer = Producer {
            file,
            pump,
            blocks,
            pool,
            spare: Bytes::new(),
            size,
            sender,
            recyclers: cx.shared(),
        };
        let background = Background::new(cx, producer.run(restart))?;
        let items = Vec::new().into_iter();
        Ok(Opened::at(mark.at, Consumer { chunks, background, marker, items }))
    })
}

/// A mark's state is the file's size, the offset, and the decoder's own state.
fn to_mark(restart: Restart, size: u64) -> Mark {
    let state = [size, restart.offset].into_iter().chain(restart.state).collect();
    Mark { at: restart.record, state, ..Mark::default() }
}

fn from_mark(mark: &Mark) -> (Option<Restart>, Option<u64>) {
    let [size, offset, ref state @ ..] = *mark.state else { return (None, None) };
    let restart = Restart { record: mark.at, offset, state: state.to_vec() };
    ((offset > 0 || mark.at > 0).then_some(restart), Some(size))
}

enum Message<T> {
    Items(Items<T>, Option<Mark>),
    End(thread::Result<Result<()>>),
}

/// The half that runs in the background.
struct Producer<D: Decoder> {
    file: File,
    pump: Pump<D>,
    blocks: Blocks,
    pool: Arc<Pool>,
    /// The last block, whose memory serves again once the pump is done with it.
    spare: Bytes,
    /// The size that the file had before a checkpoint.
    size: Option<u64>,
    sender: Sender<Message<D::Item>>,
    recyclers: Arc<Recyclers>,
}

impl<D: Decoder> Producer<D> {
    async fn run(mut self, restart: Option<Restart>) {
        let ending = AssertUnwindSafe(self.produce(restart)).catch_unwind().await;
        self.sender.send(Message::End(ending), 0);
    }

    async fn produce(&mut self, restart: Option<Restart>) -> Result<()> {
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
        while let Some(Chunk { items, weight, restart, then }) = self.step().await {
            if !items.is_empty() {
                let size = self.blocks.size().unwrap_or(0);
                if let Some(start) = first.take() {
                    self.sender.send(Message::Items(Vec::new(), Some(to_mark(start, size))), 0);
                }
                let mark = restart.map(|restart| to_mark(restart, size));
                self.sender.send(Message::Items(items, mark), weight);
                take_turns().await;
            }
            match then {
                Then::Step => {}
                Then::Feed => self.feed().await?,
                Then::End => break,
            }
        }
        Ok(())
    }

    async fn read_header(&mut self) -> Result<()> {
        while let Some(chunk) = self.step().await {
            match chunk.then {
                _ if chunk.restart.is_some() || !self.pump.needs_header() => break,
                Then::Step => {}
                Then::Feed => self.feed().await?,
                Then::End => {
                    let error = disagreement("the file's header can no longer be read");
                    return Err(error.with_file(self.file.path()));
                }
            }
        }
        Ok(())
    }

    /// The next chunk once there is room for it, or `None` if the consumer has gone.
    async fn step(&mut self) -> Option<Chunk<D::Item>> {
        self.sender.has_room().await.then(|| {
            *self.pump.recycler() = self.recyclers.lend();
            let chunk = self.pump.step(self.sender.block_size());
            self.recyclers.take_back(std::mem::take(self.pump.recycler()));
            chunk
        })
    }

    async fn feed(&mut self) -> Result<()> {
        let left = self.blocks.size().map(|size| size.saturating_sub(self.blocks.offset()));
        let wanted = left.unwrap_or(u64::MAX).clamp(1, self.sender.block_size() as u64);
        let mut block = BytesMut::from(std::mem::take(&mut self.spare));
        block.resize(wanted as usize, 0);
        let len = loop {
            self.blocks.ready().await;
            let started = Instant::now();
            if let Some(len) = self.blocks.read(&mut block)? {
                // Remote bytes are only copied here, so a slow read is one that lost its core.
                if self.file.is_local() {
                    self.pool.note_read(started.elapsed());
                }
                break len;
            }
        };
        if let Some((before, now)) = self.size.take().zip(self.blocks.size())
            && before != now
        {
            let message = format!(
                "the file had {before} bytes when the checkpoint was taken, and now has {now}: \
                 restore it, or start the epoch again"
            );
            return Err(Error::new(ErrorKind::Changed, message).with_file(self.file.path()));
        }
        self.spare = block.freeze();
        self.pump.feed((len > 0).then(|| self.spare.slice(..len)));
        Ok(())
    }
}

/// The half that the next stage polls.
struct Consumer<T> {
    chunks: Receiver<Message<T>>,
    background: Background,
    marker: Marker,
    items: vec::IntoIter<Result<T>>,
}

impl<T: Send> Run<T> for Consumer<T> {
    #[inline]
    fn poll_fill(&mut self, cx: &mut TaskContext<'_>, out: &mut Items<T>, max: usize) -> Polled {
        while self.items.len() == 0 {
            self.background.start();
            match ready!(self.chunks.poll_next(cx)).ok_or_else(task::shut_down)? {
                Message::Items(items, mark) => {
                    mark.into_iter().for_each(|mark| self.marker.leave(mark));
                    self.items = items.into_iter();
                }
                Message::End(Ok(ending)) => return Poll::Ready(ending.map(|()| Flow::End)),
                Message::End(Err(panic)) => resume_unwind(panic),
            }
        }
        out.extend(self.items.by_ref().take(max));
        Poll::Ready(Ok(Flow::More))
    }
}
