//! JSON as Python writes it: with `NaN` and `Infinity`, and with halves of surrogate pairs.

use serde::de::{DeserializeSeed, IgnoredAny};

use super::tree::{Builder, Tree};

const NULLS: [(&str, Option<f64>); 4] = [
    ("null", None),
    ("NaN", Some(f64::NAN)),
    ("Infinity", Some(f64::INFINITY)),
    ("-Infinity", Some(f64::NEG_INFINITY)),
];

/// The caller has limited the text's depth.
pub(super) fn parse(text: &str) -> serde_json::Result<Tree> {
    let (strict, nulls) = as_strict(text);
    let mut parser = serde_json::Deserializer::from_str(&strict);
    parser.disable_recursion_limit();
    let tree = Builder(&mut nulls.into_iter()).deserialize(&mut parser)?;
    parser.end().map(|()| tree)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    Valid,
    Incomplete,
    Invalid,
}

pub(super) fn syntax(text: &str) -> Syntax {
    match serde_json::from_str::<IgnoredAny>(&as_strict(text).0) {
        Ok(_) => Syntax::Valid,
        Err(error) if error.is_eof() => Syntax::Incomplete,
        Err(_) => Syntax::Invalid,
    }
}

/// The text with U+FFFD for each half of a pair that stands alone and `null` for each float that
/// JSON lacks, and the float, if any, that each `null` in it stands for.
fn as_strict(text: &str) -> (String, Vec<Option<f64>>) {
    let unit = |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut strict, mut nulls) = (String::with_capacity(text.len()), Vec::new());
    let (mut at, mut copied, mut in_string) = (0, 0, false);
    while let Some(&byte) = text.as_bytes().get(at) {
        let (len, replacement) = match byte {
            b'\\' => match (unit(at), unit(at + 6)) {
                (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => (12, None),
                (Some(0xD800..=0xDFFF), _) => (6, Some("\\uFFFD")),
                _ => (2, None),
            },
            b'n' | b'N' | b'I' | b'-' if !in_string => {
                let found = NULLS.iter().find(|(word, _)| text[at..].starts_with(word));
                nulls.extend(found.map(|(_, float)| float));
                found.map_or((1, None), |(word, _)| (word.len(), Some("null")))
            }
            _ => (1, None),
        };
        if let Some(replacement) = replacement {
            strict.extend([&text[copied..at], replacement]);
            copied = at + len;
        }
        (at, in_string) = (at + len, in_string ^ (byte == b'"'));
    }
    (strict + &text[copied..], nulls)
}
