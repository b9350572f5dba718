//! The syntax of file patterns: braces, which are expanded, and wildcards, which need a listing.

use globset::{GlobBuilder, GlobMatcher};

use super::{File, location::Location};
use crate::{Error, Result};

/// Patterns may come from a service's users, so what one can expand to is bounded.
const MOST_NAMES: usize = 1_000_000;
const MOST_BYTES: usize = 256 << 20;
const LONGEST_PATTERN: usize = 16 << 10;

/// Expands `{a,b}` and `{00..15}`. Any other brace is an ordinary character.
pub(super) fn expand(pattern: &str) -> Result<Vec<String>> {
    if pattern.len() > LONGEST_PATTERN {
        return Err(too_many());
    }
    let (mut names, mut pending, mut bytes) = (Vec::new(), vec![pattern.to_owned()], 0);
    while let Some(text) = pending.pop() {
        let Some((start, end, choices)) = first_group(&text)? else {
            names.push(text);
            continue;
        };
        let rest = text.len() - (end - start);
        bytes += choices.iter().map(|choice| rest + choice.len()).sum::<usize>();
        if names.len() + pending.len() + choices.len() > MOST_NAMES || bytes > MOST_BYTES {
            return Err(too_many());
        }
        let (before, after) = (&text[..start], &text[end..]);
        pending.extend(choices.iter().rev().map(|choice| format!("{before}{choice}{after}")));
    }
    Ok(names)
}

fn too_many() -> Error {
    Error::invalid(format!(
        "the pattern is too long, or its braces stand for more than {MOST_NAMES} names: use a \
         wildcard, or pass the names to `from_files`"
    ))
}

/// The span and the choices of the first group to close, which has no other inside it.
fn first_group(text: &str) -> Result<Option<(usize, usize, Vec<String>)>> {
    let mut open = Vec::new();
    for (at, brace) in text.match_indices(['{', '}']) {
        if text[..at].ends_with('[') && text[at + 1..].starts_with(']') {
            continue;
        }
        if brace == "{" {
            open.push(at);
        } else if let Some(start) = open.pop() {
            let body = &text[start + 1..at];
            if body.contains(',') {
                return Ok(Some((start, at + 1, body.split(',').map(str::to_owned).collect())));
            } else if let Some(numbers) = numbers(body) {
                return Ok(Some((start, at + 1, numbers?)));
            }
        }
    }
    Ok(None)
}

/// Both ends are included, and a leading zero on either sets the width, as in a shell.
fn numbers(body: &str) -> Option<Result<Vec<String>>> {
    let ends = <[&str; 2]>::from(body.split_once("..")?);
    let [first, last] = ends.map(|end| end.parse::<u64>().ok());
    let (low, high) = (first?.min(last?), first?.max(last?));
    let padded = ends.iter().any(|end| end.len() > 1 && end.starts_with('0'));
    let width = if padded { ends[0].len().max(ends[1].len()) } else { 0 };
    Some(if high - low < (MOST_NAMES as u64).min((MOST_BYTES / width.max(1)) as u64) {
        Ok((low..=high).map(|number| format!("{number:0width$}")).collect())
    } else {
        Err(too_many())
    })
}

/// A name with wildcards.
pub(super) struct Glob {
    /// Everything before the first wildcard.
    pub(super) prefix: String,
    /// The length of the whole folders in `prefix`.
    folder: usize,
    /// Matches a name relative to the folder.
    whole: GlobMatcher,
    /// The segments below the folder, up to any `**`.
    segments: Vec<GlobMatcher>,
    recursive: bool,
    /// Whether the pattern asks for names that start with a dot.
    hidden: bool,
    /// Whether names that start with `_` are left out, as Spark's and Hive's own files are.
    only_data: bool,
}

fn is_hidden(relative: &str) -> bool {
    relative.split('/').any(|segment| segment.starts_with('.'))
}

impl Glob {
    /// `None` if `text` has no wildcard after its first `literal` bytes.
    pub(super) fn parse(text: &str, literal: usize) -> Result<Option<Self>> {
        let wild = |&(at, c): &(usize, char)| {
            at >= literal && (c == '*' || c == '?' || (c == '[' && text[at..].contains(']')))
        };
        let Some((first, _)) = text.char_indices().find(wild) else { return Ok(None) };
        let folder = text[..first].rfind(std::path::is_separator).map_or(0, |at| at + 1);
        let segments: Vec<_> =
            text[folder..].split(std::path::is_separator).filter(|s| !s.is_empty()).collect();
        let fixed = segments.iter().take_while(|&&segment| segment != "**");
        let relative = segments.join("/");
        Ok(Some(Self {
            prefix: text[..first].to_owned(),
            folder,
            whole: matcher(&relative)?,
            segments: fixed.map(|segment| matcher(segment)).collect::<Result<_>>()?,
            recursive: segments.contains(&"**"),
            hidden: is_hidden(&relative),
            only_data: false,
        }))
    }

    /// The data files at any depth under `folder`, whose name is literal.
    pub(super) fn data_under(folder: &str) -> Result<Self> {
        let is_closed = folder.is_empty() || folder.ends_with(std::path::is_separator);
        let prefix = format!("{folder}{}", if is_closed { "" } else { "/" });
        Ok(Self {
            folder: prefix.len(),
            prefix,
            whole: matcher("**")?,
            segments: Vec::new(),
            recursive: true,
            hidden: false,
            only_data: true,
        })
    }

    fn leaves_out(&self, relative: &str) -> bool {
        (!self.hidden && is_hidden(relative))
            || (self.only_data && relative.split('/').any(|segment| segment.starts_with('_')))
    }

    /// The folder that holds every match. It is empty or ends in a separator.
    pub(super) fn folder(&self) -> &str {
        &self.prefix[..self.folder]
    }

    /// Whether a match can lie in a subfolder.
    pub(super) fn is_deep(&self) -> bool {
        self.recursive || self.segments.len() > 1
    }

    pub(super) fn matches(&self, relative: &str) -> bool {
        !self.leaves_out(relative) && self.whole.is_match(relative)
    }

    /// Whether a search would have found this file, if it existed.
    pub(super) fn covers(&self, file: &File) -> bool {
        let path = match file.location() {
            Ok(Location::Object { key, .. }) => key,
            _ => file.path(),
        };
        path.starts_with(&self.prefix)
            && self.matches(&path[self.folder..].replace(std::path::MAIN_SEPARATOR, "/"))
    }

    /// Whether a match can lie below this subfolder.
    pub(super) fn enters(&self, relative: &str) -> bool {
        !self.leaves_out(relative)
            && (self.recursive || relative.split('/').count() < self.segments.len())
            && relative.split('/').zip(&self.segments).all(|(name, glob)| glob.is_match(name))
    }
}

fn matcher(text: &str) -> Result<GlobMatcher> {
    // The braces that expansion left are ordinary characters.
    let mut escaped = String::new();
    for (at, c) in text.char_indices() {
        match c {
            '{' | '}' if !text[..at].ends_with('[') => escaped.extend(['[', c, ']']),
            _ => escaped.push(c),
        }
    }
    let mut builder = GlobBuilder::new(&escaped);
    builder.literal_separator(true).backslash_escape(false).allow_unclosed_class(true);
    let invalid = |error: globset::Error| {
        Error::invalid(format!(
            "the pattern is not valid ({}): write `[[]` for a `[`, or name the file in `from_files`",
            error.kind()
        ))
    };
    let glob = builder.build().map_err(invalid)?;
    // `compile_matcher` panics on a pattern that is too large, where a set reports it.
    globset::GlobSet::new([&glob]).map_err(invalid)?;
    Ok(glob.compile_matcher())
}

/// What a search passed over, for the message when nothing matches.
#[derive(Default)]
pub(super) struct Passed {
    count: u64,
    first: Vec<String>,
}

impl Passed {
    pub(super) fn note(&mut self, name: &str) {
        self.count += 1;
        let at = self.first.partition_point(|earlier| earlier.as_str() < name);
        if at < 3 {
            self.first.insert(at, name.to_owned());
            self.first.truncate(3);
        }
    }

    pub(super) fn describe(&self, folder: &str) -> String {
        match self.count {
            0 => format!("looked in `{folder}`, which is empty"),
            _ => {
                format!("looked in `{folder}`, which holds `{}`", self.first.join("`, `"))
                    + if self.count > 3 { " and more" } else { "" }
            }
        }
    }
}
