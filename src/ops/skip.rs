use super::{remap::Remap, select::Select};
use crate::{
    Dataset,
    engine::{Node, machine},
};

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
            if reshuffles(&input.node) {
                tracing::warn!(
                    "`skip` after a shuffle drops other elements in each epoch, so data held out \
                     with `take` leaks into training: use `split`"
                );
            }
            let node = Node::new("skip", &[&input.node])
                .params(n.to_string())
                .count(move |inputs| inputs[0].map(|count| Some(count.saturating_sub(n))));
            match Remap::new(&input, move |_, _| move |row| row + n) {
                Some(access) => access.plan(node),
                None => machine(node, input, move |_, _| {
                    Ok(Select { keep: move |index| index >= n, stride: 1 })
                }),
            }
        })
    }
}

fn reshuffles(node: &Node) -> bool {
    let is_fixed = node.pinned.is_some() || node.name == "split" || node.name.starts_with("cache");
    !is_fixed && (node.name.ends_with("shuffle") || node.inputs.iter().any(|node| reshuffles(node)))
}
