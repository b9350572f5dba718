//! The one error type of every dataset.

use std::{error::Error as StdError, fmt, io, sync::Arc};

/// A result whose error is tensorfeed's [`Error`] unless another is named.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Any error. A closure or a stream may fail with whatever converts to this.
pub type BoxError = Box<dyn StdError + Send + Sync + 'static>;

/// `Ok(value)` with the error type filled in, for closures that use `?`.
///
/// ```
/// # use tensorfeed::prelude::*;
/// # tensorfeed::__doctest(async {
/// let numbers = Dataset::from_items(["1", "2"]).try_map(|s| tensorfeed::ok(s.parse::<u8>()? * 2));
/// assert_eq!(numbers.to_vec().await?, [2, 4]);
/// # Ok(()) });
/// ```
pub fn ok<T>(value: T) -> Result<T, BoxError> {
    Ok(value)
}

/// What went wrong, which decides what happens to the rest of the pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// One element is bad. The error takes its position and the stream goes on.
    BadElement,
    /// A file is cut short, has lost its framing or exceeds a limit. That file ends here.
    DamagedFile,
    /// A file, folder or bucket does not exist, or a pattern matches nothing. Ends the pass.
    NotFound,
    /// Credentials are missing, or access was refused. Ends the pass.
    PermissionDenied,
    /// A file is no longer the one that was listed or opened. Ends the pass.
    Changed,
    /// A disk or a store failed, or stayed unreachable through every retry. Ends the pass.
    Io,
    /// The pipeline cannot do what was asked of it, such as read a file of another format. Ends the pass.
    InvalidInput,
    /// A checkpoint cannot be taken, is damaged or belongs to another pipeline. Ends the pass.
    Checkpoint,
    /// There is no tokio runtime, it is shutting down, or a fork has left it behind. Ends the pass.
    Runtime,
}

impl ErrorKind {
    /// Whether the pass goes on after such an error, so that `ignore_errors` can skip it.
    pub fn is_skippable(self) -> bool {
        matches!(self, Self::BadElement | Self::DamagedFile)
    }
}

/// A failure in a dataset, with the stage, file, record and byte offset where they apply.
///
/// The message includes the cause, which is also the [`source`](StdError::source). An `Error`
/// that passes through a closure keeps its kind; any other error becomes a
/// [bad element](ErrorKind::BadElement).
///
/// ```
/// use tensorfeed::{Error, ErrorKind};
///
/// let error = Error::new(ErrorKind::DamagedFile, "no end marker").with_file("a.bin").with_record(3);
/// assert_eq!(error.to_string(), "a.bin, record 3: no end marker");
/// ```
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    source: Option<Arc<dyn StdError + Send + Sync>>,
    stage: Option<&'static str>,
    file: Option<String>,
    record: Option<u64>,
    line: Option<u64>,
    offset: Option<u64>,
    /// Whether a stage of the pipeline that it is in has counted it.
    claimed: bool,
    /// Whether a reader of ours has made an `io::Error` of it, and not the user.
    is_from_reader: bool,
}

impl Error {
    /// An error of any kind. The message should say what was found and what to do.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Details {
            kind,
            message: message.into(),
            source: None,
            stage: None,
            file: None,
            record: None,
            line: None,
            offset: None,
            claimed: false,
            is_from_reader: false,
        }))
    }

    /// Adds the underlying cause.
    #[must_use]
    pub fn with_source(self, source: impl Into<BoxError>) -> Self {
        self.edit(|details| details.source = Some(Arc::from(source.into())))
    }

    /// Names the file.
    #[must_use]
    pub fn with_file(self, file: impl Into<String>) -> Self {
        self.edit(|details| details.file = Some(file.into()))
    }

    /// Names the record, counted from 0.
    #[must_use]
    pub fn with_record(self, record: u64) -> Self {
        self.edit(|details| details.record = Some(record))
    }

    /// Names the line of a text file, counted from 1.
    #[must_use]
    pub fn with_line(self, line: u64) -> Self {
        self.edit(|details| details.line = Some(line))
    }

    /// Names the byte offset in the file, after any decompression.
    #[must_use]
    pub fn with_offset(self, offset: u64) -> Self {
        self.edit(|details| details.offset = Some(offset))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The stage in which the error arose, such as `try_map`.
    pub fn stage(&self) -> Option<&str> {
        self.0.stage
    }

    /// The file's path or URL, without any secret.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The record in its file or batch, counted from 0.
    pub fn record(&self) -> Option<u64> {
        self.0.record
    }

    /// The line in a text file, counted from 1.
    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    /// The byte offset in the file, after any decompression.
    pub fn offset(&self) -> Option<u64> {
        self.0.offset
    }

    pub(crate) fn bad_element(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::BadElement, message)
    }

    pub(crate) fn damaged(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::DamagedFile, message)
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn checkpoint(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Checkpoint, message)
    }

    /// The error of a user's closure or stream, which may have come from another pipeline.
    pub(crate) fn from_user(error: impl Into<BoxError>) -> Self {
        Self::from(error.into()).unclaimed()
    }

    /// The error of a reader, which comes back as it was if a dataset is given it.
    pub(crate) fn into_io(self) -> io::Error {
        let kind = match self.kind() {
            ErrorKind::NotFound => io::ErrorKind::NotFound,
            ErrorKind::PermissionDenied => io::ErrorKind::PermissionDenied,
            ErrorKind::DamagedFile => io::ErrorKind::InvalidData,
            _ => io::ErrorKind::Other,
        };
        io::Error::new(kind, self.edit(|details| details.is_from_reader = true))
    }

    /// The error of ours that `error` is, or that `into_io` has made it of.
    pub(crate) fn within(error: BoxError) -> Result<Self, BoxError> {
        let inner = error.downcast_ref().and_then(io::Error::get_ref);
        match inner.and_then(|inner| inner.downcast_ref::<Self>()) {
            Some(ours) if ours.0.is_from_reader => Ok(ours.clone()),
            _ => error.downcast().map(|ours| *ours),
        }
    }

    /// Lets the next stage count the error as its own.
    pub(crate) fn unclaimed(self) -> Self {
        self.edit(|details| details.claimed = false)
    }

    /// Says that the error arose in `stage`. One that already names a stage keeps that name.
    pub(crate) fn with_stage(self, stage: &'static str) -> Self {
        self.edit(|details| {
            (details.stage, details.claimed) = (details.stage.or(Some(stage)), true)
        })
    }

    pub(crate) fn is_claimed(&self) -> bool {
        self.0.claimed
    }

    fn edit(mut self, change: impl FnOnce(&mut Details)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }
}

/// A boxed [`Error`] comes back as it was, and so does that of
/// [`File::buf_reader`](crate::storage::File::buf_reader). Anything else is a bad element.
impl From<BoxError> for Error {
    fn from(error: BoxError) -> Self {
        Self::within(error).unwrap_or_else(|other| Self::bad_element("").with_source(other))
    }
}

/// A failure of the disk: `NotFound`, `PermissionDenied` or `Io`, all of which end a pass.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let kind = match error.kind() {
            io::ErrorKind::NotFound => ErrorKind::NotFound,
            io::ErrorKind::PermissionDenied => ErrorKind::PermissionDenied,
            _ => ErrorKind::Io,
        };
        error.downcast::<Self>().unwrap_or_else(|error| Self::new(kind, "").with_source(error))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let details = &*self.0;
        let place = [
            details.file.clone(),
            details.line.map(|line| format!("line {line}")),
            details.record.map(|record| format!("record {record}")),
            details.offset.map(|offset| format!("byte {offset}")),
        ];
        let parts = [
            details.stage.unwrap_or_default().to_owned(),
            place.into_iter().flatten().collect::<Vec<_>>().join(", "),
            details.message.clone(),
            (details.source.as_ref()).map_or_else(String::new, ToString::to_string),
        ];
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        f.write_str(&parts.join(": "))
    }
}

// `main` and `unwrap` print this form, so it is the readable one.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
