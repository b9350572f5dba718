//! The decoder of formats that have a record on each line.

use std::borrow::Cow;

use super::Lines;
use crate::{
    ErrorKind, Result,
    format::reader::{ByteWindow, Decoder, Sink},
};

pub(crate) struct TextLine<'a> {
    pub(crate) text: Cow<'a, str>,
    /// Whether no item has come before it, and whether it lacks a line end.
    pub(crate) is_first: bool,
    pub(crate) is_unended: bool,
}

/// `parse` returns `None` to pass a line over. An error other than a bad element ends the file.
pub(crate) struct LineDecoder<F> {
    pub(crate) lines: Lines,
    pub(crate) parse: F,
}

impl<T, F> Decoder for LineDecoder<F>
where
    T: Send + 'static,
    F: Fn(TextLine<'_>) -> Option<Result<T>> + Send + 'static,
{
    type Item = T;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<T>) -> Result<usize> {
        let Self { lines, parse } = self;
        let mut used = lines.start(window)?;
        while lines.is_ready() && !out.is_full() {
            let Some(line) = lines.peek(&window.bytes[used..], window.last, 0)? else { break };
            let (is_first, is_unended) = (out.record() == 0, line.ending.is_empty());
            let item = match lines.charset.decode(line.content) {
                Some(text) => parse(TextLine { text, is_first, is_unended }),
                None => Some(Err(lines.charset.refusal(line.content))),
            };
            match item.transpose().map_err(|error| error.with_line(lines.number)) {
                Ok(None) => {}
                Ok(Some(element)) => out.push(element),
                Err(error) if error.kind() == ErrorKind::BadElement => out.push_error(error),
                Err(error) => return Err(error),
            }
            used += line.len;
            lines.number += 1;
        }
        Ok(used)
    }

    fn save(&self) -> Option<Vec<u64>> {
        self.lines.save()
    }

    fn restore(&mut self, state: &[u64]) {
        self.lines.restore(state);
    }
}
