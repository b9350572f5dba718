//! Text lines, CSV and JSON Lines, through the public API.

mod columns;
mod json_lines;
#[path = "../support/observe.rs"]
mod observe;
mod pipelines;
mod real;
mod saved_files;
mod typed;

use std::{fmt::Debug, path::PathBuf};

use tensorfeed::{Error, Result};

/// A folder that is removed when the test ends.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::write(&path, content).unwrap();
        path
    }

    fn pattern(&self, pattern: &str) -> String {
        self.0.path().join(pattern).to_str().unwrap().to_owned()
    }
}

/// The error in `result`, whose message must hold every one of `words`.
#[track_caller]
fn refusal<T: Debug>(result: Result<T>, words: &[&str]) -> Error {
    let error = result.expect_err(&format!("an error with {words:?}"));
    for word in words {
        assert!(error.to_string().contains(word), "{word:?} is not in: {error}");
    }
    error
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}
