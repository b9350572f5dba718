//! One feature as it lies in a record, in any spelling that protobuf allows.

use std::fmt;

use super::{
    varints,
    wire::{self, Malformed, Parsed, Payload, tag},
};

/// The field of an Example that holds its features, which is also a SequenceExample's context.
pub(super) const FEATURES: u32 = 1;
/// The field of a SequenceExample that holds its feature lists.
pub(super) const FEATURE_LISTS: u32 = 2;
pub(super) const KEY: u32 = 1;
const VALUE: u32 = 2;
/// The one field of a map, a feature list or a list of values.
const ITEM: u32 = 1;

/// Which list a feature holds. The numbers are the fields of `Feature`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bytes = 1,
    Float = 2,
    Int = 3,
}

impl Kind {
    fn of_field(number: u32) -> Option<Self> {
        [Self::Bytes, Self::Float, Self::Int].into_iter().find(|&kind| kind as u32 == number)
    }

    /// How many values a run of this kind holds.
    #[inline]
    pub(super) fn count(self, run: &[u8]) -> usize {
        match self {
            Self::Bytes => 1,
            Self::Float => run.len() / 4,
            Self::Int => varints::count(run),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bytes => "bytes",
            Self::Float => "float",
            Self::Int => "int64",
        })
    }
}

/// What the bytes of an [`Encoded`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// Nothing: the record lacks the key.
    Absent,
    /// A run, which is packed numbers or one byte string. Nearly every feature is one run.
    Run(Kind),
    /// The message `Feature` or `FeatureList`.
    Message,
    /// A map entry, whose values are to be merged.
    Entry,
}

/// A feature or a feature list, not yet decoded.
#[derive(Clone, Copy, Debug)]
pub(super) struct Encoded<'a> {
    pub(super) form: Form,
    pub(super) bytes: &'a [u8],
}

/// A step in reading a feature.
pub(super) enum Piece<'a> {
    /// A list of another kind begins, which discards the values so far.
    Start(Kind),
    Run(Kind, &'a [u8]),
}

/// What a feature holds once its pieces are merged.
#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    pub(super) kind: Option<Kind>,
    pub(super) count: usize,
    /// How many times a list began. Only the runs after the last start count.
    pub(super) starts: usize,
}

/// Visits every entry of the map in field `map` of a record, in the order written.
#[inline(always)]
pub(super) fn each_entry<'a>(
    record: &'a [u8],
    map: u32,
    mut visit: impl FnMut(&'a [u8]) -> Parsed<()>,
) -> Parsed<()> {
    wire::each(
        record,
        map,
        #[inline(always)]
        |entries| wire::each(entries, ITEM, &mut visit),
    )
}

impl<'a> Encoded<'a> {
    /// The key and the value of a map entry.
    #[inline(always)]
    pub(super) fn split_entry(entry: &'a [u8]) -> Parsed<(&'a [u8], Self)> {
        if let Some((key, rest)) = wire::leading(entry, tag(KEY))
            && let Some(bytes) = wire::sole(rest, tag(VALUE))
        {
            return Ok((key, Self { form: Form::Message, bytes }));
        }
        Ok((last_key(entry)?, Self { form: Form::Entry, bytes: entry }))
    }

    /// The same feature as a bare run, if it is spelt as one.
    #[inline(always)]
    pub(super) fn narrow(self) -> Self {
        let run = |kind: Kind| {
            let bytes = wire::sole(wire::sole(self.bytes, tag(kind as u32))?, tag(ITEM))?;
            Some(Self { form: Form::Run(kind), bytes })
        };
        let narrowed = match (self.form, self.bytes.first()) {
            (Form::Message, Some(&first)) if first == tag(Kind::Int as u32) => run(Kind::Int),
            (Form::Message, Some(&first)) if first == tag(Kind::Float as u32) => run(Kind::Float),
            (Form::Message, _) => run(Kind::Bytes),
            _ => None,
        };
        narrowed.unwrap_or(self)
    }

    /// Visits the steps of a feature list.
    pub(super) fn each_step<E: From<Malformed>>(
        self,
        mut visit: impl FnMut(Self) -> Result<(), E>,
    ) -> Result<(), E> {
        self.each_message(|list| {
            wire::each(list, ITEM, |bytes| visit(Self { form: Form::Message, bytes }.narrow()))
        })
    }

    /// Visits the pieces of a feature. Every run that it yields ends with a whole value.
    pub(super) fn each_piece(self, mut visit: impl FnMut(Piece<'a>) -> Parsed<()>) -> Parsed<()> {
        if let Form::Run(kind) = self.form {
            visit(Piece::Start(kind))?;
            return visit(whole_run(kind, self.bytes)?);
        }
        let mut current = None;
        self.each_message(|mut feature| {
            while !feature.is_empty() {
                let (number, payload) = wire::field(&mut feature)?;
                let Some(kind) = Kind::of_field(number) else { continue };
                let Payload::Delimited(mut list) = payload else { return Err(Malformed::WireType) };
                if current.replace(kind) != Some(kind) {
                    visit(Piece::Start(kind))?;
                }
                while !list.is_empty() {
                    match (kind, wire::field(&mut list)?) {
                        (_, (ITEM, Payload::Delimited(run)))
                        | (Kind::Float, (ITEM, Payload::Fixed32(run)))
                        | (Kind::Int, (ITEM, Payload::Varint(run))) => {
                            visit(whole_run(kind, run)?)?
                        }
                        (_, (ITEM, _)) => return Err(Malformed::WireType),
                        _ => {}
                    }
                }
            }
            Ok(())
        })
    }

    pub(super) fn summary(self) -> Parsed<Summary> {
        let mut summary = Summary::default();
        self.each_piece(|piece| {
            match piece {
                Piece::Start(kind) => {
                    summary = Summary { kind: Some(kind), count: 0, starts: summary.starts + 1 };
                }
                Piece::Run(kind, run) => summary.count += kind.count(run),
            }
            Ok(())
        })?;
        Ok(summary)
    }

    fn each_message<E: From<Malformed>>(
        self,
        mut visit: impl FnMut(&'a [u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        match self.form {
            Form::Absent | Form::Run(_) => Ok(()),
            Form::Message => visit(self.bytes),
            Form::Entry => wire::each(self.bytes, VALUE, visit),
        }
    }
}

#[inline(never)]
fn last_key(entry: &[u8]) -> Parsed<&[u8]> {
    let mut last: &[u8] = &[];
    wire::each(entry, KEY, |key| -> Parsed<()> {
        last = key;
        Ok(())
    })?;
    Ok(last)
}

fn whole_run(kind: Kind, run: &[u8]) -> Parsed<Piece<'_>> {
    match kind {
        Kind::Float if !run.len().is_multiple_of(4) => Err(Malformed::Floats),
        Kind::Int if run.last().is_some_and(|&byte| byte >= 0x80) => Err(Malformed::Varint),
        _ => Ok(Piece::Run(kind, run)),
    }
}
