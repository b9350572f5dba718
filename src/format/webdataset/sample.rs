//! The members of a tar file that share a key.

use std::{collections::BTreeMap, fmt, sync::Arc};

use bytes::Bytes;

use crate::{
    BoxError, Error, Result,
    format::reader::{Compression, HEAD, decompress},
};

/// The default limit on the bytes of a sample.
pub(super) const MAX_BYTES: usize = 256 << 20;
/// How many of a sample's fields an error lists.
const MOST_LISTED: usize = 20;
/// How the name of a compressed field ends. lz4 is here so that it is refused by name.
const COMPRESSED: [&str; 6] = ["gz", "zz", "zst", "xz", "bz2", "lz4"];

/// One sample: a key, and bytes for each field. Field names are in lower case.
///
/// Two are equal if their keys and fields are.
#[derive(Clone)]
pub struct Sample {
    pub(super) key: String,
    pub(super) fields: BTreeMap<String, Bytes>,
    /// The file that it was read from, and its number there.
    pub(super) origin: Option<(Arc<str>, u64)>,
    pub(super) max_bytes: usize,
}

crate::tensor::collate::always! { [] Sample => Vec<Self>; }

impl Sample {
    /// A sample with no fields yet, to be [written](super::Writer).
    ///
    /// ```
    /// let sample = tensorfeed::webdataset::Sample::new("cats/07").with("cls", "3");
    /// assert_eq!((sample.key(), sample.text("cls")?), ("cats/07", "3"));
    /// # tensorfeed::ok(())
    /// ```
    pub fn new(key: impl Into<String>) -> Self {
        Self { key: key.into(), fields: BTreeMap::new(), origin: None, max_bytes: MAX_BYTES }
    }

    /// Sets a field, in place of any with that name. The name is put in lower case, as readers do.
    #[must_use]
    pub fn with(mut self, name: impl AsRef<str>, data: impl Into<Bytes>) -> Self {
        self.fields.insert(name.as_ref().to_lowercase(), data.into());
        self
    }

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
            let advice = match is_compressed(name) {
                true => "call `decompressed` first",
                false => "read it with `field`",
            };
            self.bad(&format!("has no UTF-8 text in {name:?}, so {advice}")).with_source(error)
        })
    }

    /// What `decode` makes of a field, such as an image or an [array](crate::npy::decode).
    ///
    /// # Errors
    /// A bad element that names the file and the key, if the field is missing or `decode` fails.
    pub fn decode<T, E: Into<BoxError>>(
        &self,
        name: &str,
        decode: impl FnOnce(&Bytes) -> Result<T, E>,
    ) -> Result<T> {
        decode(self.field(name)?).map_err(|error| self.blame(name, Error::from_user(error)))
    }

    /// The sample with the content of each field whose name ends in `gz`, `zz`, `zst`, `xz` or `bz2`.
    /// The fields keep their names. This keeps a core busy, so call it in `try_par_map`.
    ///
    /// ```
    /// use tensorfeed::{Auto, prelude::*, webdataset::{self, Sample}};
    /// # tensorfeed::__doctest(async {
    /// # let shard = "tests/fixtures/ordinary/fields.tar";
    /// let samples = webdataset::read(shard).try_par_map(Auto, Sample::decompressed);
    /// assert_eq!(samples.to_vec().await?[0].text("txt.gz")?, "reed 0");
    /// # Ok(()) });
    /// ```
    ///
    /// # Errors
    /// A bad element if such a field does not decompress, or if the fields then take more than
    /// [`max_sample_bytes`](super::Reader::max_sample_bytes). `InvalidInput` for lz4.
    #[doc(alias = "gunzip")]
    pub fn decompressed(mut self) -> Result<Self> {
        let (packed, mut fields): (BTreeMap<_, _>, _) =
            std::mem::take(&mut self.fields).into_iter().partition(|(name, _)| is_compressed(name));
        let mut room = self.max_bytes.saturating_sub(fields.values().map(Bytes::len).sum());
        for (name, stored) in packed {
            let content = self.unpack(stored, room).map_err(|error| self.blame(&name, error))?;
            room -= content.len();
            fields.insert(name, content);
        }
        Ok(Self { fields, ..self })
    }

    fn unpack(&self, stored: Bytes, room: usize) -> Result<Bytes> {
        if Compression::detect(&stored[..stored.len().min(HEAD)])? == Compression::None {
            return Err(Error::bad_element("it is not compressed, as its name says: rename it"));
        }
        decompress(stored, room)?.ok_or_else(|| {
            Error::bad_element(format!(
                "it takes the sample past {} bytes: raise the limit with \
                 `webdataset::Reader::max_sample_bytes`",
                self.max_bytes
            ))
        })
    }

    /// Places an error that arose in the field `name`.
    fn blame(&self, name: &str, error: Error) -> Error {
        match error.kind().is_skippable() {
            true => self.bad(&format!("has a bad {name:?}")).with_source(error),
            false if error.file().is_some() => error,
            false => self.locate(error),
        }
    }

    /// The fields, sorted by name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Bytes)> {
        self.fields.iter().map(|(name, bytes)| (name.as_str(), bytes))
    }

    pub(super) fn bad(&self, what: &str) -> Error {
        self.locate(Error::bad_element(format!("the sample {:?} {what}", self.key)))
    }

    fn locate(&self, error: Error) -> Error {
        match &self.origin {
            Some((file, record)) => error.with_file(&**file).with_record(*record),
            None => error,
        }
    }
}

fn is_compressed(name: &str) -> bool {
    name.rsplit('.').next().is_some_and(|end| COMPRESSED.contains(&end))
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
