//! `choose_from_datasets` and `sample_from_datasets`: each item comes from the dataset that is picked.

use std::task::{Context, Poll, ready};

use super::chain::sum;
use crate::{
    Cardinality, Dataset, Error, Result,
    engine::{
        Cursor, Flow, InputSpan, Items, Mark, Marker, Node, Opened, Plan, Polled, Run, Setting,
        StageContext, Variable, keys_by_place, mark_state, places_by_key, random::Draws,
    },
};

pub(crate) const MIX_HAS_ENDED: &str = "this pass over a mix had been read to its end, so its new weights and corpora count from the next";

/// How [`Dataset::choose_from_datasets`] picks. A dataset of indexes converts to this.
#[derive(Clone, Debug)]
#[must_use]
pub struct Choices {
    indexes: Dataset<usize>,
    stop_on_empty: bool,
}

impl Choices {
    /// Takes from the dataset that each index names.
    pub fn new(indexes: Dataset<usize>) -> Self {
        Self { indexes, stop_on_empty: true }
    }

    /// Whether choosing a dataset that has ended ends the mix, which is the default. Otherwise
    /// that choice yields nothing.
    pub fn stop_on_empty(self, stop_on_empty: bool) -> Self {
        Self { stop_on_empty, ..self }
    }
}

impl From<Dataset<usize>> for Choices {
    fn from(indexes: Dataset<usize>) -> Self {
        Self::new(indexes)
    }
}

/// How [`Dataset::sample_from_datasets`] picks. A number converts to a seed.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Sampling {
    seed: u64,
    stop_on_empty: bool,
}

impl Sampling {
    /// Draws with `seed`.
    pub fn new(seed: u64) -> Self {
        Self { seed, stop_on_empty: false }
    }

    /// Whether drawing a dataset that has ended ends the mix, so that the proportions always hold.
    /// By default the others go on.
    pub fn stop_on_empty(self, stop_on_empty: bool) -> Self {
        Self { stop_on_empty, ..self }
    }
}

impl From<u64> for Sampling {
    fn from(seed: u64) -> Self {
        Self::new(seed)
    }
}

impl<T: Send + 'static> Dataset<T> {
    /// For each index in `choices`, the next item of that dataset. An index that names none ends
    /// the pass with an error.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let datasets = [Dataset::range(0..9), Dataset::range(10..19)];
    /// let mixed = Dataset::choose_from_datasets(datasets, Dataset::from_items([1, 0, 1]));
    /// assert_eq!(mixed.to_vec().await?, [10, 0, 11]);
    /// # Ok(()) });
    /// ```
    pub fn choose_from_datasets(
        datasets: impl IntoIterator<Item = Self>,
        choices: impl Into<Choices>,
    ) -> Self {
        let Choices { indexes, stop_on_empty } = choices.into();
        let inputs: Vec<_> = datasets.into_iter().map(|dataset| dataset.into_plan(0)).collect();
        let indexes = indexes.into_plan(0);
        let nodes: Vec<_> = inputs.iter().map(|input| &input.node).chain([&indexes.node]).collect();
        let node = Node::new("choose_from_datasets", &nodes)
            .params(format!("stop_on_empty={stop_on_empty}"))
            .count(|_| Cardinality::Unknown)
            .fallible_if(true);
        let key = inputs.len();
        mix(node, inputs, stop_on_empty, move |stage, _, picks| {
            Ok(Picker::Given(Cursor::new(stage.open(key as u64, key, &indexes, picks))))
        })
    }

    /// Takes each item from a dataset that is drawn at random by its weight. Each epoch draws afresh.
    ///
    /// The weights need not add up to 1, and a dataset whose weight is 0 is not read.
    ///
    /// # Panics
    /// If a weight is negative or not finite, or none is above 0.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let [web, books] = ["web", "books"].map(|name| Dataset::once(name).repeat_forever());
    /// let mixed = Dataset::sample_from_datasets([(web, 0.9), (books, 0.1)], 7).take(1000);
    /// let books = mixed.filter(|&name| name == "books").to_vec().await?;
    /// assert!((70..130).contains(&books.len()));
    /// # Ok(()) });
    /// ```
    #[doc(alias = "mix", alias = "interleave_datasets")]
    #[track_caller]
    pub fn sample_from_datasets(
        weighted: impl IntoIterator<Item = (Self, f64)>,
        sampling: impl Into<Sampling>,
    ) -> Self {
        let Sampling { seed, stop_on_empty } = sampling.into();
        let (datasets, weights): (Vec<_>, Vec<_>) = weighted.into_iter().unzip();
        let total: f64 = weights.iter().sum();
        assert!(
            weights.iter().all(|&weight| weight >= 0.0) && total > 0.0 && total.is_finite(),
            "weights must be finite and not negative, and one must be above 0, but are {weights:?}"
        );
        let plans = Vec::from_iter(datasets.into_iter().map(|dataset| dataset.into_plan(0)));
        let inputs = Vec::from_iter(places_by_key(&weights).iter().map(|&at| plans[at].clone()));
        let listed = Vec::from_iter(weights.iter().filter(|&&w| w > 0.0).map(f64::to_string));
        let (live, retired) = inputs.split_at(listed.len());
        let node = Node::new("sample_from_datasets", &Vec::from_iter(live.iter().map(|i| &i.node)));
        let node = (retired.iter().fold(node, |node, input| node.with_retired(&input.node)))
            .varying(Variable::Weights(weights.clone().into()))
            .params(format!("[{}], seed={seed}, stop_on_empty={stop_on_empty}", listed.join(", ")))
            .count(move |inputs| match inputs.iter().all(|&n| n == Cardinality::Infinite) {
                false if stop_on_empty => Cardinality::Unknown,
                _ => sum(inputs),
            })
            .random();
        mix(node, inputs, stop_on_empty, move |stage, made, _| {
            Ok(Picker::Drawn(stage.draws(seed), Weighting::all_from(made, stage, &weights)?))
        })
    }
}

enum Picker {
    Given(Cursor<usize>),
    /// The weights that are still to be used, those in force last.
    Drawn(Draws, Vec<Weighting>),
}

impl Picker {
    fn may_pick(&self, key: usize) -> bool {
        let Self::Drawn(_, weightings) = self else { return true };
        weightings.iter().any(|weighting| weighting.weights.iter().any(|&(of, _)| of == key))
    }
}

struct Weighting {
    /// The position at which the next takes over.
    until: u64,
    /// The key of each dataset whose weight is above 0, and that weight, in the user's order.
    weights: Vec<(usize, f64)>,
}

impl Weighting {
    fn all_from(position: u64, stage: &StageContext, present: &[f64]) -> Result<Vec<Self>> {
        let earlier = stage.earlier().filter_map(|(until, setting)| match setting {
            Setting::Weights(bits) => {
                Some((until, bits.iter().map(|&w| f64::from_bits(w)).collect()))
            }
            _ => None,
        });
        let (mut all, mut from) = (Vec::new(), position);
        for (until, weights) in earlier.chain([(u64::MAX, present.to_vec())]) {
            if until <= from {
                continue;
            }
            if weights.len() != present.len() {
                return Err(Error::checkpoint(
                    "a corpus has been removed whose elements a later stage still holds: list it \
                     with a weight of 0 for longer",
                ));
            }
            let weights = keys_by_place(present).into_iter().zip(weights);
            all.insert(0, Self { until, weights: weights.filter(|&(_, w)| w > 0.0).collect() });
            from = until;
        }
        Ok(all)
    }
}

enum Source<T> {
    Open(Cursor<T>),
    /// It has no weight, and stands at this position.
    Retired(u64),
    /// It has been picked after its end.
    Ended,
}

/// `picker` is told how many items have been made, and how many picks used.
fn mix<T: Send + 'static>(
    node: Node,
    inputs: Vec<Plan<T>>,
    stop_on_empty: bool,
    picker: impl Fn(&StageContext, u64, u64) -> Result<Picker> + Send + Sync + 'static,
) -> Dataset<T> {
    Dataset::from_plan(Plan::new(node, move |stage, start| {
        let (marker, mark) = stage.marker(start);
        // One input's end says little about that of the mix.
        let stage = stage.with(|stage| stage.end_signal = None);
        let Progress { picks } = mark.state();
        let picker = picker(&stage, mark.at, picks)?;
        let open = |(key, input)| match mark.input(key as u64).from {
            _ if mark.has_finished(key as u64) => Source::Ended,
            start if picker.may_pick(key) => {
                Source::Open(Cursor::new(stage.open(key as u64, key, input, start)))
            }
            start => {
                // An input with no log would count as read to its end.
                stage.log.input(key as u64);
                Source::Retired(start)
            }
        };
        let mix = Mix {
            inputs: inputs.iter().enumerate().map(open).collect(),
            picker,
            stop_on_empty,
            picks,
            picked: None,
            unstarted: inputs.iter().map(|input| input.node.background).collect(),
            made: mark.at,
            marker,
        };
        Ok(Opened::at(mark.at, mix))
    }))
}

mark_state! { struct Progress { picks: u64 } }

struct Mix<T> {
    inputs: Vec<Source<T>>,
    picker: Picker,
    stop_on_empty: bool,
    picks: u64,
    /// A pick whose dataset was not ready. It is not yet counted.
    picked: Option<usize>,
    /// For each input, whether a first poll would start background work.
    unstarted: Vec<bool>,
    made: u64,
    marker: Marker,
}

impl<T: Send> Run<T> for Mix<T> {
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<T>, max: usize) -> Polled {
        for (input, is_background) in self.inputs.iter_mut().zip(self.unstarted.drain(..)) {
            if let (Source::Open(input), true) = (input, is_background) {
                let _ = input.poll_ready(cx, 1);
            }
        }
        if self.marker.is_due() {
            self.marker.leave(self.mark());
        }
        let share = max.min(256).div_ceil(self.inputs.len().max(1));
        for _ in 0..max.min(256) {
            let expected = self.marker.expected().map(Mark::state);
            if expected.is_some_and(|Progress { picks }| picks <= self.picks) {
                let now = self.mark();
                self.marker
                    .check("one of the datasets has another length", |mark| Some(*mark == now))?;
            }
            let picked = match self.picked {
                Some(picked) => Some(Ok(picked)),
                None => ready!(self.poll_pick(cx))?,
            };
            let item = match picked {
                None => return self.end(),
                Some(Err(error)) => Some(Err(error)),
                Some(Ok(picked)) => {
                    self.picked = Some(picked);
                    let item = match &mut self.inputs[picked] {
                        Source::Open(input) => ready!(input.poll_next(cx, share))?,
                        _ => None,
                    };
                    if item.is_none() {
                        self.inputs[picked] = Source::Ended;
                    }
                    item
                }
            };
            if item.is_none() && self.stop_on_empty {
                return self.end();
            }
            (self.picks, self.picked) = (self.picks + 1, None);
            self.made += u64::from(item.is_some());
            out.extend(item);
        }
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T> Mix<T> {
    fn end(&self) -> Polled {
        if matches!(&self.picker, Picker::Drawn(_, weightings) if weightings.len() > 1) {
            tracing::warn!("{MIX_HAS_ENDED}");
        }
        Poll::Ready(Ok(Flow::End))
    }

    /// Goes on to the next weights if they are due, and lets go of datasets that have none left.
    fn reweigh(&mut self) {
        let Picker::Drawn(_, weightings) = &mut self.picker else { return };
        if weightings.pop_if(|weighting| weighting.until <= self.made).is_some() {
            for (key, source) in self.inputs.iter_mut().enumerate() {
                if let (Source::Open(input), false) = (&source, self.picker.may_pick(key)) {
                    *source = Source::Retired(input.position());
                }
            }
        }
    }

    fn poll_pick(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Result<usize>>>> {
        self.reweigh();
        let (count, is_open) = (self.inputs.len(), |input: &_| matches!(input, Source::Open(_)));
        Poll::Ready(match &mut self.picker {
            Picker::Drawn(draws, weightings) => {
                let weights = weightings.last().map_or(&[][..], |last| &last.weights);
                let mut live = weights.iter().filter(|(key, _)| is_open(&self.inputs[*key]));
                let total: f64 = live.clone().map(|(_, weight)| weight).sum();
                let mut left = draws.fraction(self.picks) * total;
                let picked = live.clone().find(|(_, weight)| {
                    left -= weight;
                    left < 0.0
                });
                Ok(picked.or_else(|| live.next_back()).map(|(key, _)| Ok(*key)))
            }
            Picker::Given(_) if !self.inputs.iter().any(is_open) => Ok(None),
            Picker::Given(indexes) => match ready!(indexes.poll_next(cx, 1))? {
                Some(Ok(index)) if index >= count => Err(Error::invalid(format!(
                    "choice {} is {index}, but there are {count} datasets, counted from 0",
                    self.picks
                ))),
                Some(Err(error)) => {
                    let place = (count as u64, self.picks);
                    Ok(Some(Err(self.marker.admit(self.made, place, error)?)))
                }
                picked => Ok(picked),
            },
        })
    }

    fn mark(&self) -> Mark {
        let count = self.inputs.len() as u64;
        let held = (0..).zip(&self.inputs).filter_map(|(key, input)| match input {
            Source::Open(input) => Some(InputSpan::at(key, input.position())),
            Source::Retired(position) => Some(InputSpan::at(key, *position)),
            Source::Ended => None,
        });
        let inputs = held.chain([InputSpan::at(count, self.picks)]).collect();
        Mark::new(self.made, inputs, count + 1, &Progress { picks: self.picks })
    }
}
