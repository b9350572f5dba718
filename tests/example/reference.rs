//! prost's reading of a record, and the check that ours agrees. The fuzz targets share this file.

use std::collections::BTreeMap;

use prost::{Message, Oneof};
use tensorfeed::{
    bytes::Bytes,
    example::{
        self, ExampleView, FeatureView, FixedLen, Padded, Partition, RaggedFeature, Schema,
        SequenceExampleView, SequenceSchema, SparseFeature, Value, VarLen,
    },
};

#[derive(Clone, PartialEq, Message)]
struct Example {
    #[prost(message, optional, tag = "1")]
    features: Option<Features>,
}

#[derive(Clone, PartialEq, Message)]
struct SequenceExample {
    #[prost(message, optional, tag = "1")]
    context: Option<Features>,
    #[prost(message, optional, tag = "2")]
    lists: Option<FeatureLists>,
}

#[derive(Clone, PartialEq, Message)]
struct Features {
    #[prost(btree_map = "string, message", tag = "1")]
    map: BTreeMap<String, Feature>,
}

#[derive(Clone, PartialEq, Message)]
struct FeatureLists {
    #[prost(btree_map = "string, message", tag = "1")]
    map: BTreeMap<String, FeatureList>,
}

#[derive(Clone, PartialEq, Message)]
struct FeatureList {
    #[prost(message, repeated, tag = "1")]
    steps: Vec<Feature>,
}

#[derive(Clone, PartialEq, Message)]
struct Feature {
    #[prost(oneof = "Kind", tags = "1, 2, 3")]
    kind: Option<Kind>,
}

#[derive(Clone, PartialEq, Oneof)]
enum Kind {
    #[prost(message, tag = "1")]
    Bytes(BytesList),
    #[prost(message, tag = "2")]
    Floats(FloatList),
    #[prost(message, tag = "3")]
    Ints(Int64List),
}

#[derive(Clone, PartialEq, Message)]
struct BytesList {
    #[prost(bytes = "vec", repeated, tag = "1")]
    values: Vec<Vec<u8>>,
}

/// Floats by their bits, which have the same encoding and let NaN equal itself.
#[derive(Clone, PartialEq, Message)]
struct FloatList {
    #[prost(fixed32, repeated, tag = "1")]
    values: Vec<u32>,
}

#[derive(Clone, PartialEq, Message)]
struct Int64List {
    #[prost(int64, repeated, tag = "1")]
    values: Vec<i64>,
}

trait Typed: Value {
    fn kind(values: &[Self]) -> Kind;
}

impl Typed for i64 {
    fn kind(values: &[Self]) -> Kind {
        Kind::Ints(Int64List { values: values.to_vec() })
    }
}

impl Typed for f32 {
    fn kind(values: &[Self]) -> Kind {
        Kind::Floats(FloatList { values: values.iter().map(|value| value.to_bits()).collect() })
    }
}

impl Typed for Bytes {
    fn kind(values: &[Self]) -> Kind {
        Kind::Bytes(BytesList { values: values.iter().map(|value| value.to_vec()).collect() })
    }
}

fn feature(view: &FeatureView<'_>) -> Feature {
    let kind = match view {
        FeatureView::Bytes(values) => Some(Kind::Bytes(BytesList {
            values: values.iter().map(|value| value.to_vec()).collect(),
        })),
        FeatureView::Floats(values) => Some(f32::kind(values)),
        FeatureView::Ints(values) => Some(i64::kind(values)),
        _ => None,
    };
    Feature { kind }
}

fn features(view: &ExampleView<'_>) -> Features {
    Features { map: view.iter().map(|(key, view)| (key.to_owned(), feature(view))).collect() }
}

fn sequence(view: &SequenceExampleView<'_>) -> (Features, FeatureLists) {
    let list =
        |steps: &[FeatureView<'_>]| FeatureList { steps: steps.iter().map(feature).collect() };
    let map = view.lists().map(|(key, steps)| (key.to_owned(), list(steps))).collect();
    (features(view.context()), FeatureLists { map })
}

/// What prost decodes, or `None` if it gives up on nested groups, which it limits differently.
fn decode<M: Message + Default>(record: &[u8]) -> Option<Option<M>> {
    match M::decode(record) {
        Err(error) if error.to_string().contains("recursion limit") => None,
        decoded => Some(decoded.ok()),
    }
}

/// What a list of `T` must hold for this feature, or `None` if it is of another type.
fn as_list<T: Typed>(feature: Option<&Feature>) -> Option<Kind> {
    let empty = T::kind(&[]);
    let kind = feature.and_then(|feature| feature.kind.clone()).unwrap_or(empty.clone());
    (std::mem::discriminant(&kind) == std::mem::discriminant(&empty)).then_some(kind)
}

/// Reads any bytes as an `Example` in every way, and compares with prost.
pub(crate) fn check_example(record: &Bytes) {
    let view = ExampleView::new(record);
    let Some(expected) = decode::<Example>(record) else { return };
    let expected = expected.map(|example| example.features.unwrap_or_default());
    assert_eq!(view.as_ref().ok().map(features), expected);
    if let Ok(view) = &view {
        let written = example::Example::from(view).encode();
        assert_eq!(Example::decode(written).unwrap().features, expected);
    }
    check_feature::<i64>(record, expected.as_ref());
    check_feature::<f32>(record, expected.as_ref());
    check_feature::<Bytes>(record, expected.as_ref());

    // These have no counterpart in prost, but must neither panic nor allocate by a stored number.
    let twice = [record, record];
    let _ = Schema::new(FixedLen::<String>::new("x").default(String::new())).parse_batch(&twice);
    let _ = Schema::new(SparseFeature::<i64>::new("x", [("i", 5), ("y", 5)])).parse_batch(&twice);
    for partitions in partitions() {
        let schema = Schema::new(RaggedFeature::<i64>::new("x").partitions(partitions));
        assert_eq!(schema.parse(record).is_ok(), schema.parse_batch(&twice).is_ok());
    }
}

fn partitions() -> [Vec<Partition>; 5] {
    [
        vec![Partition::row_lengths("i")],
        vec![Partition::row_splits("i")],
        vec![Partition::uniform(2), Partition::row_starts("i")],
        vec![Partition::row_lengths("y"), Partition::row_limits("i")],
        vec![Partition::value_row_ids("i")],
    ]
}

/// A record that prost refuses may still parse, since only the key `x` is checked.
fn check_feature<T: Typed>(record: &Bytes, expected: Option<&Features>) {
    let list =
        Schema::new(RaggedFeature::<T>::new("x")).parse(record).ok().map(|list| list.to_vec());
    let found = list.as_deref().map(T::kind);
    if let Some(expected) = expected {
        assert_eq!(found, as_list::<T>(expected.map.get("x")));
    }

    // The second record of a batch meets the keys that the first one taught.
    let batch = [&record[..], record, &[]];
    let padded = Schema::new(Padded::<T>::new("x").allow_missing()).parse_batch(&batch);
    assert_eq!(padded.ok().map(|rows| T::kind(&rows.row(1).to_vec())), found);
    let sparse = Schema::new(VarLen::<T>::new("x")).parse(record);
    assert_eq!(sparse.ok().map(|sparse| T::kind(sparse.values())), found);
    let pair = Schema::new(FixedLen::<T>::new("x").shape(2)).parse_batch(&batch[..2]);
    let is_pair = list.is_some_and(|list| list.len() == 2);
    assert_eq!(pair.ok().map(|rows| T::kind(&rows.row(1).to_vec())), found.filter(|_| is_pair));
}

/// Reads any bytes as a `SequenceExample` in every way, and compares with prost.
pub(crate) fn check_sequence_example(record: &Bytes) {
    let view = SequenceExampleView::new(record);
    let parts = |example: SequenceExample| {
        (example.context.unwrap_or_default(), example.lists.unwrap_or_default())
    };
    let Some(expected) = decode(record) else { return };
    let expected = expected.map(parts);
    assert_eq!(view.as_ref().ok().map(sequence), expected);
    if let Ok(view) = &view {
        let written = example::SequenceExample::from(view).encode();
        assert_eq!(SequenceExample::decode(written).ok().map(parts), expected);
    }
    let lists = expected.as_ref().map(|(_, lists)| lists);
    check_list::<i64>(record, lists);
    check_list::<f32>(record, lists);
    check_list::<Bytes>(record, lists);

    for partitions in partitions() {
        let lists = RaggedFeature::<i64>::new("x").partitions(partitions);
        let schema = SequenceSchema::new(FixedLen::<i64>::new("y").default(0), lists);
        assert_eq!(schema.parse(record).is_ok(), schema.parse_batch(&[record, record]).is_ok());
    }
}

fn check_list<T: Typed>(record: &Bytes, expected: Option<&FeatureLists>) {
    let steps = SequenceSchema::new((), RaggedFeature::<T>::new("x")).parse(record).ok();
    let steps = steps.map(|((), steps)| steps);
    if let Some(expected) = expected {
        let expected = expected.map.get("x").map_or(&[][..], |list| &list.steps);
        let expected: Option<Vec<_>> =
            expected.iter().map(|step| as_list::<T>(Some(step))).collect();
        assert_eq!(steps.as_ref().map(|steps| steps.rows().map(T::kind).collect()), expected);
    }

    let found = steps.as_ref().map(|steps| T::kind(steps.values()));
    let batch = [&[], &record[..], record];
    let sparse = SequenceSchema::new((), VarLen::<T>::new("x")).parse_batch(&batch[..2]);
    assert_eq!(sparse.ok().map(|((), sparse)| T::kind(sparse.values())), found);
    let padded = SequenceSchema::new((), Padded::<T>::new("x").allow_missing()).parse_batch(&batch);
    let all_single = steps.is_some_and(|steps| steps.row_lengths().all(|length| length == 1));
    let padded = padded.ok().map(|((), rows)| T::kind(&rows.row(2).to_vec()));
    assert_eq!(padded, found.filter(|_| all_single));
}

/// Parses two records as a batch, in which the first predicts the second, and one at a time.
pub(crate) fn check_pair(records: [&[u8]; 2]) {
    fn check<T: Typed>(records: [&[u8]; 2]) {
        let spec = || RaggedFeature::<T>::new("x");
        let schema = SequenceSchema::new(spec(), spec());
        let both = |context: &[T], list: &[T]| (T::kind(context), T::kind(list));
        let singles = records.iter().map(|record| {
            schema.parse(record).ok().map(|(context, list)| both(&context.to_vec(), list.values()))
        });
        let batch = schema.parse_batch(&records).ok().map(|(context, list)| {
            context.rows().zip(list.rows()).map(|(context, list)| both(context, list)).collect()
        });
        assert_eq!(batch, singles.collect::<Option<Vec<_>>>());
    }
    check::<i64>(records);
    check::<f32>(records);
    check::<Bytes>(records);
}

/// `record` with one bit changed, at a place that its contents choose.
pub(crate) fn sibling(record: &[u8]) -> Vec<u8> {
    let mut sibling = record.to_vec();
    let bit = record.iter().map(|&byte| usize::from(byte)).sum::<usize>();
    if let Some(place) = (bit / 8).checked_rem(record.len()) {
        sibling[place] ^= 1 << (bit % 8);
    }
    sibling
}
