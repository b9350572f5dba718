//! `choose_from_datasets` and `sample_from_datasets`: each item comes from the dataset that is picked.

mod picker;
mod run;

use std::sync::Arc;

pub(crate) use self::run::MIX_HAS_ENDED;
use self::{
    picker::{Picker, Weighting},
    run::{Size, mix},
};
use super::chain::sum;
use crate::{
    Cardinality, Dataset,
    engine::{Cursor, Node, Variable, places_by_key},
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
        mix(node, inputs, stop_on_empty, None, move |stage, _, progress| {
            Ok(Picker::Given(Cursor::new(stage.open(key as u64, key, &indexes, progress.picks))))
        })
    }

    /// Takes each item from a dataset that is drawn at random by its weight. Each epoch draws afresh.
    ///
    /// The weights need not add up to 1, and a dataset whose weight is 0 is not read. They are shares
    /// of the elements: for shares of the tokens, use
    /// [`sample_from_datasets_by_size`](Self::sample_from_datasets_by_size).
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
        Self::sample(weighted, sampling.into(), None)
    }

    /// As [`sample_from_datasets`](Self::sample_from_datasets), with weights that are shares of the
    /// total `size`, such as the number of tokens, and not of the number of elements.
    ///
    /// A dataset is left out of the draws while it is ahead of its share by more than the mean size of
    /// the latest elements. So none is ever ahead by more than that and one of its own. An error or an
    /// element of size 0 counts as 1. When one dataset ends, the rest divide its share, and new weights
    /// at a resume count from even.
    ///
    /// # Panics
    /// If a weight is negative or not finite, or none is above 0.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let [chat, books] = [vec![1; 10], vec![2; 500]].map(|text| Dataset::once(text).repeat_forever());
    /// let mixed = Dataset::sample_from_datasets_by_size([(chat, 0.7), (books, 0.3)], 7, Vec::len);
    /// let from_books = mixed.unbatch().take(100_000).filter(|&token| token == 2).to_vec().await?;
    /// assert!((29_000..31_000).contains(&from_books.len()));
    /// # Ok(()) });
    /// ```
    #[doc(alias = "blend", alias = "mix_by_tokens")]
    #[track_caller]
    pub fn sample_from_datasets_by_size(
        weighted: impl IntoIterator<Item = (Self, f64)>,
        sampling: impl Into<Sampling>,
        size: impl Fn(&T) -> usize + Send + Sync + 'static,
    ) -> Self {
        Self::sample(weighted, sampling.into(), Some(Arc::new(size)))
    }

    #[track_caller]
    fn sample(
        weighted: impl IntoIterator<Item = (Self, f64)>,
        Sampling { seed, stop_on_empty }: Sampling,
        size: Option<Size<T>>,
    ) -> Self {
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
        let unit = if size.is_some() { ", by_size" } else { "" };
        let node = (retired.iter().fold(node, |node, input| node.with_retired(&input.node)))
            .varying(Variable::Weights(weights.clone().into()))
            .params(format!(
                "[{}], seed={seed}, stop_on_empty={stop_on_empty}{unit}",
                listed.join(", ")
            ))
            .count(move |inputs| match inputs.iter().all(|&n| n == Cardinality::Infinite) {
                false if stop_on_empty => Cardinality::Unknown,
                _ => sum(inputs),
            })
            .random();
        mix(node, inputs, stop_on_empty, size, move |stage, made, progress| {
            let weightings = Weighting::all_from(made, &progress.balance, stage, &weights)?;
            Ok(Picker::Drawn(stage.draws(seed), weightings))
        })
    }
}
