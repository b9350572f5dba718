use std::sync::Arc;

use super::{
    fixed_input::{fix_input, warn_if_random},
    reindex::Select,
};
use crate::{
    Dataset,
    engine::{Node, Reliance, machine},
};

impl<T: Send + 'static> Dataset<T> {
    /// Two datasets with no element in common, the first with about `fraction` of them.
    ///
    /// An element's side follows from `seed` and its position. The input is fixed at epoch 0, so
    /// nothing crosses over in a later epoch: shuffle after the split. Each side reads the whole
    /// input. The error of a damaged file goes to both.
    ///
    /// Positions move when data is added or mended, so split before `filter` or `ignore_errors`, or
    /// use [`split_by_key`](Self::split_by_key).
    ///
    /// # Panics
    /// If `fraction` is not between 0 and 1.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let (train, held_out) = Dataset::range(0..100).split(0.8, 7);
    /// let (train, held_out) = (train.epoch(5).to_vec().await?, held_out.to_vec().await?);
    /// assert_eq!(train.len() + held_out.len(), 100);
    /// assert!(held_out.iter().all(|x| !train.contains(x)));
    /// # Ok(()) });
    /// ```
    #[doc(alias = "train_test_split", alias = "split_dataset")]
    #[track_caller]
    pub fn split(self, fraction: f64, seed: u64) -> (Self, Self) {
        self.sides("split", fraction, seed, |side, node, first| {
            side.then(|input| {
                machine(node(&input.node).relying_on(Reliance::Order), input, move |stage, _| {
                    fix_input(stage);
                    stage.needs_order = Some("split");
                    let draws = stage.draws(seed);
                    let keep = move |position| (draws.fraction(position) < fraction) == first;
                    Select { keep, stride: 1 }
                })
            })
        })
    }

    #[track_caller]
    pub(super) fn sides(
        self,
        name: &'static str,
        fraction: f64,
        seed: u64,
        build: impl Fn(Self, &dyn Fn(&Arc<Node>) -> Node, bool) -> Self,
    ) -> (Self, Self) {
        assert!((0.0..=1.0).contains(&fraction), "the fraction {fraction} is not between 0 and 1");
        warn_if_random(name, &self.plan.node);
        let side = |dataset, first| {
            let side = if first { "first" } else { "second" };
            let params = format!("{fraction}, seed={seed}, {side}");
            let node =
                |input: &_| Node::new(name, &[input]).in_one_order().params(&params).uncounted();
            build(dataset, &node, first)
        };
        let copy = self.clone();
        (side(self, true), side(copy, false))
    }
}
