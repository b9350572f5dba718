use std::sync::Arc;

use crate::{
    BoxError, Dataset, Error, Result,
    engine::{Identity, Node, each},
};

/// The advice for a stage that runs a user's closure on the polling task.
pub(super) const MOVE_TO_WORKERS: &str = "it runs on one task: move its work into `par_map`";

impl<T: Send + 'static> Dataset<T> {
    /// Changes each element on the polling task. For work of more than a few microseconds, use
    /// [`par_map`](crate::DatasetExt::par_map). Errors pass through.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(0..3).map(|x| x * 2).to_vec().await?, [0, 2, 4]);
    /// # Ok(()) });
    /// ```
    pub fn map<U: Send + 'static>(self, f: impl Fn(T) -> U + Send + Sync + 'static) -> Dataset<U> {
        self.convert("map", Identity::Map, false, move |_, element| Ok(f(element)))
    }

    /// Shows each element to `f` as it passes. A resume may show some again.
    pub fn inspect(self, f: impl Fn(&T) + Send + Sync + 'static) -> Self {
        self.convert("inspect", Identity::Unseen, false, move |_, element| {
            f(&element);
            Ok(element)
        })
    }

    /// Pairs each element with its position in the pass. An error uses up a position too.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::from_items(['a', 'b']).enumerate().to_vec().await?, [(0, 'a'), (1, 'b')]);
    /// # Ok(()) });
    /// ```
    pub fn enumerate(self) -> Dataset<(usize, T)> {
        self.convert("enumerate", Identity::Own, false, |position, element| {
            Ok((position as usize, element))
        })
    }

    fn convert<U: Send + 'static>(
        self,
        name: &'static str,
        identity: Identity,
        fallible: bool,
        f: impl Fn(u64, T) -> Result<U> + Send + Sync + 'static,
    ) -> Dataset<U> {
        let f = Arc::new(f);
        self.then(|input| {
            let node = Node::new(name, &[&input.node]).seen_as(identity);
            let node = node.fallible_if(fallible).advice(MOVE_TO_WORKERS);
            let node = if identity == Identity::Unseen { node.keeping_rows() } else { node };
            each(node, input, move |_| {
                let f = f.clone();
                move |position, element| f(position, element)
            })
        })
    }
}

pub(crate) fn try_map<T: Send + 'static, U: Send + 'static, E: Into<BoxError>>(
    input: Dataset<T>,
    f: impl Fn(T) -> Result<U, E> + Send + Sync + 'static,
) -> Dataset<U> {
    input.convert("try_map", Identity::Map, true, move |_, element| {
        f(element).map_err(Error::from_user)
    })
}
