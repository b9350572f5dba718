use std::sync::Arc;

use crate::{
    Dataset,
    engine::{Items, Machine, Node, Restart, Words, machine, mark_state},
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
            let new = move |progress| SkipWhile { skip: skip.clone(), progress };
            machine(node, input, move |_, mark| new(mark.state()))
        })
    }
}

mark_state! { struct Progress { begun: bool } }

struct SkipWhile<F> {
    skip: Arc<F>,
    progress: Progress,
}

impl<T: Send + 'static, F: Fn(&T) -> bool + Send + Sync + 'static> Machine<T> for SkipWhile<F> {
    type Out = T;

    fn accept(&mut self, _: u64, element: T, out: &mut Items<T>) {
        self.progress.begun = self.progress.begun || !(self.skip)(&element);
        if self.progress.begun {
            out.push(Ok(element));
        }
    }

    fn restart(&self, read: u64) -> Option<Restart<impl Words>> {
        Some(Restart { from: read, state: self.progress.clone() })
    }
}
