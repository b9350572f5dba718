//! The description of a stage: everything that is known about it without running it.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use futures::future::BoxFuture;

use super::{Role, random};
use crate::Result;

/// How many elements a pass has when nothing fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cardinality {
    /// This many.
    Exact(u64),
    /// The pass never ends.
    Infinite,
    /// Only reading the data would tell.
    Unknown,
}

impl Cardinality {
    /// The count, if it is exact.
    pub fn exact(self) -> Option<u64> {
        match self {
            Self::Exact(count) => Some(count),
            _ => None,
        }
    }

    /// Changes an exact count. `None` stands for one that does not fit, and gives `Unknown`.
    pub(crate) fn map(self, change: impl FnOnce(u64) -> Option<u64>) -> Self {
        match self {
            Self::Exact(count) => change(count).map_or(Self::Unknown, Self::Exact),
            other => other,
        }
    }
}

/// The files behind a source. They are listed once, and every pass shares the listing.
pub(crate) trait Files: Send + Sync {
    /// Lists the files, and reads whatever else the source needs to know its cardinality.
    fn load(&self) -> BoxFuture<'_, Result<()>>;

    /// As `load`, and also finds each file's size and version where that takes further requests.
    fn load_versions(&self) -> BoxFuture<'_, Result<()>> {
        self.load()
    }

    /// The files in order, once they have been listed.
    fn listed(&self) -> Option<Vec<FileId>>;
}

/// What identifies a file to a checkpoint (name and size) and to a cache (the version too).
#[derive(Clone, Debug)]
pub(crate) struct FileId {
    /// The name relative to the folder that holds all the files, so that they can move.
    pub(crate) name: String,
    pub(crate) size: u64,
    /// An ETag or a modification time.
    pub(crate) version: String,
}

type Count = Arc<dyn Fn(&[Cardinality]) -> Cardinality + Send + Sync>;

/// A stage and its inputs. The flags and counts cover everything upstream as well.
#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) name: &'static str,
    /// The parameters that decide the output. Checkpoints store them, so their form is fixed.
    pub(crate) params: String,
    pub(crate) inputs: Vec<Arc<Node>>,
    pub(crate) role: Role,
    pub(crate) files: Option<Arc<dyn Files>>,
    /// A summary of `files`, which checkpoints compute once.
    pub(crate) file_digests: OnceLock<(u64, Vec<u32>)>,
    count: Count,
    /// Set on `shard`: the number of shards, and the index of this one.
    pub(crate) shards: Option<(u64, u64)>,
    /// The name of a stage whose order depends on timing.
    pub(crate) unordered: Option<&'static str>,
    /// The epoch that this stage and its inputs always run in.
    pub(crate) pinned: Option<u64>,
    pub(crate) one_pass: bool,
    /// Whether a stage has given every rank the same count.
    pub(crate) evened: bool,
    /// Whether any element can be an error.
    pub(crate) fallible: bool,
    /// Whether a first poll starts work that then goes on by itself.
    pub(crate) background: bool,
    /// Whether a user's stream is read, which makes progress only while it is polled.
    pub(crate) external: bool,
    pub(crate) random_stages: u64,
    /// A hash of the shards upstream, which makes ranks draw differently.
    pub(crate) shard_path: u64,
}

impl Node {
    /// A stage that yields as many items as its first input has. A source's count is unknown.
    pub(crate) fn new(name: &'static str, inputs: &[&Arc<Node>]) -> Self {
        let any = |flag: fn(&Node) -> bool| inputs.iter().any(|input| flag(input));
        Self {
            name,
            params: String::new(),
            inputs: inputs.iter().map(|&input| input.clone()).collect(),
            role: Role::Inline,
            files: None,
            file_digests: OnceLock::new(),
            count: Arc::new(|inputs| inputs.first().copied().unwrap_or(Cardinality::Unknown)),
            shards: None,
            pinned: None,
            unordered: inputs.iter().find_map(|input| input.unordered),
            one_pass: any(|node| node.one_pass),
            evened: any(|node| node.evened),
            fallible: any(|node| node.fallible),
            background: any(|node| node.background),
            external: any(|node| node.external),
            random_stages: (inputs.iter()).fold(0, |sum, n| sum.wrapping_add(n.random_stages)),
            shard_path: (inputs.iter().map(|input| input.shard_path))
                .find(|&path| path != 0)
                .unwrap_or(0),
        }
    }

    pub(crate) fn params(mut self, params: impl Into<String>) -> Self {
        self.params = params.into();
        self
    }

    /// Sets the cardinality as a function of the inputs'. It is asked again after `load`.
    pub(crate) fn count(
        mut self,
        count: impl Fn(&[Cardinality]) -> Cardinality + Send + Sync + 'static,
    ) -> Self {
        self.count = Arc::new(count);
        self
    }

    /// For a stage whose count depends on the values that it sees.
    pub(crate) fn uncounted(mut self) -> Self {
        if std::mem::take(&mut self.evened) {
            tracing::warn!(
                "a stage whose count depends on the data follows the one that evens the ranks, so \
                 they may take different numbers of steps: even them last"
            );
        }
        self.count(|inputs| match inputs {
            [Cardinality::Exact(0)] => Cardinality::Exact(0),
            _ => Cardinality::Unknown,
        })
    }

    pub(crate) fn fallible_if(mut self, fallible: bool) -> Self {
        self.fallible |= fallible;
        self
    }

    pub(crate) fn unordered_if(mut self, unordered: bool) -> Self {
        self.unordered = self.unordered.or(unordered.then_some(self.name));
        self
    }

    pub(crate) fn random(mut self) -> Self {
        self.random_stages = self.random_stages.wrapping_add(1);
        self
    }

    /// Says where the stage's work runs. Anything but `Inline` goes on in the background.
    pub(crate) fn role(mut self, role: Role) -> Self {
        self.role = role;
        self.background |= role != Role::Inline;
        self
    }

    /// For a source that reads or lists `files`.
    pub(crate) fn reading(mut self, files: Arc<dyn Files>) -> Self {
        self.files = Some(files);
        self.role(Role::Reader).fallible_if(true)
    }

    pub(crate) fn cardinality(&self) -> Cardinality {
        let inputs: Vec<_> = self.inputs.iter().map(|node| node.cardinality()).collect();
        self.count_from(&inputs)
    }

    /// The cardinality that this stage would have on inputs of these.
    pub(crate) fn count_from(&self, inputs: &[Cardinality]) -> Cardinality {
        (self.count)(inputs)
    }

    /// This stage and all upstream of it, each after its inputs.
    pub(crate) fn stages(&self) -> Vec<&Node> {
        let mut stages = Vec::new();
        let mut pending = vec![self];
        while let Some(node) = pending.pop() {
            stages.push(node);
            pending.extend(node.inputs.iter().map(|input| &**input));
        }
        stages.reverse();
        stages
    }

    /// Lists every source's files.
    pub(crate) async fn load(&self) -> Result<()> {
        for node in self.stages() {
            if let Some(files) = &node.files {
                files.load().await.map_err(|e| e.with_stage(node.name))?;
            }
        }
        Ok(())
    }

    /// A hash of the names and parameters of all stages.
    pub(crate) fn digest(&self) -> u64 {
        let own = [self.name, &self.params].map(|text| random::hash_bytes(text.as_bytes()));
        let inputs = self.inputs.iter().map(|input| input.digest());
        random::hash(own.into_iter().chain(self.pinned).chain(inputs))
    }

    /// The stage alone, as `shuffle(buffer=8, seed=1)`.
    pub(crate) fn label(&self) -> String {
        let pin = self.pinned.map(|epoch| format!(" -> epoch({epoch})")).unwrap_or_default();
        match self.params.as_str() {
            "" => format!("{}{pin}", self.name),
            params => format!("{}({params}){pin}", self.name),
        }
    }
}

/// The chain from the sources on.
impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.inputs.as_slice() {
            [] => {}
            [input] => write!(f, "{input} -> ")?,
            inputs => {
                let inputs: Vec<_> = inputs.iter().map(ToString::to_string).collect();
                write!(f, "[{}] -> ", inputs.join("; "))?;
            }
        }
        f.write_str(&self.label())
    }
}
