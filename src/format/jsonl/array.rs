//! The elements of a file that is one JSON array, one at a time.

use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::{
    Reader,
    parser::Parser,
    python::{self, Syntax},
};
use crate::{
    Error, Result,
    format::{
        reader::{ByteWindow, Decoder, Sink},
        text::Lines,
    },
};

/// What comes next, apart from white space. Checkpoints store the numbers.
#[derive(Clone, Copy, PartialEq)]
enum Expected {
    Array = 0,
    ElementOrEnd = 1,
    Element = 2,
    /// The end of the file, or another array if files have been joined.
    Nothing = 3,
}

pub(super) struct Elements<T> {
    /// It finds the encoding and skips lines, and its number is that of the next unused byte's line.
    lines: Lines,
    parser: Parser,
    max_bytes: usize,
    expected: Expected,
    element: PhantomData<fn() -> T>,
}

impl<T: DeserializeOwned> Elements<T> {
    pub(super) fn new(settings: &Reader, file: &str) -> Self {
        Self {
            lines: Lines::new(settings.lines.clone(), "max_line_bytes", Some(true)),
            parser: Parser::new(settings, file),
            max_bytes: settings.lines.max_bytes,
            expected: Expected::Array,
            element: PhantomData,
        }
    }

    /// Takes one character between elements, or an element with the comma or bracket after it, and
    /// returns its length. That is 0 if not all of it is there.
    fn step(&mut self, bytes: &[u8], last: bool, out: &mut Sink<T>) -> Result<usize> {
        let width = self.lines.unit_bytes();
        let Some(first) = self.lines.unit(bytes, 0) else { return Ok(0) };
        match (u8::try_from(first).unwrap_or(0), self.expected) {
            (b' ' | b'\t' | b'\r', _) => {}
            (b'\n', _) => self.lines.number += 1,
            (b'[', Expected::Array | Expected::Nothing) => self.expected = Expected::ElementOrEnd,
            (b']', Expected::ElementOrEnd) => self.expected = Expected::Nothing,
            (_, Expected::Array) => {
                return Err(Error::invalid(
                    "the file does not start with `[`, so it is not one JSON array: for JSON \
                     Lines, leave out `Reader::array`, and for notes above it, set `Reader::skip_lines`",
                ));
            }
            (b']', Expected::Element) => {
                return Err(Error::damaged("a comma follows the array's last element: remove it"));
            }
            (_, Expected::Nothing) => {
                return Err(Error::invalid(
                    "text follows the end of the JSON array: remove it or, for JSON Lines, leave \
                     out `Reader::array`",
                ));
            }
            _ => return self.read_element(bytes, last, out),
        }
        Ok(width)
    }

    fn read_element(&mut self, bytes: &[u8], last: bool, out: &mut Sink<T>) -> Result<usize> {
        let (width, charset) = (self.lines.unit_bytes(), self.lines.charset);
        let (mut depth, mut in_string, mut escaped, mut line_ends) = (0usize, false, false, 0);
        let reach = bytes.len().min(self.max_bytes.saturating_add(width));
        let ascii = |at| self.lines.unit(bytes, at).and_then(|unit| u8::try_from(unit).ok());
        let end = (0..reach).step_by(width).find(|&at| {
            match ascii(at).unwrap_or(0) {
                _ if escaped => escaped = false,
                b'\\' => escaped = in_string,
                b'"' => in_string = !in_string,
                _ if in_string => {}
                b',' | b']' if depth == 0 => return true,
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.saturating_sub(1),
                b'\n' => line_ends += 1,
                _ => {}
            }
            false
        });
        let Some(end) = end else {
            return match bytes.len() >= self.max_bytes.saturating_add(2 * width) {
                true => Err(Error::damaged(format!(
                    "an element is longer than the limit of {} bytes; if that is as it should be, \
                     raise `Reader::max_line_bytes`",
                    self.max_bytes
                ))),
                false if last => Err(cut_short()),
                false => Ok(0),
            };
        };
        let next = if ascii(end) == Some(b',') { Expected::Element } else { Expected::Nothing };
        let value = match charset.decode(&bytes[..end]) {
            None => Err(charset.refusal(&bytes[..end])),
            Some(text) => match self.parser.parse(&text) {
                // After a stray quote, pieces of strings could pass for elements.
                Err(error) if python::syntax(&text) != Syntax::Valid => {
                    return Err(Error::damaged(format!("the array is not valid JSON: {error}")));
                }
                value => value,
            },
        };
        match value {
            Ok(element) => out.push(element),
            Err(error) => out.push_error(error.with_line(self.lines.number)),
        }
        (self.lines.number, self.expected) = (self.lines.number + line_ends, next);
        Ok(end + width)
    }
}

fn cut_short() -> Error {
    Error::damaged("the file ends before its JSON array does, so it was cut short")
}

impl<T: DeserializeOwned + Send + 'static> Decoder for Elements<T> {
    type Item = T;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<T>) -> Result<usize> {
        let mut used = self.lines.start(window)?;
        if self.lines.charset.hides_ascii() {
            return Err(Error::invalid(
                "a JSON array cannot be read in this encoding: convert it to UTF-8",
            ));
        }
        while self.lines.is_ready() && !out.is_full() {
            let line = self.lines.number;
            match self
                .step(&window.bytes[used..], window.last, out)
                .map_err(|e| e.with_line(line))?
            {
                0 => break,
                len => used += len,
            }
        }
        if window.last && used == window.bytes.len() && self.expected != Expected::Nothing {
            return Err(cut_short().with_line(self.lines.number));
        }
        Ok(used)
    }

    fn save(&self) -> Option<Vec<u64>> {
        self.lines.save().map(|line| [line, vec![self.expected as u64]].concat())
    }

    fn restore(&mut self, state: &[u64]) {
        use Expected::*;
        self.lines.restore(state);
        let saved = [ElementOrEnd, Element, Nothing]
            .into_iter()
            .find(|&e| state.get(1) == Some(&(e as u64)));
        self.expected = saved.unwrap_or(Array);
    }
}
