//! A failed request, and whether to try it again.

use std::time::Duration;

use crate::{Error, ErrorKind};

pub(super) struct Failure {
    pub(super) error: Error,
    pub(super) retry: Retry,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Retry {
    Never,
    /// For what is nearly always a mistake, which nobody wants to wait minutes to hear of.
    Briefly,
    /// For a service that may still be starting, but more often is not there.
    ForSeconds,
    ThroughOutage,
    /// Through an outage, and no sooner than the server asked.
    After(Duration),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, retry: Retry::Never }
    }
}

impl Failure {
    pub(super) fn passing(message: impl Into<String>) -> Self {
        Self { error: Error::new(ErrorKind::Io, message), retry: Retry::ThroughOutage }
    }
}
