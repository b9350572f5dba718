//! The writers of every format, and the sets of shards that they leave.

mod counts;
mod formats;
#[cfg(feature = "parquet")]
mod parquet;
#[cfg(feature = "parquet")]
mod python;
mod ranks;
mod resuming;
mod sets;

#[path = "../support/folder.rs"]
mod folder;
#[path = "../support/observe.rs"]
mod observe;

use std::ops::Range;

use tensorfeed::{Error, ErrorKind, Result, jsonl, prelude::*};

use self::folder::{Folder, assert_error};

fn lines(shard_records: u64) -> jsonl::Writer {
    jsonl::Writer::new().shard_records(shard_records)
}

/// These numbers, with an error in place of `bad`. Checkpoints do not see where that is.
fn failing(numbers: Range<i64>, bad: i64) -> Dataset<i64> {
    let planted = || Error::new(ErrorKind::Io, "planted");
    Dataset::range(numbers).try_map(move |n| if n == bad { Err(planted()) } else { Ok(n) })
}

impl Folder {
    /// The numbers in the JSON Lines files that match.
    async fn numbers(&self, pattern: &str) -> Result<Vec<i64>> {
        Dataset::list_files(self.path(pattern)).flat_map(jsonl::read).to_vec().await
    }

    /// The names and contents of the files that are not hidden.
    fn shards(&self) -> Vec<(String, Vec<u8>)> {
        let names = self.names().into_iter().filter(|name| !name.starts_with('.'));
        names.map(|name| (name.clone(), std::fs::read(self.path(&name)).unwrap())).collect()
    }
}
