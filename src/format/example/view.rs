//! Reading a record without a schema.

use std::{collections::BTreeMap, fmt};

use super::{
    Feature,
    encoded::{self, Encoded, FEATURE_LISTS, FEATURES, KEY, Kind, Piece},
    message, proto,
    value::sealed::Decode,
    wire::{self, Malformed, Parsed},
};
use crate::{Error, Result};

/// The values of one feature. Byte strings are borrowed from the record.
#[derive(Clone, PartialEq)]
#[non_exhaustive]
pub enum FeatureView<'a> {
    /// A feature with no kind of list, which a schema treats as missing.
    Unset,
    /// A `bytes_list`.
    Bytes(Vec<&'a [u8]>),
    /// A `float_list`.
    Floats(Vec<f32>),
    /// An `int64_list`.
    Ints(Vec<i64>),
}

impl From<&FeatureView<'_>> for Feature {
    fn from(view: &FeatureView<'_>) -> Self {
        match view {
            FeatureView::Unset => Self(proto::Feature { list: None }),
            FeatureView::Bytes(values) => Self::bytes(values),
            FeatureView::Floats(values) => Self::floats(values.iter().copied()),
            FeatureView::Ints(values) => Self::ints(values.iter().copied()),
        }
    }
}

/// Byte strings show as text, where the derived form would list their bytes as numbers.
impl fmt::Debug for FeatureView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Feature::from(self).fmt(f)
    }
}

impl<'a> FeatureView<'a> {
    fn decode(feature: Encoded<'a>) -> Parsed<Self> {
        let mut view = Self::Unset;
        feature.each_piece(|piece| {
            match (piece, &mut view) {
                (Piece::Start(Kind::Bytes), view) => *view = Self::Bytes(Vec::new()),
                (Piece::Start(Kind::Float), view) => *view = Self::Floats(Vec::new()),
                (Piece::Start(Kind::Int), view) => *view = Self::Ints(Vec::new()),
                (Piece::Run(_, run), Self::Bytes(values)) => values.push(run),
                (Piece::Run(_, run), Self::Floats(values)) => f32::decode(run, None, values)?,
                (Piece::Run(_, run), Self::Ints(values)) => i64::decode(run, None, values)?,
                (Piece::Run(..), Self::Unset) => unreachable!("a list starts before its runs"),
            }
            Ok(())
        })?;
        Ok(view)
    }
}

/// Every feature of a `tf.train.Example`, for looking at records whose layout is not known.
///
/// Keys and byte strings are borrowed from the record, and numbers are decoded. Training code
/// wants a [`Schema`](super::Schema), which checks types and lengths and is much faster.
///
/// ```
/// use tensorfeed::example::{Example, ExampleView, FeatureView};
///
/// let record = Example::new().with("label", 7).with("name", "seven").encode();
/// let view = ExampleView::new(&record)?;
/// assert_eq!(view.ints("label"), Some(&[7][..]));
/// assert_eq!(view.get("name"), Some(&FeatureView::Bytes(vec![b"seven"])));
/// # tensorfeed::ok(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ExampleView<'a> {
    features: BTreeMap<&'a str, FeatureView<'a>>,
}

impl<'a> ExampleView<'a> {
    /// Reads and checks all of `record`. Of a `SequenceExample` this gives the context.
    ///
    /// # Errors
    ///
    /// A [bad element](crate::ErrorKind::BadElement) if the bytes are not an `Example`.
    #[doc(alias = "FromString")]
    pub fn new(record: &'a [u8]) -> Result<Self> {
        Self::decode(record).map_err(|cause| malformed(record, false, cause))
    }

    fn decode(record: &'a [u8]) -> Parsed<Self> {
        Ok(Self { features: decode_map(record, FEATURES, FeatureView::decode)? })
    }

    /// The feature under `key`.
    pub fn get(&self, key: &str) -> Option<&FeatureView<'a>> {
        self.features.get(key)
    }

    /// The values under `key`, if it is there and holds floats.
    pub fn floats(&self, key: &str) -> Option<&[f32]> {
        if let FeatureView::Floats(values) = self.get(key)? { Some(values) } else { None }
    }

    /// The values under `key`, if it is there and holds integers.
    pub fn ints(&self, key: &str) -> Option<&[i64]> {
        if let FeatureView::Ints(values) = self.get(key)? { Some(values) } else { None }
    }

    /// The values under `key`, if it is there and holds byte strings.
    pub fn bytes(&self, key: &str) -> Option<&[&'a [u8]]> {
        if let FeatureView::Bytes(values) = self.get(key)? { Some(values) } else { None }
    }

    /// The keys, sorted.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &'a str> {
        self.features.keys().copied()
    }

    /// The features, sorted by key.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&'a str, &FeatureView<'a>)> {
        self.features.iter().map(|(&key, feature)| (key, feature))
    }
}

/// The context and every feature list of a `tf.train.SequenceExample`, without a schema.
///
/// An `Example` reads as a context with no lists, so this suits a record that may be either.
#[derive(Clone, Debug, PartialEq)]
pub struct SequenceExampleView<'a> {
    context: ExampleView<'a>,
    lists: BTreeMap<&'a str, Vec<FeatureView<'a>>>,
}

impl<'a> SequenceExampleView<'a> {
    /// Reads and checks all of `record`.
    ///
    /// # Errors
    ///
    /// A [bad element](crate::ErrorKind::BadElement) if the bytes are not a `SequenceExample`.
    pub fn new(record: &'a [u8]) -> Result<Self> {
        Self::decode(record).map_err(|cause| malformed(record, true, cause))
    }

    fn decode(record: &'a [u8]) -> Parsed<Self> {
        let lists = decode_map(record, FEATURE_LISTS, |list| {
            let mut steps = Vec::new();
            list.each_step(|step| FeatureView::decode(step).map(|step| steps.push(step)))?;
            Ok(steps)
        })?;
        Ok(Self { context: ExampleView::decode(record)?, lists })
    }

    /// The context features.
    pub fn context(&self) -> &ExampleView<'a> {
        &self.context
    }

    /// The steps of the feature list under `key`.
    pub fn list(&self, key: &str) -> Option<&[FeatureView<'a>]> {
        self.lists.get(key).map(Vec::as_slice)
    }

    /// The feature lists, sorted by key.
    pub fn lists(&self) -> impl ExactSizeIterator<Item = (&'a str, &[FeatureView<'a>])> {
        self.lists.iter().map(|(&key, steps)| (key, steps.as_slice()))
    }
}

fn decode_map<'a, V>(
    record: &'a [u8],
    map: u32,
    decode: impl Fn(Encoded<'a>) -> Parsed<V>,
) -> Parsed<BTreeMap<&'a str, V>> {
    let mut decoded = BTreeMap::new();
    encoded::each_entry(record, map, |entry| {
        let mut key = "";
        wire::each(entry, KEY, |bytes| {
            str::from_utf8(bytes).map(|text| key = text).or(Err(Malformed::Key))
        })?;
        decoded.insert(key, decode(Encoded::split_entry(entry)?.1)?);
        Ok(())
    })?;
    Ok(decoded)
}

fn malformed(record: &[u8], sequence: bool, cause: Malformed) -> Error {
    Error::bad_element(message::malformed(record, sequence, cause))
}
