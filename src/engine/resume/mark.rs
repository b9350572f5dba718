//! A state from which a stage can be reopened. All of it is part of the checkpoint format.

use std::slice::Iter;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// The position of the stage's next output.
    pub(crate) at: u64,
    /// The inputs that are being read.
    pub(crate) inputs: Vec<InputSpan>,
    /// Inputs with a lower key that are not in `inputs` are finished. The rest have not begun.
    pub(crate) next_key: u64,
    state: Vec<u64>,
}

/// Where a stage stands in one input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct InputSpan {
    pub(crate) key: u64,
    /// The oldest position that the stage still needs.
    pub(crate) from: u64,
    /// The number of items that it has taken.
    pub(crate) read: u64,
}

impl InputSpan {
    /// An input of which nothing is held back.
    pub(crate) fn at(key: u64, position: u64) -> Self {
        Self { key, from: position, read: position }
    }
}

impl Mark {
    /// `inputs` are those being read, among which is the latest that has begun, unless that has finished.
    pub(crate) fn new(at: u64, inputs: Vec<InputSpan>, next_key: u64, state: &impl Words) -> Self {
        let mut words = Vec::new();
        state.write(&mut words);
        Self { at, inputs, next_key, state: words }
    }

    /// The mark of a stage with one input.
    pub(crate) fn single(at: u64, from: u64, read: u64, state: &impl Words) -> Self {
        Self::new(at, vec![InputSpan { key: 0, from, read }], 1, state)
    }

    /// The stage's own state. In the mark that every stage starts from, it reads as zeros.
    pub(crate) fn state<S: Words>(&self) -> S {
        S::read(&mut self.state.iter())
    }

    /// Where to reopen an input: at its start, unless the mark holds it.
    pub(crate) fn input(&self, key: u64) -> InputSpan {
        self.find(key).unwrap_or(InputSpan::at(key, 0))
    }

    pub(super) fn find(&self, key: u64) -> Option<InputSpan> {
        self.inputs.iter().find(|span| span.key == key).copied()
    }

    pub(crate) fn has_finished(&self, key: u64) -> bool {
        key < self.next_key && self.find(key).is_none()
    }
}

/// A value that a mark stores as words.
pub(crate) trait Words {
    fn read(words: &mut Iter<'_, u64>) -> Self;
    fn write(&self, words: &mut Vec<u64>);
}

macro_rules! words {
    ($($(#[$doc:meta])* $type:ty: |$from:ident| $read:expr, |$value:ident| $write:expr;)+) => {$(
        $(#[$doc])*
        impl Words for $type {
            fn read($from: &mut Iter<'_, u64>) -> Self {
                $read
            }

            fn write(&self, words: &mut Vec<u64>) {
                let $value = self;
                words.extend($write);
            }
        }
    )+};
}

words! {
    (): |_words| (), |_value| None::<u64>;
    u64: |words| words.next().copied().unwrap_or(0), |value| [*value];
    usize: |words| u64::read(words).try_into().unwrap_or(usize::MAX), |value| [*value as u64];
    bool: |words| u64::read(words) == 1, |value| [u64::from(*value)];
    /// Absent from the mark that every stage starts from.
    Option<u64>: |words| words.next().copied(), |value| *value;
    /// All the words that are left.
    Vec<u64>: |words| words.copied().collect(), |value| value;
}

/// A user's value in MessagePack, stored as its length and then its bytes.
#[derive(Clone)]
pub(crate) struct Encoded(pub(crate) Vec<u8>);

impl Encoded {
    pub(crate) fn new(value: &impl Serialize) -> Result<Self, rmp_serde::encode::Error> {
        rmp_serde::to_vec_named(value).map(Self)
    }

    pub(crate) fn decode<T: DeserializeOwned>(&self) -> Result<T, rmp_serde::decode::Error> {
        rmp_serde::from_slice(&self.0)
    }
}

/// Absent from the mark that every stage starts from.
impl Words for Option<Encoded> {
    fn read(words: &mut Iter<'_, u64>) -> Self {
        let len = usize::try_from(*words.next()?).unwrap_or(usize::MAX);
        Some(Encoded(words.flat_map(|word| word.to_le_bytes()).take(len).collect()))
    }

    fn write(&self, words: &mut Vec<u64>) {
        let Some(Encoded(bytes)) = self else { return };
        let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        words.push(bytes.len() as u64);
        words.extend(bytes.chunks(8).map(word));
    }
}

/// Declares a stage's state, whose fields are stored in order.
macro_rules! mark_state {
    ($(#[$doc:meta])* $vis:vis struct $name:ident { $($(#[$about:meta])* $field:ident: $type:ty),+ $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone)]
        $vis struct $name { $($(#[$about])* $vis $field: $type),+ }

        impl $crate::engine::Words for $name {
            fn read(words: &mut std::slice::Iter<'_, u64>) -> Self {
                Self { $($field: $crate::engine::Words::read(words)),+ }
            }

            fn write(&self, words: &mut Vec<u64>) {
                $($crate::engine::Words::write(&self.$field, words);)+
            }
        }
    };
}

pub(crate) use mark_state;
