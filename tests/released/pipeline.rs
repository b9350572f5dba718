//! A dataset or the lanes of a job, with items as text, so that one check serves every case.

use serde::Serialize;
use tensorfeed::{Checkpoint, ErrorKind, Lanes, Rank, Result, prelude::*};

const LANES: usize = 4;

pub(crate) enum Pipeline {
    Dataset(Dataset<String>),
    /// Each rank's lanes.
    Job(Vec<Lanes<i64>>),
}

/// A resume opens the stages at the saved position.
pub(crate) fn direct<T: Serialize + Send + 'static>(dataset: Dataset<T>) -> Pipeline {
    Pipeline::Dataset(as_text(dataset))
}

/// A resume refills the shuffle, so it replays through the stages' marks and failures.
pub(crate) fn shuffled<T: Serialize + Send + 'static>(dataset: Dataset<T>) -> Pipeline {
    Pipeline::Dataset(as_text(dataset).shuffle(6, 1))
}

/// Four lanes on `ranks` ranks, whose checkpoints are merged.
pub(crate) fn job(ranks: usize, lane: fn(usize) -> Dataset<i64>) -> Pipeline {
    let rank = |index| Lanes::new(LANES, Rank::new(ranks, index), lane).unwrap();
    Pipeline::Job((0..ranks).map(rank).collect())
}

/// JSON, because no release promises the form of `Debug`.
fn as_text<T: Serialize + Send + 'static>(dataset: Dataset<T>) -> Dataset<String> {
    dataset.map(|element| serde_json::to_string(&element).unwrap())
}

impl Pipeline {
    pub(crate) fn epoch(&self, epoch: u64) -> Self {
        match self {
            Self::Dataset(dataset) => Self::Dataset(dataset.epoch(epoch)),
            Self::Job(ranks) => Self::Job(ranks.iter().map(|rank| rank.epoch(epoch)).collect()),
        }
    }

    pub(crate) fn checkpoint(&self) -> Checkpoint {
        match self {
            Self::Dataset(dataset) => dataset.checkpoint(),
            Self::Job(ranks) => Checkpoint::merge(ranks.iter().map(|r| r.checkpoint().unwrap())),
        }
        .unwrap()
    }

    pub(crate) async fn resume(&self, saved: &Checkpoint) -> Self {
        match self {
            Self::Dataset(dataset) => Self::Dataset(dataset.resume(saved).await.unwrap()),
            Self::Job(ranks) => {
                let resumed = ranks.iter().map(|rank| rank.resume(saved));
                Self::Job(futures::future::try_join_all(resumed).await.unwrap())
            }
        }
    }

    /// Up to `most` items. An error that ends the pass fails the test, so none is ever recorded.
    pub(crate) async fn read(&mut self, most: usize) -> Vec<String> {
        let mut items = Vec::new();
        while items.len() < most {
            items.push(match self.try_next().await {
                Ok(Some(item)) => item,
                Ok(None) => break,
                Err(error) if error.kind() == ErrorKind::BadElement => "bad element".into(),
                Err(error) if error.kind() == ErrorKind::DamagedFile => "damaged file".into(),
                Err(error) => panic!("the pass ends after {} items: {error}", items.len()),
            });
        }
        items
    }

    pub(crate) async fn rest(&mut self) -> Vec<String> {
        self.read(usize::MAX).await
    }

    async fn try_next(&mut self) -> Result<Option<String>> {
        match self {
            Self::Dataset(dataset) => dataset.try_next().await,
            Self::Job(ranks) => {
                let mut step = Vec::new();
                for rank in ranks {
                    step.extend(rank.try_next().await?.unwrap_or_default());
                }
                Ok((!step.is_empty()).then(|| serde_json::to_string(&step).unwrap()))
            }
        }
    }
}
