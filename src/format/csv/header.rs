//! What the rows of one file share, and finding a column in it.

use std::{
    collections::{HashMap, HashSet},
    fmt,
    sync::OnceLock,
};

use super::notation::Notation;
use crate::{
    Error, Result,
    format::{
        hive::Partition,
        number::{Value, parse_plain},
        text::excerpt,
    },
};

/// A column, by its name in the header (`"age"`) or its position from 0 (`3`).
///
/// A name matches exactly if it can. Failing that, letter case is ignored, and spaces, `_`, and a
/// `-` or `.` between letters count as the same, so `sepal_length` finds `Sepal Length`. A name
/// that fits two columns is an error, and one that fits none is looked for in the file's path, as a
/// folder such as `label=1`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column(pub(super) Key);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Key {
    Name(String),
    Position(usize),
}

impl From<usize> for Column {
    fn from(position: usize) -> Self {
        Self(Key::Position(position))
    }
}

impl From<String> for Column {
    fn from(name: String) -> Self {
        Self(Key::Name(name))
    }
}

impl From<&str> for Column {
    fn from(name: &str) -> Self {
        name.to_owned().into()
    }
}

impl From<&&str> for Column {
    fn from(name: &&str) -> Self {
        (*name).into()
    }
}

impl From<&String> for Column {
    fn from(name: &String) -> Self {
        name.clone().into()
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Key::Name(name) => f.write_str(&excerpt(name)),
            Key::Position(position) => write!(f, "{position}"),
        }
    }
}

/// What the rows of one file share.
#[derive(Debug)]
pub(super) struct Header {
    /// `None` for lines that were parsed one by one.
    pub(super) file: Option<String>,
    pub(super) names: Option<Vec<String>>,
    pub(super) notation: Notation,
    /// The columns that the file's folders add.
    pub(super) partition: Partition,
    /// For the first struct that rows were read into: its fields, and the key of each column.
    pub(super) struct_keys: OnceLock<(&'static [&'static str], Vec<Option<&'static str>>)>,
    exact: OnceLock<Index>,
    folded: OnceLock<Index>,
    unique: OnceLock<Vec<String>>,
}

/// The first two positions that have each name.
type Index = HashMap<String, (usize, Option<usize>)>;

impl Header {
    pub(super) fn new(
        file: Option<String>,
        names: Option<Vec<String>>,
        notation: Notation,
    ) -> Self {
        let (struct_keys, exact, folded, unique) = Default::default();
        let partition = file.as_deref().map(Partition::of).unwrap_or_default();
        Self { file, names, notation, partition, struct_keys, exact, folded, unique }
    }

    fn names(&self) -> &[String] {
        self.names.as_deref().unwrap_or_default()
    }

    fn index<'a>(&self, cache: &'a OnceLock<Index>, key: fn(&str) -> String) -> &'a Index {
        cache.get_or_init(|| {
            let mut index = Index::new();
            for (position, name) in self.names().iter().enumerate() {
                let entry = index.entry(key(name));
                entry.and_modify(|e| e.1 = e.1.or(Some(position))).or_insert((position, None));
            }
            index
        })
    }

    /// The position of the column that `name` fits, if there is one.
    pub(super) fn search(&self, name: &str) -> Result<Option<usize>> {
        let exact = self.index(&self.exact, str::to_owned).get(name);
        match exact.or_else(|| self.index(&self.folded, fold).get(&fold(name))) {
            Some(&(first, Some(second))) => Err(Error::bad_element(format!(
                "the name {} fits both column {first} ({}) and column {second} ({}); rename one, \
                 or choose it by position",
                excerpt(name),
                excerpt(&self.names()[first]),
                excerpt(&self.names()[second]),
            ))),
            found => Ok(found.map(|&(position, _)| position)),
        }
    }

    /// The text of a column that only a folder has. It is empty for a null.
    pub(super) fn folder_value(&self, column: &Column) -> Option<&str> {
        let Key::Name(name) = &column.0 else { return None };
        let value = self.partition.get(name)?;
        matches!(self.search(name), Ok(None)).then_some(value.unwrap_or_default())
    }

    /// The position of a column in a row of `width` fields.
    pub(super) fn find(&self, column: &Column, width: usize) -> Result<usize> {
        match &column.0 {
            Key::Position(position) if *position < width => Ok(*position),
            Key::Position(position) => Err(Error::bad_element(format!(
                "there is no column {position}: the row has {width} fields, counted from 0"
            ))),
            Key::Name(name) => self.search(name)?.ok_or_else(|| self.absent(name)),
        }
    }

    /// Not a bad element: every row would be one, and `ignore_errors` would leave nothing.
    pub(super) fn absent(&self, name: &str) -> Error {
        let name = excerpt(name);
        let Some(names) = &self.names else {
            return Error::invalid(format!(
                "there is no header in which to find the column {name}; choose columns by \
                 position, or name them with `Reader::names`"
            ));
        };
        let option = match names.len() {
            1 => "if fields are separated in another way, set `Reader::delimiter`",
            _ => "if that is a title, set `Reader::skip_lines`, and if it is data, `Reader::names`",
        };
        let names = list(names);
        Error::invalid(format!(
            "there is no column {name}: the header has {names}; check the spelling, or {option}"
        ))
    }

    /// The names as keys of a map, in which a repeat of `a` is `a.1`, so that no value is lost.
    pub(super) fn unique_names(&self) -> &[String] {
        self.unique.get_or_init(|| {
            let written: HashSet<_> = self.names().iter().collect();
            let mut repeats = HashMap::<&String, usize>::new();
            let keys = self.names().iter().map(|name| {
                let Some(repeat) = repeats.get_mut(name) else {
                    repeats.insert(name, 0);
                    return name.clone();
                };
                loop {
                    *repeat += 1;
                    let key = format!("{name}.{repeat}");
                    if !written.contains(&key) {
                        return key;
                    }
                }
            });
            keys.collect()
        })
    }

    /// A column for a message.
    pub(super) fn describe(&self, position: usize) -> String {
        match self.names().get(position).filter(|name| !name.is_empty()) {
            Some(name) => format!("column {}", excerpt(name)),
            None => format!("column {position}"),
        }
    }
}

/// Reads what `Header::folder_value` gave for `column`.
pub(super) fn parse_folder<T: Value>(column: &Column, text: &str) -> Result<Option<T>> {
    let misfit = || folder_error(column, &format!("cannot read {} as {}", excerpt(text), T::NAME));
    (!text.is_empty()).then(|| parse_plain(text).ok_or_else(misfit)).transpose()
}

pub(super) fn folder_error(column: &Column, why: &str) -> Error {
    Error::bad_element(format!("column {column}, from the file's folder: {why}"))
}

/// Names for a message.
pub(super) fn list(names: &[String]) -> String {
    let shown: Vec<_> = names.iter().take(30).map(|name| excerpt(name)).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// A name without the differences that do not change its meaning. Marks beside a digit stay, as
/// `t-1` is not `t_1`.
pub(super) fn fold(name: &str) -> String {
    // NumPy writes its header as a comment.
    let letters: Vec<char> =
        name.strip_prefix("# ").unwrap_or(name).trim().to_lowercase().chars().collect();
    let is_letter = |at: usize| letters.get(at).is_some_and(|c| c.is_alphabetic());
    let mut folded = String::new();
    for (at, &c) in letters.iter().enumerate() {
        let joins = matches!(c, '-' | '.') && is_letter(at.wrapping_sub(1)) && is_letter(at + 1);
        if !(joins || c.is_whitespace()) {
            folded.push(c);
        } else if !folded.ends_with('_') {
            folded.push('_');
        }
    }
    folded
}
