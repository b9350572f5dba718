//! What becomes of an element whose outcome in a replay is not what it was before the checkpoint.
//!
//! Later positions may rest on each outcome, so:
//!
//! - An element that failed fails again.
//! - An element that was good and now fails is a *new failure*, and keeps its place as if it were
//!   good. `ignore_errors` hides it instead of dropping it. A stage that cannot keep its place
//!   hands it to [`Marker::admit`](super::Marker::admit).

use std::{error::Error as StdError, fmt};

use super::ResumeLog;
use crate::{Error, ErrorKind, Result, engine::Items};

/// The error for a resumed pass that does not repeat what it did before the checkpoint.
pub(crate) fn disagreement(what: &str) -> Error {
    Error::checkpoint(format!(
        "cannot resume exactly, because {what}: the data or a closure gives other results than \
         before the checkpoint"
    ))
}

/// Wraps an error on its way through the stages. `reveal` takes it off.
#[derive(Clone, Debug)]
struct Replayed {
    error: Error,
    is_new: bool,
    is_hidden: bool,
}

impl Replayed {
    fn of(error: &Error) -> Option<&Self> {
        error.source()?.downcast_ref()
    }

    fn change(error: Error, change: impl FnOnce(&mut Self)) -> Error {
        let plain = || Self { error: error.clone(), is_new: false, is_hidden: false };
        let mut replayed = Self::of(&error).cloned().unwrap_or_else(plain);
        change(&mut replayed);
        Error::new(error.kind(), "").with_stage("").with_source(replayed)
    }
}

impl fmt::Display for Replayed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl StdError for Replayed {}

pub(crate) fn is_new(error: &Error) -> bool {
    Replayed::of(error).is_some_and(|replayed| replayed.is_new)
}

/// From now on the error counts as one.
pub(super) fn settle(error: Error) -> Error {
    Replayed::change(error, |replayed| replayed.is_new = false)
}

/// The error as a user should see it, or `None` if it has been skipped and only holds a place.
pub(crate) fn reveal(error: Error) -> Option<Error> {
    Replayed::of(&error).is_none_or(|replayed| !replayed.is_hidden).then(|| plain(&error))
}

pub(super) fn plain(error: &Error) -> Error {
    Replayed::of(error).map_or(error, |replayed| &replayed.error).clone()
}

/// What is left of an error that is skipped: nothing, unless it must keep its place.
pub(crate) fn skip(error: Error) -> Option<Error> {
    is_new(&error).then(|| hide(error))
}

pub(crate) fn hide(error: Error) -> Error {
    Replayed::change(error, |replayed| replayed.is_hidden = true)
}

/// Joins two items that share a position. Of two errors, one that stood there before the
/// checkpoint counts, and then the one that tells of lost data.
pub(crate) fn pair<T, U>(left: Result<T>, right: Result<U>) -> Result<(T, U)> {
    let rank = |error: &Error| (!is_new(error), error.kind() == ErrorKind::DamagedFile);
    match (left, right) {
        (Err(left), Err(right)) if rank(&right) > rank(&left) => Err(right),
        (left, right) => Ok((left?, right?)),
    }
}

/// Records the failures among a stage's items from index `base` on, the first of which has the
/// position `first`, and applies the rules above. `claim` names the stage in an error of its own.
/// An error that ends the pass is returned, and the items from there on are dropped.
#[cold]
pub(crate) fn review<T>(
    log: &ResumeLog,
    first: u64,
    (items, base): (&mut Items<T>, usize),
    claim: impl Fn(Error) -> Error,
) -> Result<()> {
    let positions = first..first + (items.len() - base) as u64;
    let (known, recorded) = log.failures_in(positions.clone());
    for (index, position) in (base..).zip(positions) {
        let failed_before = recorded.binary_search(&position).is_ok();
        items[index] = Err(match items[index].as_ref().map_err(Error::clone) {
            Err(error) if !error.kind().is_skippable() => {
                items.truncate(index);
                return Err(error);
            }
            Err(error) if failed_before && is_new(&error) => settle(error),
            Err(error) if error.is_claimed() => continue,
            Err(error) if known.contains(&position) && !failed_before => {
                Replayed::change(claim(error), |replayed| replayed.is_new = true)
            }
            Err(error) => {
                log.add_failure(position);
                claim(error)
            }
            Ok(_) if failed_before => {
                claim(Error::bad_element("this element failed before the checkpoint was taken"))
            }
            Ok(_) => continue,
        });
    }
    Ok(())
}
