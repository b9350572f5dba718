//! Where in a nested element a column lies, and how it is to be padded.

use std::fmt::{self, Debug, Display};

use super::Padding;
use crate::{Error, Result};

/// A place in nested tuples, maps and structs. Its name is only spelt out when that is needed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Field<'a> {
    path: Option<(&'a Field<'a>, &'a dyn Debug)>,
    /// `None` if shapes must be equal.
    padding: Option<&'a Padding>,
    /// The paddings that were given for fields of this one.
    rules: &'a [(String, Padding)],
}

impl<'a> Field<'a> {
    /// A whole element.
    pub(crate) fn root(padding: Option<&'a Padding>) -> Self {
        Self { path: None, padding, rules: padding.map_or(&[], Padding::fields) }
    }

    /// One of this field's own fields.
    #[inline]
    pub fn child<'b>(&'b self, name: &'b dyn Debug) -> Field<'b> {
        let path = Some((self, name));
        match self.rules.iter().find(|(wanted, _)| *wanted == spell(name)) {
            Some((_, padding)) => Field { path, ..Field::root(Some(padding)) },
            None => Field { path, padding: self.padding, rules: &[] },
        }
    }

    /// Fails if a padding was given for a field that is not among `names`.
    #[inline]
    pub fn expect_names<N: Debug>(&self, names: impl IntoIterator<Item = N>) -> Result<()> {
        if self.rules.is_empty() {
            return Ok(());
        }
        let names = spell_all(names);
        let Some((stray, _)) = self.rules.iter().find(|(name, _)| !names.contains(name)) else {
            return Ok(());
        };
        Err(self.invalid(match names.is_empty() {
            true => format!("a padding is given for `{stray}`, but there are no fields here"),
            false => format!("a padding is given for `{stray}`, but the fields are {names:?}"),
        }))
    }

    /// As `expect_names`, for a value that has no fields.
    #[inline]
    pub(super) fn expect_leaf(&self) -> Result<()> {
        self.expect_names::<&str>([])
    }

    /// The one length of all the named `columns`.
    pub fn common_len<N: Debug>(
        &self,
        columns: impl IntoIterator<Item = (N, usize)>,
    ) -> Result<usize> {
        self.common_len_of("rows", columns)
    }

    /// As `common_len`, for columns of these `units`.
    pub fn common_len_of<N: Debug>(
        &self,
        units: &str,
        columns: impl IntoIterator<Item = (N, usize)>,
    ) -> Result<usize> {
        let mut columns: Vec<_> = columns.into_iter().collect();
        let Some(&(_, len)) = columns.first() else {
            return Err(self.bad("a map with no keys has no rows to count"));
        };
        if columns.iter().all(|column| column.1 == len) {
            return Ok(len);
        }
        columns.sort_by_cached_key(|(name, _)| spell(name));
        let found = columns.iter().map(|(name, len)| format!("`{}` has {len}", spell(name)));
        Err(self.bad(format!(
            "every field needs the same number of {units}, but {}",
            found.collect::<Vec<_>>().join(", ")
        )))
    }

    pub(super) fn padding(&self) -> Option<&'a Padding> {
        self.padding
    }

    pub(super) fn unpadded(self) -> Self {
        Self { padding: None, ..self }
    }

    /// An error in the data.
    pub(super) fn bad(&self, message: impl Display) -> Error {
        Error::bad_element(self.locate(message))
    }

    /// An error in the padding, which every batch would have.
    pub(super) fn invalid(&self, message: impl Display) -> Error {
        Error::invalid(self.locate(message))
    }

    fn locate(&self, message: impl Display) -> String {
        match self.path {
            Some(_) => format!("field `{self}`: {message}"),
            None => message.to_string(),
        }
    }
}

/// The path, as `inputs.0`.
impl Display for Field<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path {
            None => Ok(()),
            Some((Field { path: None, .. }, name)) => f.write_str(&spell(name)),
            Some((parent, name)) => write!(f, "{parent}.{}", spell(name)),
        }
    }
}

/// A name as a user writes it in `Padding::field`.
fn spell(name: &dyn Debug) -> String {
    format!("{name:?}").trim_matches('"').trim_start_matches("r#").to_owned()
}

/// The names in sorted order, so that a message does not depend on a hasher.
pub(super) fn spell_all<N: Debug>(names: impl IntoIterator<Item = N>) -> Vec<String> {
    let mut names: Vec<_> = names.into_iter().map(|name| spell(&name)).collect();
    names.sort_unstable();
    names
}
