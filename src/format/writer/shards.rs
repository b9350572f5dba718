//! Writes a stream as one file or as shards, from its start or from where an earlier run stopped.

use std::{pin::pin, sync::Arc};

use futures::Stream;

use super::{
    Encoder, Format, Output, Piece, Sharding,
    batches::Batches,
    piece::{Extent, Filling},
    progress::{Progress, Rest, digest_inputs},
    set::SetWrite,
};
use crate::{
    BoxError, Dataset, Error, ErrorKind, Result,
    engine::{Executor, Meter, Pipeline, Role},
    storage::File,
};

pub(crate) async fn write_file<F: Format, R: Into<F::Element>, E: Into<BoxError>>(
    format: F,
    file: File,
    elements: impl Stream<Item = Result<R, E>>,
) -> Result<File> {
    workers(None)
        .scope(async {
            let (mut output, elements) = (open(&format, file).await?, pin!(elements));
            let mut batches = Batches::new(format, elements, |_| None);
            while let Some(pieces) = batches.next(0).await? {
                for piece in pieces {
                    output.write(piece).await?;
                }
            }
            Ok(output.finish().await?.0)
        })
        .await
}

pub(crate) async fn write_shards<F: Format, R: Into<F::Element>, E: Into<BoxError>>(
    format: F,
    sharding: &Sharding,
    stem: File,
    elements: impl Stream<Item = Result<R, E>>,
) -> Result<Vec<File>> {
    let (mut set, elements) = (SetWrite::new(&format, sharding, stem, None), pin!(elements));
    set.claim(None).await?;
    let batches = Batches::new(format.clone(), elements, |_| None);
    workers(None).scope(fill(&format, set, batches, 0)).await
}

pub(crate) async fn write_or_resume<F: Format, R: Into<F::Element> + Send + 'static>(
    format: F,
    sharding: &Sharding,
    stem: File,
    mut elements: Dataset<R>,
) -> Result<Vec<File>> {
    elements.checkpoint()?;
    let inputs = digest_inputs(&elements.plan.node).await?;
    let (mut set, mut written) = (SetWrite::new(&format, sharding, stem, Some(inputs)), 0);
    match resume(&set, &elements).await {
        Ok(Some((earlier, shards, resumed))) => {
            let (is_finished, rest) = (earlier.finished, earlier.rest.clone());
            set.go_on_from(earlier, shards);
            if is_finished {
                return set.finish(rest).await;
            }
            (elements, written) = (resumed, rest.map_or(0, |rest| rest.written));
        }
        Ok(None) => set.claim(None).await?,
        Err(why) if matches!(why.kind(), ErrorKind::Checkpoint | ErrorKind::Changed) => {
            set.claim(Some(why)).await?;
        }
        Err(error) => return Err(error),
    }
    let workers = workers(Some(elements.pipeline()));
    let batches = Batches::new(format.clone(), elements, |dataset| Some(dataset));
    workers.scope(fill(&format, set, batches, written)).await
}

/// Work stays on a pool's few threads, since the allocator keeps memory for each thread that has
/// worked. A dataset that is first polled within its scope shares the pool.
fn workers(pipeline: Option<&Arc<Pipeline>>) -> Executor {
    let pipeline = pipeline.cloned().unwrap_or_else(|| Pipeline::new(None));
    Executor::new(pipeline, Meter::new("write", Role::Inline, None))
}

/// An earlier run's progress and shards, and the elements from its checkpoint on.
async fn resume<R: Send + 'static>(
    set: &SetWrite,
    elements: &Dataset<R>,
) -> Result<Option<(Progress, Vec<File>, Dataset<R>)>> {
    let Some((earlier, shards)) = set.load_earlier().await? else { return Ok(None) };
    let mut resumed = match &earlier.rest {
        Some(rest) => elements.resume(&rest.checkpoint).await?,
        None => elements.clone(),
    };
    if earlier.finished && resumed.try_next().await?.is_some() {
        return Err(Error::checkpoint("it had fewer elements"));
    }
    Ok(Some((earlier, shards, resumed)))
}

/// Writes all but the first `written` records.
async fn fill<F, S, R, E>(
    format: &F,
    mut set: SetWrite,
    mut batches: Batches<F, S>,
    written: u64,
) -> Result<Vec<File>>
where
    F: Format,
    S: Stream<Item = Result<R, E>> + Unpin,
    R: Into<F::Element>,
    E: Into<BoxError>,
{
    let (mut shard, mut filling, mut records) = (None, Filling::new(set.limit()), 0);
    while let Some(pieces) = batches.next(records).await? {
        for piece in pieces {
            let mut pending = Some(piece);
            if records < written {
                records += skip(&mut pending, written - records);
            }
            while let Some((piece, starts_shard)) = filling.take(&mut pending) {
                if let Some(full) = shard.take_if(|_| starts_shard) {
                    close(&mut set, full, batches.rest_after(records)?).await?;
                }
                let output = match &mut shard {
                    Some(output) => output,
                    None => shard.insert(open(format, set.next_shard()?).await?),
                };
                records += piece.extent().records;
                output.write(piece).await?;
            }
        }
    }
    if records < written {
        let message = "the pipeline has fewer elements than the write that it goes on with";
        return Err(Error::checkpoint(message));
    }
    if shard.is_none() && set.lacks_first_shard() {
        shard = Some(open(format, set.next_shard()?).await?);
    }
    match shard {
        Some(last) => close(&mut set, last, None).await?,
        None => set.begin().await?,
    }
    set.finish(batches.rest_after(records)?).await
}

/// Drops up to `records` from the front of a piece, and returns how many.
fn skip(pending: &mut Option<impl Piece>, records: u64) -> u64 {
    let front = Filling::new(Extent { records, bytes: u64::MAX }).take(pending);
    front.map_or(0, |(piece, _)| piece.extent().records)
}

async fn open<F: Format>(format: &F, file: File) -> Result<Output<F::Encoder>> {
    Output::create(&file, format.new_file().map_err(|error| file.blame(error))?).await
}

async fn close<E: Encoder>(set: &mut SetWrite, shard: Output<E>, rest: Option<Rest>) -> Result<()> {
    set.begin().await?;
    let (file, entry) = shard.finish().await?;
    set.add(file, entry, rest).await
}
