use std::{
    any::Any,
    convert::Infallible,
    pin::Pin,
    sync::Mutex,
    task::{Context, Poll, ready},
};

use futures::{Stream, StreamExt, stream};

use crate::{
    BoxError, Dataset, Error, Result,
    engine::{Executor, Flow, Items, Node, Opened, Plan, Polled, Role, Run, StageContext, lock},
};

/// What a generator or a [`Stage`](crate::Stage) is told about its pass.
#[derive(Clone, Copy, Debug)]
pub struct Pass {
    epoch: u64,
}

impl Pass {
    pub(crate) fn of(stage: &StageContext) -> Self {
        Self { epoch: stage.epoch }
    }

    /// The epoch. Nested ones get numbers of their own: `ds.repeat(2).epoch(1)` has 2 and 3.
    pub fn epoch(&self) -> u64 {
        self.epoch
    }
}

/// Any stream. It is only there for its message.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a stream",
    label = "a generator must return a `futures::Stream`",
    note = "for an iterator or a collection, use `Dataset::from_iter_fn` or `try_from_iter_fn`"
)]
pub trait AnyStream: Stream {}

#[diagnostic::do_not_recommend]
impl<S: Stream> AnyStream for S {}

impl<T: Send + 'static> Dataset<T> {
    /// A generator: `make` returns a `Stream` for each pass. A resume calls it again and discards what had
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
        S: AnyStream<Item = T> + Send + 'static,
    {
        Self::try_from_fn(move |pass| make(pass).map(Ok::<T, Infallible>))
    }

    /// As [`from_fn`](Self::from_fn), for a stream that can fail. An error is a bad element, unless
    /// it is an [`Error`] of another kind.
    pub fn try_from_fn<S, E>(make: impl Fn(Pass) -> S + Send + Sync + 'static) -> Self
    where
        S: AnyStream<Item = Result<T, E>> + Send + 'static,
        E: Into<BoxError>,
    {
        Self::from_plan(streams(Node::new("from_fn", &[]), move |stage| Ok(make(Pass::of(stage)))))
    }

    /// As [`from_fn`](Self::from_fn), for an iterator. It is read on the polling task, so it should
    /// not block: fetch with [`from_pages`](Self::from_pages), and compute in `par_map`.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let counts = Dataset::from_iter_fn(|pass| 0..=pass.epoch());
    /// assert_eq!(counts.repeat(3).to_vec().await?, [0, 0, 1, 0, 1, 2]);
    /// # Ok(()) });
    /// ```
    #[doc(alias = "from_generator", alias = "from_iter")]
    pub fn from_iter_fn<I>(make: impl Fn(Pass) -> I + Send + Sync + 'static) -> Self
    where
        I: IntoIterator<Item = T, IntoIter: Send + 'static>,
    {
        Self::from_fn(move |pass| stream::iter(make(pass)))
    }

    /// As [`from_iter_fn`](Self::from_iter_fn), with errors as in [`try_from_fn`](Self::try_from_fn).
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let numbers = Dataset::try_from_iter_fn(|_| "1 x 3".split(' ').map(str::parse::<u8>));
    /// assert_eq!(numbers.ignore_errors().to_vec().await?, [1, 3]);
    /// # Ok(()) });
    /// ```
    pub fn try_from_iter_fn<I, E>(make: impl Fn(Pass) -> I + Send + Sync + 'static) -> Self
    where
        I: IntoIterator<Item = Result<T, E>, IntoIter: Send + 'static>,
        E: Into<BoxError>,
    {
        Self::try_from_fn(move |pass| stream::iter(make(pass)))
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
        Ok(Opened::at(0, UserStream::new(stage, open(stage)?)))
    })
}

/// A running stage that yields the items of a user's stream.
pub(crate) struct UserStream<S> {
    stream: Pin<Box<S>>,
    exec: Executor,
}

impl<S> UserStream<S> {
    pub(crate) fn new(stage: &StageContext, stream: S) -> Self {
        Self { stream: Box::pin(stream), exec: stage.exec.clone() }
    }
}

impl<T, E: Into<BoxError>, S: Stream<Item = Result<T, E>> + Send> Run<T> for UserStream<S> {
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<T>, max: usize) -> Polled {
        self.exec.enter(|| {
            for _ in 0..max {
                match ready!(self.stream.as_mut().poll_next(cx)) {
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
    }
}
