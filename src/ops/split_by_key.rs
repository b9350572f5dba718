use std::sync::Arc;

use serde::Serialize;

use super::{filter::Filter, fixed_input::fix_input};
use crate::{
    Dataset, Error,
    engine::{machine, random},
};

impl<T: Send + 'static> Dataset<T> {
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
                machine(node(&input.node).fallible_if(true), input, move |stage, _| {
                    fix_input(stage);
                    let is_first = is_first.clone();
                    let apply = move |element| match is_first(&element) {
                        Ok(side) if side != first => None,
                        side => Some(side.map(|_| element)),
                    };
                    Filter(apply)
                })
            })
        })
    }
}
