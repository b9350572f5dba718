use std::sync::Arc;

use crate::{
    Dataset,
    engine::{Items, Machine, Node, Restart, machine},
};

impl<T: Send + 'static> Dataset<T> {
    /// The elements from the first for which `skip` is false. Every error passes through.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// assert_eq!(Dataset::from_items([0, 0, 1, 0]).skip_while(|&x| x == 0).to_vec().await?, [1, 0]);
    /// # Ok(()) });
    /// ```
    pub fn skip_while(self, skip: impl Fn(&T) -> bool + Send + Sync + 'static) -> Self {
        let skip = Arc::new(skip);
        self.then(|input| {
            let node = Node::new("skip_while", &[&input.node]).uncounted();
            machine(node, input, move |_, mark| {
                Ok(SkipWhile { skip: skip.clone(), begun: mark.word(0) == 1 })
            })
        })
    }
}

struct SkipWhile<F> {
    skip: Arc<F>,
    begun: bool,
}

impl<T: Send + 'static, F: Fn(&T) -> bool + Send + Sync + 'static> Machine<T> for SkipWhile<F> {
    type Out = T;

    fn demand(&self, wanted: usize) -> usize {
        wanted
    }

    fn accept(&mut self, _: u64, element: T, out: &mut Items<T>) {
        self.begun = self.begun || !(self.skip)(&element);
        if self.begun {
            out.push(Ok(element));
        }
    }

    fn restart(&self, read: u64) -> Option<Restart> {
        Some(Restart { from: read, state: vec![self.begun.into()] })
    }
}
