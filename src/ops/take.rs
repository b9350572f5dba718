use std::task::{Context as TaskContext, Poll};

use super::remap::Remap;
use crate::{
    Cardinality, Dataset,
    engine::{Flow, Items, Node, Opened, Plan},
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
            let node = node.count(move |inputs| match inputs[0] {
                _ if n == 0 => Cardinality::Exact(0),
                Cardinality::Infinite => Cardinality::Exact(n),
                count => count.map(|count| Some(count.min(n))),
            });
            let access = Remap::new(&input, |_, _| |row| row);
            let plan = Plan::new(node, move |cx, start| {
                let mut input = cx.input(&input, start);
                Ok(Opened::at(start, move |cx: &mut TaskContext<'_>, out: &mut Items<T>, max| {
                    let left = n.saturating_sub(input.position()).min(max as u64);
                    let polled = match left {
                        0 => Poll::Ready(Ok(Flow::End)),
                        left => input.poll_forward(cx, out, left as usize),
                    };
                    // Ending with the last item stops the work upstream without another poll.
                    polled.map_ok(|flow| if input.position() >= n { Flow::End } else { flow })
                }))
            });
            match access {
                Some(access) => access.extend(plan),
                None => plan,
            }
        })
    }
}
