use std::{
    future::poll_fn,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    task::{Poll, ready},
};

use futures::FutureExt;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    file::{self, Block, Reader, Writer},
    open_input, warn_of_error,
};
use crate::{
    Dataset, Error, ErrorKind, Result,
    engine::{
        Input, Items, Node, Opened, Outline, Plan, Reliance, Role, Sender, View, disagreement,
        pipe,
        random::{hash, hash_bytes},
        read_ahead, task,
    },
    ops::fixed_input::warn_if_random,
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
        let node = node.relying_on(Reliance::Elements);
        Plan::new(node.role(Role::Reader).fallible_if(true), move |stage, start| {
            let (exec, stage) = (&stage.exec, stage.clone());
            let (input, folder) = (input.clone(), folder.clone());
            let opening = async move {
                let keys = keys(&input.node, &stage.node.params).await?;
                let (place, found) = task::offload(move || CacheFile::find(folder, keys)).await??;
                Ok(match found {
                    Some(reader) if reader.count < start => {
                        return Err(disagreement("the cache is shorter than the pass was"));
                    }
                    Some(reader) => {
                        stage.log.bypass(&input.node);
                        let serve = |sender| serve(place, reader, start, sender);
                        Opened::at(start, read_ahead(&stage.exec, serve))
                    }
                    None => {
                        let input = open_input(&stage, &input, start);
                        let record = |sender| stage.exec.spawn(record(place, input, sender));
                        Opened::at(start, pipe(&stage.exec, record))
                    }
                })
            };
            Ok(Opened::Later(exec.scope(opening).boxed()))
        })
    })
}

/// Hashes of the stages, the user's version and the files: the key of the literal outline, under which
/// a stored cache may lie, and the one that a new cache gets. Part of the cache's format.
async fn keys(input: &Node, version: &str) -> Result<[u64; 2]> {
    let mut words = vec![hash_bytes(version.as_bytes())];
    for files in input.sources().into_iter().map(|source| &source.files) {
        // A damaged file is for the pass to report.
        files.load_versions().await?.ok();
        let files = files.listed().unwrap_or_default().into_iter();
        words.push(hash(files.flat_map(|file| {
            [hash_bytes(file.name.as_bytes()), file.size, hash_bytes(file.version.as_bytes())]
        })));
    }
    let key = |view| hash([Outline::of(input, view).digest()].iter().chain(&words).copied());
    Ok([View::Literal, View::Cache].map(key))
}

#[derive(Clone)]
struct CacheFile {
    folder: Arc<PathBuf>,
    key: u64,
}

impl CacheFile {
    fn find(folder: Arc<PathBuf>, [literal, key]: [u64; 2]) -> Result<(Self, Option<Reader>)> {
        let older = Self { folder: folder.clone(), key: literal };
        if literal != key
            && let Some(reader) = older.open()?
        {
            return Ok((older, Some(reader)));
        }
        let place = Self { folder, key };
        place.open().map(|reader| (place, reader))
    }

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

/// Passes the input on, a block at a time, and stores it if the pass is whole.
async fn record<T: Serialize + Send + 'static>(
    place: CacheFile,
    mut input: Input<T>,
    sender: Sender<T>,
) -> Result<()> {
    let mut writer = None;
    if input.position() == 0 {
        let CacheFile { folder, key } = place.clone();
        let created = task::offload(move || Writer::create(&folder, key)).await?;
        writer = Some(created.map_err(|error| place.name_in(error))?);
    }
    let mut size = 1;
    loop {
        let ((mut items, ending), mut bytes) = (ready_items(&mut input, size).await, 0);
        if writer.take_if(|_| items.iter().any(Result::is_err)).is_some() {
            warn_of_error();
        }
        if let Some(mut open) = writer.take_if(|_| !items.is_empty()) {
            let place = place.clone();
            let write =
                move || place.write(&mut open, &items).map(|bytes| (bytes, Some(open), items));
            (bytes, writer, items) = task::offload(write).await??;
            size = (BLOCK_BYTES * items.len() / bytes).clamp(1, (size * 2).min(MOST_IN_BLOCK));
        }
        if let Some(whole) = writer.take_if(|_| matches!(ending, Some(Ok(())))) {
            task::offload(|| whole.finish()).await?.map_err(|error| place.name_in(error))?;
        }
        sender.send(items, bytes);
        match ending {
            Some(ending) => return ending,
            None => sender.drain_to(0).await,
        };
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
