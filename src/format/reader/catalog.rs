//! A fixed list of files, with the index or footer of each, for sources that know their length.

use std::sync::Arc;

use futures::{FutureExt, StreamExt, TryStreamExt, future::BoxFuture, stream};

use crate::{
    Cardinality, Dataset, Error, Result,
    engine::{FileId, Files, Node, SharedLoad},
    storage::File,
};

/// How many files are asked at a time.
const LOADS: usize = 32;

/// What is known of all the files.
pub(crate) trait Contents: Send + Sync + 'static {
    /// What is loaded for one file.
    type Part: Send;

    /// `parts` are in the order of the files.
    fn from_parts(parts: Vec<Self::Part>) -> Self;

    /// The size of the file, and a checksum of what was loaded.
    fn identify(part: &Self::Part) -> (u64, u32);
}

type Loaded<C> = (Arc<C>, Arc<[(FileId, u32)]>);
type LoadPart<C> = dyn Fn(File) -> BoxFuture<'static, Result<<C as Contents>::Part>> + Send + Sync;

/// It is loaded once, for all clones and epochs.
pub(crate) struct Catalog<C: Contents> {
    pub(crate) files: Dataset<File>,
    load_part: Arc<LoadPart<C>>,
    loaded: SharedLoad<Loaded<C>>,
}

impl<C: Contents> Catalog<C> {
    pub(crate) fn new<F: Future<Output = Result<C::Part>> + Send + 'static>(
        files: Dataset<File>,
        load_part: impl Fn(File) -> F + Send + Sync + 'static,
    ) -> Arc<Self> {
        let load_part = Arc::new(move |file| load_part(file).boxed());
        Arc::new(Self { files, load_part, loaded: SharedLoad::default() })
    }

    /// `None` until it is loaded.
    pub(crate) fn get(&self) -> Option<&Arc<C>> {
        self.loaded.get().map(|(contents, _)| contents)
    }

    /// A source that reads these files, and has `len` elements in so many of the first.
    pub(crate) fn node(self: &Arc<Self>, name: &'static str, len: fn(&C, usize) -> u64) -> Node {
        let catalog = self.clone();
        let mut node = Node::new(name, &[]).reading(self.clone()).count(move |read| {
            let files =
                read.first().and_then(|read| read.exact()).map_or(usize::MAX, |n| n as usize);
            catalog.get().map_or(Cardinality::Unknown, |all| Cardinality::Exact(len(all, files)))
        });
        node.resources = self.files.plan.node.resources.clone();
        node
    }
}

async fn load<C: Contents>(files: Dataset<File>, load_part: Arc<LoadPart<C>>) -> Result<Loaded<C>> {
    let node = files.plan.node.clone();
    node.load().await?.ok();
    if node.cardinality() == Cardinality::Infinite || node.unordered.is_some() {
        return Err(Error::invalid(
            "the files must be finite and in a fixed order: repeat and shuffle the records instead",
        ));
    }
    // Skipped as one item, such an error would hide the loss of every record.
    let files: Vec<File> =
        files.try_collect().await.map_err(|error| match error.kind().is_skippable() {
            true => Error::invalid("the list of files has an error: put `ignore_errors` on it")
                .with_source(error),
            false => error,
        })?;
    let loading = stream::iter(files.clone()).map(move |file| load_part(file)).buffered(LOADS);
    let parts: Vec<_> = loading.boxed().try_collect().await?;
    // A checkpoint knows these files as it would know any list of them, but always with sizes.
    let listing = Dataset::from_files(files).plan.node;
    listing.load().await??;
    let ids = listing.source.as_ref().and_then(|source| source.files.listed()).unwrap_or_default();
    let ids = ids.into_iter().zip(parts.iter().map(C::identify));
    let ids = ids.map(|(id, (size, checksum))| (FileId { size, ..id }, checksum)).collect();
    Ok((Arc::new(C::from_parts(parts)), ids))
}

impl<C: Contents> Files for Catalog<C> {
    fn load(&self) -> BoxFuture<'_, Result<Result<()>>> {
        let load = || load(self.files.clone(), self.load_part.clone());
        self.loaded.get_or_load(load).map(|loaded| loaded.map(|_| Ok(()))).boxed()
    }

    fn listed(&self) -> Option<Vec<FileId>> {
        self.loaded.get().map(|(_, ids)| ids.iter().map(|(id, _)| id.clone()).collect())
    }

    fn checksums(&self) -> Option<Vec<u32>> {
        self.loaded.get().map(|(_, ids)| ids.iter().map(|(_, checksum)| *checksum).collect())
    }
}
