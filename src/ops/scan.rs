use std::sync::Arc;

use super::filter::Filter;
use crate::{
    Dataset,
    engine::{Node, machine},
};

impl<T: Send + 'static> Dataset<T> {
    /// Changes each element with a state that starts each pass as `initial`. Errors pass through.
    ///
    /// As in tf.data, every element gives one result: follow it with
    /// [`take_while`](Self::take_while) to end early. A checkpoint does not hold the state, so a
    /// resume reads the pass again from its start.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let sums = Dataset::range(1..5).scan(0, |sum, x| {
    ///     *sum += x;
    ///     *sum
    /// });
    /// assert_eq!(sums.to_vec().await?, [1, 3, 6, 10]);
    /// # Ok(()) });
    /// ```
    pub fn scan<S: Clone + Send + Sync + 'static, U: Send + 'static>(
        self,
        initial: S,
        f: impl Fn(&mut S, T) -> U + Send + Sync + 'static,
    ) -> Dataset<U> {
        let f = Arc::new(f);
        self.then(|input| {
            machine(Node::new("scan", &[&input.node]), input, move |_, _| {
                let (f, mut state) = (f.clone(), initial.clone());
                Filter { apply: move |element| Some(Ok(f(&mut state, element))), has_state: true }
            })
        })
    }
}
