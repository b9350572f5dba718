use std::sync::Arc;

use serde::Serialize;

use super::select::Select;
use crate::{
    Dataset, Error,
    engine::{Context, Items, Machine, Node, Restart, machine, random},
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
                let node = node(&input.node);
                let described = node.clone();
                machine(node, input, move |cx, _| {
                    fix_input(cx);
                    cx.needs_order = Some("split");
                    let draws = cx.draws(&described, seed);
                    let keep = move |position| (draws.fraction(position) < fraction) == first;
                    Ok(Select { keep, stride: 1 })
                })
            })
        })
    }

    /// As [`split`](Self::split), but the side follows from `seed` and the element's key alone.
    ///
    /// Elements with one key, such as all the rows of one patient, stay together, and keep their
    /// side when data is added or reordered. A key is anything that serde can write the same way
    /// each time: a number, a string, or a tuple of them. An error has no key, and goes to both sides.
    ///
    /// # Panics
    /// If `fraction` is not between 0 and 1.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let (train, _) = Dataset::range(0..100).split_by_key(0.5, 7, |x| x / 10);
    /// assert_eq!(train.to_vec().await?.len() % 10, 0);
    /// # Ok(()) });
    /// ```
    #[track_caller]
    pub fn split_by_key<K: Serialize>(
        self,
        fraction: f64,
        seed: u64,
        key: impl Fn(&T) -> K + Send + Sync + 'static,
    ) -> (Self, Self) {
        let is_first = Arc::new(move |element: &T| {
            let key = rmp_serde::to_vec(&key(element))
                .map_err(|e| Error::invalid("the key cannot be serialised").with_source(e))?;
            let draws = random::Draws(random::hash([seed, random::hash_bytes(&key)]));
            Ok(draws.fraction(0) < fraction)
        });
        self.sides("split_by_key", fraction, seed, |side, node, first| {
            let is_first = is_first.clone();
            side.then(|input| {
                machine(node(&input.node).fallible_if(true), input, move |cx, _| {
                    fix_input(cx);
                    Ok(ByKey { is_first: is_first.clone(), first })
                })
            })
        })
    }

    #[track_caller]
    fn sides(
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
            build(dataset, &|input| Node::new(name, &[input]).params(&params).uncounted(), first)
        };
        let copy = self.clone();
        (side(self, true), side(copy, false))
    }
}

/// Makes the input the same wherever and whenever it is read.
pub(super) fn fix_input(cx: &mut Context) {
    (cx.epoch, cx.scope, cx.lane) = (0, 0, 0);
}

pub(super) fn warn_if_random(name: &str, input: &Node) {
    if input.random_stages > 0 {
        tracing::warn!(
            "`{name}` fixes its input at epoch 0, so the random stages before it draw the same in \
             every epoch: to draw afresh, put them after it"
        );
    }
}

struct ByKey<F> {
    is_first: Arc<F>,
    first: bool,
}

impl<T, F> Machine<T> for ByKey<F>
where
    T: Send + 'static,
    F: Fn(&T) -> crate::Result<bool> + Send + Sync + 'static,
{
    type Out = T;

    fn demand(&self, wanted: usize) -> usize {
        wanted
    }

    fn accept(&mut self, _: u64, element: T, out: &mut Items<T>) {
        match (self.is_first)(&element) {
            Ok(first) if first != self.first => {}
            side => out.push(side.map(|_| element)),
        }
    }

    fn restart(&self, read: u64) -> Option<Restart> {
        Restart::from(read)
    }
}
