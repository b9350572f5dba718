//! One JSON value from each line.

use memchr::memchr2_iter;
use serde::de::DeserializeOwned;

use super::Reader;
use crate::{
    Error,
    format::{
        reader::Decoder,
        text::{LineDecoder, Lines, TextLine, excerpt},
    },
};

pub(super) fn decoder<T: DeserializeOwned + Send + 'static>(
    settings: &Reader,
) -> impl Decoder<Item = T> + use<T> {
    let max_depth = settings.max_depth;
    let parse = move |line: TextLine<'_>| {
        // Files that were joined have a byte-order mark where each began.
        let text = line.text.trim_start_matches('\u{FEFF}');
        if is_deeper(text.as_bytes(), max_depth) {
            return Some(Err(Error::bad_element(format!(
                "arrays and objects are nested more than {max_depth} deep; if that is as it should \
                 be, raise `Reader::max_depth`"
            ))));
        }
        (!text.trim_start().is_empty()).then(|| {
            let mut parser = serde_json::Deserializer::from_str(text);
            parser.disable_recursion_limit();
            let value = T::deserialize(&mut parser).and_then(|value| parser.end().map(|()| value));
            value.map_err(|error| explain(&error, text, line.is_first, line.is_unended))
        })
    };
    LineDecoder { lines: Lines::new(settings.lines.clone(), "max_line_bytes", Some(true)), parse }
}

/// Whether arrays and objects are nested beyond `limit`, which protects the parser's stack.
fn is_deeper(json: &[u8], limit: usize) -> bool {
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

#[cold]
fn explain(error: &serde_json::Error, text: &str, first: bool, unended: bool) -> Error {
    let line = text.trim();
    // The type may object before the parser has seen that the line is incomplete.
    let syntax = serde_json::from_str::<serde::de::IgnoredAny>(line).err();
    let incomplete = syntax.as_ref().is_some_and(serde_json::Error::is_eof);
    if incomplete && unended {
        return Error::damaged("the file ends in the middle of a JSON value, so it was cut short");
    }
    let array_of_objects = line.strip_prefix('[').is_some_and(|s| s.trim_start().starts_with('{'));
    if first && incomplete && (array_of_objects || line == "[" || line == "{") {
        return Error::damaged(
            "the file is JSON that is spread over many lines, and JSON Lines has one value on \
             each; convert it with `jq -c '.[]'` for an array, or `jq -c .` for objects",
        );
    }
    // serde_json saw one line, so its own line number would mislead. It quotes strings in full.
    let full = error.to_string();
    let cause = full.rsplit_once(" at line ").map_or(&*full, |(cause, _)| cause);
    let cause = match cause.char_indices().nth(300) {
        Some((end, _)) => format!("{}...", &cause[..end]),
        None => cause.to_owned(),
    };
    let at = (0..error.column().min(text.len())).rev().find(|&at| text.is_char_boundary(at));
    let (before, after) = text.split_at(at.unwrap_or(0));
    let from = before.char_indices().rev().take(30).last().map_or(0, |(at, _)| at);
    let hint = match syntax {
        None if array_of_objects => {
            "; if the file is one JSON array, convert it with `jq -c '.[]'`"
        }
        None => "",
        Some(_) if after.starts_with("NaN") || after.starts_with("Infinity") => {
            "; JSON has no NaN or Infinity, so write null in their place"
        }
        Some(_) if line.starts_with("```") => "; this is a Markdown code fence, so remove the line",
        Some(_) if line.starts_with(['#', '/']) => {
            "; JSON has no comments, so remove it or, at the top, set `Reader::skip_lines`"
        }
        Some(_) if line.ends_with(',') => "; in JSON Lines no comma follows a value",
        Some(_) => "; each line must be one whole JSON value",
    };
    let (column, near) = (before.chars().count() + 1, excerpt(&text[from..]));
    Error::bad_element(format!("{cause}, at column {column} near {near}{hint}"))
}
