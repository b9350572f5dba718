use super::reindex::prefix;
use crate::{
    Cardinality, Dataset,
    engine::{Node, Variable},
};

impl<T: Send + 'static> Dataset<T> {
    /// The first `n` items. An error counts as one.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(0..10).take(2).to_vec().await?, [0, 1]);
    /// # Ok(()) });
    /// ```
    pub fn take(self, n: usize) -> Self {
        let n = n as u64;
        self.then(|input| {
            let node = Node::new("take", &[&input.node]).params(n.to_string());
            let node = node.varying(Variable::Count(n)).count(move |inputs| match inputs[0] {
                _ if n == 0 => Cardinality::Exact(0),
                Cardinality::Infinite => Cardinality::Exact(n),
                count => count.map(|count| Some(count.min(n))),
            });
            prefix(node, input, n)
        })
    }
}
