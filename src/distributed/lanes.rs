use std::{
    fmt,
    pin::Pin,
    sync::{Mutex, PoisonError},
    task::{Context, Poll},
};

use futures::{Stream, StreamExt, TryStreamExt, future::try_join_all, stream::FusedStream};

use super::Rank;
use crate::{
    Checkpoint, Dataset, Error, Monitor, Result, Stats,
    checkpoint::{Body, Part, Reopening},
    engine::lock,
};

/// A job's data as a fixed number of lanes, so that it can go on with another number of ranks.
///
/// A global step is one element of each lane. A rank owns an equal run of neighbouring lanes and
/// reads nothing else, and its step is a `Vec` with one element of each, in order. So the ranks'
/// steps, joined, are the same on any world size that divides the lane count.
///
/// A lane that has ended is left out of later steps, and a rank ends when all its lanes have. End
/// each lane with [`pad_to_even`](crate::DatasetExt::pad_to_even) or the like to keep ranks level.
/// An error is yielded at once, and its lane's next element takes its place in the step.
///
/// ```
/// # use tensorfeed::{Checkpoint, Lanes, Rank, prelude::*};
/// # tensorfeed::__doctest(async {
/// let lanes = |rank| Lanes::new(4, rank, |lane| Dataset::range(0..8).shard(4, lane));
/// let (mut first, mut second) = (lanes(Rank::new(2, 0))?, lanes(Rank::new(2, 1))?);
/// assert_eq!(first.try_next().await?, Some(vec![0, 1]));
/// assert_eq!(second.try_next().await?, Some(vec![2, 3]));
///
/// let saved = Checkpoint::merge([first.checkpoint()?, second.checkpoint()?])?;
/// let mut alone = lanes(Rank::new(1, 0))?.resume(&saved).await?;
/// assert_eq!(alone.try_next().await?, Some(vec![4, 5, 6, 7]));
/// # Ok(()) });
/// ```
#[must_use = "lanes do nothing until they are polled"]
pub struct Lanes<T> {
    count: u64,
    lanes: Vec<Lane<T>>,
    steps: u64,
    ended: bool,
}

struct Lane<T> {
    dataset: Dataset<T>,
    /// What the lane has given towards the next step. The mutex only makes it `Sync`.
    share: Mutex<Share<T>>,
}

enum Share<T> {
    Nothing,
    Item(Result<T>),
    End,
}

impl<T: Send + 'static> Lanes<T> {
    /// Calls `build` with the number of each lane that `rank` owns. Random stages draw differently
    /// in each lane, except before a `shard`. The lanes are one pipeline, with one budget: that of
    /// the first, which [`with_resources`](crate::DatasetExt::with_resources) in `build` sets.
    ///
    /// # Errors
    /// If the world size does not divide `count`.
    ///
    /// # Panics
    /// If `count` is 0.
    #[track_caller]
    pub fn new(
        count: usize,
        rank: Rank,
        mut build: impl FnMut(usize) -> Dataset<T>,
    ) -> Result<Self> {
        assert!(count > 0, "the number of lanes must not be 0");
        if !count.is_multiple_of(rank.world_size()) {
            return Err(Error::invalid(format!(
                "{count} lanes cannot be shared equally among {} ranks: use a number of ranks that \
                 divides {count}",
                rank.world_size()
            )));
        }
        let each = count / rank.world_size();
        let mut pipeline = None;
        let lanes = (each * rank.index()..each * (rank.index() + 1)).map(|lane| {
            // An `epoch` in the closure pins its stages, and does not number the job's passes.
            let mut dataset = Dataset::from_plan(build(lane).into_plan(0));
            dataset.place.lane = lane as u64 + 1;
            // The first lane's budget serves them all.
            dataset.pipeline =
                pipeline.get_or_insert_with(|| dataset.pipeline().clone()).clone().into();
            Lane::new(dataset, false)
        });
        Ok(Self::of(count as u64, 0, lanes))
    }

    /// The next step or error, or `None` at the end. Cancel-safe.
    #[allow(clippy::should_implement_trait)]
    pub fn next(&mut self) -> impl Future<Output = Option<Result<Vec<T>>>> + Send + Unpin + '_ {
        StreamExt::next(self)
    }

    /// As [`next`](Self::next), in the form that suits `?`. Cancel-safe.
    pub fn try_next(&mut self) -> impl Future<Output = Result<Option<Vec<T>>>> + Send + Unpin + '_ {
        TryStreamExt::try_next(self)
    }

    /// Pass number `epoch` of every lane, as [`Dataset::epoch`].
    pub fn epoch(&self, epoch: u64) -> Self {
        let goes_on = epoch == self.current_epoch();
        let lanes = self
            .lanes
            .iter()
            .map(|lane| Lane::new(lane.rewound().epoch(epoch), goes_on && lane.has_ended()));
        Self::of(self.count, if goes_on { self.steps } else { 0 }, lanes)
    }

    /// This rank's position after the last step received. Join all ranks' with [`Checkpoint::merge`].
    ///
    /// # Errors
    /// As [`Dataset::checkpoint`].
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let part = |lane: &Lane<T>| {
            let mut part = lane.dataset.part(lane.position())?;
            part.ended = lane.has_ended();
            Ok(part)
        };
        let parts = self.lanes.iter().map(part).collect::<Result<_>>()?;
        let epoch = self.current_epoch();
        Ok(Checkpoint(Body { epoch, position: self.steps, lanes: self.count, parts }))
    }

    /// These lanes, at the position that `saved` holds, as [`Dataset::resume`].
    ///
    /// # Errors
    /// As `Dataset::resume`, and if the lane count differs or `saved` lacks one of this rank's lanes.
    pub async fn resume(&self, saved: &Checkpoint) -> Result<Self> {
        self.resume_lanes(saved, false).await
    }

    /// As [`resume`](Self::resume), with the changes that [`Dataset::resume_with_changes`] takes.
    ///
    /// A stage before a `shard` changes at the same point in every lane, which only the merged
    /// checkpoint of all ranks can tell.
    ///
    /// ```
    /// # use tensorfeed::{Lanes, Rank, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let lanes = |size| {
    ///     Lanes::new(2, Rank::new(1, 0), |lane| Dataset::range(0..6).shard(2, lane).chunks(size))
    /// };
    /// let mut steps = lanes(1)?;
    /// assert_eq!(steps.try_next().await?, Some(vec![vec![0], vec![1]]));
    /// let mut steps = lanes(2)?.resume_with_changes(&steps.checkpoint()?).await?;
    /// assert_eq!(steps.try_next().await?, Some(vec![vec![2, 4], vec![3, 5]]));
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// As `resume` and `Dataset::resume_with_changes`.
    pub async fn resume_with_changes(&self, saved: &Checkpoint) -> Result<Self> {
        self.resume_lanes(saved, true).await
    }

    async fn resume_lanes(&self, saved: &Checkpoint, takes_changes: bool) -> Result<Self> {
        let Body { epoch, position, lanes, parts } = &saved.0;
        if *lanes != self.count {
            return Err(Error::checkpoint(match lanes {
                0 => "this checkpoint was saved by a dataset: pass it to `Dataset::resume`".into(),
                _ => {
                    format!("the checkpoint has {lanes} lanes, not {}: keep the count", self.count)
                }
            }));
        }
        let reopening =
            &Reopening::new(takes_changes, (parts.len() as u64 == *lanes).then_some(parts));
        let resumed = self.lanes.iter().map(|Lane { dataset, .. }| async move {
            let lane = dataset.place.lane - 1;
            let part: &Part = parts.iter().find(|part| part.lane == lane).ok_or_else(|| {
                Error::checkpoint(format!(
                    "the checkpoint does not hold lane {lane}: join the checkpoints of all ranks \
                     with `Checkpoint::merge`"
                ))
            })?;
            let resumed = dataset.resume_part(*epoch, part, reopening).await;
            resumed.map(|(dataset, has_ended)| Lane::new(dataset, has_ended))
        });
        Ok(Self::of(self.count, *position, try_join_all(resumed).await?))
    }

    /// The [stats](Dataset::stats) of each of this rank's lanes.
    pub fn stats(&self) -> Vec<Stats> {
        self.lanes.iter().map(|lane| lane.dataset.stats()).collect()
    }

    /// A [monitor](Dataset::monitor) of each of this rank's lanes.
    ///
    /// ```
    /// # use tensorfeed::{Lanes, Rank, prelude::*};
    /// let steps = Lanes::new(4, Rank::new(2, 0), |lane| Dataset::range(0..8).shard(4, lane))?;
    /// assert_eq!(steps.monitor().len(), 2);
    /// # Ok::<(), tensorfeed::Error>(())
    /// ```
    pub fn monitor(&self) -> Vec<Monitor> {
        self.lanes.iter().map(|lane| lane.dataset.monitor()).collect()
    }

    fn of(count: u64, steps: u64, lanes: impl IntoIterator<Item = Lane<T>>) -> Self {
        Self { count, lanes: lanes.into_iter().collect(), steps, ended: false }
    }

    fn current_epoch(&self) -> u64 {
        self.lanes[0].dataset.place.epoch
    }
}

impl<T: Send + 'static> Lane<T> {
    fn new(dataset: Dataset<T>, has_ended: bool) -> Self {
        Self { dataset, share: Mutex::new(if has_ended { Share::End } else { Share::Nothing }) }
    }

    fn has_ended(&self) -> bool {
        matches!(*lock(&self.share), Share::End)
    }

    fn rewound(&self) -> Dataset<T> {
        self.dataset.rewound(self.position())
    }

    fn share(&mut self) -> &mut Share<T> {
        self.share.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// The items that the consumer has received. An error that ends the pass has no position.
    fn position(&self) -> u64 {
        let is_ahead = match &*lock(&self.share) {
            Share::Item(item) => item.as_ref().err().is_none_or(|e| e.kind().is_skippable()),
            _ => false,
        };
        self.dataset.place.position - u64::from(is_ahead)
    }

    fn take(&mut self) -> Option<Result<T>> {
        match std::mem::replace(self.share(), Share::Nothing) {
            Share::Item(item) => Some(item),
            other => {
                *self.share() = other;
                None
            }
        }
    }
}

impl<T: Send + 'static> Stream for Lanes<T> {
    type Item = Result<Vec<T>>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        if this.ended {
            return Poll::Ready(None);
        }
        for lane in &mut this.lanes {
            if matches!(lane.share(), Share::Nothing)
                && let Poll::Ready(item) = lane.dataset.poll_next_unpin(cx)
            {
                *lane.share() = item.map_or(Share::End, Share::Item);
            }
        }
        // Errors come in the order of the lanes, whichever was ready first.
        for lane in &mut this.lanes {
            match lane.share() {
                Share::Nothing => return Poll::Pending,
                Share::Item(Err(error)) => {
                    let error = error.clone();
                    (this.ended, *lane.share()) = (!error.kind().is_skippable(), Share::Nothing);
                    return Poll::Ready(Some(Err(error)));
                }
                _ => {}
            }
        }
        let step: Vec<T> = this.lanes.iter_mut().filter_map(Lane::take).flatten().collect();
        this.ended = step.is_empty();
        this.steps += u64::from(!this.ended);
        Poll::Ready((!this.ended).then_some(Ok(step)))
    }
}

impl<T: Send + 'static> FusedStream for Lanes<T> {
    fn is_terminated(&self) -> bool {
        self.ended
    }
}

impl<T> Unpin for Lanes<T> {}

impl<T: Send + 'static> Clone for Lanes<T> {
    fn clone(&self) -> Self {
        let lanes = self.lanes.iter().map(|lane| Lane::new(lane.rewound(), lane.has_ended()));
        Self::of(self.count, self.steps, lanes)
    }
}

impl<T> fmt::Debug for Lanes<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let own: Vec<_> = self.lanes.iter().map(|lane| &lane.dataset).collect();
        (f.debug_struct("Lanes").field("count", &self.count).field("steps", &self.steps))
            .field("own", &own)
            .finish()
    }
}
