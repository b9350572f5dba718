use std::sync::Arc;

use crate::{
    Dataset, Error, Result,
    engine::{Items, Machine, Node, Restart, Words, machine},
};

impl<T: Send + 'static> Dataset<T> {
    /// The items before the first element for which `keep` is false.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::counter(0, 1).take_while(|&x| x < 3).to_vec().await?, [0, 1, 2]);
    /// # Ok(()) });
    /// ```
    pub fn take_while(self, keep: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        let keep = Arc::new(keep);
        self.then(|input| {
            let node = Node::new("take_while", &[&input.node]).uncounted();
            machine(node, input, move |_, _| TakeWhile { keep: keep.clone(), ended: false })
        })
    }
}

struct TakeWhile<F> {
    keep: Arc<F>,
    ended: bool,
}

impl<T: Send + 'static, F: Fn(&T) -> bool + Send + Sync + 'static> Machine<T> for TakeWhile<F> {
    type Out = T;

    fn demand(&self, wanted: usize) -> usize {
        if self.ended { 0 } else { wanted }
    }

    fn accept(&mut self, _: u64, element: T, out: &mut Items<T>) {
        self.ended = self.ended || !(self.keep)(&element);
        if !self.ended {
            out.push(Ok(element));
        }
    }

    fn reject(&mut self, _: u64, error: Error, out: &mut Items<T>) -> Result<()> {
        out.extend((!self.ended).then_some(Err(error)));
        Ok(())
    }

    fn restart(&self, read: u64) -> Option<Restart<impl Words>> {
        (!self.ended).then_some(Restart { from: read, state: () })
    }
}
