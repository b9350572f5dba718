//! The error that all decoders give for an image that they cannot decode.

use crate::Error;

pub(super) fn damaged(format: &str, cause: impl std::fmt::Display) -> Error {
    Error::bad_element(format!(
        "this {format} is damaged ({cause}): replace it, or skip it with `ignore_errors`"
    ))
}
