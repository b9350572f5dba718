//! The protobuf wire format, read in place.

/// Why some bytes are not a protobuf message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Malformed {
    Cut,
    Varint,
    Tag,
    WireType,
    Group,
    Floats,
    Key,
    Text,
    Huge,
}

impl Malformed {
    pub(super) fn describe(self) -> &'static str {
        match self {
            Self::Cut => "a field runs past the end of its message",
            Self::Varint => "an integer is cut short or has more than 64 bits",
            Self::Tag => "a field has an impossible tag",
            Self::WireType => "a field has the wrong wire type",
            Self::Group => "a group is unbalanced or nested more than 100 deep",
            Self::Floats => "a list of floats is not a multiple of 4 bytes long",
            Self::Key => "a key is not UTF-8",
            Self::Text => "a value is not UTF-8",
            Self::Huge => "it is 4 GiB or longer, which protobuf does not allow",
        }
    }
}

pub(super) type Parsed<T> = Result<T, Malformed>;

const MAX_GROUP_DEPTH: u32 = 100;

/// A field's payload, still encoded.
#[derive(Clone, Copy)]
pub(super) enum Payload<'a> {
    Varint(&'a [u8]),
    Fixed32(&'a [u8]),
    Delimited(&'a [u8]),
    /// A type that no field of an Example has.
    Other,
}

/// The first byte of a length-delimited field whose number is under 16.
pub(super) const fn tag(number: u32) -> u8 {
    (number << 3 | 2) as u8
}

/// Takes one varint from the front of `bytes`.
#[inline]
pub(super) fn varint(bytes: &mut &[u8]) -> Parsed<u64> {
    let mut value = 0;
    for (index, &byte) in bytes.iter().take(10).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *bytes = &bytes[index + 1..];
            return if index == 9 && byte > 1 { Err(Malformed::Varint) } else { Ok(value) };
        }
    }
    Err(Malformed::Varint)
}

/// Splits `bytes` into the body of a leading field with this tag and what follows it.
///
/// `None` decides nothing: the caller falls back on [`field`], which knows every spelling.
#[inline(always)]
pub(super) fn leading(bytes: &[u8], tag: u8) -> Option<(&[u8], &[u8])> {
    let (&[first, low], rest) = bytes.split_first_chunk()?;
    if first != tag {
        return None;
    }
    if low < 0x80 {
        return rest.split_at_checked(usize::from(low));
    }
    let (&high, after) = rest.split_first()?;
    if high < 0x80 {
        return after.split_at_checked(usize::from(low & 0x7f) | usize::from(high) << 7);
    }
    let mut rest = &bytes[1..];
    let length = usize::try_from(varint(&mut rest).ok()?).ok()?;
    rest.split_at_checked(length)
}

/// The body of a field with this tag, if `bytes` hold that and nothing else.
#[inline(always)]
pub(super) fn sole(bytes: &[u8], tag: u8) -> Option<&[u8]> {
    leading(bytes, tag).and_then(|(body, rest)| rest.is_empty().then_some(body))
}

/// Takes one field from the front of `bytes`, and gives its number and payload.
pub(super) fn field<'a>(bytes: &mut &'a [u8]) -> Parsed<(u32, Payload<'a>)> {
    let (number, wire_type) = header(bytes)?;
    Ok((number, payload(bytes, number, wire_type, 0)?))
}

/// Visits each occurrence of the length-delimited field `number`, and skips other fields.
#[inline(always)]
pub(super) fn each<'a, E: From<Malformed>>(
    mut message: &'a [u8],
    number: u32,
    mut visit: impl FnMut(&'a [u8]) -> Result<(), E>,
) -> Result<(), E> {
    while !message.is_empty() {
        let next = match leading(message, tag(number)) {
            Some(next) => Some(next),
            None => seek(message, number)?,
        };
        let Some((body, rest)) = next else { break };
        visit(body)?;
        message = rest;
    }
    Ok(())
}

#[inline(never)]
fn seek(mut message: &[u8], number: u32) -> Parsed<Option<(&[u8], &[u8])>> {
    while !message.is_empty() {
        match field(&mut message)? {
            (found, _) if found != number => {}
            (_, Payload::Delimited(body)) => return Ok(Some((body, message))),
            _ => return Err(Malformed::WireType),
        }
    }
    Ok(None)
}

fn header(bytes: &mut &[u8]) -> Parsed<(u32, u32)> {
    match u32::try_from(varint(bytes)?) {
        Ok(tag) if tag >> 3 != 0 => Ok((tag >> 3, tag & 7)),
        _ => Err(Malformed::Tag),
    }
}

fn payload<'a>(
    bytes: &mut &'a [u8],
    number: u32,
    wire_type: u32,
    depth: u32,
) -> Parsed<Payload<'a>> {
    match wire_type {
        0 => {
            let whole = *bytes;
            varint(bytes)?;
            Ok(Payload::Varint(&whole[..whole.len() - bytes.len()]))
        }
        1 => take(bytes, 8).map(|_| Payload::Other),
        2 => {
            let length = varint(bytes)?;
            take(bytes, length).map(Payload::Delimited)
        }
        3 if depth < MAX_GROUP_DEPTH => loop {
            match header(bytes)? {
                (closed, 4) if closed == number => return Ok(Payload::Other),
                (inner, wire_type) => payload(bytes, inner, wire_type, depth + 1)?,
            };
        },
        3 | 4 => Err(Malformed::Group),
        5 => take(bytes, 4).map(Payload::Fixed32),
        _ => Err(Malformed::Tag),
    }
}

fn take<'a>(bytes: &mut &'a [u8], length: u64) -> Parsed<&'a [u8]> {
    let length = usize::try_from(length).map_err(|_| Malformed::Cut)?;
    bytes.split_off(..length).ok_or(Malformed::Cut)
}
