//! One JSON value from each line.

use std::borrow::Cow;

use memchr::{memchr2_iter, memrchr};
use serde::de::DeserializeOwned;

use super::Reader;
use crate::{
    Error, Result,
    format::{
        reader::{ByteWindow, Decoder, Sink},
        text::{Charset, LineDecoder, Lines, TextLine, excerpt},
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
    let lines = Lines::new(settings.lines.clone(), "max_line_bytes", Some(true));
    Values { by_line: LineDecoder { lines, parse }, max_depth }
}

/// A parser for each line would grow a buffer anew for each text with an escape. So one parser reads
/// on while each line holds just one good value, and `by_line` takes the rest of the window.
struct Values<F> {
    by_line: LineDecoder<F>,
    max_depth: usize,
}

impl<F> Values<F> {
    fn read_good_lines<T: DeserializeOwned>(&mut self, bytes: &[u8], out: &mut Sink<T>) -> usize {
        let lines = &mut self.by_line.lines;
        let is_utf8 = lines.is_ready() && lines.charset == Charset::UTF_8;
        let end = memrchr(b'\n', bytes).filter(|_| is_utf8);
        let Some(Cow::Borrowed(text)) = end.and_then(|end| lines.charset.decode(&bytes[..=end]))
        else {
            return 0;
        };
        // It may read past a bad line, so it keeps its own limit on depth.
        let (mut values, mut used) = (serde_json::Deserializer::from_str(text).into_iter(), 0);
        while !out.is_full()
            && let Ok(Some(line)) = lines.peek(&text.as_bytes()[used..], false, 0)
            && !is_deeper(line.content, self.max_depth)
            && let Some(Ok(value)) = values.next()
            && values.byte_offset() == used + line.content.len()
        {
            out.push(value);
            (used, lines.number) = (used + line.len, lines.number + 1);
        }
        used
    }
}

impl<T: DeserializeOwned + Send + 'static, F> Decoder for Values<F>
where
    LineDecoder<F>: Decoder<Item = T>,
    F: Send + 'static,
{
    type Item = T;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<T>) -> Result<usize> {
        let mut used = self.by_line.lines.start(window)?;
        used += self.read_good_lines(&window.bytes[used..], out);
        let (bytes, offset) = (&window.bytes[used..], window.offset + used as u64);
        Ok(used + self.by_line.decode(ByteWindow { bytes, offset, ..window }, out)?)
    }

    fn save(&self) -> Option<Vec<u64>> {
        self.by_line.save()
    }

    fn restore(&mut self, state: &[u64]) {
        self.by_line.restore(state);
    }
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
