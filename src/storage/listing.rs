//! Datasets of files, listed once for all clones and epochs.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, future::BoxFuture, stream};

use super::{File, Storage, local, search::search};
use crate::{
    Cardinality, Dataset, Result,
    engine::{FileId, Files, Node, Plan, SharedLoad, task},
    source::chosen,
};

impl Dataset<File> {
    /// The files that match a path, a URL, a folder or a pattern, sorted by the bytes of their paths.
    ///
    /// | Pattern | Matches |
    /// |---|---|
    /// | `*`, `?`, `[a-z]` | any characters, any one, one of a set; never `/` or a leading dot |
    /// | `**` | any number of folders |
    /// | `{train,test}` | each choice |
    /// | `{0000..0127}` | each number, both ends included |
    /// | `data/`, `data` | the files at any depth in a folder, except under names that start with `_` or `.` |
    ///
    /// Braces alone need no listing, so they also work over HTTP. The files are listed when the
    /// dataset is first polled, and its clones and epochs share that listing, which stays in
    /// memory. It has random access. Use a [`Storage`] for settings other than the defaults.
    ///
    /// # Errors
    /// A pattern that matches nothing yields [`NotFound`](crate::ErrorKind::NotFound), with the
    /// place that was searched and some of the names there. Shards that tensorfeed wrote are checked
    /// against their manifest: a write that did not finish is `InvalidInput`, and a shard that is
    /// missing or of another run is [`Changed`](crate::ErrorKind::Changed).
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
        Listing::dataset("from_files", Source::Given(files.into_iter().map(Into::into).collect()))
    }
}

pub(super) struct Listing {
    source: Source,
    files: SharedLoad<Arc<[File]>>,
}

#[derive(Clone)]
pub(super) enum Source {
    Pattern(Storage, PathBuf),
    Given(Arc<[File]>),
}

impl Listing {
    async fn files(&self) -> Result<&Arc<[File]>> {
        self.files.get_or_load(|| list_files(self.source.clone())).await
    }

    pub(super) fn dataset(name: &'static str, source: Source) -> Dataset<File> {
        let listing = Arc::new(Self { source, files: SharedLoad::default() });
        let counted = listing.clone();
        // The pattern is no parameter, so that a checkpoint survives a move of the files.
        let node = Node::new(name, &[]).reading(listing.clone()).count(move |read| {
            let known = match &counted.source {
                Source::Given(files) => Some(files),
                Source::Pattern(..) => counted.files.get(),
            };
            let all = known.map(|files| Cardinality::Exact(files.len() as u64));
            read.first().copied().or(all).unwrap_or(Cardinality::Unknown)
        });
        Dataset::from_plan(Plan::indexed(node, move |_, rows| {
            let files = listing.files.get().cloned().unwrap_or_default();
            let row = Arc::new(move |row| Ok(files[row as usize].clone()));
            Ok(Box::new(chosen(rows, usize::MAX, row)))
        }))
    }
}

async fn list_files(source: Source) -> Result<Arc<[File]>> {
    match source {
        Source::Pattern(storage, pattern) => Ok(search(&storage, &pattern).await?.into()),
        Source::Given(files) => task::offload(move || check(&files).map(|()| files)).await?,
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
    fn load(&self) -> BoxFuture<'_, Result<Result<()>>> {
        async { self.files().await.map(|_| Ok(())) }.boxed()
    }

    fn load_versions(&self) -> BoxFuture<'_, Result<Result<()>>> {
        async {
            let files = self.files().await?;
            let sizes = stream::iter(0..files.len()).map(Ok);
            let load = |at: usize| files[at].load_size().map_ok(drop);
            sizes.try_for_each_concurrent(128, load).await.map(Ok)
        }
        .boxed()
    }

    fn are_counted_shards(&self) -> bool {
        self.files.get().is_some_and(|files| files.iter().any(File::has_entry))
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
