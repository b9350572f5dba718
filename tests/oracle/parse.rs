//! `parse.jsonl`: what TensorFlow's parsers make of a record and a spec.
//!
//! Every difference from TensorFlow is a rule in [`Case::required`].

mod rewrite;
mod tensor;

use std::{collections::BTreeMap, fs, panic};

use serde::Deserialize;
use serde_json::{Value as Json, json};
use tensorfeed::{
    ErrorKind,
    bytes::Bytes,
    example::{
        FixedLen, ListSpec, Padded, Partition, RaggedFeature, Schema, SequenceSchema,
        SparseFeature, Spec, VarLen,
    },
    ndarray::IxDyn,
};

use self::{
    rewrite::{key_of, rewrite_entries, without_unknown_fields, without_unknown_in_entries},
    tensor::{Scalar, Tensor, exact_floats},
};

#[derive(Deserialize)]
struct Case {
    name: String,
    api: String,
    records: Vec<String>,
    features: BTreeMap<String, Json>,
    #[serde(default)]
    feature_lists: BTreeMap<String, Json>,
    expected: Option<Json>,
    protobuf: Option<Json>,
}

#[test]
fn every_case_gives_tensorflows_result() {
    let path = crate::cases().join("records/parse.jsonl");
    let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    let cases: Vec<Case> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!cases.is_empty(), "{path:?} has no cases");
    let wrong: Vec<_> = (cases.iter())
        .filter_map(|case| {
            let (found, required) = (case.run(), case.required(&cases));
            let right = found.as_ref().ok() == required.clone().map(exact_floats).as_ref();
            (!right).then(|| format!("{}: found {found:?}, not {required:?}", case.name))
        })
        .collect();
    assert!(wrong.is_empty(), "{} of {} cases:\n{}", wrong.len(), cases.len(), wrong.join("\n"));
}

impl Case {
    /// The result that we must give, or `None` for an error.
    fn required(&self, cases: &[Case]) -> Option<Json> {
        // Only the unknown field of a map entry is skipped, where upb sets the whole entry aside.
        // So the result is that of the same record without that field.
        let records = self.records();
        let known: Vec<_> = records.iter().map(without_unknown_in_entries).collect();
        if known != records {
            return self.result_for(&known, cases);
        }
        let Some(protobuf) = &self.protobuf else { return self.expected.clone() };
        // A feature that nobody asked for is not validated.
        let undecodable = protobuf["error"] == "protobuf cannot decode the record";
        let asked: Vec<_> = records.iter().map(|record| self.without_unasked(record)).collect();
        if undecodable && asked != records {
            return self.result_for(&asked, cases);
        }
        // Where TensorFlow's fast parser and protobuf disagree, protobuf is right.
        protobuf.get("expected").cloned()
    }

    /// The result of the case that asks the same of `records`, or of them and unknown fields.
    fn result_for(&self, records: &[Bytes], cases: &[Case]) -> Option<Json> {
        let twin = cases.iter().find(|other| {
            (&other.api, &other.features, &other.feature_lists)
                == (&self.api, &self.features, &self.feature_lists)
                && other.protobuf.is_none()
                && other.records().iter().map(without_unknown_fields).eq(records.iter().cloned())
        });
        twin.unwrap_or_else(|| panic!("{} has no plain counterpart", self.name)).expected.clone()
    }

    fn without_unasked(&self, record: &Bytes) -> Bytes {
        let asked = |key: &[u8]| {
            let mut specs = self.features.iter().chain(&self.feature_lists);
            // Sparse and ragged specs name further keys, so they count as asking for all.
            specs.any(|(name, spec)| name.as_bytes() == key || spec.get("value_key").is_some())
        };
        rewrite_entries(record, |entry| key_of(entry).is_none_or(asked).then(|| entry.to_vec()))
    }

    fn records(&self) -> Vec<Bytes> {
        self.records.iter().map(|record| hex::decode(record).unwrap().into()).collect()
    }

    /// Each feature has a type of its own, so each gets a schema of its own.
    fn run(&self) -> Result<Json, String> {
        let mut result = json!({ "features": {} });
        if self.is_sequence() {
            result["feature_lists"] = json!({});
        }
        if self.api == "parse_sequence_example" {
            result["lengths"] = json!({});
        }
        for (group, specs) in [("features", &self.features), ("feature_lists", &self.feature_lists)]
        {
            for (key, spec) in specs {
                let parse = match (group, spec["dtype"].as_str().unwrap()) {
                    ("features", "int64") => Self::feature::<i64>,
                    ("features", "float") => Self::feature::<f32>,
                    ("features", _) => Self::feature::<Bytes>,
                    (_, "int64") => Self::list::<i64>,
                    (_, "float") => Self::list::<f32>,
                    _ => Self::list::<Bytes>,
                };
                let mut tensor = parse(self, key, spec)?;
                let lengths = tensor.as_object_mut().unwrap().remove("lengths");
                if let (Some(lengths), Some(all)) = (lengths, result.get_mut("lengths")) {
                    all[key] = lengths;
                }
                result[group][key] = tensor;
            }
        }
        Ok(result)
    }

    fn is_sequence(&self) -> bool {
        self.api.contains("sequence")
    }

    fn feature<T: Scalar>(&self, key: &str, spec: &Json) -> Result<Json, String> {
        match spec["kind"].as_str().unwrap() {
            "fixed_len" => self.parse(|| {
                let fixed = FixedLen::<T>::new(key).shape(sizes(&spec["shape"]));
                match spec["default"].as_array() {
                    Some(values) => fixed.default_values(values.iter().map(T::read)),
                    None => fixed,
                }
            }),
            "var_len" => self.parse(|| VarLen::<T>::new(key)),
            "fixed_len_sequence" => self.parse(|| padded::<T>(key, spec)),
            "sparse" => self.parse(|| {
                let keys = spec["index_keys"].as_array().unwrap().iter().map(text);
                let sparse = SparseFeature::<T>::new(
                    text(&spec["value_key"]),
                    keys.zip(sizes(&spec["size"])),
                );
                if spec["already_sorted"] == true { sparse.already_sorted() } else { sparse }
            }),
            "ragged" => match ragged::<T>(spec) {
                (list, partitions) if partitions.is_empty() => self.parse(|| list),
                (list, partitions) => self.parse(|| list.partitions(partitions)),
            },
            other => panic!("unknown spec {other}"),
        }
    }

    fn list<T: Scalar>(&self, key: &str, spec: &Json) -> Result<Json, String> {
        match spec["kind"].as_str().unwrap() {
            "var_len" => self.parse_list(|| VarLen::<T>::new(key)),
            "fixed_len_sequence" => self.parse_list(|| padded::<T>(key, spec).with_lengths()),
            "ragged" => match ragged::<T>(spec) {
                (list, partitions) if partitions.is_empty() => self.parse_list(|| list),
                (list, partitions) => self.parse_list(|| list.partitions(partitions)),
            },
            other => panic!("unknown spec {other}"),
        }
    }

    fn parse<S: Spec<One: Tensor, Batch: Tensor>>(
        &self,
        spec: impl FnOnce() -> S,
    ) -> Result<Json, String> {
        let records = self.records();
        if self.is_sequence() {
            let schema = unless_refused(|| SequenceSchema::new(spec(), ()))?;
            return self.either(
                || Ok(schema.parse(&records[0])?.0),
                || Ok(schema.parse_batch(&records)?.0),
            );
        }
        let schema = unless_refused(|| Schema::new(spec()))?;
        self.either(|| schema.parse(&records[0]), || schema.parse_batch(&records))
    }

    fn parse_list<S: ListSpec<One: Tensor, Batch: Tensor>>(
        &self,
        spec: impl FnOnce() -> S,
    ) -> Result<Json, String> {
        let (records, schema) =
            (self.records(), unless_refused(|| SequenceSchema::new((), spec()))?);
        self.either(|| Ok(schema.parse(&records[0])?.1), || Ok(schema.parse_batch(&records)?.1))
    }

    fn either<A: Tensor, B: Tensor>(
        &self,
        one: impl FnOnce() -> tensorfeed::Result<A>,
        batch: impl FnOnce() -> tensorfeed::Result<B>,
    ) -> Result<Json, String> {
        let result =
            if self.api.contains("single") { one().map(A::json) } else { batch().map(B::json) };
        result.map_err(|error| {
            assert_eq!(error.kind(), ErrorKind::BadElement, "{}", self.name);
            error.to_string()
        })
    }
}

/// A spec that cannot be right panics where it is made. Parsing never may.
fn unless_refused<S>(make: impl FnOnce() -> S) -> Result<S, String> {
    panic::catch_unwind(panic::AssertUnwindSafe(make)).map_err(|_| "the spec was refused".into())
}

fn padded<T: Scalar>(key: &str, spec: &Json) -> Padded<T, IxDyn> {
    let mut padded = Padded::new(key).shape(sizes(&spec["shape"]));
    if spec["allow_missing"] == true {
        padded = padded.allow_missing();
    }
    if spec["padding"].is_null() { padded } else { padded.pad_value(T::read(&spec["padding"])) }
}

/// The innermost uniform partitions are the shape of an item.
fn ragged<T: Scalar>(spec: &Json) -> (RaggedFeature<T, IxDyn>, Vec<Partition>) {
    let all = spec["partitions"].as_array().unwrap();
    let (outer, inner) =
        all.split_at(all.iter().rposition(|part| part["length"].is_null()).map_or(0, |at| at + 1));
    let length = |part: &Json| part["length"].as_u64().unwrap() as usize;
    let partitions = outer.iter().map(|part| match text(&part["kind"]) {
        "row_lengths" => Partition::row_lengths(text(&part["key"])),
        "row_splits" => Partition::row_splits(text(&part["key"])),
        "row_starts" => Partition::row_starts(text(&part["key"])),
        "row_limits" => Partition::row_limits(text(&part["key"])),
        "value_rowids" => Partition::value_row_ids(text(&part["key"])),
        _ => Partition::uniform(length(part)),
    });
    let shape: Vec<_> = inner.iter().map(length).collect();
    (RaggedFeature::new(text(&spec["value_key"])).shape(shape), partitions.collect())
}

fn text(json: &Json) -> &str {
    json.as_str().unwrap()
}

fn sizes(json: &Json) -> Vec<usize> {
    Vec::deserialize(json).unwrap()
}
