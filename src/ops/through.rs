//! Any stream adaptor as a stage.

use std::{
    pin::Pin,
    sync::Mutex,
    task::{Context, Poll, ready},
};

use futures::{FutureExt, Stream, channel::oneshot};
use pin_project::pin_project;

use crate::{
    BoxError, Cardinality, Dataset, Error, Result,
    engine::{
        Input, Items, Keys, Marker, Node, Opened, Plan, Polled, Run, StageContext, lock, random,
    },
    source::UserStream,
};

pub(crate) fn through<T, U, E, S>(
    input: Dataset<T>,
    adapt: impl Fn(Dataset<T>) -> S + Send + Sync + 'static,
) -> Dataset<U>
where
    T: Send + 'static,
    U: Send + 'static,
    E: Into<BoxError>,
    S: Stream<Item = Result<U, E>> + Send + 'static,
{
    input.then(|input| {
        let node = Node::new("through", &[&input.node]).uncounted().count(|_| Cardinality::Unknown);
        // What the adaptor builds on its pass draws as an inner dataset does.
        let mut node = node.fallible_if(true).keyed_by(Keys::Inner);
        node.external = true;
        Plan::new(node, move |stage, start| {
            // It never leaves a mark, so every resume starts the adaptor again.
            let (marker, (report, failure)) = (stage.marker(start).0, oneshot::channel());
            let feed = Feed { input: stage.input(&input, 0), marker, report: Some(report) };
            let stream = stage.exec.enter(|| adapt(as_dataset(stage, feed)));
            Ok(Opened::at(0, UserStream::new(stage, Adapted { stream, failure: Some(failure) })))
        })
    })
}

/// The running input, as a dataset whose further stages draw as they would outside the adaptor.
fn as_dataset<T: Send + 'static>(stage: &StageContext, feed: Feed<T>) -> Dataset<T> {
    let mut node = Node::new("pass", &[]).fallible_if(true);
    (node.random_stages, node.share) = stage.draw_key();
    (node.one_pass, node.external) = (true, true);
    if (stage.scope, stage.lane) != (0, 0) {
        node.share = random::hash([node.share, stage.scope, stage.lane]) | 1;
    }
    let feed = Mutex::new(Some(feed));
    let mut pass = Dataset::from_plan(Plan::new(node, move |inner, _| {
        // The input is already open, so it can no longer be given the order that such a stage needs.
        if let Some(stage) = inner.needs_order {
            return Err(Error::invalid(format!("put `{stage}` outside `through`")));
        }
        let advice = "the dataset that `through` hands over can be read only once: clone or \
                      repeat it outside `through`";
        Ok(Opened::at(0, lock(&feed).take().ok_or_else(|| Error::invalid(advice))?))
    }));
    pass.place.epoch = stage.epoch;
    pass
}

/// The input as the adaptor sees it. An error that ends the pass goes round the adaptor, which might
/// drop it, or take it for the end and flush what it holds.
struct Feed<T> {
    input: Input<T>,
    marker: Marker,
    report: Option<oneshot::Sender<Error>>,
}

impl<T> Feed<T> {
    fn poll_items(&mut self, cx: &mut Context<'_>, out: &mut Items<T>, max: usize) -> Polled {
        let (first, base) = (self.input.position(), out.len());
        let flow = ready!(self.input.poll_forward(cx, out, max))?;
        for (index, position) in (base..out.len()).zip(first..) {
            if let Err(error) = &out[index] {
                let admitted = self.marker.admit(0, (0, position), error.clone());
                out[index] = Err(admitted.inspect_err(|_| out.truncate(index))?);
            }
        }
        Poll::Ready(Ok(flow))
    }
}

impl<T: Send> Run<T> for Feed<T> {
    fn poll_fill(&mut self, cx: &mut Context<'_>, out: &mut Items<T>, max: usize) -> Polled {
        if self.report.is_some() {
            match ready!(self.poll_items(cx, out, max)) {
                Ok(flow) => return Poll::Ready(Ok(flow)),
                Err(error) => drop(self.report.take().map(|report| report.send(error))),
            }
        }
        Poll::Pending
    }
}

/// The adaptor's items, and then any error for which its input has stopped.
#[pin_project]
struct Adapted<S> {
    #[pin]
    stream: S,
    failure: Option<oneshot::Receiver<Error>>,
}

impl<U, E: Into<BoxError>, S: Stream<Item = Result<U, E>>> Stream for Adapted<S> {
    type Item = Result<U, BoxError>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.project();
        if let Poll::Ready(item) = this.stream.poll_next(cx) {
            return Poll::Ready(item.map(|item| item.map_err(Into::into)));
        }
        let Some(failure) = this.failure else { return Poll::Pending };
        let failure = ready!(failure.poll_unpin(cx));
        *this.failure = None;
        failure.map_or(Poll::Pending, |error| Poll::Ready(Some(Err(error.into()))))
    }
}
