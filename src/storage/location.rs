//! Paths and URLs, taken apart by hand because URL parsers rewrite object keys.

use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};

use crate::{Error, ErrorKind, Result};

/// It has no `Debug`, since a URL may hold a secret.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Location {
    Local(PathBuf),
    /// `bucket` has the form `s3://name`. The key is literal.
    Object {
        bucket: String,
        key: String,
    },
    /// An HTTP URL, with any password and query.
    Web(String),
}

/// Splits a URL into its scheme and the rest. A path gives `None`.
pub(super) fn split_scheme(text: &str) -> Option<(String, &str)> {
    let (scheme, rest) = text.split_once("://")?;
    let valid = scheme.len() > 1
        && scheme.starts_with(|c: char| c.is_ascii_alphabetic())
        && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c));
    valid.then(|| (scheme.to_ascii_lowercase(), rest))
}

/// A path or URL without its password and signature.
pub(super) fn redact(text: &str) -> String {
    let Some((scheme, mut rest)) = split_scheme(text) else { return text.to_owned() };
    if let Some((before, query)) = rest.split_once('?') {
        let query = query.to_ascii_lowercase();
        if scheme.starts_with("http") || ["sig=", "signature="].iter().any(|s| query.contains(s)) {
            rest = before;
        }
    }
    let authority = rest.split('/').next().unwrap_or_default();
    // A secret key can hold a slash, which a bucket's name cannot follow a colon with.
    let login = authority.split_once(':').is_some_and(|(_, port)| {
        !authority.starts_with('[') && !authority.contains('@') && port.parse::<u16>().is_err()
    });
    let end = if login { rest.find('@') } else { authority.rfind('@') };
    format!("{scheme}://{}", &rest[end.map_or(0, |at| at + 1)..])
}

impl Location {
    pub(super) fn parse(path: &Path) -> Result<Self> {
        Self::parse_with(path, MAIN_SEPARATOR)
    }

    /// `separator` is what `Path::join` puts between segments, in a URL too.
    fn parse_with(path: &Path, separator: char) -> Result<Self> {
        let Some((text, (scheme, rest))) = path.to_str().and_then(|t| Some((t, split_scheme(t)?)))
        else {
            return Ok(Self::Local(path.to_owned()));
        };
        match scheme.as_str() {
            "file" => {
                let url = url::Url::parse(&text.replace('?', "%3F").replace('#', "%23")).ok();
                url.and_then(|url| url.to_file_path().ok()).map(Self::Local).ok_or_else(|| {
                    Error::invalid("a file URL takes an absolute path, as in `file:///data/a.bin`")
                })
            }
            "http" | "https" => match url::Url::parse(text) {
                Ok(url) => Ok(Self::Web(url.into())),
                Err(error) => Err(Error::invalid(format!("this is not a valid URL: {error}"))),
            },
            _ => {
                let rest = rest.replace(separator, "/");
                let (bucket, key) = rest.split_once('/').unwrap_or((&rest, ""));
                let plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
                if bucket.is_empty() || !bucket.chars().all(plain) {
                    return Err(Error::invalid(format!(
                        "expected `{scheme}://bucket/key`, with only letters, digits, `-`, `.` and \
                         `_` in the bucket's name: credentials go in the environment or in \
                         `StorageBuilder::option`"
                    )));
                }
                Ok(Self::Object { bucket: format!("{scheme}://{bucket}"), key: key.to_owned() })
            }
        }
    }

    /// The form that is safe to show.
    pub(super) fn shown(&self) -> String {
        match self {
            Self::Local(path) => path.to_string_lossy().into_owned(),
            Self::Object { bucket, key } => redact(&format!("{bucket}/{key}")),
            Self::Web(url) => redact(url),
        }
    }

    /// The location whose last segment is this one's between `prefix` and `suffix`.
    pub(super) fn renamed(&self, prefix: &str, suffix: &str) -> Self {
        let local = |path: &Path| {
            let mut renamed = match path.file_name().filter(|_| !prefix.is_empty()) {
                Some(name) => {
                    let mut start = path.with_file_name(prefix).into_os_string();
                    start.push(name);
                    start
                }
                None => path.as_os_str().to_owned(),
            };
            renamed.push(suffix);
            renamed.into()
        };
        self.map_name(local, |name| format!("{prefix}{name}{suffix}"))
    }

    pub(super) fn with_name(&self, name: &str) -> Self {
        self.map_name(|path| path.with_file_name(name), |_| name.to_owned())
    }

    pub(super) fn with_extension(&self, extension: &str) -> Self {
        let stem = |name: &str| name.rfind('.').unwrap_or(name.len());
        let remote = |name: &str| format!("{}.{extension}", &name[..stem(name)]);
        self.map_name(|path| path.with_extension(extension), remote)
    }

    /// `local` is given a whole path, and `remote` the last segment of a key or a URL.
    fn map_name(&self, local: impl Fn(&Path) -> PathBuf, remote: impl Fn(&str) -> String) -> Self {
        let rename = |path: &str| {
            let (folder, name) = path.split_at(path.rfind('/').map_or(0, |at| at + 1));
            format!("{folder}{}", remote(name))
        };
        match self {
            Self::Local(path) => Self::Local(local(path)),
            Self::Object { bucket, key } => {
                Self::Object { bucket: bucket.clone(), key: rename(key) }
            }
            Self::Web(url) => {
                let (path, query) = url.split_at(url.find(['?', '#']).unwrap_or(url.len()));
                Self::Web(format!("{}{query}", rename(path)))
            }
        }
    }

    /// Resolves a relative path against `root`, and refuses whatever lies outside it.
    ///
    /// This looks only at names. Symbolic links are checked when a file is listed or opened.
    pub(super) fn inside(self, root: &Self) -> Result<Self> {
        let resolved = match (self, root) {
            (Self::Local(path), Self::Local(root)) => Self::Local(root.join(path)),
            (Self::Local(path), Self::Object { bucket, key }) if path.is_relative() => {
                let key = folder(key) + &path.to_string_lossy().replace(MAIN_SEPARATOR, "/");
                Self::Object { bucket: bucket.clone(), key }
            }
            (Self::Local(path), Self::Web(url)) if path.is_relative() => {
                let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
                let name = path.to_string_lossy().replace('?', "%3F").replace('#', "%23");
                Self::parse(format!("{}{name}{query}", folder(base)).as_ref())?
            }
            (other, _) => other,
        };
        let within = match (&resolved, root) {
            (Self::Local(path), Self::Local(root)) => (path.strip_prefix(root))
                .is_ok_and(|rest| rest.components().all(|part| part != Component::ParentDir)),
            (Self::Object { bucket, key }, Self::Object { bucket: ours, key: prefix }) => {
                bucket == ours
                    && key.starts_with(&folder(prefix))
                    && !key.split(['/', '\\']).any(|segment| segment == "..")
            }
            (Self::Web(url), Self::Web(root)) => {
                let [path, root] = [url, root].map(|url| url.split('?').next().unwrap_or_default());
                // Parsing has resolved `..`, but a server may decode an escaped slash first.
                path.strip_prefix(&folder(root)).is_some_and(|rest| {
                    !["%2f", "%5c"].iter().any(|slash| rest.to_ascii_lowercase().contains(slash))
                })
            }
            _ => false,
        };
        if within { Ok(resolved) } else { Err(outside()) }
    }
}

/// A prefix that ends at a whole segment.
fn folder(prefix: &str) -> String {
    match prefix.trim_end_matches('/') {
        "" => String::new(),
        prefix => format!("{prefix}/"),
    }
}

pub(super) fn outside() -> Error {
    Error::new(
        ErrorKind::PermissionDenied,
        "this lies outside the storage's root: use a name below the root, without `..`",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_that_was_joined_on_windows_has_the_same_key() {
        let shown = |separator| {
            Location::parse_with(r"s3://bucket/data\a".as_ref(), separator).unwrap().shown()
        };
        assert_eq!(shown('\\'), "s3://bucket/data/a");
        assert_eq!(shown('/'), r"s3://bucket/data\a");
    }
}
