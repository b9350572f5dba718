use std::{
    future::poll_fn,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    task::{Context, Poll, ready},
};

use async_stream::try_stream;
use futures::{FutureExt, Stream, StreamExt};
use serde::{Serialize, de::DeserializeOwned};

use super::{
    file::{self, Block, Reader, Writer},
    open_input, warn_of_error,
};
use crate::{
    Dataset, Error, ErrorKind, Result,
    engine::{
        Executor, Flow, Input, Items, Node, Opened, Plan, Role, Run, Sender, disagreement,
        random::{hash, hash_bytes},
        read_ahead, task,
    },
    ops::split::warn_if_random,
};

const BLOCK_BYTES: usize = 1 << 20;
const MOST_IN_BLOCK: usize = 4096;

pub(crate) fn cache_on_disk<T: Serialize + DeserializeOwned + Send + 'static>(
    input: Dataset<T>,
    folder: &Path,
    version: &str,
) -> Dataset<T> {
    let folder = Arc::new(folder.to_owned());
    input.then(|input| {
        warn_if_random("cache_on_disk", &input.node);
        let node = Node::new("cache_on_disk", &[&input.node]).params(version).in_one_order();
        Plan::new(node.role(Role::Reader).fallible_if(true), move |stage, start| {
            let (exec, stage) = (&stage.exec, stage.clone());
            let (input, folder) = (input.clone(), folder.clone());
            let opening = async move {
                let place = CacheFile { folder, key: key(&input.node, &stage.node.params).await? };
                let found = place.clone();
                Ok(match task::offload(move || found.open()).await?? {
                    Some(reader) if reader.count < start => {
                        return Err(disagreement("the cache is shorter than the pass was"));
                    }
                    Some(reader) => {
                        stage.log.bypass(&input.node);
                        let serve = |sender| serve(place, reader, start, sender);
                        Opened::at(start, read_ahead(&stage.exec, serve))
                    }
                    None => {
                        let blocks = record(place, open_input(&stage, &input, start));
                        Opened::at(start, flattened(stage.exec, blocks))
                    }
                })
            };
            Ok(Opened::Later(exec.scope(opening).boxed()))
        })
    })
}

/// A hash of the stages, the user's version and the files. Part of the cache's format.
async fn key(input: &Node, version: &str) -> Result<u64> {
    let mut words = vec![input.digest(), hash_bytes(version.as_bytes())];
    for files in input.sources().into_iter().map(|source| &source.files) {
        // A damaged file is for the pass to report.
        files.load_versions().await?.ok();
        let files = files.listed().unwrap_or_default().into_iter();
        words.push(hash(files.flat_map(|file| {
            [hash_bytes(file.name.as_bytes()), file.size, hash_bytes(file.version.as_bytes())]
        })));
    }
    Ok(hash(words))
}

#[derive(Clone)]
struct CacheFile {
    folder: Arc<PathBuf>,
    key: u64,
}

impl CacheFile {
    fn path(&self) -> PathBuf {
        file::path(&self.folder, self.key)
    }

    fn name_in(&self, error: impl Into<Error>) -> Error {
        error.into().with_file(self.path().display().to_string())
    }

    fn open(&self) -> Result<Option<Reader>> {
        match Reader::open(&self.folder, self.key) {
            Ok(reader) => Ok(Some(reader)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) if file::is_damage(&error) => {
                tracing::warn!(
                    "the cache {} is made again, because {error}",
                    self.path().display()
                );
                Ok(None)
            }
            Err(error) => Err(self.name_in(error)),
        }
    }

    /// The items of the next block, and its length.
    fn read<T: DeserializeOwned>(
        &self,
        reader: &mut Reader,
        start: u64,
    ) -> Result<Option<(Items<T>, usize)>> {
        let block = reader.next(start).map_err(|error| {
            if !file::is_damage(&error) {
                return self.name_in(error);
            }
            // Not a `DamagedFile`, which `ignore_errors` would skip with the rest of the pass.
            let remedy = match std::fs::remove_file(self.path()) {
                Ok(()) => "it has been removed, so the next pass makes it again",
                Err(_) => "remove it",
            };
            self.name_in(Error::new(
                ErrorKind::Io,
                format!("the cache is damaged ({error}): {remedy}"),
            ))
        })?;
        let Some(Block { bytes, first, count }) = block else { return Ok(None) };
        let mut decoder = rmp_serde::Deserializer::from_read_ref(&bytes);
        let mut items = Vec::with_capacity(count as usize);
        for position in first..first + count {
            let element = T::deserialize(&mut decoder).map_err(|error| {
                let advice = "the cache holds another type of element: give it a new version";
                self.name_in(Error::invalid(advice).with_source(error))
            })?;
            items.extend((position >= start).then_some(Ok(element)));
        }
        Ok(Some((items, bytes.len())))
    }

    /// Returns the number of bytes written.
    fn write<T: Serialize>(&self, writer: &mut Writer, items: &Items<T>) -> Result<usize> {
        let mut bytes = Vec::new();
        for element in items.iter().flatten() {
            rmp_serde::encode::write_named(&mut bytes, element)
                .map_err(|e| Error::invalid("an element cannot be serialised").with_source(e))?;
        }
        writer.append(&bytes, items.len() as u64).map_err(|error| self.name_in(error))?;
        Ok(bytes.len())
    }
}

async fn serve<T: DeserializeOwned>(
    place: CacheFile,
    mut reader: Reader,
    start: u64,
    sender: Sender<T>,
) -> Result<()> {
    while let Some((items, bytes)) = place.read(&mut reader, start)? {
        sender.deliver(items, bytes).await;
        // Other readers may be waiting for the thread.
        tokio::task::yield_now().await;
    }
    Ok(())
}

/// Yields the items of each block in turn. Nothing is read or stored before it is asked for.
fn flattened<T: Send>(
    exec: Executor,
    blocks: impl Stream<Item = Result<Items<T>>> + Send,
) -> impl Run<T> {
    let (mut blocks, mut block) = (Box::pin(blocks), Vec::new().into_iter());
    move |cx: &mut Context<'_>, out: &mut Items<T>, max| {
        if block.len() == 0 {
            let next = ready!(exec.enter(|| blocks.poll_next_unpin(cx)));
            let Some(next) = next else { return Poll::Ready(Ok(Flow::End)) };
            block = next?.into_iter();
        }
        out.extend(block.by_ref().take(max));
        Poll::Ready(Ok(Flow::More))
    }
}

fn record<T: Serialize + Send + 'static>(
    place: CacheFile,
    mut input: Input<T>,
) -> impl Stream<Item = Result<Items<T>>> {
    try_stream! {
        let mut writer = None;
        if input.position() == 0 {
            let CacheFile { folder, key } = place.clone();
            let created = task::offload(move || Writer::create(&folder, key)).await?;
            writer = Some(created.map_err(|error| place.name_in(error))?);
        }
        let mut size = 1;
        loop {
            let (mut items, ending) = ready_items(&mut input, size).await;
            if writer.take_if(|_| items.iter().any(Result::is_err)).is_some() {
                warn_of_error();
            }
            if let Some(mut open) = writer.take_if(|_| !items.is_empty()) {
                let place = place.clone();
                let written;
                (written, open, items) =
                    task::offload(move || (place.write(&mut open, &items), open, items)).await?;
                size = (BLOCK_BYTES * items.len() / written?).clamp(1, (size * 2).min(MOST_IN_BLOCK));
                writer = Some(open);
            }
            if let Some(whole) = writer.take_if(|_| matches!(ending, Some(Ok(())))) {
                task::offload(|| whole.finish()).await?.map_err(|error| place.name_in(error))?;
            }
            yield items;
            if let Some(ending) = ending {
                ending?;
                break;
            }
        }
    }
}

/// Up to `most` items, without waiting once there is one, and how the input ended if it did.
async fn ready_items<T>(input: &mut Input<T>, most: usize) -> (Items<T>, Option<Result<()>>) {
    let mut items = Vec::new();
    let ending = poll_fn(|cx| {
        while items.len() < most {
            let room = most - items.len();
            let polled = input.poll_fill(cx, &mut items, room);
            if polled.is_pending() && !items.is_empty() {
                break;
            }
            if let ending @ (Ok(0) | Err(_)) = ready!(polled) {
                return Poll::Ready(Some(ending.map(drop)));
            }
        }
        Poll::Ready(None)
    })
    .await;
    (items, ending)
}
