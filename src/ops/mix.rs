//! `choose_from_datasets` and `sample_from_datasets`: each item comes from the dataset that is picked.

use std::task::{Context, Poll, ready};

use super::chain::sum;
use crate::{
    Cardinality, Dataset, Error, Result,
    engine::{
        Cursor, Flow, InputSpan, Items, Mark, Marker, Node, Opened, Plan, Polled, Run,
        StageContext, mark_state, random::Draws,
    },
};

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
        mix(node, inputs, stop_on_empty, move |stage, picks| {
            Picker::Given(Cursor::new(stage.open(key as u64, key, &indexes, picks)))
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
        let (inputs, weights): (Vec<_>, Vec<_>) = (datasets.into_iter().zip(weights))
            .filter(|(_, weight)| *weight > 0.0)
            .map(|(dataset, weight)| (dataset.into_plan(0), weight))
            .unzip();
        let nodes: Vec<_> = inputs.iter().map(|input| &input.node).collect();
        let listed: Vec<_> = weights.iter().map(f64::to_string).collect();
        let node = Node::new("sample_from_datasets", &nodes)
            .params(format!("[{}], seed={seed}, stop_on_empty={stop_on_empty}", listed.join(", ")))
            .count(move |inputs| match inputs.iter().all(|&n| n == Cardinality::Infinite) {
                false if stop_on_empty => Cardinality::Unknown,
                _ => sum(inputs),
            })
            .random();
        mix(node, inputs, stop_on_empty, move |stage, _| {
            Picker::Drawn(stage.draws(seed), weights.clone())
        })
    }
}

enum Picker {
    Given(Cursor<usize>),
    Drawn(Draws, Vec<f64>),
}

/// `picker` is told how many picks have been used.
fn mix<T: Send + 'static>(
    node: Node,
    inputs: Vec<Plan<T>>,
    stop_on_empty: bool,
    picker: impl Fn(&StageContext, u64) -> Picker + Send + Sync + 'static,
) -> Dataset<T> {
    Dataset::from_plan(Plan::new(node, move |stage, start| {
        let (marker, mark) = stage.marker(start);
        // One input's end says little about that of the mix.
        let stage = stage.with(|stage| stage.end_signal = None);
        let open = |(key, input)| {
            let start = mark.input(key as u64).from;
            (!mark.has_finished(key as u64))
                .then(|| Cursor::new(stage.open(key as u64, key, input, start)))
        };
        let Progress { picks } = mark.state();
        let mix = Mix {
            inputs: inputs.iter().enumerate().map(open).collect(),
            picker: picker(&stage, picks),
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
    /// `None` once an input has been picked after its end.
    inputs: Vec<Option<Cursor<T>>>,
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
            let _ = input.as_mut().filter(|_| is_background).map(|input| input.poll_ready(cx, 1));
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
                None => return Poll::Ready(Ok(Flow::End)),
                Some(Err(error)) => Some(Err(error)),
                Some(Ok(picked)) => {
                    self.picked = Some(picked);
                    let item = match &mut self.inputs[picked] {
                        Some(input) => ready!(input.poll_next(cx, share))?,
                        None => None,
                    };
                    if item.is_none() {
                        self.inputs[picked] = None;
                    }
                    item
                }
            };
            if item.is_none() && self.stop_on_empty {
                return Poll::Ready(Ok(Flow::End));
            }
            (self.picks, self.picked) = (self.picks + 1, None);
            self.made += u64::from(item.is_some());
            out.extend(item);
        }
        Poll::Ready(Ok(Flow::More))
    }
}

impl<T> Mix<T> {
    fn poll_pick(&mut self, cx: &mut Context<'_>) -> Poll<Result<Option<Result<usize>>>> {
        let Some(last) = self.inputs.iter().rposition(Option::is_some) else {
            return Poll::Ready(Ok(None));
        };
        let count = self.inputs.len();
        Poll::Ready(match &mut self.picker {
            Picker::Drawn(draws, weights) => {
                let live = (0..=last).filter(|&index| self.inputs[index].is_some());
                let total: f64 = live.clone().map(|index| weights[index]).sum();
                let mut left = draws.fraction(self.picks) * total;
                let picked = { live }.find(|&index| {
                    left -= weights[index];
                    left < 0.0
                });
                Ok(Some(Ok(picked.unwrap_or(last))))
            }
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
        let open = (0..).zip(&self.inputs);
        let held =
            open.filter_map(|(key, input)| Some(InputSpan::at(key, input.as_ref()?.position())));
        let inputs = held.chain([InputSpan::at(count, self.picks)]).collect();
        Mark::new(self.made, inputs, count + 1, &Progress { picks: self.picks })
    }
}
