//! Working out from a file's first lines whatever the settings leave open. Where two readings are
//! plausible, the result is an error that names the option to set.

use std::cmp::Reverse;

use super::{
    Reader,
    notation::{Notation, Shown, evident_mark},
    split::{Dialect, Split, Step},
};
use crate::{
    Error, Result,
    format::{number::is_numeric, text::excerpt},
};

/// The sample is this many lines that are not blank, or as many as start within `SAMPLE_BYTES`.
pub(super) const SAMPLE_LINES: usize = 100;
pub(super) const SAMPLE_BYTES: usize = 256 << 10;
/// Of a wider table, only this many columns are looked at.
const SAMPLE_COLUMNS: usize = 4096;

/// What the sample showed.
pub(super) struct Sniffed {
    pub(super) dialect: Dialect,
    pub(super) notation: Notation,
    /// The line on which the table starts.
    pub(super) first_line: u64,
    /// The usual number of fields in a row.
    pub(super) width: Option<usize>,
    /// The number of fields up to the last that has a value in any row of data.
    pub(super) used: usize,
    /// The fewest fields in a row of data.
    pub(super) fewest: usize,
}

struct Sampled<'a> {
    line: u64,
    /// The row's first line.
    text: &'a str,
    cells: Vec<String>,
    count: usize,
    filled: usize,
    used: usize,
    any_quoted: bool,
    has_line_ends: bool,
}

/// `lines` are numbered, and hold neither comments nor line endings.
pub(super) fn sniff(mut lines: &[(u64, String)], settings: &Reader) -> Result<Sniffed> {
    let mut first_line = 0;
    let mut delimiter = settings.delimiter;
    if let Some((number, first)) = lines.first() {
        refuse_other_formats(first).map_err(|error| error.with_line(*number))?;
        if let Some(declared) = declared_delimiter(first) {
            (delimiter, first_line, lines) =
                (delimiter.or(Some(declared)), number + 1, &lines[1..]);
        }
    }
    let delimiter = delimiter.map_or_else(|| find_delimiter(lines, settings), Ok)?;
    let mut dialect = settings.dialect(delimiter);
    let mut rows = parse_table(lines, dialect, settings);
    if settings.has_header() && settings.lines.skip.is_none() {
        rows.drain(..count_titles(&rows)?);
        first_line = rows.first().map_or(first_line, |header| header.line);
        lines = &lines[lines.partition_point(|(number, _)| *number < first_line)..];
    }
    if delimiter == b'\t' && settings.quote.is_none() {
        // A writer that quotes the header, or something in every row, quotes by the rules.
        let with_quotes = dialect.quoting();
        let quoted = parse(lines, with_quotes);
        let judged = if settings.has_header() { 1 } else { rows.len().max(2) };
        let agree = |(a, b): (&Sampled, &Sampled)| a.any_quoted && a.line == b.line;
        if quoted.iter().zip(&rows).take(judged).filter(|&pair| agree(pair)).count() == judged {
            (dialect, rows) = (with_quotes, quoted);
        }
    }
    if settings.trim.is_none() && rows.first().is_some_and(|row| is_padded(row, dialect, settings))
    {
        dialect.trim_start = true;
    }
    let data = &rows[usize::from(settings.has_header()).min(rows.len())..];
    if let (None, None, Some(first)) = (settings.header, &settings.names, rows.first())
        && looks_like_data(first, data)
    {
        let message = format!(
            "the first row, {}, looks like data and not like column names; set \
             `Reader::header(false)` if the file has no header, or `header(true)` if this is it",
            excerpt(first.text)
        );
        return Err(Error::damaged(message).with_line(first.line));
    }
    let mut shown =
        vec![Shown::default(); data.iter().map(|row| row.cells.len()).max().unwrap_or(0)];
    for (column, cell) in data.iter().flat_map(|row| row.cells.iter().enumerate()) {
        let mark = evident_mark(cell);
        shown[column].point |= mark == Some(b'.');
        shown[column].comma |= mark == Some(b',');
    }
    Ok(Sniffed {
        dialect,
        notation: settings.notation(delimiter, &shown),
        first_line,
        width: usual_width(&rows).map(|(width, _)| width),
        used: data.iter().map(|row| row.used).max().unwrap_or(0),
        fewest: data.iter().map(|row| row.count).min().unwrap_or(0),
    })
}

fn refuse_other_formats(first: &str) -> Result<()> {
    let what = match first {
        _ if first.starts_with("{\"") && first.trim_end().ends_with('}') => {
            "in JSON Lines; read it with `jsonl::read`"
        }
        _ if first.to_ascii_lowercase().starts_with("<!doctype html") => {
            "a web page; download the raw file"
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("the file is not CSV: it is {what}")))
}

/// The delimiter in a first line such as `sep=;`, which Excel understands.
fn declared_delimiter(line: &str) -> Option<u8> {
    match line.trim_matches('"').as_bytes() {
        [
            b's' | b'S',
            b'e' | b'E',
            b'p' | b'P',
            b'=',
            delimiter @ (b'\t' | b' '..=b'~'),
            rest @ ..,
        ] if rest.iter().all(|byte| byte == delimiter) && *delimiter != b'"' => Some(*delimiter),
        _ => None,
    }
}

/// As `parse`, but where quotes are text unless a row shows otherwise, they join lines if that makes
/// the table more regular.
fn parse_table<'a>(
    lines: &'a [(u64, String)],
    dialect: Dialect,
    settings: &Reader,
) -> Vec<Sampled<'a>> {
    let rows = parse(lines, dialect);
    if dialect.quote.is_some() || settings.quote.is_some() {
        return rows;
    }
    let quoted = parse(lines, dialect.quoting());
    let odd = |rows: &[Sampled]| usual_width(rows).map_or(0, |(_, votes)| rows.len() - votes);
    let is_better = quoted.iter().any(|row| row.has_line_ends) && odd(&quoted) < odd(&rows);
    if is_better { quoted } else { rows }
}

/// The well-formed rows of the sample.
fn parse(lines: &[(u64, String)], dialect: Dialect) -> Vec<Sampled<'_>> {
    // Whether fields are padded is not known yet, and padding would hide their quotes.
    let dialect =
        Dialect { trim_start: dialect.trim_start || dialect.delimiter != b' ', ..dialect };
    let (mut rows, mut split, mut start) = (Vec::new(), Split::default(), None);
    for (number, text) in lines {
        if start.is_none() && dialect.is_blank(text.as_bytes()) {
            continue;
        }
        let (line, first) = *start.get_or_insert((*number, text));
        match split.feed(text, "\n", &dialect) {
            Step::Open => continue,
            Step::Stray => {}
            Step::Done => {
                let filled = split.fields().enumerate().filter(|(_, cell)| !cell.trim().is_empty());
                let (filled, used) = filled.fold((0, 0), |(n, _), (at, _)| (n + 1, at + 1));
                let cells =
                    split.fields().take(SAMPLE_COLUMNS).map(|c| c.trim().to_owned()).collect();
                let (count, any_quoted, has_line_ends) =
                    (split.count, split.any_quoted, split.lines > 1);
                rows.push(Sampled {
                    line,
                    text: first,
                    cells,
                    count,
                    filled,
                    used,
                    any_quoted,
                    has_line_ends,
                });
            }
        }
        split.clear();
        start = None;
    }
    rows
}

/// The commonest number of fields, and how many rows have it.
fn usual_width(rows: &[Sampled]) -> Option<(usize, usize)> {
    let votes = |width| rows.iter().filter(|row| row.count == width).count();
    let widths = rows.iter().map(|row| (row.count, votes(row.count)));
    widths.min_by_key(|&(width, votes)| Reverse((votes, width > 1)))
}

fn find_delimiter(lines: &[(u64, String)], settings: &Reader) -> Result<u8> {
    let mut ranked = Vec::new();
    for delimiter in *b",\t;|" {
        if !lines.iter().any(|(_, text)| text.contains(char::from(delimiter))) {
            continue;
        }
        let rows = parse_table(lines, settings.dialect(delimiter), settings);
        let Some((width, votes)) = usual_width(&rows) else { continue };
        let in_first = rows[0].count > 1 && rows[0].line == lines[0].0;
        let is_usual = width > 1 && 2 * votes >= rows.len();
        let cells = || rows.iter().flat_map(|row| &row.cells);
        let numeric_share =
            1000 * cells().filter(|cell| is_numeric(cell)).count() / cells().count();
        if is_usual || in_first {
            let fits_first =
                is_usual && in_first && rows.iter().take(2).all(|row| row.count == width);
            let votes = if is_usual { votes } else { 0 };
            // Text is full of commas, but has tabs only where a program put them.
            ranked.push(((fits_first, votes, delimiter == b'\t', numeric_share), delimiter));
        }
    }
    ranked.sort_by_key(|&(rank, _)| Reverse(rank));
    match ranked[..] {
        [(best, a), (next, b), ..] if best == next => {
            let (a, b) = (char::from(a), char::from(b));
            let message =
                format!("fields could be separated by {a:?} or by {b:?}; set `Reader::delimiter`");
            Err(Error::damaged(message).with_line(lines[0].0))
        }
        [(_, delimiter), ..] => Ok(delimiter),
        [] => Ok(b','),
    }
}

/// How many rows stand above the header: a title, notes on the export, or names of column groups.
fn count_titles(rows: &[Sampled]) -> Result<usize> {
    let Some((width, _)) = usual_width(rows) else { return Ok(0) };
    let full =
        rows.iter().filter(|row| row.count == width).map(|row| row.filled).max().unwrap_or(0);
    let is_note = |row: &Sampled| row.text.starts_with('#') || row.text.starts_with("```");
    let is_title = |row: &Sampled| {
        // pandas leaves the name of its index column blank.
        let is_indexed = row.cells[0].is_empty() && row.filled + 1 == full;
        let is_set_apart = rows.iter().all(|other| other.line != row.line + 1);
        (2 * row.filled <= full && !is_indexed)
            || (row.count != width && is_note(row))
            || (row.count < width && is_set_apart)
    };
    let (titles, rest) = rows.split_at(rows.iter().take_while(|row| is_title(row)).count());
    let (Some(last_title), [header, data @ ..]) = (titles.last(), rest) else { return Ok(0) };
    if has_values(header) {
        return Ok(0);
    }
    let names_numbers = (0..header.cells.len()).any(|column| is_numeric_column(data, column));
    if names_numbers || titles.iter().all(is_note) || header.line > last_title.line + 1 {
        return Ok(titles.len());
    }
    let first = &titles[0];
    if first.count == width && (first.filled > 1 || first.cells[0].is_empty()) {
        return Ok(0);
    }
    let message = format!(
        "{} could be the header, or a title above the header on line {}; set \
         `Reader::skip_lines({})` if it is a title, `skip_lines(0)` if it is the header, or \
         `delimiter` if the file has only one column",
        excerpt(first.text),
        header.line,
        header.line - 1,
    );
    Err(Error::damaged(message).with_line(first.line))
}

/// Whether the row holds numbers that are unlikely as names, which a run of years is not.
fn has_values(row: &Sampled) -> bool {
    let numbers: Vec<_> = row.cells.iter().filter(|cell| is_numeric(cell)).collect();
    let is_year = |cell: &&String| cell.parse().is_ok_and(|year: u16| (1800..2200).contains(&year));
    let are_years =
        numbers.len() > 1 && numbers.iter().all(is_year) && numbers.is_sorted_by(|a, b| a < b);
    !numbers.is_empty() && !are_years
}

fn is_numeric_column(rows: &[Sampled], column: usize) -> bool {
    let cells = rows.iter().filter_map(|row| row.cells.get(column)).filter(|cell| !cell.is_empty());
    2 * cells.clone().filter(|cell| is_numeric(cell)).count() > cells.count()
}

/// Whether the first row has numbers, and has them where the others do.
fn looks_like_data(first: &Sampled, data: &[Sampled]) -> bool {
    let is_missing = |cell: &str| {
        ["", "na", "n/a", "nan", "null", "?"].iter().any(|word| word.eq_ignore_ascii_case(cell))
    };
    has_values(first)
        && first.cells.iter().enumerate().all(|(column, cell)| {
            let is_index = column == 0 && cell.is_empty();
            is_numeric(cell) || (is_missing(cell) && !is_index) || !is_numeric_column(data, column)
        })
}

/// Whether a space follows every delimiter of the first row, which makes it part of the delimiter.
fn is_padded(first: &Sampled, dialect: Dialect, settings: &Reader) -> bool {
    let mut split = Split::default();
    split.feed(first.text, "", &dialect);
    let mut later = split.fields().skip(1).filter(|cell| !cell.is_empty());
    // One value that starts with a space proves less than one name that does.
    let enough = if settings.has_header() { 1 } else { 2 };
    later.clone().count() >= enough && later.all(|cell| cell.starts_with(' '))
}
