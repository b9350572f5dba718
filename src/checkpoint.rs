//! Saving a position, and going on from it.

mod body;
mod difference;
mod encoding;
mod fingerprint;
mod pass;
mod reopen;
mod trace;

use std::fmt;

pub(crate) use self::{
    body::{Body, Part},
    reopen::Reopening,
};
use self::{fingerprint::Fingerprint, pass::SavedPass};
use crate::{Dataset, DatasetExt, Error, Result, dataset::Place};

/// A position in a dataset, which holds no buffers and is usually a few hundred bytes.
///
/// Store it with any serde format or with [`to_bytes`](Self::to_bytes). It has a format version and
/// a checksum, and every later release opens it. See [`Dataset::checkpoint`].
#[derive(Clone, PartialEq, Eq)]
pub struct Checkpoint(pub(crate) Body);

impl Checkpoint {
    /// The epoch that was being read: the argument of the final [`Dataset::epoch`], or else 0. Only
    /// `skip`, `take` and one-to-one stages that were added after a resume may follow that call.
    pub fn epoch(&self) -> u64 {
        self.0.epoch
    }

    /// The number of items, errors included, that the consumer had received in that epoch. For
    /// [`Lanes`](crate::Lanes), the number of steps.
    pub fn position(&self) -> u64 {
        self.0.position
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Checkpoint").field("epoch", &self.epoch()))
            .field("position", &self.position())
            .finish_non_exhaustive()
    }
}

impl<T: Send + 'static> Dataset<T> {
    /// The position just after the last item received, whatever has been read ahead.
    ///
    /// It does no I/O and takes microseconds. Elements need not be serialisable, because a resume
    /// reads again the few that stages were holding.
    ///
    /// # Errors
    /// If a stage is unordered, or the source is a stream with only one pass.
    ///
    /// ```
    /// # use tensorfeed::{Checkpoint, prelude::*};
    /// # tensorfeed::__doctest(async {
    /// let build = || Dataset::range(0..100).shuffle(10, 7).batch(8).prefetch(2);
    /// let mut batches = build();
    /// batches.try_next().await?;
    /// let stored = batches.checkpoint()?.to_bytes();
    ///
    /// let resumed = build().resume(&Checkpoint::from_bytes(&stored)?).await?;
    /// assert_eq!(resumed.to_vec().await?, batches.to_vec().await?);
    /// # Ok(()) });
    /// ```
    #[doc(alias = "save", alias = "state_dict")]
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        self.checkpoint_at(self.place.position)
    }

    /// `position` is as for `save`.
    pub(crate) fn checkpoint_at(&self, position: u64) -> Result<Checkpoint> {
        let Place { mut epoch, pinned, .. } = self.place;
        let parts = vec![self.part(position)?];
        if pinned.is_none()
            && self.plan.node.is_continued
            && let [shortest, _, ..] = &SavedPass::of(&parts[0]).forms()[..]
        {
            epoch = shortest.epoch;
        }
        Ok(Checkpoint(Body { epoch, position, lanes: 0, parts }))
    }

    /// This dataset, at the position that `saved` holds.
    ///
    /// The result goes on in the saved epoch, and so does its `epoch(saved.epoch())`. Its other
    /// epochs are whole. The pipeline may differ in any way that gives the same elements: `prefetch`
    /// and `inspect` may come and go, the kinds of map stand for each other, a `take` may have
    /// another count that is not yet passed, and the files may have moved. A changed closure cannot
    /// be seen: name its version with [`version`](crate::DatasetExt::version).
    ///
    /// Stages may be added to the result, and later checkpoints open in a pipeline that is built
    /// with them. If they are only `skip`, `take` and one-to-one stages, those open without them too.
    ///
    /// # Errors
    /// If the stages, their parameters or seeds, or the files differ in any other way. The message
    /// names the first difference, and the call that would take it. A file that was being read and
    /// now has other content ends the pass with an error of kind [`Changed`](crate::ErrorKind::Changed).
    #[doc(alias = "restore", alias = "load_state_dict")]
    pub async fn resume(&self, saved: &Checkpoint) -> Result<Self> {
        self.resume_whole(saved, false).await
    }

    /// As [`resume`](Self::resume), and also takes another batch size, other mixing weights, corpora
    /// that are added at the end or retired by a weight of 0, and files that sort after the old ones.
    ///
    /// Every source goes on from where it stood, so nothing comes again and nothing that a buffer
    /// held is lost. A batch size counts from the next batch, weights from just after what the
    /// buffers held, and new files from the next pass over their listing. Each change is logged as
    /// a warning, and later checkpoints open with `resume`. [`cardinality`](Self::cardinality)
    /// stays that of a whole pass with the new settings.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let build = |size| Dataset::range(0..7).chunks(size).prefetch(2);
    /// let mut batches = build(3);
    /// assert_eq!(batches.try_next().await?, Some(vec![0, 1, 2]));
    ///
    /// let resumed = build(2).resume_with_changes(&batches.checkpoint()?).await?;
    /// assert_eq!(resumed.to_vec().await?, [[3, 4], [5, 6]]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// As for `resume`, and if a later stage relies on the pass as it began, as a cache does.
    pub async fn resume_with_changes(&self, saved: &Checkpoint) -> Result<Self> {
        self.resume_whole(saved, true).await
    }

    async fn resume_whole(&self, saved: &Checkpoint, takes_changes: bool) -> Result<Self> {
        match &saved.0 {
            Body { lanes: 0, parts, epoch, .. } if parts.len() == 1 => Ok(self
                .resume_part(*epoch, &parts[0], &Reopening::new(takes_changes, None))
                .await?
                .0),
            _ => Err(Error::checkpoint(
                "this checkpoint was saved by `Lanes`: pass it to `Lanes::resume`",
            )),
        }
    }

    /// Pairs each element with the checkpoint just after it, for a consumer on another thread
    /// that cannot ask this dataset. The result has one pass, so call this after `epoch`.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let numbers = Dataset::range(0..4);
    /// let pairs = numbers.epoch(0).with_checkpoints().prefetch(8).to_vec().await?;
    /// assert_eq!(numbers.resume(&pairs[1].1).await?.to_vec().await?, [2, 3]);
    /// # Ok(()) });
    /// ```
    pub fn with_checkpoints(mut self) -> Dataset<(T, Checkpoint)> {
        let resources = self.plan.node.resources.clone();
        let pairs = async_stream::stream! {
            while let Some(item) = self.next().await {
                yield item.and_then(|element| Ok((element, self.checkpoint()?)));
            }
        };
        resources.iter().fold(pairs.into_dataset(), Dataset::within)
    }

    /// `position` is as for `save`.
    pub(crate) fn part(&self, position: u64) -> Result<Part> {
        Ok(Part {
            lane: self.place.lane.saturating_sub(1),
            ended: false,
            data_epoch: self.place.data_epoch(),
            position,
            // The stages may list their files at any moment, and what was saved may rest on that.
            saved: self.save(position)?,
            fingerprint: Fingerprint::of(&self.plan.node),
        })
    }

    /// Also says whether the pass is known to be over.
    pub(crate) async fn resume_part(
        &self,
        epoch: u64,
        part: &Part,
        reopening: &Reopening<'_>,
    ) -> Result<(Self, bool)> {
        let (pass, pinned) = reopening.pass(part, &self.plan.node, self.place.lane > 0).await?;
        let place = Place { epoch, position: pass.position, ..self.place };
        let now = pinned.unwrap_or(place.data_epoch());
        if now != pass.epoch {
            return Err(Error::checkpoint(format!(
                "the checkpoint was saved in epoch {0}, but this dataset is in epoch {now}: \
                 resume the dataset that `epoch` was called on, or call `epoch({0})` first",
                pass.epoch
            )));
        }
        self.at(Place::default(), None).save(0)?;
        Ok((self.at(place, Some(Ok(pass.saved))), pass.has_ended))
    }
}
