use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    BoxError, Dataset, Error, ErrorKind, Result,
    engine::{Encoded, Mark, Marker, Node, Opened, Plan, Role, Sender, pipe, random::hash_bytes},
};

impl<T: Send + 'static> Dataset<T> {
    /// The elements of a paged source, such as a database cursor or a web API.
    ///
    /// Each pass starts with `fetch(first)`, which gives a page and the cursor of the next, or `None`
    /// after the last. A page may be empty. One is fetched ahead, in a task.
    ///
    /// A checkpoint holds a cursor, and a resume fetches from there. So a cursor must stay valid
    /// and give the same page, and should hold no secret. Another `first` makes another pipeline.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let numbers = Dataset::from_pages(0u32, |first| async move {
    ///     let page = Vec::from_iter(first..first + 2);
    ///     tensorfeed::ok((page, (first < 4).then_some(first + 2)))
    /// });
    /// assert_eq!(numbers.to_vec().await?, [0, 1, 2, 3, 4, 5]);
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// Nothing can follow a page that fails, so its error ends the pass. It has the kind
    /// [`Io`](ErrorKind::Io), unless it is an [`Error`] of another kind that ends a pass. A
    /// checkpoint taken then resumes with that page.
    #[doc(alias = "SqlDataset", alias = "unfold")]
    pub fn from_pages<C, E, F>(first: C, fetch: impl Fn(C) -> F + Send + Sync + 'static) -> Self
    where
        C: Serialize + DeserializeOwned + 'static,
        E: Into<BoxError> + 'static, // If this is unknown, end the future with `tensorfeed::ok(value)`.
        F: Future<Output = Result<(Vec<T>, Option<C>), E>> + Send + 'static,
    {
        let node = Node::new("from_pages", &[]).role(Role::Reader).fallible_if(true);
        let first = match encode(&first) {
            Ok(first) => first,
            Err(error) => return Self::from_plan(Plan::failing(node, error)),
        };
        let node = node.params(format!("first={:016x}", hash_bytes(&first.0)));
        let fetch = Arc::new(fetch);
        Self::from_plan(Plan::new(node, move |stage, start| {
            let (marker, mark) = stage.marker(start);
            let cursor = mark.state::<Option<Encoded>>().unwrap_or_else(|| first.clone());
            let pages = |sender| read_pages(fetch.clone(), (cursor, mark.at), marker, sender);
            Ok(Opened::at(mark.at, pipe(&stage.exec, |sender| stage.exec.spawn(pages(sender)))))
        }))
    }
}

/// Every cursor goes through its stored form, so that a resume sees nothing that an unbroken pass does not.
async fn read_pages<T, C, E, F>(
    fetch: Arc<impl Fn(C) -> F>,
    (mut cursor, mut position): (Encoded, u64),
    mut marker: Marker,
    sender: Sender<T>,
) -> Result<()>
where
    C: Serialize + DeserializeOwned,
    E: Into<BoxError>,
    F: Future<Output = Result<(Vec<T>, Option<C>), E>>,
{
    loop {
        // Cursors are not compared, since a service may give another token for the same place.
        let agrees = |mark: &Mark| (position >= mark.at).then_some(position == mark.at);
        marker.check("the pages before a cursor have another length", agrees)?;
        marker.leave(Mark::new(position, Vec::new(), 0, &Some(cursor.clone())));

        let fetching = fetch(cursor.decode().map_err(|error| {
            Error::invalid("a stored cursor cannot be read as this type").with_source(error)
        })?);
        let (page, next) = {
            let (page, next) = fetching.await.map_err(ending)?;
            (page, next.as_ref().map(encode).transpose()?)
        };
        if !page.is_empty() {
            position += page.len() as u64;
            let bytes = page.len() * size_of::<Result<T>>();
            sender.send(page.into_iter().map(Ok).collect(), bytes);
        }
        let Some(next) = next else { return Ok(()) };
        cursor = next;
        sender.drain_to(1).await;
        // Pages that are empty and always ready would never let go of the thread.
        tokio::task::coop::consume_budget().await;
    }
}

fn encode(cursor: &impl Serialize) -> Result<Encoded> {
    Encoded::new(cursor).map_err(|e| Error::invalid("a cursor cannot be serialised").with_source(e))
}

fn ending(error: impl Into<BoxError>) -> Error {
    match Error::from_user(error) {
        error if error.kind().is_skippable() => {
            Error::new(ErrorKind::Io, "a page cannot be fetched").with_source(error)
        }
        error => error,
    }
}
