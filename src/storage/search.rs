//! Turns a pattern into a sorted list of files, in the same way on every store.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{MAIN_SEPARATOR, Path},
};

use super::{
    File, Storage,
    listing::check,
    location::{Location, redact, split_scheme},
    pattern::{Glob, expand},
    remote,
    walk::walk,
    wholeness,
};
use crate::{Error, ErrorKind, Result, engine::task};

/// Each wildcard pattern is compiled and tried on every name, so braces may make only so many.
const MOST_GLOBS: usize = 4096;

/// Files, and the wildcards with which they were looked for.
type Matches = (Vec<File>, Vec<Glob>);

/// The work that a pattern asks for.
#[derive(Default)]
struct Search {
    found: Vec<File>,
    /// Where wildcards were tried, in words.
    looked: Option<String>,
    /// The wildcards that have been tried.
    tried: Vec<Glob>,
    /// Wildcards still to try, by bucket and fixed prefix.
    remote: BTreeMap<(String, String), Vec<Glob>>,
}

pub(super) async fn search(storage: &Storage, pattern: &Path) -> Result<Vec<File>> {
    let itself = storage.file(pattern);
    let shown = redact(&pattern.to_string_lossy());
    let blame = |error: Error| if error.file().is_some() { error } else { error.with_file(&shown) };
    let (mut found, globs) = match matches(&itself, pattern).await {
        Ok(found) => found,
        Err(error) => in_folder(&itself, error).await.map_err(blame)?,
    };
    let checks_manifests = storage.0.settings.checks_manifests;
    let (mut found, sets) = task::offload(move || {
        sort(&mut found, MAIN_SEPARATOR);
        found.dedup();
        let sets = if checks_manifests { wholeness::sets_by_folder(&found) } else { Vec::new() };
        (found, sets)
    })
    .await?;
    let superseded = wholeness::check(sets, &globs).await?;
    let superseded: BTreeSet<_> = superseded.iter().map(File::path).collect();
    found.retain(|file| !superseded.contains(file.path()));
    Ok(found)
}

/// By the bytes of the paths, written with slashes: `\` would sort after digits, and `/` before.
fn sort(files: &mut [File], separator: char) {
    files.sort_by_cached_key(|file| match file.is_local() {
        true => file.path().replace(separator, "/"),
        false => file.path().to_owned(),
    });
}

/// The files that `pattern` matches, of which there is at least one. `itself` is its literal form.
async fn matches(itself: &File, pattern: &Path) -> Result<Matches> {
    let storage = itself.storage();
    let (owner, pattern) = (storage.clone(), pattern.to_owned());
    let Search { mut found, mut looked, mut tried, remote } =
        task::offload(move || Search::start(&owner, &pattern)).await??;

    if let ([file], true) = (found.as_slice(), remote.is_empty())
        && matches!(file.location()?, Location::Object { .. })
    {
        return Ok((vec![confirmed(file).await?], tried));
    }
    for ((bucket, _), globs) in remote {
        looked.get_or_insert(remote::list(storage, &bucket, &globs, &mut found).await?);
        tried.extend(globs);
    }
    if found.is_empty() {
        // What looks like a wildcard may be part of a name, as in `scan[1].png`.
        found.push(confirmed(itself).await.map_err(|_| {
            let looked = looked.unwrap_or_default();
            Error::new(ErrorKind::NotFound, format!("no file matches this pattern: {looked}"))
        })?);
    }
    Ok((found, tried))
}

/// The data files under `folder`. `as_pattern` is how its name failed as a pattern, and is the
/// result if it is no folder either.
async fn in_folder(folder: &File, as_pattern: Error) -> Result<Matches> {
    let (storage, mut found) = (folder.storage().clone(), Vec::new());
    let is_missing = as_pattern.kind() == ErrorKind::NotFound;
    if !is_missing && as_pattern.kind() != ErrorKind::InvalidInput {
        return Err(as_pattern);
    }
    let (looked, found, globs) = match folder.location().cloned() {
        Ok(Location::Local(path)) => {
            let look = move || match path.to_str().filter(|_| path.is_dir()) {
                Some(path) => {
                    let globs = vec![Glob::data_under(path)?];
                    Ok((walk(&storage, &globs, &mut found)?, found, globs))
                }
                None => Err(as_pattern),
            };
            task::offload(look).await??
        }
        Ok(Location::Object { bucket, key }) if !key.contains(['*', '?']) => {
            // Without a final slash, only the objects under a name make it a folder.
            let is_sure = key.is_empty() || key.ends_with('/');
            if !is_sure && !is_missing {
                return Err(as_pattern);
            }
            let globs = vec![Glob::data_under(&key)?];
            match remote::list(&storage, &bucket, &globs, &mut found).await {
                Ok(looked) if is_sure || !found.is_empty() => (looked, found, globs),
                // Those who may read need not be allowed to list.
                Err(error) if is_sure || error.kind() != ErrorKind::PermissionDenied => {
                    return Err(error);
                }
                _ => return Err(as_pattern),
            }
        }
        _ => return Err(as_pattern),
    };
    if found.is_empty() {
        let message = format!("no data files are here (`_*` and `.*` are left out): {looked}");
        return Err(Error::new(ErrorKind::NotFound, message));
    }
    Ok((found, globs))
}

/// The file with its version, as a listing would give it.
async fn confirmed(file: &File) -> Result<File> {
    file.load_size().await?;
    Ok(File::at(file.storage(), file.location()?.clone(), file.stamp().cloned()))
}

impl Search {
    /// Does all that needs no request. It blocks.
    fn start(storage: &Storage, pattern: &Path) -> Result<Self> {
        let mut search = Self::default();
        let Some(text) = pattern.to_str() else {
            search.found.push(storage.file(pattern));
            return check(&search.found).map(|()| search);
        };
        let is_web = split_scheme(text).is_some_and(|(scheme, _)| scheme.starts_with("http"));
        let (text, query) = text.split_at(text.find('?').filter(|_| is_web).unwrap_or(text.len()));
        let mut local = BTreeMap::<_, Vec<_>>::new();
        let names = expand(text)?;
        if !is_web
            && names.iter().filter(|name| name.contains(['*', '?', '['])).count() > MOST_GLOBS
        {
            return Err(Error::invalid(format!(
                "the braces stand for more than {MOST_GLOBS} patterns with wildcards: replace them \
                 with a wildcard"
            )));
        }
        for name in names {
            let location = storage.locate(format!("{name}{query}").as_ref())?;
            let glob = match &location {
                Location::Local(path) => Glob::parse(&path.to_string_lossy(), storage.root_len())?,
                Location::Object { key, .. } => Glob::parse(key, storage.root_len())?,
                Location::Web(_) if name.contains('*') => {
                    return Err(Error::invalid(
                        "an HTTP server cannot be listed: use a range such as `{000..127}`, or \
                         pass the URLs to `from_files`",
                    ));
                }
                Location::Web(_) => None,
            };
            match (glob, location) {
                (None, location) => search.found.push(File::at(storage, location, None)),
                (Some(glob), Location::Object { bucket, .. }) => {
                    search.remote.entry((bucket, glob.prefix.clone())).or_default().push(glob);
                }
                (Some(glob), _) => local.entry(glob.folder().to_owned()).or_default().push(glob),
            }
        }
        check(&search.found)?;
        for globs in local.into_values() {
            let place = walk(storage, &globs, &mut search.found)?;
            search.looked.get_or_insert(place);
            search.tried.extend(globs);
        }
        Ok(search)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_paths_sort_as_others_do() {
        let mut files = ["a0", r"a\1", "a-1"].map(File::from);
        sort(&mut files, '\\');
        assert_eq!(files.each_ref().map(File::path), ["a-1", r"a\1", "a0"]);
    }
}
