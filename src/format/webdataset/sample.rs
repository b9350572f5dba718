//! The members of a tar file that share a key.

use std::{collections::BTreeMap, fmt, sync::Arc};

use bytes::Bytes;

use crate::{BoxError, Error, Result};

/// How many of a sample's fields an error lists.
const MOST_LISTED: usize = 20;

/// One sample: a key, and bytes for each field. Field names are in lower case.
///
/// Two are equal if their keys and fields are.
#[derive(Clone)]
pub struct Sample {
    pub(super) key: String,
    pub(super) fields: BTreeMap<String, Bytes>,
    pub(super) file: Arc<str>,
    pub(super) record: u64,
}

crate::tensor::collate::always! { [] Sample => Vec<Self>; }

impl Sample {
    /// The members' path, up to the first dot of their name.
    pub fn key(&self) -> &str {
        &self.key
    }

    /// The field of this name, in any letter case. `"jpg;png"` gives the first that is present.
    pub fn get(&self, name: &str) -> Option<&Bytes> {
        let find =
            |name: &str| self.fields.get(name).or_else(|| self.fields.get(&name.to_lowercase()));
        name.split(';').find_map(find)
    }

    /// As [`get`](Self::get), for a field that must be there.
    ///
    /// # Errors
    /// A bad element that names the file, the key and the fields that are present.
    pub fn field(&self, name: &str) -> Result<&Bytes> {
        self.get(name).ok_or_else(|| {
            let present: Vec<_> = self.fields.keys().take(MOST_LISTED).collect();
            self.bad(&format!(
                "has no field {name:?}, only {present:?}: check the name, and that the members of \
                 each sample lie together, as `tar --sort=name` puts them"
            ))
        })
    }

    /// As [`field`](Self::field), for text such as a caption or a class number.
    ///
    /// # Errors
    /// A bad element if the field is missing or is not UTF-8.
    pub fn text(&self, name: &str) -> Result<&str> {
        str::from_utf8(self.field(name)?).map_err(|error| {
            self.bad(&format!("has no UTF-8 text in {name:?}, so read it with `field`"))
                .with_source(error)
        })
    }

    /// What `decode` makes of a field, such as an image.
    ///
    /// # Errors
    /// A bad element that names the file and the key, if the field is missing or `decode` fails.
    pub fn decode<T, E: Into<BoxError>>(
        &self,
        name: &str,
        decode: impl FnOnce(&Bytes) -> Result<T, E>,
    ) -> Result<T> {
        decode(self.field(name)?).map_err(|error| match Error::from_user(error) {
            error if error.kind().is_skippable() => {
                self.bad(&format!("has a bad {name:?}")).with_source(error)
            }
            fatal => fatal,
        })
    }

    /// The fields, sorted by name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Bytes)> {
        self.fields.iter().map(|(name, bytes)| (name.as_str(), bytes))
    }

    pub(super) fn bad(&self, what: &str) -> Error {
        let error = Error::bad_element(format!("the sample {:?} {what}", self.key));
        error.with_file(&*self.file).with_record(self.record)
    }
}

impl PartialEq for Sample {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key && self.fields == other.fields
    }
}

impl Eq for Sample {}

/// Shows only the start of each field, since one may be a whole image.
impl fmt::Debug for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sample = f.debug_struct("Sample");
        sample.field("key", &self.key);
        for (name, bytes) in self.iter() {
            match bytes.len() {
                ..=32 => sample.field(name, bytes),
                len => sample.field(name, &format_args!("{:?}.. ({len} bytes)", bytes.slice(..32))),
            };
        }
        sample.finish()
    }
}
