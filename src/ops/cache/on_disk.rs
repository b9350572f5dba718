use std::{
    future::poll_fn,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    task::{Poll, ready},
};

use async_stream::try_stream;
use futures::Stream;
use serde::{Serialize, de::DeserializeOwned};

use super::{
    file::{self, Block, Reader, Writer},
    open_input, warn_of_error,
};
use crate::{
    Dataset, Error, ErrorKind, Result,
    engine::{
        Input, Items, Node, Opened, Plan, Role, Run, blocks, deferred, disagreement,
        random::{hash, hash_bytes},
        task,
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
        let node = Node::new("cache_on_disk", &[&input.node]).params(version);
        Plan::new(node.role(Role::Reader).fallible_if(true), move |cx, start| {
            let (cx, input, folder) = (cx.clone(), input.clone(), folder.clone());
            let opening = async move {
                let place = Place { folder, key: key(&input.node, &cx.node.params).await? };
                let found = place.clone();
                let run: Box<dyn Run<T>> = match task::blocking(move || found.open()).await?? {
                    Some(reader) if reader.count < start => {
                        return Err(disagreement("the cache is shorter than the pass was"));
                    }
                    Some(reader) => Box::new(blocks(serve(place, reader, start))),
                    None => Box::new(blocks(record(place, open_input(&cx, &input, start)))),
                };
                Ok(run)
            };
            Ok(Opened::at(start, deferred(opening)))
        })
    })
}

/// A hash of the stages, the user's version and the files. Part of the cache's format.
async fn key(input: &Node, version: &str) -> Result<u64> {
    let mut words = vec![input.digest(), hash_bytes(version.as_bytes())];
    for files in input.stages().into_iter().filter_map(|node| node.files.as_ref()) {
        files.load_versions().await?;
        let files = files.listed().unwrap_or_default().into_iter();
        words.push(hash(files.flat_map(|file| {
            [hash_bytes(file.name.as_bytes()), file.size, hash_bytes(file.version.as_bytes())]
        })));
    }
    Ok(hash(words))
}

#[derive(Clone)]
struct Place {
    folder: Arc<PathBuf>,
    key: u64,
}

impl Place {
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

    fn read<T: DeserializeOwned>(
        &self,
        reader: &mut Reader,
        start: u64,
    ) -> Result<Option<Items<T>>> {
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
        Ok(Some(items))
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

/// Decodes each block while the one before is being used.
fn serve<T: DeserializeOwned + Send + 'static>(
    place: Place,
    reader: Reader,
    start: u64,
) -> impl Stream<Item = Result<Items<T>>> {
    let read = move |mut reader| {
        let place = place.clone();
        task::blocking(move || (place.read(&mut reader, start), reader))
    };
    try_stream! {
        let mut reading = read(reader);
        loop {
            let (items, reader) = reading.await?;
            let Some(items) = items? else { break };
            reading = read(reader);
            yield items;
        }
    }
}

fn record<T: Serialize + Send + 'static>(
    place: Place,
    mut input: Input<T>,
) -> impl Stream<Item = Result<Items<T>>> {
    try_stream! {
        let mut writer = None;
        if input.position() == 0 {
            let Place { folder, key } = place.clone();
            let created = task::blocking(move || Writer::create(&folder, key)).await?;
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
                    task::blocking(move || (place.write(&mut open, &items), open, items)).await?;
                size = (BLOCK_BYTES * items.len() / written?).clamp(1, (size * 2).min(MOST_IN_BLOCK));
                writer = Some(open);
            }
            if let Some(whole) = writer.take_if(|_| matches!(ending, Some(Ok(())))) {
                task::blocking(|| whole.finish()).await?.map_err(|error| place.name_in(error))?;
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
