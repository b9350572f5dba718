//! Datasets of files, listed once for all clones and epochs.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    task::{Context as TaskContext, Poll, ready},
};

use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, future::BoxFuture, stream};
use tokio::sync::OnceCell;

use super::{File, Io, Storage, local, search::search};
use crate::{
    Cardinality, Dataset, Result,
    engine::{FileId, Files, Flow, Items, Node, Opened, Plan, Rows, Run, task},
};

impl Dataset<File> {
    /// The files that match a path, a URL or a pattern, sorted by the bytes of their paths.
    ///
    /// | Pattern | Matches |
    /// |---|---|
    /// | `*`, `?`, `[a-z]` | any characters, any one, one of a set; never `/` or a leading dot |
    /// | `**` | any number of folders |
    /// | `{train,test}` | each choice |
    /// | `{0000..0127}` | each number, both ends included |
    ///
    /// Braces alone need no listing, so they also work over HTTP. The files are listed when the
    /// dataset is first polled, and its clones and epochs share that listing, which stays in
    /// memory. It has random access. Use a [`Storage`] for settings other than the defaults.
    ///
    /// # Errors
    /// A pattern that matches nothing yields [`NotFound`](crate::ErrorKind::NotFound), with the
    /// place that was searched and some of the names there.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let folder = tempfile::tempdir()?;
    /// for name in ["b.txt", "a.txt", "c.csv"] {
    ///     std::fs::write(folder.path().join(name), name)?;
    /// }
    /// let names = Dataset::list_files(folder.path().join("*.txt")).map(|f| f.name().to_owned());
    /// assert_eq!(names.to_vec().await?, ["a.txt", "b.txt"]);
    /// # Ok(()) });
    /// ```
    #[doc(alias = "glob")]
    pub fn list_files(pattern: impl AsRef<Path>) -> Self {
        Storage::standard().list_files(pattern)
    }

    /// These files, in this order. Names are literal, and may repeat. It has random access.
    ///
    /// # Errors
    /// A missing local file is reported before the first element, and a remote one when it is read.
    ///
    /// ```
    /// # use tensorfeed::prelude::*;
    /// # tensorfeed::__doctest(async {
    /// let files = Dataset::from_files(["s3://bucket/b[1].tar", "s3://bucket/a.tar"]);
    /// assert_eq!(files.map(|f| f.name().to_owned()).to_vec().await?, ["b[1].tar", "a.tar"]);
    /// # Ok(()) });
    /// ```
    pub fn from_files(files: impl IntoIterator<Item: Into<File>>) -> Self {
        Listing::of_files(files.into_iter().map(Into::into).collect()).dataset("from_files")
    }
}

pub(crate) struct Listing {
    source: Source,
    files: OnceCell<Arc<[File]>>,
}

enum Source {
    Pattern(Storage, PathBuf),
    Given(Arc<[File]>),
}

impl Listing {
    pub(super) fn of_pattern(storage: &Storage, pattern: &Path) -> Arc<Self> {
        let source = Source::Pattern(storage.clone(), pattern.to_owned());
        Arc::new(Self { source, files: OnceCell::new() })
    }

    fn of_files(files: Arc<[File]>) -> Arc<Self> {
        Arc::new(Self { source: Source::Given(files), files: OnceCell::new() })
    }

    /// Lists on the first call. A failure is not kept, so a later pass tries again.
    async fn files(&self) -> Result<&Arc<[File]>> {
        let list = || async {
            match &self.source {
                Source::Pattern(storage, pattern) => Ok(search(storage, pattern).await?.into()),
                Source::Given(files) => {
                    let files = files.clone();
                    task::blocking(move || check(&files).map(|()| files)).await?
                }
            }
        };
        self.files.get_or_try_init(list).await
    }

    pub(super) fn dataset(self: Arc<Self>, name: &'static str) -> Dataset<File> {
        let (counted, gathered) = (self.clone(), self.clone());
        // The pattern is no parameter, so that a checkpoint survives a move of the files.
        let node = Node::new(name, &[]).reading(self.clone()).count(move |_| {
            let known = match &counted.source {
                Source::Given(files) => Some(files),
                Source::Pattern(..) => counted.files.get(),
            };
            known.map_or(Cardinality::Unknown, |files| Cardinality::Exact(files.len() as u64))
        });
        let plan = Plan::new(node, move |_, start| {
            Ok(Opened::at(start, self.clone().run(Rows::new(start..u64::MAX))))
        });
        Dataset::from_plan(
            plan.with_gather(move |_, rows| Ok(Box::new(gathered.clone().run(rows)))),
        )
    }

    /// Yields `rows` until one lies past the end.
    fn run(self: Arc<Self>, mut rows: Rows) -> impl Run<File> {
        let mut listing = None;
        move |cx: &mut TaskContext<'_>, out: &mut Items<File>, max: usize| {
            let Some(files) = self.files.get() else {
                let listing = listing.get_or_insert_with(|| {
                    let this = self.clone();
                    task::spawn(async move { this.files().await.map(drop) })
                });
                return Poll::Ready(ready!(listing.poll_unpin(cx))?.map(|()| Flow::More));
            };
            let base = out.len();
            let file = |row| files.get(usize::try_from(row).ok()?).cloned().map(Ok);
            out.extend(rows.by_ref().take(max).map_while(file));
            Poll::Ready(Ok(if out.len() - base < max { Flow::End } else { Flow::More }))
        }
    }
}

/// Finds what can be found without a request: names that are not valid, and missing local files.
pub(super) fn check(files: &[File]) -> Result<()> {
    files.iter().try_for_each(|file| match file.is_local() && file.stamp().is_none() {
        true => local::stat(file).map(drop),
        false => file.location().map(drop),
    })
}

impl Files for Listing {
    fn load(&self) -> BoxFuture<'_, Result<()>> {
        async { self.files().await.map(drop) }.boxed()
    }

    fn load_versions(&self) -> BoxFuture<'_, Result<()>> {
        async {
            let (io, files) = (&Io::detached(), self.files().await?);
            let sizes = stream::iter(0..files.len()).map(Ok);
            sizes.try_for_each_concurrent(128, |at| io.size(&files[at]).map_ok(drop)).await
        }
        .boxed()
    }

    fn listed(&self) -> Option<Vec<FileId>> {
        let files = self.files.get()?;
        let folder = common_folder(files);
        let id = |file: &File| {
            // The size of a remote file that was only named depends on how far reading has got.
            let size = file.size().filter(|_| file.was_listed() || file.is_local());
            let version = file.stamp().map(|s| format!("{} {}", s.size, s.version.text()));
            FileId {
                name: file.path()[folder..].replace(std::path::MAIN_SEPARATOR, "/"),
                size: size.unwrap_or(0),
                version: version.unwrap_or_default(),
            }
        };
        Some(files.iter().map(id).collect())
    }
}

/// The length of the longest folder that holds all of `files`.
fn common_folder(files: &[File]) -> usize {
    let first = files.first().map_or(&[][..], |file| file.path().as_bytes());
    let shared =
        |file: &File| first.iter().zip(file.path().bytes()).take_while(|(a, b)| **a == *b).count();
    let shared = &first[..files.iter().map(shared).min().unwrap_or(0)];
    shared.iter().rposition(|&byte| std::path::is_separator(byte.into())).map_or(0, |at| at + 1)
}
