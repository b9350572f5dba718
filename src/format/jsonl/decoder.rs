//! One JSON value from each line.

use std::borrow::Cow;

use memchr::memrchr;
use serde::de::DeserializeOwned;

use super::{
    Reader,
    parser::{Parser, is_deeper},
    python::{self, Syntax},
};
use crate::{
    Error, ErrorKind, Result,
    format::{
        reader::{ByteWindow, Decoder, Sink},
        text::{Charset, LineDecoder, Lines, TextLine},
    },
};

const SET_ARRAY: &str = "set `Reader::array`";

pub(super) fn decoder<T: DeserializeOwned + Send + 'static>(
    settings: &Reader,
    file: &str,
) -> impl Decoder<Item = T> + use<T> {
    let parser = Parser::new(settings, file);
    let in_bulk = parser.partition.is_empty().then_some(settings.max_depth);
    let parse = move |line: TextLine<'_>| {
        // Files that were joined have a byte-order mark where each began.
        let text = line.text.trim_start_matches('\u{FEFF}');
        let explain = |error| explain(error, text, &line, || parser.is_array_of::<T>(text));
        (!text.trim_start().is_empty()).then(|| parser.parse(text).map_err(explain))
    };
    let lines = Lines::new(settings.lines.clone(), "max_line_bytes", Some(true));
    Values { by_line: LineDecoder { lines, parse }, in_bulk }
}

/// A parser for each line would grow a buffer anew for each text with an escape. So one parser reads
/// on while each line holds just one good value, and `by_line` takes the rest of the window.
struct Values<F> {
    by_line: LineDecoder<F>,
    /// The limit on depth, unless each value has to be completed from the file's folders.
    in_bulk: Option<usize>,
}

impl<F> Values<F> {
    fn read_good_lines<T: DeserializeOwned>(&mut self, bytes: &[u8], out: &mut Sink<T>) -> usize {
        let lines = &mut self.by_line.lines;
        let is_utf8 = lines.is_ready() && lines.charset == Charset::UTF_8;
        let Some(max_depth) = self.in_bulk.filter(|_| is_utf8) else { return 0 };
        let end = memrchr(b'\n', bytes);
        let Some(Cow::Borrowed(text)) = end.and_then(|end| lines.charset.decode(&bytes[..=end]))
        else {
            return 0;
        };
        // It may read past a bad line, so it keeps its own limit on depth.
        let (mut values, mut used) = (serde_json::Deserializer::from_str(text).into_iter(), 0);
        while !out.is_full()
            && let Ok(Some(line)) = lines.peek(&text.as_bytes()[used..], false, 0)
            && !is_deeper(line.content, max_depth)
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
        let decoded = self.by_line.decode(ByteWindow { bytes, offset, ..window }, out);
        decoded.map(|len| used + len).map_err(|error| match error.kind() {
            // Python writes an array of any size on one line.
            ErrorKind::DamagedFile
                if out.record() == 0
                    && bytes.starts_with(b"[{")
                    && self.by_line.lines.peek(bytes, window.last, 0).is_err() =>
            {
                Error::invalid(format!("if the file is one JSON array, {SET_ARRAY}"))
                    .with_source(error)
            }
            _ => error,
        })
    }

    fn save(&self) -> Option<Vec<u64>> {
        self.by_line.save()
    }

    fn restore(&mut self, state: &[u64]) {
        self.by_line.restore(state);
    }
}

/// Adds what the line's place in the file tells.
#[cold]
fn explain(error: Error, text: &str, at: &TextLine<'_>, is_array: impl Fn() -> bool) -> Error {
    let line = text.trim();
    // The type may object before the parser has seen that the line is incomplete.
    let syntax = python::syntax(line);
    let incomplete = syntax == Syntax::Incomplete;
    if incomplete && at.is_unended {
        return Error::damaged("the file ends in the middle of a JSON value, so it was cut short");
    }
    let has_objects = line.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with('{'));
    if at.is_first && (line == "[" || (has_objects && incomplete) || is_array()) {
        return Error::invalid(format!(
            "the file is one JSON array, and not JSON Lines: {SET_ARRAY}"
        ));
    }
    if at.is_first && line == "{" {
        return Error::invalid(
            "the file is JSON that is spread over many lines, and JSON Lines has one value on \
             each; convert it with `jq -c .`",
        );
    }
    let hint = match syntax {
        Syntax::Valid if has_objects => &format!("if the file is one JSON array, {SET_ARRAY}"),
        Syntax::Valid => return error,
        _ if line.starts_with("```") => "this is a Markdown code fence, so remove the line",
        _ if line.starts_with(['#', '/']) => {
            "JSON has no comments, so remove it or, at the top, set `Reader::skip_lines`"
        }
        _ if line.ends_with(',') => "in JSON Lines no comma follows a value",
        _ => "each line must be one whole JSON value",
    };
    Error::bad_element(format!("{error}; {hint}"))
}
