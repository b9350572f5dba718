//! The files that a command reads.

use std::path::PathBuf;

use futures::{Stream, StreamExt, TryStreamExt, stream};
use tensorfeed::{
    DatasetExt, Result,
    storage::{File, Storage},
};

use crate::{format::Format, readers::TextOptions};

/// How many files are worked on at a time.
const AT_ONCE: usize = 8;

#[derive(Clone, clap::Args)]
pub(crate) struct Input {
    /// Files, folders or patterns, such as 's3://bucket/train-*'. Quote a pattern
    #[arg(required = true, value_name = "PATTERN")]
    patterns: Vec<PathBuf>,
    /// The files' format, which is otherwise found from the content of each
    #[arg(long)]
    pub(crate) format: Option<Format>,
    /// Reads shards even if their write did not finish, or they mix two runs
    #[arg(long)]
    pub(crate) ignore_manifests: bool,
    #[command(flatten)]
    pub(crate) text: TextOptions,
}

impl Input {
    /// The matches of each pattern in turn.
    pub(crate) async fn list(&self) -> Result<Vec<File>> {
        let settings = Storage::builder();
        let storage = if self.ignore_manifests { settings.ignore_manifests() } else { settings };
        let storage = storage.build()?;
        let listings = self.patterns.iter().map(|pattern| storage.list_files(pattern).to_vec());
        stream::iter(listings).buffered(AT_ONCE).try_concat().await
    }

    pub(crate) async fn format_of(&self, file: &File) -> Result<Format> {
        match self.format {
            Some(format) => Ok(format),
            None => Format::detect(file).await,
        }
    }
}

/// What `work` makes of each file, in order.
pub(crate) fn each_file<'a, T>(
    files: &'a [File],
    work: &'a impl AsyncFn(&File) -> T,
) -> impl Stream<Item = (&'a File, T)> + Unpin {
    stream::iter(files).map(move |file| async move { (file, work(file).await) }).buffered(AT_ONCE)
}
