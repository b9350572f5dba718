//! Reads the text of one JSON value into a user's type.

use memchr::memchr2_iter;
use serde::de::DeserializeOwned;

use super::{Reader, python, tree::Tree};
use crate::{
    Error, Result,
    format::{hive::Partition, text::excerpt},
};

pub(super) struct Parser {
    max_depth: usize,
    pub(super) partition: Partition,
}

impl Parser {
    pub(super) fn new(settings: &Reader, file: &str) -> Self {
        Self { max_depth: settings.max_depth, partition: Partition::of(file) }
    }

    /// Strict JSON that fits `T` is read as such, and anything else as Python would have meant it.
    pub(super) fn parse<T: DeserializeOwned>(&self, text: &str) -> Result<T> {
        if is_deeper(text.as_bytes(), self.max_depth) {
            return Err(Error::bad_element(format!(
                "arrays and objects are nested more than {} deep; if that is as it should be, \
                 raise `Reader::max_depth`",
                self.max_depth
            )));
        }
        let mut parser = serde_json::Deserializer::from_str(text);
        parser.disable_recursion_limit();
        let value = self.partition.complete(&mut parser);
        value.and_then(|value| parser.end().map(|()| value)).or_else(|strict| {
            let tree = python::parse(text).map_err(|syntax| locate(&syntax, text))?;
            // Only the strict parser knows the column.
            tree.read(&self.partition).map_err(|error| match cause(&error) {
                same if same == cause(&strict) && strict.line() > 0 => locate(&strict, text),
                other => Error::bad_element(format!("{other}, in {}", excerpt(text))),
            })
        })
    }

    /// Whether the text is an array that starts with a `T`.
    pub(super) fn is_array_of<T: DeserializeOwned>(&self, text: &str) -> bool {
        let tree = (!is_deeper(text.as_bytes(), self.max_depth)).then(|| python::parse(text));
        let Some(Ok(Tree::Array(items))) = tree else { return false };
        items.first().is_some_and(|first| first.read::<T>(&self.partition).is_ok())
    }
}

/// Whether arrays and objects are nested beyond `limit`, which protects the parser's stack.
pub(super) fn is_deeper(json: &[u8], limit: usize) -> bool {
    if memchr2_iter(b'[', b'{', json).nth(limit).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    json.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limit
    })
}

/// serde_json saw one value, so its own line number would mislead. It quotes strings in full.
fn cause(error: &serde_json::Error) -> String {
    let full = error.to_string();
    let cause =
        full.rsplit_once(" at line ").filter(|_| error.line() > 0).map_or(&*full, |cut| cut.0);
    match cause.char_indices().nth(300) {
        Some((end, _)) => format!("{}...", &cause[..end]),
        None => cause.to_owned(),
    }
}

#[cold]
fn locate(error: &serde_json::Error, text: &str) -> Error {
    let line = text.split('\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let before = &line
        [..(0..error.column().min(line.len())).rfind(|&at| line.is_char_boundary(at)).unwrap_or(0)];
    let from = before.char_indices().rev().take(30).last().map_or(0, |(at, _)| at);
    let (column, near) = (before.chars().count() + 1, excerpt(&line[from..]));
    Error::bad_element(format!("{}, at column {column} near {near}", cause(error)))
}
