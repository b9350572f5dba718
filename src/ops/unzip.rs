use crate::{
    Dataset,
    engine::{Node, Reliance, each},
};

impl<A: Send + 'static, B: Send + 'static> Dataset<(A, B)> {
    /// The two halves of each pair, as datasets that stay aligned however they are read.
    ///
    /// Nothing is buffered between them: each runs the pipeline, with the same draws. So the
    /// pipeline must be ordered and repeatable, and an error appears in both.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let (small, large) = Dataset::range(0..3).map(|x| (x, x + 10)).unzip();
    /// assert_eq!(large.to_vec().await?, [10, 11, 12]);
    /// assert_eq!(small.to_vec().await?, [0, 1, 2]);
    /// # Ok(()) });
    /// ```
    pub fn unzip(self) -> (Dataset<A>, Dataset<B>) {
        let copy = self.clone();
        (self.half("first", |pair| pair.0), copy.half("second", |pair| pair.1))
    }

    fn half<U: Send + 'static>(self, side: &str, pick: fn((A, B)) -> U) -> Dataset<U> {
        self.then(|input| {
            let node = Node::new("unzip", &[&input.node]).params(side);
            each(node.relying_on(Reliance::Order), input, move |stage| {
                stage.needs_order = Some("unzip");
                move |_, pair| Ok(pick(pair))
            })
        })
    }
}
