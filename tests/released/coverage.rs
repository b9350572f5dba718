//! No way to make a dataset lacks a case, and no fixture loses its case.
//!
//! This reads only public signatures, as rustfmt lays them out, so private code may change freely.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use crate::{cases, fixtures};

/// Functions that give a dataset, and why no case calls them.
const EXEMPT: [(&str, &str); 3] = [
    ("join", "the hidden half of `zip`"),
    ("with_checkpoints", "its result has one pass, and so no checkpoint"),
    ("with_progress", "it adds no stage"),
];

/// The Rust files below `folder`: each one's path from there, and its text without comment lines.
fn code_in(folder: &str) -> Vec<(PathBuf, String)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let paths = walkdir::WalkDir::new(&folder).into_iter().map(|entry| entry.unwrap().into_path());
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        (path.strip_prefix(&folder).unwrap().into(), Vec::from_iter(lines).join("\n"))
    };
    paths.filter(|path| path.extension().is_some_and(|end| end == "rs")).map(read).collect()
}

#[derive(Debug, PartialEq)]
struct Maker<'a> {
    name: &'a str,
    is_method: bool,
}

/// The public functions in `code` that return a dataset of their own.
fn makers(code: &str) -> Vec<Maker<'_>> {
    let (mut found, mut owner, mut offset) = (Vec::new(), "", 0);
    for line in code.split_inclusive('\n') {
        let head = code[offset..].split(['{', ';']).next().unwrap();
        let signature = code[offset..].split(" {\n").next().unwrap().split(";\n").next().unwrap();
        offset += line.len();
        if line.starts_with("impl") || line.starts_with("pub trait ") {
            owner = head;
        } else if line.starts_with('}') {
            owner = "";
        }
        let Some((before, after)) = line.split_once("fn ") else { continue };
        let is_public = before.trim_start().starts_with("pub ")
            || owner.starts_with("pub trait ") && before.trim_end_matches("async ") == "    ";
        let result = result_of(signature);
        let gives_self = result.contains("Self") && owner.contains("Dataset");
        if is_public && !result.starts_with('&') && (result.contains("Dataset<") || gives_self) {
            let name = after.split(['<', '(']).next().unwrap();
            found.push(Maker { name, is_method: !owner.is_empty() });
        }
    }
    found
}

/// The return type, or nothing.
fn result_of(signature: &str) -> &str {
    let (signature, mut depth) = (signature.split(" where").next().unwrap(), 0);
    for (at, character) in signature.char_indices() {
        match character {
            '-' if depth == 0 => return signature[at..].trim_start_matches("-> "),
            '(' | '<' => depth += 1,
            '>' if signature[..at].ends_with('-') => {}
            ')' | '>' => depth -= 1,
            _ => {}
        }
    }
    ""
}

/// A free function counts only under its module's name, since every format has a `read`.
fn is_called(maker: &Maker<'_>, file: &Path, cases: &str) -> bool {
    let modules = file.with_extension("");
    let modules = modules.iter().map(|module| module.to_str().unwrap()).chain(["tensorfeed"]);
    let prefixes = match maker.is_method {
        true => vec![".".into(), "Dataset::".into()],
        false => Vec::from_iter(modules.map(|module| format!("{module}::"))),
    };
    let calls = |prefix, after| cases.contains(&format!("{prefix}{}{after}", maker.name));
    prefixes.iter().any(|prefix| calls(prefix, "(") || calls(prefix, "::<"))
}

#[test]
fn every_public_function_that_gives_a_dataset_has_a_case() {
    let cases: String = code_in("tests/released/cases").into_iter().map(|file| file.1).collect();
    let (mut count, mut missing) = (0, Vec::new());
    for (file, code) in code_in("src") {
        for maker in makers(&code) {
            count += 1;
            let is_exempt = EXEMPT.iter().any(|(name, _)| *name == maker.name);
            if !is_exempt && !is_called(&maker, &file, &cases) {
                missing.push(format!("`{}` in {}", maker.name, file.display()));
            }
        }
    }
    assert!(missing.is_empty(), "add a case to tests/released/cases for {missing:#?}");
    assert!(
        count >= 100,
        "the scan finds only {count} functions, fewer than the first release has"
    );
}

#[test]
fn the_scan_knows_each_form_of_signature() {
    let code = "\
impl<T> Dataset<T> {
    pub fn new_source<F: Fn() -> T>(
        parts: [F; 2],
    ) -> Self {
    }
    pub(crate) fn private(self) -> Self {
    }
    pub fn takes_one(f: impl Fn() -> Dataset<T>) -> usize {
    }
}
impl Options {
    pub fn setting(self) -> Self {
    }
}
pub trait DatasetExt<T> {
    fn declared(self) -> (Dataset<T>, Dataset<T>);
    fn bounded(self) -> Self
    where
        T: Clone,
    {
    }
}
pub async fn read(file: File) -> Result<Dataset<Row>> {
}
";
    let expected = [("new_source", true), ("declared", true), ("bounded", true), ("read", false)];
    assert_eq!(makers(code), expected.map(|(name, is_method)| Maker { name, is_method }));

    let read = Maker { name: "read", is_method: false };
    assert!(is_called(&read, "format/csv/mod.rs".as_ref(), "csv::read(path)"));
    assert!(!is_called(&read, "format/avro/mod.rs".as_ref(), "csv::read(path)"));
}

#[test]
fn every_fixture_belongs_to_one_case() {
    let names = cases::NAMES.concat();
    let mut unclaimed = BTreeSet::from_iter(names.iter().copied());
    assert_eq!(unclaimed.len(), names.len(), "two cases have the same name");
    assert!(!fixtures::STORED.is_empty());
    for fixture in fixtures::STORED.iter() {
        let name = fixture.case.as_str();
        assert!(unclaimed.remove(name), "`{name}` has lost its case, or has two fixtures");
    }
}
