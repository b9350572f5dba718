//! Framing a file's rows: its first lines are sniffed, then its header is read, then the rest.

use super::{
    Reader, Row,
    grouper::Grouper,
    header::Header,
    layout::{Checked, Layout, STRAY_TEXT, check_limits, spells},
    sniff::{SAMPLE_BYTES, SAMPLE_LINES, Sniffed, sniff},
    split::{Dialect, Split, Step},
};
use crate::{
    Error, ErrorKind, Result,
    format::{
        reader::{ByteWindow, Decoder, Sink},
        text::{Lines, excerpt},
    },
};

/// Emits each row through `convert`.
pub(super) struct CsvDecoder<F> {
    framer: Framer,
    file: String,
    sniffed: Option<Sniffed>,
    layout: Option<Layout>,
    /// Empty between calls.
    grouper: Grouper,
    convert: F,
}

struct Framer {
    settings: Reader,
    lines: Lines,
    split: Split,
}

/// The lines of one row, whose fields are in `Framer::split`.
struct Framed {
    len: usize,
    /// What is wrong with it, short of losing track of where rows end.
    fault: Option<Error>,
}

impl<F> CsvDecoder<F> {
    pub(super) fn new(settings: &Reader, file: &str, convert: F) -> Self {
        let lines = Lines::new(settings.lines.clone(), "max_row_bytes", Some(true));
        let framer = Framer { settings: settings.clone(), lines, split: Split::default() };
        let (file, grouper) = (file.to_owned(), Grouper::default());
        Self { framer, file, sniffed: None, layout: None, grouper, convert }
    }

    /// Reads up to the first row of data. Returns the bytes used, and sets `layout` once it is there.
    fn start(&mut self, window: ByteWindow<'_>) -> Result<usize> {
        let framer = &mut self.framer;
        let mut used = framer.lines.start(window)?;
        let keeps_blank = framer.settings.keep_blank && !framer.settings.has_header();
        while framer.lines.is_ready() {
            let rest = &window.bytes[used..];
            let Some(line) = framer.lines.peek(rest, window.last, 0)? else { break };
            let text = framer.lines.charset.decode_lossy(line.content);
            let is_above = match &self.sniffed {
                None => !keeps_blank && text.trim().is_empty(),
                Some(sniffed) => {
                    framer.lines.number < sniffed.first_line
                        || (!keeps_blank && sniffed.dialect.is_blank(text.as_bytes()))
                }
            };
            if is_above || framer.is_comment(&text) {
                used += line.len;
                framer.lines.number += 1;
            } else if let Some(sniffed) = &self.sniffed {
                if let Some((layout, len)) =
                    framer.read_header(rest, window.last, sniffed, &self.file)?
                {
                    self.layout = Some(layout);
                    used += len;
                }
                break;
            } else {
                let Some(sample) = framer.sample(rest, window.last) else { break };
                self.sniffed = Some(sniff(&sample, &framer.settings)?);
            }
        }
        Ok(used)
    }
}

impl Framer {
    #[inline]
    fn is_comment(&self, line: &str) -> bool {
        self.settings.comment.is_some_and(|mark| line.starts_with(mark))
    }

    /// The lines to sniff, once they are all there.
    fn sample(&self, bytes: &[u8], last: bool) -> Option<Vec<(u64, String)>> {
        let (mut contents, mut used, mut filled) = (Vec::new(), 0, 0);
        while filled < SAMPLE_LINES && used < SAMPLE_BYTES {
            match self.lines.peek(&bytes[used..], last, 0) {
                Ok(Some(line)) => {
                    contents.push(line.content);
                    filled += usize::from(!line.content.is_empty());
                    used += line.len;
                }
                Ok(None) if !last => return None,
                // A line that is too long is reported when its turn comes.
                _ => break,
            }
        }
        let texts = contents.iter().map(|line| self.lines.charset.decode_lossy(line).into_owned());
        Some((self.lines.number..).zip(texts).filter(|(_, text)| !self.is_comment(text)).collect())
    }

    /// Makes the layout from the first row, and uses that row up if it is the header.
    fn read_header(
        &mut self,
        bytes: &[u8],
        last: bool,
        sniffed: &Sniffed,
        file: &str,
    ) -> Result<Option<(Layout, usize)>> {
        let (line, mut dialect) = (self.lines.number, sniffed.dialect);
        dialect.trim_start |= self.settings.has_header() && dialect.delimiter != b' ';
        let Some(first) = self.frame(bytes, last, &dialect, usize::MAX)? else { return Ok(None) };
        let (settings, split) = (&self.settings, &self.split);
        let is_header = match (settings.header, &settings.names) {
            (None, Some(names)) => spells(split.fields(), names),
            _ => settings.has_header(),
        };
        let mut names = settings.names.clone();
        if is_header {
            if split.bytes.contains(&0) {
                let start = excerpt(split.fields().next().unwrap_or_default());
                let message = format!(
                    "the header, which starts {start}, holds NUL bytes, so the file is not CSV; \
                     if it is UTF-16, set `Reader::encoding(\"utf-16le\")`"
                );
                return Err(Error::damaged(message).with_line(line));
            }
            if let Some(fault) = first.fault {
                return Err(Error::damaged(format!("in the header, {fault}")).with_line(line));
            }
            let limits = [settings.max_field_bytes, settings.max_columns];
            check_limits(split.fields(), split.count, limits)
                .map_err(|error| error.with_line(line))?;
            let written = split.fields().map(|name| name.trim().to_owned());
            names.get_or_insert_with(|| written.collect());
            self.lines.number += split.lines;
        }
        let mut spare = 0;
        if let Some(names) = &mut names {
            // Delimiters at the end of every line make columns with neither a name nor a value.
            let widest = names.len().max(sniffed.fewest);
            while names.len() > sniffed.used.max(1) && names.last().is_some_and(String::is_empty) {
                names.pop();
            }
            spare = widest - names.len();
        }
        let width = names.as_ref().map(Vec::len).or(sniffed.width).unwrap_or(split.count);
        let header = Header::new(Some(file.to_owned()), names, sniffed.notation.clone());
        let layout = settings.layout(sniffed.dialect, header, Some(width), spare);
        Ok(Some((layout, if is_header { first.len } else { 0 })))
    }

    /// Splits the row at the front of `bytes`, if all its lines are there. It stops at the end of a
    /// line that takes the row past `most_fields`.
    fn frame(
        &mut self,
        bytes: &[u8],
        last: bool,
        dialect: &Dialect,
        most_fields: usize,
    ) -> Result<Option<Framed>> {
        let (lines, split) = (&self.lines, &mut self.split);
        let mut framed = Framed { len: 0, fault: None };
        split.clear();
        loop {
            let unclosed = |split: &Split, until: &str| {
                let message = format!(
                    "a quote opens on this line and {until}; close it, or set \
                     `Reader::quote(None)` if quotes are ordinary text in this file"
                );
                Error::damaged(message).with_line(lines.number + split.quote_line)
            };
            let past = |option: &str, limit: usize| {
                format!("is still open at the limit of {limit} bytes (`Reader::{option}`)")
            };
            if split.lines > 0
                && split.bytes.len() - split.field_start > self.settings.max_field_bytes
            {
                return Err(unclosed(
                    split,
                    &past("max_field_bytes", self.settings.max_field_bytes),
                ));
            }
            let line = match lines.peek(&bytes[framed.len..], last, framed.len) {
                Ok(Some(line)) => line,
                Ok(None) if last => return Err(unclosed(split, "is never closed")),
                Ok(None) => return Ok(None),
                Err(error) if split.lines == 0 => return Err(error),
                Err(_) => {
                    return Err(unclosed(
                        split,
                        &past("max_row_bytes", self.settings.lines.max_bytes),
                    ));
                }
            };
            let text = lines.charset.decode(line.content).unwrap_or_else(|| {
                framed.fault.get_or_insert_with(|| lines.charset.refusal(line.content));
                lines.charset.decode_lossy(line.content)
            });
            let text = if split.lines == 0 { without_mark(&text) } else { &text };
            framed.len += line.len;
            let opened = split.quote_line;
            match split.feed(text, line.ending, dialect) {
                Step::Open if split.count <= most_fields => continue,
                Step::Open | Step::Done => {}
                Step::Stray if split.lines == 1 => {
                    framed.fault = Some(Error::bad_element(STRAY_TEXT))
                }
                Step::Stray => {
                    let end = lines.number + split.lines - 1;
                    let message = format!(
                        "a quote opens on this line and is not properly closed: on line {end}, {STRAY_TEXT}"
                    );
                    return Err(Error::damaged(message).with_line(lines.number + opened));
                }
            }
            return Ok(Some(framed));
        }
    }

    /// Hands the next row to `take`, or skips a line that is none, and returns the bytes used.
    /// Does nothing unless all of it is there.
    #[inline]
    fn next(
        &mut self,
        bytes: &[u8],
        last: bool,
        layout: &Layout,
        take: impl FnOnce(Result<Checked<'_>>) -> Result<()>,
    ) -> Result<Option<usize>> {
        let Some(line) = self.lines.peek(bytes, last, 0)? else { return Ok(None) };
        let (charset, number, dialect) = (self.lines.charset, self.lines.number, &layout.dialect);
        let decoded = charset.decode(line.content);
        let is_valid = decoded.is_some();
        let decoded = decoded.unwrap_or_else(|| charset.decode_lossy(line.content));
        let text = without_mark(&decoded);
        let is_kept = || {
            self.settings.keep_blank
                && (layout.width == Some(1) || text.contains(char::from(dialect.delimiter)))
        };
        let (mut len, mut lines) = (line.len, 1);
        if !(self.is_comment(text) || (dialect.is_blank(text.as_bytes()) && !is_kept())) {
            let mut joined = None;
            if layout.may_run_on(text, &mut self.split) {
                match self.frame(bytes, last, &dialect.quoting(), layout.most_fields()) {
                    Ok(None) => return Ok(None),
                    // A quote that is never closed properly is text.
                    framed => {
                        joined = framed.ok().flatten().filter(|framed| {
                            let lines = charset.decode_lossy(&bytes[..framed.len]);
                            layout.is_evidently_joined(&lines, &self.split)
                        })
                    }
                }
            }
            take(if let Some(framed) = joined {
                (len, lines) = (framed.len, self.split.lines);
                let row = framed.fault.map_or_else(|| layout.joined_row(&self.split), Err);
                row.map_err(|error| spanning(error, number, lines))
            } else if is_valid && dialect.is_plain(text.as_bytes()) {
                layout.plain_row(text, &mut self.split)
            } else {
                let Some(framed) = self.frame(bytes, last, dialect, usize::MAX)? else {
                    return Ok(None);
                };
                (len, lines) = (framed.len, self.split.lines);
                let row = framed.fault.map_or_else(|| layout.split_row(text, &mut self.split), Err);
                row.map_err(|error| spanning(error, number, lines))
            })?;
        }
        self.lines.number += lines;
        Ok(Some(len))
    }
}

/// Files that were joined have a byte-order mark where each began.
#[inline]
fn without_mark(line: &str) -> &str {
    line.strip_prefix('\u{FEFF}').unwrap_or(line)
}

/// Says so if a bad row is several lines long, since a stray quote may have joined good ones.
#[cold]
fn spanning(error: Error, first: u64, lines: u64) -> Error {
    if lines == 1 {
        return error;
    }
    let last = first + lines - 1;
    Error::new(error.kind(), format!("quotes join lines {first} to {last} into one row: {error}"))
}

impl<T, F> Decoder for CsvDecoder<F>
where
    T: Send + 'static,
    F: Fn(Row) -> Result<T> + Send + 'static,
{
    type Item = T;

    fn decode(&mut self, window: ByteWindow<'_>, out: &mut Sink<T>) -> Result<usize> {
        let mut used = if self.layout.is_none() { self.start(window)? } else { 0 };
        let Some(layout) = &self.layout else {
            if window.last && self.framer.settings.has_header() {
                let message = "the file has no header and no rows, as after an export that \
                               failed; write it again, or skip it with `ignore_errors`";
                return Err(Error::damaged(message).with_line(self.framer.lines.number));
            }
            return Ok(used);
        };
        let (grouper, header, convert) = (&mut self.grouper, &layout.header, &self.convert);
        let emit = |row, out: &mut Sink<T>| match convert(row) {
            Ok(item) => out.push(item),
            Err(error) => out.push_error(error),
        };
        let mut next = Ok(Some(0));
        while let Ok(Some(len)) = next {
            used += len;
            if out.is_full() {
                break;
            }
            let line = self.framer.lines.number;
            next = self.framer.next(&window.bytes[used..], window.last, layout, |row| {
                match row {
                    Ok(row) => grouper.push(row, header, line, |row| emit(row, out)),
                    Err(error) if error.kind() == ErrorKind::BadElement => {
                        grouper.flush(header, |row| emit(row, out));
                        out.push_error(error.with_line(line));
                    }
                    Err(error) => return Err(error.with_line(line)),
                }
                Ok(())
            });
        }
        grouper.flush(header, |row| emit(row, out));
        next.map(|_| used)
    }

    fn save(&self) -> Option<Vec<u64>> {
        self.layout.as_ref().and(self.framer.lines.save())
    }

    fn restore(&mut self, state: &[u64]) {
        self.framer.lines.restore(state);
    }
}
