//! The files by which a job tells that it has begun or finished.

use crate::{Result, storage::File};

/// Whether the file is such a marker, which has no rows in any format.
///
/// A pattern that lists one must go on doing so, since seeded orders count it. Some hold a summary
/// of the job, which is read only if the file is given to a reader by its name.
pub(crate) async fn is_marker(file: &File) -> Result<bool> {
    let name = file.name();
    let is_numbered = |prefix| {
        let id = name.strip_prefix(prefix).map(|id: &str| id.trim_start_matches("vacuum"));
        id.is_some_and(|id| id.parse::<u64>().is_ok())
    };
    let has_its_name = matches!(name, "_SUCCESS" | "_metadata" | "_common_metadata")
        || is_numbered("_started_")
        || is_numbered("_committed_");
    Ok(has_its_name && (file.was_listed() || file.load_size().await? == 0))
}
