use std::{fmt, sync::Arc};

use crate::{
    Dataset, Error, Result,
    engine::{Identity, Node, Plan, each},
    storage::File,
};

/// Where an element was read. See [`Dataset::with_origins`].
///
/// It prints as `PATH, record N`, and a batch of them is a `Vec`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Origin {
    file: Arc<str>,
    record: u64,
}

crate::tensor::collate::always! { [] Origin => Vec<Self>; }

impl Origin {
    pub(crate) fn new(file: Arc<str>, record: u64) -> Self {
        Self { file, record }
    }

    /// The file's path or URL, without any password or signature.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The number of the record in its file, counted from 0. Bad records count, and headers do not.
    pub fn record(&self) -> u64 {
        self.record
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, record {}", self.file, self.record)
    }
}

/// The detail of a reader's node: the origin of each position, once its files are loaded.
#[derive(Clone)]
struct Tracer(Arc<dyn Fn(u64) -> Option<Origin> + Send + Sync>);

impl Tracer {
    fn pair<T>(&self, position: u64, element: T) -> Result<(T, Origin)> {
        Ok((element, (self.0)(position).ok_or_else(no_reader)?))
    }
}

pub(crate) fn traced(
    mut reader: Node,
    origin: impl Fn(u64) -> Option<Origin> + Send + Sync + 'static,
) -> Node {
    reader.detail = Some(Arc::new(Tracer(Arc::new(origin))));
    reader
}

/// For a reader of one file, each of whose elements has so many `records`.
pub(crate) fn traced_to(reader: Node, file: &File, records: u64) -> Node {
    let file = Arc::<str>::from(file.path());
    traced(reader, move |position| {
        Some(Origin::new(file.clone(), position.saturating_mul(records)))
    })
}

fn no_reader() -> Error {
    Error::invalid(
        "only a reader knows where its elements come from: call `with_origins` on it, as in \
         `files.interleave(4, |file| tfrecord::read(file).with_origins())`",
    )
}

impl<T: Send + 'static> Dataset<T> {
    /// Pairs each element of a reader with its file and its record's number. Checkpoints do not see
    /// this stage, so it can be added to a job to find out what an old batch held.
    ///
    /// Call it on a reader of one file or on [`tfrecord::indexed`](crate::tfrecord::indexed), whose
    /// random access it keeps. Only maps, `inspect` and `prefetch` may stand between. A Parquet
    /// table is paired with its first row.
    ///
    /// ```
    /// # use tensorfeed::{prelude::*, text};
    /// # tensorfeed::__doctest(async {
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("a.txt");
    /// std::fs::write(&path, "one\ntwo\n")?;
    /// let (line, origin) = text::read(&path).with_origins().to_vec().await?.remove(1);
    /// assert_eq!((&*line, origin.record()), ("two", 1));
    /// assert!(origin.file().ends_with("a.txt"));
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// After any other stage, the pass ends at once with an error.
    #[doc(alias = "provenance", alias = "with_source")]
    pub fn with_origins(self) -> Dataset<(T, Origin)> {
        self.then(|input| {
            let node = Node::new("with_origins", &[&input.node]).seen_as(Identity::Unseen);
            let mut reader = &input.node;
            while matches!(reader.identity, Identity::Map | Identity::Unseen) {
                reader = &reader.inputs[0];
            }
            let tracer = reader.detail.as_ref().and_then(|detail| detail.downcast_ref::<Tracer>());
            match tracer.filter(|_| input.node.unordered.is_none()).cloned() {
                None => Plan::failing(node, no_reader()),
                Some(tracer) => {
                    // A checkpoint is the same with or without this stage.
                    let is_skipped_in_order = input.node.is_skipped_in_order;
                    let mut plan = each(node, input, move |_| {
                        let tracer = tracer.clone();
                        move |position, element| tracer.pair(position, element)
                    });
                    Arc::make_mut(&mut plan.node).is_skipped_in_order = is_skipped_in_order;
                    plan
                }
            }
        })
    }
}
