//! Finds what any release has stored, and records only what none has.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const CASES_FILE: &str = "cases.jsonl";

/// One line of a release's `cases.jsonl`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fixture {
    pub(crate) case: String,
    /// Of epochs 0 and 1.
    pub(crate) orders: [Order; 2],
    pub(crate) stops: Vec<Stop>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Order {
    count: usize,
    hash: String,
    first: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stop {
    pub(crate) epoch: u64,
    /// The number of items that had been read.
    pub(crate) after: usize,
    /// The serde form, left unparsed so that one that does not open fails only its own case.
    pub(crate) checkpoint: serde_json::Value,
}

impl Order {
    pub(crate) fn of(items: &[String]) -> Self {
        let text = items.join(" ");
        let hash = hex::encode(&Sha256::digest(&text)[..8]);
        Self { count: items.len(), hash, first: text.chars().take(48).collect() }
    }
}

/// The fixtures as they are before this run records any.
pub(crate) static STORED: LazyLock<Vec<Fixture>> = LazyLock::new(|| {
    let files = in_releases(CASES_FILE).map(|path| fs::read_to_string(path).unwrap());
    files.collect::<String>().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
});

pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

/// The path of `name` in each release that has it.
pub(crate) fn in_releases(name: &str) -> impl Iterator<Item = PathBuf> {
    let folders = fs::read_dir(root()).unwrap().map(Result::unwrap);
    (folders.filter(|folder| folder.file_name().to_string_lossy().starts_with("release-")))
        .map(move |folder| folder.path().join(name))
        .filter(|path| path.exists())
}

/// The folder in which to record the missing fixture `name`. Fails unless that is asked for.
fn recording_folder(name: &str) -> PathBuf {
    let release = std::env::var("TENSORFEED_RECORD").unwrap_or_default();
    assert!(
        release.starts_with("release-"),
        "`{name}` has no fixture: if it is new, record it as tests/released/main.rs describes"
    );
    let folder = root().join(release);
    fs::create_dir_all(&folder).unwrap();
    folder
}

pub(crate) async fn of_case(case: &str, record: impl Future<Output = Fixture>) -> Fixture {
    if let Some(stored) = STORED.iter().find(|fixture| fixture.case == case) {
        return stored.clone();
    }
    let path = recording_folder(case).join(CASES_FILE);
    let fixture = record.await;
    // One write, so that the lines of tests that run at once stay whole.
    let line = serde_json::to_string(&fixture).unwrap() + "\n";
    let mut file = fs::File::options().create(true).append(true).open(path).unwrap();
    file.write_all(line.as_bytes()).unwrap();
    fixture
}

/// A copy of a stored folder, which `record` fills if it is new. It is kept as a compressed
/// archive, because a cache's blocks are large.
pub(crate) async fn folder(name: &str, record: impl AsyncFnOnce(&Path)) -> tempfile::TempDir {
    let name = format!("{name}.tar.zst");
    if in_releases(&name).next().is_none() {
        let (path, filled) = (recording_folder(&name).join(&name), tempfile::tempdir().unwrap());
        record(filled.path()).await;
        let mut archive = tar::Builder::new(Vec::new());
        archive.mode(tar::HeaderMode::Deterministic);
        archive.append_dir_all(".", &filled).unwrap();
        let packed = zstd::encode_all(&archive.into_inner().unwrap()[..], 0).unwrap();
        fs::File::create_new(path).unwrap().write_all(&packed).unwrap();
    }
    let packed = fs::File::open(in_releases(&name).next().unwrap()).unwrap();
    let copy = tempfile::tempdir().unwrap();
    tar::Archive::new(zstd::Decoder::new(packed).unwrap()).unpack(&copy).unwrap();
    copy
}
