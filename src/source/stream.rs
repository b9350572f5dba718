use std::{
    any::Any,
    convert::Infallible,
    sync::Mutex,
    task::{Context, Poll, ready},
};

use futures::{Stream, StreamExt};

use crate::{
    BoxError, Dataset, Error, Result,
    engine::{Flow, Items, Node, Opened, Plan, Role, StageContext, lock},
};

/// What a generator is told about the pass that it is to make.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    epoch: u64,
}

impl Pass {
    /// The epoch. Nested ones get numbers of their own: `ds.repeat(2).epoch(1)` has 2 and 3.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }
}

impl<T: Send + 'static> Dataset<T> {
    /// A generator: `make` is called for each pass. A resume calls it again and discards what had
    /// been read, so it must give the same elements for the same epoch.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let epochs = Dataset::from_fn(|pass| futures::stream::iter([pass.epoch(); 2]));
    /// assert_eq!(epochs.repeat(2).to_vec().await?, [0, 0, 1, 1]);
    /// # Ok(()) });
    /// ```
    #[doc(alias = "from_generator")]
    pub fn from_fn<S>(make: impl Fn(Pass) -> S + Send + Sync + 'static) -> Self
    where
        S: Stream<Item = T> + Send + 'static,
    {
        Self::try_from_fn(move |pass| make(pass).map(Ok::<T, Infallible>))
    }

    /// As [`from_fn`](Self::from_fn), for a stream that can fail. An error is a bad element, unless
    /// it is an [`Error`] of another kind.
    pub fn try_from_fn<S, E>(make: impl Fn(Pass) -> S + Send + Sync + 'static) -> Self
    where
        S: Stream<Item = Result<T, E>> + Send + 'static,
        E: Into<BoxError>,
    {
        Self::from_plan(streams(Node::new("from_fn", &[]), move |stage| {
            Ok(make(Pass { epoch: stage.epoch }))
        }))
    }

    /// A stream of plain values, for one pass. A stream of `Result`s needs no such call, because
    /// it has every method of [`DatasetExt`](crate::DatasetExt).
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let (sender, receiver) = futures::channel::mpsc::unbounded();
    /// sender.unbounded_send(1)?;
    /// drop(sender);
    /// assert_eq!(Dataset::from_stream(receiver).to_vec().await?, [1]);
    /// # Ok(()) });
    /// ```
    pub fn from_stream(stream: impl Stream<Item = T> + Send + 'static) -> Self {
        one_pass(stream.map(Ok::<T, Infallible>))
    }
}

/// A dataset as it is, or any other stream for one pass.
pub(crate) fn one_pass<T, E, S>(stream: S) -> Dataset<T>
where
    T: Send + 'static,
    E: Into<BoxError>,
    S: Stream<Item = Result<T, E>> + Send + 'static,
{
    let mut stream = Some(stream);
    let any: &mut dyn Any = &mut stream;
    if let Some(dataset) = any.downcast_mut().and_then(Option::<Dataset<T>>::take) {
        return dataset;
    }
    let stream = Mutex::new(stream);
    let mut node = Node::new("from_stream", &[]);
    node.one_pass = true;
    Dataset::from_plan(streams(node, move |_| {
        lock(&stream).take().ok_or_else(|| {
            Error::invalid(
                "this stream has only one pass, and a clone, an epoch or `repeat` has taken it: make \
                 the stream in `Dataset::from_fn`, or put `cache()` after it",
            )
        })
    }))
}

fn streams<T, E, S>(
    node: Node,
    open: impl Fn(&StageContext) -> Result<S> + Send + Sync + 'static,
) -> Plan<T>
where
    T: Send + 'static,
    E: Into<BoxError>,
    S: Stream<Item = Result<T, E>> + Send + 'static,
{
    // A user's stream waits as a reader does, but makes progress only while it is polled.
    let mut node = node.role(Role::Reader);
    (node.external, node.background) = (true, false);
    Plan::new(node.fallible_if(true), move |stage, _| {
        let (mut stream, exec) = (Box::pin(open(stage)?), stage.exec.clone());
        Ok(Opened::at(0, move |cx: &mut Context<'_>, out: &mut Items<T>, max| {
            exec.enter(|| {
                for _ in 0..max {
                    match ready!(stream.as_mut().poll_next(cx)) {
                        Some(Ok(item)) => out.push(Ok(item)),
                        // The error may be one that ends the pass, so nothing is taken after it.
                        Some(Err(error)) => {
                            out.push(Err(Error::from_user(error)));
                            break;
                        }
                        None => return Poll::Ready(Ok(Flow::End)),
                    }
                }
                Poll::Ready(Ok(Flow::More))
            })
        }))
    })
}
