//! Makes errors of what goes wrong in a corrupt file.

use std::{
    fmt::Display,
    panic::{AssertUnwindSafe, catch_unwind},
};

use crate::{Error, Result};

pub(super) fn damaged(cause: impl Display) -> Error {
    Error::damaged(format!(
        "this Parquet file is damaged ({cause}): replace it, or skip it with `ignore_errors`"
    ))
}

/// Calls the parquet crate, which panics on some corrupt files.
pub(super) fn contain<T, E: Display>(decode: impl FnOnce() -> Result<T, E>) -> Result<T> {
    let result = catch_unwind(AssertUnwindSafe(decode)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        damaged(text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("its decoder failed"))
    })?;
    result.map_err(|error| {
        let cause = error.to_string();
        damaged(cause.rsplit("Parquet error: ").next().unwrap_or_default())
    })
}
