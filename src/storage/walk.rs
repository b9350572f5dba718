//! Finds the local files that match wildcards. It blocks.

use std::{fs, io, path::Path};

use walkdir::WalkDir;

use super::{
    File, Storage,
    local::{explain, stamp_of},
    location::Location,
    pattern::{Glob, Passed},
};
use crate::Result;

/// Adds the matches of `globs`, which share one folder, and says where it looked.
pub(super) fn walk(storage: &Storage, globs: &[Glob], found: &mut Vec<File>) -> Result<String> {
    let folder = Path::new(globs[0].folder());
    let start = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    let shown = std::path::absolute(start).unwrap_or_else(|_| start.to_owned());
    storage.check_links(start)?;
    match fs::read_dir(start).map_err(|error| (error.kind(), error)) {
        Ok(_) => {}
        Err((io::ErrorKind::NotFound | io::ErrorKind::NotADirectory, _)) => {
            return Ok(format!("there is no folder `{}`", shown.display()));
        }
        Err((_, error)) => return Err(explain(error, start)),
    }

    let mut passed = Passed::default();
    let mut entries = WalkDir::new(start).min_depth(1).follow_links(true).into_iter();
    while let Some(entry) = entries.next() {
        let path = entry.as_ref().map_or_else(|e| e.path().unwrap_or(start), |entry| entry.path());
        let below = path.strip_prefix(start).unwrap_or(path);
        let name = below.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let path = folder.join(below);
        let matched = globs.iter().any(|glob| glob.matches(&name));
        let entered = globs.iter().any(|glob| glob.enters(&name));
        let entry = match entry.map_err(walkdir::Error::into_io_error) {
            Ok(entry) => entry,
            // Passing over what might be data would lose it in silence.
            Err(Some(error)) if matched || name.is_empty() || (entered && path.is_dir()) => {
                storage.check_links(&path)?;
                return Err(explain(error, &path));
            }
            // A link to a folder above, whose files are found anyway, or nothing of interest.
            Err(_) => continue,
        };
        let is_dir = entry.file_type().is_dir();
        if entry.path_is_symlink() && (if is_dir { entered } else { matched }) {
            storage.check_links(&path).map_err(|error| error.with_file(path.to_string_lossy()))?;
        }
        if is_dir {
            passed.note(&format!("{name}/"));
            if !entered {
                entries.skip_current_dir();
            }
        } else if matched && entry.file_type().is_file() {
            let metadata = fs::metadata(&path).map_err(|error| explain(error, &path))?;
            found.push(File::at(storage, Location::Local(path), Some(stamp_of(&metadata))));
        } else {
            passed.note(&name);
        }
    }
    Ok(passed.describe(&shown.to_string_lossy()))
}
