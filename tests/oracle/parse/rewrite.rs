//! Edits to encoded records, through prost's primitives rather than the parser under test.
//!
//! Whatever is damaged or untouched stays as it was, byte for byte.

use prost::encoding::{
    DecodeContext, WireType, decode_key, decode_varint, encode_key, encode_varint, skip_field,
};
use tensorfeed::bytes::Bytes;

struct Field<'a> {
    number: u32,
    whole: &'a [u8],
    /// For a length-delimited field.
    body: Option<&'a [u8]>,
}

fn fields(mut message: &[u8]) -> Option<Vec<Field<'_>>> {
    let mut fields = Vec::new();
    while !message.is_empty() {
        let start = message;
        let (number, wire_type) = decode_key(&mut message).ok()?;
        let mut body = message;
        skip_field(wire_type, number, &mut message, DecodeContext::default()).ok()?;
        let body = (wire_type == WireType::LengthDelimited)
            .then(|| decode_varint(&mut body).map(|length| &body[..length as usize]).unwrap());
        fields.push(Field { number, whole: &start[..start.len() - message.len()], body });
    }
    Some(fields)
}

/// Replaces the body of each length-delimited field up to number `last`, or drops the field.
fn rewrite(message: &[u8], last: u32, edit: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Vec<u8> {
    let Some(fields) = fields(message) else { return message.to_vec() };
    let mut out = Vec::new();
    for field in fields {
        match field.body.filter(|_| field.number <= last).map(|body| (body, edit(body))) {
            Some((_, None)) => {}
            Some((old, Some(new))) if old != new => {
                encode_key(field.number, WireType::LengthDelimited, &mut out);
                encode_varint(new.len() as u64, &mut out);
                out.extend(new);
            }
            _ => out.extend(field.whole),
        }
    }
    out
}

/// Replaces or drops each entry of a record's maps.
pub(super) fn rewrite_entries(record: &[u8], edit: impl Fn(&[u8]) -> Option<Vec<u8>>) -> Bytes {
    rewrite(record, 2, |map| Some(rewrite(map, 1, &edit))).into()
}

pub(super) fn key_of(entry: &[u8]) -> Option<&[u8]> {
    fields(entry)?.into_iter().rfind(|field| field.number == 1)?.body
}

/// Records and map entries both know only the fields 1 and 2.
fn known_fields(message: &[u8]) -> Vec<u8> {
    let Some(fields) = fields(message) else { return message.to_vec() };
    fields.iter().filter(|field| field.number <= 2).flat_map(|field| field.whole).copied().collect()
}

pub(super) fn without_unknown_fields(record: &Bytes) -> Bytes {
    known_fields(record).into()
}

pub(super) fn without_unknown_in_entries(record: &Bytes) -> Bytes {
    rewrite_entries(record, |entry| Some(known_fields(entry)))
}
