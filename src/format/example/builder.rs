//! Building and encoding records.

use std::{collections::BTreeMap, fmt};

use bytes::Bytes;
use prost::Message;

use super::{
    ExampleView, Feature, SequenceExampleView,
    encoded::{FEATURE_LISTS, FEATURES},
    proto::{self, FeatureEntry, FeatureList, FeatureListEntry},
    wire,
};

/// A `tf.train.Example` to be written: features by key.
///
/// Keys are written in sorted order, so equal examples have equal bytes. To change a record that
/// was read, convert its [`ExampleView`].
///
/// ```
/// use tensorfeed::example::{Example, ExampleView};
///
/// let record = Example::new().with("pixels", [0.0, 0.5]).with("name", "seven").encode();
/// assert_eq!(ExampleView::new(&record)?.keys().collect::<Vec<_>>(), ["name", "pixels"]);
/// # tensorfeed::ok(())
/// ```
#[derive(Clone, Default, PartialEq)]
#[must_use]
pub struct Example(proto::Features);

crate::tensor::collate::always! {
    [] Example => Vec<Self>;
    [] SequenceExample => Vec<Self>;
}

impl Example {
    /// An example with no features.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a feature, in place of any with the same key. [`Feature`] lists what it can be.
    pub fn with(mut self, key: impl Into<String>, feature: impl Into<Feature>) -> Self {
        self.insert(key, feature);
        self
    }

    /// As [`with`](Self::with), in place.
    pub fn insert(&mut self, key: impl Into<String>, feature: impl Into<Feature>) {
        let entry = FeatureEntry { key: key.into(), value: feature.into().0 };
        insert_sorted(&mut self.0.entries, entry, |entry| &entry.key);
    }

    /// Takes a feature out, if it is there.
    pub fn remove(&mut self, key: &str) -> Option<Feature> {
        let place = self.0.entries.binary_search_by(|entry| entry.key.as_str().cmp(key)).ok()?;
        Some(Feature(self.0.entries.remove(place).value))
    }

    /// The record's bytes.
    #[doc(alias = "SerializeToString")]
    #[must_use]
    pub fn encode(&self) -> Bytes {
        let mut record = Vec::with_capacity(field_length(&self.0));
        write_field(FEATURES, &self.0, &mut record);
        record.into()
    }
}

impl<K: Into<String>, F: Into<Feature>> Extend<(K, F)> for Example {
    fn extend<I: IntoIterator<Item = (K, F)>>(&mut self, features: I) {
        features.into_iter().for_each(|(key, feature)| self.insert(key, feature));
    }
}

impl<K: Into<String>, F: Into<Feature>> FromIterator<(K, F)> for Example {
    fn from_iter<I: IntoIterator<Item = (K, F)>>(features: I) -> Self {
        let mut example = Self::new();
        example.extend(features);
        example
    }
}

impl From<&ExampleView<'_>> for Example {
    fn from(view: &ExampleView<'_>) -> Self {
        view.iter().collect()
    }
}

impl fmt::Debug for Example {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.0.entries.iter().map(|entry| (&entry.key, Feature(entry.value.clone())));
        f.debug_map().entries(entries).finish()
    }
}

/// A `tf.train.SequenceExample` to be written: context features, and lists with a feature for
/// each step.
///
/// Keys are written in sorted order, so equal examples have equal bytes.
///
/// ```
/// use tensorfeed::example::{SequenceExample, SequenceExampleView};
///
/// let frames = [[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]];
/// let record = SequenceExample::new().with_context("id", 7).with_list("frames", frames).encode();
/// assert_eq!(SequenceExampleView::new(&record)?.list("frames").map(<[_]>::len), Some(3));
/// # tensorfeed::ok(())
/// ```
#[derive(Clone, Default, PartialEq)]
#[must_use]
pub struct SequenceExample {
    context: Example,
    lists: proto::FeatureLists,
}

impl SequenceExample {
    /// An example with no context and no feature lists.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a context feature, in place of any with the same key.
    pub fn with_context(mut self, key: impl Into<String>, feature: impl Into<Feature>) -> Self {
        self.context.insert(key, feature);
        self
    }

    /// Sets a feature list, in place of any with the same key. Each item is one step, so
    /// `matrix.rows()` makes a step of each row.
    pub fn with_list(
        mut self,
        key: impl Into<String>,
        steps: impl IntoIterator<Item = impl Into<Feature>>,
    ) -> Self {
        let steps = steps.into_iter().map(|step| step.into().0).collect();
        let entry = FeatureListEntry { key: key.into(), value: FeatureList { steps } };
        insert_sorted(&mut self.lists.entries, entry, |entry| &entry.key);
        self
    }

    /// The record's bytes.
    #[doc(alias = "SerializeToString")]
    #[must_use]
    pub fn encode(&self) -> Bytes {
        let length = field_length(&self.context.0) + field_length(&self.lists);
        let mut record = Vec::with_capacity(length);
        write_field(FEATURES, &self.context.0, &mut record);
        write_field(FEATURE_LISTS, &self.lists, &mut record);
        record.into()
    }
}

/// The example becomes the context.
impl From<Example> for SequenceExample {
    fn from(context: Example) -> Self {
        Self { context, ..Self::default() }
    }
}

impl From<&SequenceExampleView<'_>> for SequenceExample {
    fn from(view: &SequenceExampleView<'_>) -> Self {
        let context = Self::from(Example::from(view.context()));
        view.lists().fold(context, |example, (key, steps)| example.with_list(key, steps))
    }
}

impl fmt::Debug for SequenceExample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = |list: &FeatureList| list.steps.iter().cloned().map(Feature).collect();
        let lists: BTreeMap<_, Vec<_>> =
            self.lists.entries.iter().map(|entry| (&entry.key, steps(&entry.value))).collect();
        f.debug_struct("SequenceExample")
            .field("context", &self.context)
            .field("lists", &lists)
            .finish()
    }
}

fn insert_sorted<E>(entries: &mut Vec<E>, entry: E, key: impl Fn(&E) -> &str) {
    match entries.binary_search_by(|other| key(other).cmp(key(&entry))) {
        Ok(place) => entries[place] = entry,
        Err(place) => entries.insert(place, entry),
    }
}

fn field_length(message: &impl Message) -> usize {
    let length = message.encoded_len();
    1 + prost::length_delimiter_len(length) + length
}

fn write_field(number: u32, message: &impl Message, record: &mut Vec<u8>) {
    record.push(wire::tag(number));
    message.encode_length_delimited(record).expect("a Vec grows as needed");
}
