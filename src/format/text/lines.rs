//! Finding lines, for every text format. Lines are framed in the file's own bytes and decoded one
//! at a time, so a byte offset and a line number are all that a resume needs.

use memchr::{memchr, memchr2};

use super::Charset;
use crate::{Error, Result, format::reader::ByteWindow};

/// The settings that the text formats share.
#[derive(Clone, Debug)]
pub(crate) struct LineSettings {
    pub(crate) encoding: Option<String>,
    pub(crate) skip: Option<u64>,
    pub(crate) max_bytes: usize,
}

impl Default for LineSettings {
    fn default() -> Self {
        Self { encoding: None, skip: None, max_bytes: 64 << 20 }
    }
}

impl LineSettings {
    /// For a checkpoint's fingerprint. Limits are left out, so that a resume may raise them.
    pub(crate) fn params(&self) -> Vec<Option<String>> {
        vec![param("encoding", self.encoding.as_ref()), param("skip_lines", self.skip)]
    }
}

/// One setting in a fingerprint. An unset one is absent, so a later release can add more.
pub(crate) fn param(name: &str, value: Option<impl std::fmt::Display>) -> Option<String> {
    value.map(|value| format!("{name}={value}"))
}

pub(crate) fn join_params(params: Vec<Option<String>>) -> String {
    params.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// One line, still in the file's encoding.
pub(crate) struct Line<'a> {
    pub(crate) content: &'a [u8],
    /// Empty for a last line without one.
    pub(crate) ending: &'static str,
    /// The bytes that the content and the ending take.
    pub(crate) len: usize,
}

/// Splits one file into lines.
pub(crate) struct Lines {
    settings: LineSettings,
    /// The option to name when a line is too long.
    limit_name: &'static str,
    /// Whether a CR with no LF after it ends a line. `None` leaves that to the file.
    lone_cr: Option<bool>,
    started: bool,
    pub(crate) charset: Charset,
    /// The number of the next line, from 1.
    pub(crate) number: u64,
}

/// How far past a file's first CR an LF is looked for.
const LF_SEARCH: usize = 64 << 10;

impl Lines {
    pub(crate) fn new(
        settings: LineSettings,
        limit_name: &'static str,
        lone_cr: Option<bool>,
    ) -> Self {
        Self { settings, limit_name, lone_cr, started: false, charset: Charset::UTF_8, number: 1 }
    }

    /// Uses up the byte-order mark and the lines to skip. Returns the number of bytes used; lines
    /// can be read after those if `is_ready`.
    pub(crate) fn start(&mut self, window: ByteWindow<'_>) -> Result<usize> {
        let mut used = 0;
        if !self.started {
            let asked = self.settings.encoding.as_deref().map(Charset::named).transpose()?;
            if window.bytes.len() < Charset::HEAD && !window.last {
                return Ok(0);
            }
            (self.charset, used) = Charset::detect(window.bytes, asked)?;
            self.lone_cr =
                self.lone_cr.or_else(|| self.uses_cr(&window.bytes[used..], window.last));
            if self.lone_cr.is_none() {
                return Ok(0);
            }
            self.started = true;
        }
        while !self.is_ready() {
            let Some(line) = self.peek(&window.bytes[used..], window.last, 0)? else { break };
            used += line.len;
            self.number += 1;
        }
        Ok(used)
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.started && self.number > self.settings.skip.unwrap_or(0)
    }

    /// Whether the file's lines end in CR alone, once that can be told. In any other file a stray
    /// CR is text: splitting there would misalign files that are paired line by line.
    fn uses_cr(&self, bytes: &[u8], last: bool) -> Option<bool> {
        // A line end past the limit must not count: in smaller blocks it would not have come yet.
        let reach = self.settings.max_bytes.saturating_add(2);
        let Some((first, _)) = self.find(&bytes[..reach.min(bytes.len())], b'\r') else {
            return (last || bytes.len() >= reach).then_some(true);
        };
        let end = first + LF_SEARCH;
        match self.find(&bytes[..end.min(bytes.len())], b'\n') {
            Some(_) => Some(false),
            None => (last || bytes.len() >= end).then_some(true),
        }
    }

    /// The line at the front of `bytes`, if all of it is there. `before` bytes of earlier lines
    /// count towards the limit.
    #[inline]
    pub(crate) fn peek<'a>(
        &self,
        bytes: &'a [u8],
        last: bool,
        before: usize,
    ) -> Result<Option<Line<'a>>> {
        let unit = self.unit_bytes();
        let lone_cr = self.lone_cr == Some(true);
        let is = |at: usize, wanted: u8| self.unit(bytes, at) == Some(wanted.into());
        let (len, ending) = match self.find(bytes, if lone_cr { b'\r' } else { b'\n' }) {
            Some((at, b'\n')) if at >= unit && is(at - unit, b'\r') => (at - unit, Some("\r\n")),
            Some((at, b'\n')) => (at, Some("\n")),
            Some((at, _)) if is(at + unit, b'\n') => (at, Some("\r\n")),
            Some((at, _)) => (at, (last || at + 2 * unit <= bytes.len()).then_some("\r")),
            None if last => (bytes.len(), (!bytes.is_empty()).then_some("")),
            // The last bytes may turn out to belong to the ending.
            None => (bytes.len().saturating_sub(2 * unit), None),
        };
        if before + len > self.settings.max_bytes {
            return Err(self.too_long());
        }
        let content = &bytes[..len];
        Ok(ending.map(|ending| Line { content, ending, len: len + ending.len() * unit }))
    }

    /// The first LF or `other` in `bytes`, and which of them it is.
    #[inline]
    fn find(&self, bytes: &[u8], other: u8) -> Option<(usize, u8)> {
        let search = |bytes| match other {
            b'\n' => memchr(b'\n', bytes),
            _ => memchr2(b'\n', other, bytes),
        };
        let Some(low) = self.charset.low_byte() else {
            return search(bytes).map(|at| (at, bytes[at]));
        };
        let mut from = 0;
        loop {
            let at = from + search(&bytes[from..])?;
            if at % 2 == low && self.unit(bytes, at - low) == Some(bytes[at].into()) {
                return Some((at - low, bytes[at]));
            }
            from = at + 1;
        }
    }

    /// The length of a code unit.
    #[inline]
    pub(crate) fn unit_bytes(&self) -> usize {
        if self.charset.low_byte().is_some() { 2 } else { 1 }
    }

    /// The code unit that starts at a byte.
    #[inline]
    pub(crate) fn unit(&self, bytes: &[u8], at: usize) -> Option<u16> {
        match self.charset.low_byte() {
            None => bytes.get(at).map(|&byte| byte.into()),
            Some(low) => {
                Some(u16::from_le_bytes([*bytes.get(at + low)?, *bytes.get(at + 1 - low)?]))
            }
        }
    }

    #[cold]
    fn too_long(&self) -> Error {
        let message = format!(
            "the line is longer than the limit of {} bytes; if that is as it should be, raise \
             `Reader::{}`",
            self.settings.max_bytes, self.limit_name,
        );
        Error::damaged(message).with_line(self.number)
    }

    pub(crate) fn save(&self) -> Option<Vec<u64>> {
        self.is_ready().then(|| vec![self.number])
    }

    pub(crate) fn restore(&mut self, state: &[u64]) {
        // The bound keeps a damaged checkpoint from overflowing the count.
        self.number = state.first().map_or(self.number, |&line| line.min(u64::MAX / 2));
    }
}
