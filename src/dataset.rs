//! The handle that users hold: a plan, and a place in one pass over it.

use std::{
    any::type_name,
    fmt,
    pin::Pin,
    sync::{Arc, Mutex, OnceLock, PoisonError},
    task::{Context, Poll, ready},
};

use futures::{Stream, StreamExt, stream::FusedStream};

use crate::{
    Error, Result,
    engine::{
        Begun, Cardinality, Executor, Meter, Pipeline, Plan, Process, Resources, ResumeLog, Root,
        Saved, StageContext, continued, replay, seed_log,
    },
};

/// A stream of training data that remembers how it was made, so that it can be read again.
///
/// It is a `Stream<Item = Result<T, Error>>` that does nothing until polled. Dropping it stops all
/// its background work. Most combinators are on [`DatasetExt`](crate::DatasetExt). Those whose
/// names `futures` or `tokio-stream` also use are here, so that they win whatever is imported,
/// and they act on the `Ok` value.
///
/// A partly read dataset goes on from where it is, in this pass only. A further combinator takes
/// over the running stream. A clone resumes at the same place, or yields an error if it cannot.
///
/// ```
/// # use tensorfeed::prelude::*;
/// # tensorfeed::__doctest(async {
/// let mut numbers = Dataset::range(0..4);
/// assert_eq!(numbers.try_next().await?, Some(0));
/// assert_eq!(numbers.clone().to_vec().await?, [1, 2, 3]);
/// assert_eq!(numbers.epoch(1).to_vec().await?, [0, 1, 2, 3]);
/// # Ok(()) });
/// ```
#[must_use = "a dataset does nothing until it is polled"]
pub struct Dataset<T> {
    pub(crate) plan: Plan<T>,
    pub(crate) place: Place,
    meter: OnceLock<Arc<Meter>>,
    pub(crate) pipeline: OnceLock<Arc<Pipeline>>,
    /// Set once the pass has begun, here or before a clone or a checkpoint.
    log: Option<Result<Arc<ResumeLog>>>,
    /// Never locked: the mutex only makes the dataset `Sync`.
    running: Mutex<Option<Box<Root<T>>>>,
    /// Where the stages were opened, whose threads share the log.
    opened_in: Option<Process>,
    /// The log keeps what a checkpoint needs from here on, even once the consumer is past it.
    pub(crate) saves_from: u64,
    ended: bool,
}

/// Which pass a dataset is in, and how far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    /// The number of the pass.
    pub(crate) epoch: u64,
    /// The first argument that `epoch` was given, which later ones do not change.
    pub(crate) pinned: Option<u64>,
    pub(crate) lane: u64,
    pub(crate) position: u64,
}

impl Place {
    /// The epoch that the stages see.
    pub(crate) fn data_epoch(&self) -> u64 {
        self.pinned.unwrap_or(self.epoch)
    }

    /// The epoch of a dataset that is built on this one.
    fn outer_epoch(&self) -> u64 {
        if self.pinned.is_some() { 0 } else { self.epoch }
    }
}

impl<T: Send + 'static> Dataset<T> {
    /// The next element or error, or `None` at the end. Cancel-safe: dropping the future loses nothing.
    #[allow(clippy::should_implement_trait)]
    pub fn next(&mut self) -> impl Future<Output = Option<Result<T>>> + Send + Unpin + '_ {
        StreamExt::next(self)
    }

    /// As [`next`](Self::next), in the form that suits `?`. Cancel-safe.
    pub fn try_next(&mut self) -> impl Future<Output = Result<Option<T>>> + Send + Unpin + '_ {
        futures::TryStreamExt::try_next(self)
    }

    /// Pass number `epoch`, in which every random stage draws afresh. A dataset is its own epoch 0.
    ///
    /// In mid-chain this pins what is upstream, so that it is the same in every later epoch. On a
    /// partly read or resumed dataset, the current epoch goes on and any other is whole.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let shuffled = Dataset::range(0..100).shuffle(100, 7);
    /// assert_eq!(shuffled.epoch(0).to_vec().await?, shuffled.clone().to_vec().await?);
    /// assert_ne!(shuffled.epoch(0).to_vec().await?, shuffled.epoch(1).to_vec().await?);
    /// # Ok(()) });
    /// ```
    #[doc(alias = "reshuffle_each_iteration")]
    pub fn epoch(&self, epoch: u64) -> Self {
        let place = Place { epoch, pinned: self.place.pinned.or(Some(epoch)), ..self.place };
        match epoch == self.place.epoch {
            true => self.at(place, self.saved()),
            false => self.at(Place { position: 0, ..place }, None),
        }
    }

    /// How many elements a whole pass has when nothing fails, as far as is known without any I/O.
    ///
    /// ```
    /// # use tensorfeed::{Cardinality, prelude::*};
    /// assert_eq!(Dataset::range(0..10).batch(4).cardinality(), Cardinality::Exact(3));
    /// assert_eq!(Dataset::range(0..10).repeat_forever().cardinality(), Cardinality::Infinite);
    /// assert_eq!(Dataset::range(0..10).filter(|x| x % 2 == 0).cardinality(), Cardinality::Unknown);
    /// ```
    #[doc(alias = "len")]
    pub fn cardinality(&self) -> Cardinality {
        self.plan.node.cardinality()
    }

    /// As [`cardinality`](Self::cardinality), after listing files and reading their indexes.
    ///
    /// An `interleave` or a `flat_map` over shards that have a manifest is counted too. For that,
    /// its closure and the stages before it run once more for each file.
    ///
    /// # Errors
    /// If the files cannot be listed or an index cannot be read.
    pub async fn load_cardinality(&self) -> Result<Cardinality> {
        self.plan.node.load().await??;
        self.plan.node.load_inner_counts().await;
        Ok(self.cardinality())
    }

    pub(crate) fn from_plan(plan: Plan<T>) -> Self {
        Self {
            plan: plan.within_depth(),
            place: Place::default(),
            meter: OnceLock::new(),
            pipeline: OnceLock::new(),
            log: None,
            running: Mutex::new(None),
            opened_in: None,
            saves_from: u64::MAX,
            ended: false,
        }
    }

    /// Adds stages.
    pub(crate) fn then<U: Send + 'static>(
        self,
        stages: impl FnOnce(Plan<T>) -> Plan<U>,
    ) -> Dataset<U> {
        let epoch = self.place.outer_epoch();
        let mut dataset = Dataset::from_plan(stages(self.into_plan(epoch)));
        dataset.place.epoch = epoch;
        dataset
    }

    /// The plan that gives this dataset's elements when it is opened in `epoch`.
    pub(crate) fn into_plan(self, epoch: u64) -> Plan<T> {
        let (place, saved) = (self.place, self.saved());
        // A dataset that was resumed in another epoch stays in it.
        let foreign = (place.epoch != 0 && place.epoch != epoch).then_some(place.epoch);
        let pinned = place.pinned.or(foreign);
        let plan = match pinned {
            Some(epoch) => self.plan.pinned(epoch),
            None => self.plan,
        };
        let Some(saved) = saved else { return plan };
        let running = self.running.into_inner().unwrap_or_else(PoisonError::into_inner);
        let input = running.and_then(|running| running.into_input());
        let live = input.zip(self.log.and_then(Result::ok)).zip(self.meter.into_inner());
        let begun = Begun {
            epoch: if pinned.is_some() { epoch } else { place.epoch },
            position: place.position,
            saved,
        };
        continued(plan, begun, live.map(|((input, log), meter)| (input, log, meter)))
    }

    /// The epoch in which `then` will open this dataset, for the other inputs of the new stage.
    pub(crate) fn outer_epoch(&self) -> u64 {
        self.place.outer_epoch()
    }

    /// What is needed to go on from here, or `None` if the pass has not begun.
    fn saved(&self) -> Option<Result<Saved>> {
        (self.log.is_some()).then(|| self.save(self.place.position))
    }

    /// `position` is the present one, the one before, or any since `saves_from`.
    pub(crate) fn save(&self, position: u64) -> Result<Saved> {
        self.opened_in.as_ref().map_or(Ok(()), Process::check)?;
        if self.plan.node.one_pass {
            return Err(Error::checkpoint(
                "this dataset reads a stream that has only one pass, so a position in it cannot be \
                 found again: make the stream in `Dataset::from_fn`",
            ));
        }
        if let Some(stage) = self.plan.node.unordered {
            return Err(ResumeLog::unordered(stage));
        }
        match &self.log {
            Some(log) => log.as_ref().map_err(Error::clone)?.save(position),
            None => seed_log(&self.plan.node, self.place.data_epoch())?.save(0),
        }
    }

    /// The same plan and counters, at another place.
    pub(crate) fn at(&self, place: Place, saved: Option<Result<Saved>>) -> Self {
        Self {
            place,
            meter: OnceLock::from(self.meter().clone()),
            pipeline: OnceLock::from(self.pipeline().clone()),
            log: saved.map(|saved| Ok(ResumeLog::restore(&saved?))),
            ..Self::from_plan(self.plan.clone())
        }
    }

    /// A copy at `position`, which is the present one or the one before.
    pub(crate) fn rewound(&self, position: u64) -> Self {
        let saved = self.log.is_some().then(|| self.save(position));
        self.at(Place { position, ..self.place }, saved)
    }

    /// The same dataset, whose later passes and stages run within `resources`.
    pub(crate) fn within(mut self, resources: &Resources) -> Self {
        Arc::make_mut(&mut self.plan.node).resources = Some(resources.clone());
        Self { pipeline: OnceLock::new(), ..self }
    }

    pub(crate) fn meter(&self) -> &Arc<Meter> {
        self.meter.get_or_init(|| self.plan.node.new_meter())
    }

    pub(crate) fn pipeline(&self) -> &Arc<Pipeline> {
        self.pipeline.get_or_init(|| Pipeline::new(self.plan.node.resources.as_ref()))
    }

    #[cold]
    fn open(&mut self) -> Result<Box<Root<T>>> {
        // A dataset upstream that cannot be saved can still be read on.
        let seed = || Ok(seed_log(&self.plan.node, self.place.data_epoch()).unwrap_or_default());
        let log = self.log.get_or_insert_with(seed).clone()?;
        self.opened_in = Some(Process::default());
        let exec = Executor::new(self.pipeline().clone(), self.meter().clone());
        let mut stage = StageContext::root(self.plan.node.clone(), log, exec);
        (stage.epoch, stage.lane) = (self.place.data_epoch(), self.place.lane);
        Ok(Box::new(Root::open(&stage, &self.plan, self.place.position)))
    }

    fn running(&mut self) -> &mut Option<Box<Root<T>>> {
        self.running.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns false at the end.
    fn poll_more(&mut self, cx: &mut Context<'_>) -> Poll<Result<bool>> {
        // A panic drops the stages, so a caller that catches it cannot poll them half updated.
        let mut running = match self.running().take() {
            Some(running) => running,
            None => self.open()?,
        };
        let polled = running.poll_more(cx, self.saves_from);
        // After an error, a stage that is added starts from the saved position and meets it again.
        if !matches!(polled, Poll::Ready(Err(_))) {
            *self.running() = Some(running);
        }
        polled
    }
}

impl<T: Send + 'static> Stream for Dataset<T> {
    type Item = Result<T>;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<T>>> {
        let this = self.get_mut();
        loop {
            if let Some(item) = this.running().as_mut().and_then(|running| running.pop()) {
                this.place.position += 1;
                match item.map_err(replay::reveal) {
                    Err(None) => continue,
                    Err(Some(error)) => return Poll::Ready(Some(Err(error))),
                    Ok(element) => return Poll::Ready(Some(Ok(element))),
                }
            }
            let more = if this.ended { Ok(false) } else { ready!(this.poll_more(cx)) };
            if !matches!(more, Ok(true)) {
                this.ended = true;
                return Poll::Ready(more.err().map(Err));
            }
        }
    }

    /// Bounds are given only where no error can add an item or end the pass early.
    fn size_hint(&self) -> (usize, Option<usize>) {
        let node = &self.plan.node;
        let is_ordinary = |log: &Result<Arc<ResumeLog>>| {
            log.as_ref().is_ok_and(|log| !log.holds_continuation() && log.changes().is_empty())
        };
        match node.cardinality() {
            _ if self.ended => (0, Some(0)),
            Cardinality::Exact(count)
                if !node.fallible && !node.background && self.log.iter().all(is_ordinary) =>
            {
                let left = usize::try_from(count.saturating_sub(self.place.position));
                (left.unwrap_or(usize::MAX), left.ok())
            }
            _ => (0, None),
        }
    }
}

impl<T: Send + 'static> FusedStream for Dataset<T> {
    fn is_terminated(&self) -> bool {
        self.ended
    }
}

impl<T> Unpin for Dataset<T> {}

impl<T: Send + 'static> Clone for Dataset<T> {
    fn clone(&self) -> Self {
        self.rewound(self.place.position)
    }
}

/// The element's type and the chain of stages.
impl<T> fmt::Debug for Dataset<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dataset<{}> {{ {}", short_type(type_name::<T>()), self.plan.node)?;
        if let Some(epoch) = self.place.pinned {
            write!(f, " -> epoch({epoch})")?;
        }
        if self.place.position > 0 {
            write!(f, ", at element {}", self.place.position)?;
        }
        f.write_str(" }")
    }
}

/// A type's name without module paths.
fn short_type(name: &str) -> String {
    let pieces = name.split_inclusive(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
    pieces.filter_map(|piece| piece.rsplit("::").next()).collect()
}
