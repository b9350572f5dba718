//! The words of parsing errors.

use std::{collections::BTreeMap, fmt};

use super::{
    encoded::{self, Encoded, FEATURE_LISTS, FEATURES, Form, Kind, Summary},
    wire::{Malformed, Parsed},
};

const MAX_KEYS_SHOWN: usize = 50;
const MAX_KEY_BYTES_SHOWN: usize = 80;

/// How many values a spec accepts.
#[derive(Clone, Copy)]
pub(super) enum Count {
    Exactly(usize),
    MultipleOf(usize),
}

#[derive(Clone, Copy)]
pub(super) struct Wanted {
    pub(super) kind: Kind,
    pub(super) count: Count,
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind;
        match self.count {
            Count::MultipleOf(1) => write!(f, "any number of {kind} values"),
            Count::Exactly(1) => write!(f, "1 {kind} value"),
            Count::Exactly(count) => write!(f, "{count} {kind} values"),
            Count::MultipleOf(count) => write!(f, "a multiple of {count} {kind} values"),
        }
    }
}

/// For a record that cannot be read at all.
#[cold]
pub(super) fn malformed(record: &[u8], sequence: bool, cause: Malformed) -> String {
    format!(
        "a record of {} bytes that starts with \"{}\" is not a tf.train.{}: {}. Check what wrote it",
        record.len(),
        record[..record.len().min(16)].escape_ascii(),
        if sequence { "SequenceExample" } else { "Example" },
        cause.describe(),
    )
}

/// What a feature holds, against what was asked for.
pub(super) fn mismatch(feature: Encoded<'_>, wanted: Wanted) -> Parsed<String> {
    if feature.form == Form::Absent {
        return Ok(format!(
            "is missing, but the schema asks for {wanted}. Check the key, or let it be missing \
             with `default` or `allow_missing`"
        ));
    }
    let found = holding(feature.summary()?);
    Ok(format!(
        "holds {found}, but the schema asks for {wanted}. Give the schema the type and shape \
         that were written"
    ))
}

/// The keys of a record, each with what it holds.
pub(super) fn contents(record: &[u8], sequence: bool) -> String {
    let features = listing(record, FEATURES, |feature| feature.summary().map(holding));
    let lists = listing(record, FEATURE_LISTS, |list| {
        let mut steps = 0;
        list.each_step(|_| -> Parsed<()> {
            steps += 1;
            Ok(())
        })?;
        Ok(format!("{steps} step{}", if steps == 1 { "" } else { "s" }))
    });
    let features = features.map_or("no features".into(), |keys| format!("the features {keys}"));
    let lists = match (lists, sequence) {
        (None, false) => String::new(),
        (None, true) => ", and no feature lists".into(),
        (Some(keys), true) => format!(", and the feature lists {keys}"),
        (Some(keys), false) => format!(", and for a `SequenceSchema` the feature lists {keys}"),
    };
    format!("{features}{lists}")
}

fn holding(Summary { kind, count, .. }: Summary) -> String {
    kind.map_or("no list".into(), |kind| Wanted { kind, count: Count::Exactly(count) }.to_string())
}

/// The first keys of a map in sorted order, each with what it holds.
fn listing(
    record: &[u8],
    map: u32,
    describe: impl Fn(Encoded<'_>) -> Parsed<String>,
) -> Option<String> {
    let (mut entries, mut more) = (BTreeMap::new(), false);
    // Damage further on does not make the keys before it less useful.
    let _ = encoded::each_entry(record, map, |entry| {
        let (key, value) = Encoded::split_entry(entry)?;
        entries.insert(key, value);
        more |= entries.len() > MAX_KEYS_SHOWN && entries.pop_last().is_some();
        Ok(())
    });
    let shown = entries.into_iter().map(|(key, value)| {
        let cut = if key.len() > MAX_KEY_BYTES_SHOWN { "..." } else { "" };
        let key = String::from_utf8_lossy(&key[..key.len().min(MAX_KEY_BYTES_SHOWN)]);
        format!("{key:?}{cut} ({})", describe(value).unwrap_or_else(|_| "damaged".into()))
    });
    let shown: Vec<_> = shown.chain(more.then(|| "and more".into())).collect();
    (!shown.is_empty()).then(|| shown.join(", "))
}
