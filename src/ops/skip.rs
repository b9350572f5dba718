use super::reindex::strided;
use crate::{Dataset, engine::Node};

impl<T: Send + 'static> Dataset<T> {
    /// All but the first `n` items. A bad element counts as one, and is dropped like any other; the
    /// error of a damaged file is never dropped. A source with random access does not read them.
    ///
    /// To hold data out, use [`split`](Self::split): after a shuffle, other elements would be
    /// skipped in each epoch, and a warning says so.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::range(0..4).skip(2).to_vec().await?, [2, 3]);
    /// # Ok(()) });
    /// ```
    pub fn skip(self, n: usize) -> Self {
        let n = n as u64;
        self.then(|input| {
            // After a resume it skips ahead, and holds nothing out.
            if input.node.reshuffles && !input.node.is_continued {
                tracing::warn!(
                    "`skip` after a shuffle drops other elements in each epoch, so data held out \
                     with `take` leaks into training: use `split`"
                );
            }
            let node = Node::new("skip", &[&input.node])
                .params(n.to_string())
                .in_step()
                .count(move |inputs| inputs[0].map(|count| Some(count.saturating_sub(n))));
            strided(node, input, (n, 1), |_| ())
        })
    }
}
