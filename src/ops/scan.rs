use std::sync::Arc;

use super::stage::{Stage, staged};
use crate::{BoxError, Dataset, engine::Node};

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
            staged(Node::new("scan", &[&input.node]), input, move |_| {
                let (f, mut state) = (f.clone(), initial.clone());
                Replayed(move |element| Some(f(&mut state, element)))
            })
        })
    }
}

/// Makes at most one output of each element, with a state that only the whole pass can bring back.
pub(super) struct Replayed<F>(pub(super) F);

impl<T, U: Send + 'static, F: FnMut(T) -> Option<U> + Send + 'static> Stage<T> for Replayed<F> {
    type Output = U;
    type State = ();

    #[inline]
    fn push(&mut self, element: T, out: &mut Vec<U>) -> Result<(), BoxError> {
        out.extend(self.0(element));
        Ok(())
    }

    fn save(&self) -> Option<()> {
        None
    }

    fn restore(&mut self, (): ()) {}
}
