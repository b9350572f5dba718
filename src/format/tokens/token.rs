//! The types in which files store tokens.

use crate::format::npy::{self, vector::Element};

/// The type in which a file stores its tokens: `u8`, `u16`, `u32`, `i32` or `i64`. It is sealed.
#[diagnostic::on_unimplemented(
    message = "a file does not store tokens as `{Self}`",
    note = "name the file's type, as in `tokens::read::<u16>`, and convert the rows in `map`"
)]
pub trait Token: Element + npy::Row {}

impl Token for u8 {}
impl Token for u16 {}
impl Token for u32 {}
impl Token for i32 {}
impl Token for i64 {}
