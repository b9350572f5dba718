use std::sync::Arc;

use super::map::MOVE_TO_WORKERS;
use crate::{
    Dataset, Result,
    engine::{Items, Machine, Node, machine},
};

impl<T: Send + 'static> Dataset<T> {
    /// Keeps the elements for which `keep` is true. Errors pass through.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(0..5).filter(|x| x % 2 == 0).to_vec().await?, [0, 2, 4]);
    /// # Ok(()) });
    /// ```
    pub fn filter(self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        self.sift("filter", move |element| keep(&element).then_some(element))
    }

    /// Changes each element, and drops it if `f` returns `None`. Errors pass through.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let numbers = Dataset::from_items(["1", "x", "3"]).filter_map(|s| s.parse::<u8>().ok());
    /// assert_eq!(numbers.to_vec().await?, [1, 3]);
    /// # Ok(()) });
    /// ```
    pub fn filter_map<U: Send + 'static>(
        self,
        f: impl Fn(T) -> Option<U> + Send + Sync + 'static,
    ) -> Dataset<U> {
        self.sift("filter_map", f)
    }

    fn sift<U: Send + 'static>(
        self,
        name: &'static str,
        f: impl Fn(T) -> Option<U> + Send + Sync + 'static,
    ) -> Dataset<U> {
        let f = Arc::new(f);
        self.then(|input| {
            let node = Node::new(name, &[&input.node]).uncounted().advice(MOVE_TO_WORKERS);
            machine(node, input, move |_, _| {
                let f = f.clone();
                Filter(move |element| f(element).map(Ok))
            })
        })
    }
}

/// Makes at most one item of each element.
pub(super) struct Filter<F>(pub(super) F);

impl<T, U: Send + 'static, F: Fn(T) -> Option<Result<U>> + Send + 'static> Machine<T>
    for Filter<F>
{
    type Out = U;

    #[inline]
    fn accept(&mut self, _: u64, element: T, out: &mut Items<U>) {
        if let Some(kept) = self.0(element) {
            out.push(kept);
        }
    }
}
