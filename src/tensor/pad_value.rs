//! The value that fills the end of a short row.

use std::{
    any::{Any, type_name},
    borrow::Cow,
    fmt,
};

use bytes::Bytes;

/// A number, `bool`, string or `Bytes` to pad with. It is made by `From`, and so is rarely named.
///
/// A number is converted to the type of the array that it pads, so `0` suits `u8` and `f32` alike.
/// One that does not fit that type is an error. `f16` and `bf16` count as numbers with the feature
/// `half-2`. A value of any other type goes in [`PadValue::custom`].
#[derive(Clone, Debug)]
pub struct PadValue(Value);

#[derive(Clone, Debug)]
enum Value {
    /// Zero, `false` or the empty string.
    Blank,
    Integer(i128),
    Float(f64),
    Bool(bool),
    Text(Cow<'static, str>),
    Bytes(Bytes),
    Custom(std::sync::Arc<dyn Custom>),
}

trait Custom: fmt::Debug + Send + Sync {
    /// Fills `slot` if it is an `Option` of this type.
    fn fill(&self, slot: &mut dyn Any);
}

impl<T: Clone + fmt::Debug + Send + Sync + 'static> Custom for T {
    fn fill(&self, slot: &mut dyn Any) {
        offer(slot, || Some(self.clone()));
    }
}

impl PadValue {
    /// A value of exactly the array's type. Checkpoints identify it by its `Debug` form.
    pub fn custom<T: Clone + fmt::Debug + Send + Sync + 'static>(value: T) -> Self {
        Self(Value::Custom(std::sync::Arc::new(value)))
    }

    pub(crate) fn blank() -> Self {
        Self(Value::Blank)
    }

    /// The value as a `T`, or a message that says why it is none.
    pub(crate) fn get<T: 'static>(&self) -> Result<T, String> {
        let mut value = None::<T>;
        self.0.fill_slot(&mut value);
        value.ok_or_else(|| match self.0 {
            Value::Blank => format!(
                "`{}` has no zero to pad with: give a value with `PadValue::custom`",
                type_name::<T>()
            ),
            _ => format!(
                "the pad value {} does not fit `{}`: give one that does",
                self.describe(),
                type_name::<T>()
            ),
        })
    }

    /// The form that checkpoints store.
    pub(crate) fn describe(&self) -> String {
        match &self.0 {
            Value::Blank => "0".to_owned(),
            Value::Integer(value) => value.to_string(),
            Value::Float(value) => value.to_string(),
            Value::Bool(value) => value.to_string(),
            Value::Text(text) => format!("\"{}\"", text.as_bytes().escape_ascii()),
            Value::Bytes(bytes) => format!("\"{}\"", bytes.escape_ascii()),
            Value::Custom(value) => format!("{value:?}"),
        }
    }
}

impl Value {
    /// Fills `slot`, an `Option` of any type, if this value converts to that type.
    fn fill_slot(&self, slot: &mut dyn Any) {
        match self {
            Self::Blank => {
                for blank in [Self::Integer(0), Self::Bool(false), Self::Text("".into())] {
                    blank.fill_slot(slot);
                }
            }
            &Self::Integer(value) => {
                macro_rules! integers {
                    ($($int:ty)*) => {$(offer(slot, || <$int>::try_from(value).ok());)*};
                }
                integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 isize);
                offer(slot, || Some(value));
                Self::Float(value as f64).fill_slot(slot);
            }
            &Self::Float(value) => {
                offer(slot, || Some(value));
                macro_rules! rounded {
                    ($($near:expr),*) => {$(
                        offer(slot, || Some($near).filter(|v| v.is_finite() == value.is_finite()));
                    )*};
                }
                rounded!(value as f32);
                #[cfg(feature = "half-2")]
                rounded!(half::f16::from_f32(value as f32), half::bf16::from_f32(value as f32));
            }
            &Self::Bool(value) => offer(slot, || Some(value)),
            Self::Text(text) => {
                offer(slot, || Some(text.to_string()));
                offer(slot, || Some(Bytes::copy_from_slice(text.as_bytes())));
                if let &Cow::Borrowed(text) = text {
                    offer(slot, || Some(text));
                }
            }
            Self::Bytes(bytes) => offer(slot, || Some(bytes.clone())),
            Self::Custom(value) => (**value).fill(slot),
        }
    }
}

fn offer<T: 'static>(slot: &mut dyn Any, value: impl FnOnce() -> Option<T>) {
    if let Some(slot) = slot.downcast_mut::<Option<T>>() {
        *slot = value();
    }
}

macro_rules! conversions {
    ($($variant:ident: $($source:ty),*;)*) => {$($(
        impl From<$source> for PadValue {
            fn from(value: $source) -> Self {
                Self(Value::$variant(value.into()))
            }
        }
    )*)*};
}

conversions! {
    Integer: u8, u16, u32, u64, i8, i16, i32, i64;
    Float: f32, f64;
    Bool: bool;
    Text: &'static str, String;
    Bytes: Bytes;
}

#[cfg(feature = "half-2")]
conversions! { Float: half::f16, half::bf16; }

impl From<usize> for PadValue {
    fn from(value: usize) -> Self {
        Self::from(value as u64)
    }
}
