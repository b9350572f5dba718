//! Datasets on the Hugging Face Hub, whose keys have the form `OWNER/NAME@REVISION/PATH`.

use http::{HeaderMap, HeaderValue, header};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::Deserialize;
use url::Url;

use super::{
    bucket::path_of,
    cloud::Cloud,
    failure::Failure,
    options::Options,
    redirects::{Address, authorization, invalid_url},
    refusal::Refusal,
    reply::{Object, Page},
    web::{Web, hub_version},
};
use crate::{
    Error, ErrorKind, Result,
    storage::{File, builder::Settings, file::Stamp, location::redact},
};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) struct Hub {
    pub(super) web: Web,
    /// Without a final slash.
    endpoint: String,
    authorization: Option<HeaderValue>,
}

/// A key, taken apart.
struct Place<'a> {
    /// `OWNER/NAME`, which needs no escaping.
    dataset: &'a str,
    revision: String,
    path: &'a str,
}

/// One row of a listing.
#[derive(Deserialize)]
struct Entry {
    #[serde(rename = "type")]
    kind: String,
    path: String,
    #[serde(default)]
    size: u64,
    oid: String,
    lfs: Option<LargeFile>,
}

#[derive(Deserialize)]
struct LargeFile {
    oid: String,
}

fn malformed() -> Error {
    Error::invalid(
        "expected `hf://datasets/OWNER/NAME/PATH` or `hf://datasets/OWNER/NAME@REVISION/PATH`, \
         with wildcards only in the path",
    )
}

fn escape(segment: &str) -> String {
    utf8_percent_encode(segment, ESCAPED).to_string()
}

impl<'a> Place<'a> {
    fn parse(key: &'a str) -> Result<Self> {
        let (owner, rest) = key.split_once('/').ok_or_else(malformed)?;
        let (name, rest) = rest.split_at(rest.find(['@', '/']).unwrap_or(rest.len()));
        let (revision, path) = match rest.strip_prefix('@') {
            None => ("main", rest),
            Some(rest) => {
                // Only these revisions may hold slashes that are not written as `%2F`.
                let special = ["refs/convert/", "refs/pr/"].into_iter();
                let start = special.filter(|start| rest.starts_with(start)).map(str::len).sum();
                rest.split_at(rest[start..].find('/').map_or(rest.len(), |at| start + at))
            }
        };
        let revision = percent_decode_str(revision).decode_utf8().map_err(|_| malformed())?;
        // A URL would resolve dots, and so name another place.
        let is_name = |name: &str| !matches!(name, "" | "." | "..");
        let is_plain = |name: &str| is_name(name) && escape(name) == name;
        let path = path.strip_prefix('/').unwrap_or(path);
        let path_is_valid = path.split_terminator('/').all(is_name);
        if !(is_plain(owner) && is_plain(name) && is_name(&revision) && path_is_valid) {
            return Err(malformed());
        }
        let dataset = &key[..owner.len() + 1 + name.len()];
        Ok(Self { dataset, revision: escape(&revision), path })
    }
}

impl Hub {
    /// Sends no request.
    pub(super) async fn connect(url: &str, settings: &Settings) -> Result<Self> {
        if url != "hf://datasets" {
            return Err(malformed());
        }
        let options = Options::gather(settings, "hf_")?;
        let endpoint = options.endpoint().unwrap_or("https://huggingface.co");
        let token = options.get("hf_token").filter(|token| !token.is_empty());
        Ok(Self {
            web: Web::connect().await?,
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            authorization: token.map(|token| authorization("Bearer", token)).transpose()?,
        })
    }

    /// Tells a mirror's files from the Hub's.
    pub(super) fn identity(&self) -> String {
        redact(&self.endpoint)
    }

    fn address(&self, path: &str) -> Result<Address> {
        let url = Url::parse(&format!("{}/{path}", self.endpoint)).map_err(|_| invalid_url())?;
        Ok(Address { cloud: Cloud::Hub, url, authorization: self.authorization.clone() })
    }

    pub(super) fn address_of(&self, file: &File) -> Result<Address> {
        let key = path_of(file)?;
        let Place { dataset, revision, path } = Place::parse(key.as_ref())?;
        if path.is_empty() {
            let message = "this names a dataset, and no file in it";
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        let path = path.split('/').map(escape).collect::<Vec<_>>().join("/");
        self.address(&format!("datasets/{dataset}/resolve/{revision}/{path}"))
    }

    /// One page of `folder`, which ends in a slash. `next` comes from the page before.
    pub(super) async fn page(
        &self,
        folder: &str,
        deep: bool,
        next: Option<&str>,
    ) -> Result<Page, Failure> {
        let Place { dataset, revision, path } = Place::parse(folder)?;
        let tree = format!("{dataset}/tree/{revision}/{}", escape(path.trim_end_matches('/')));
        let tree = tree.trim_end_matches('/');
        let first = self.address(&format!("api/datasets/{tree}?recursive={deep}&expand=false"))?;
        let url = next.map_or(Ok(first.url.clone()), Url::parse).map_err(|_| invalid_url())?;
        let (response, target) = first.follow(&self.web.client, &url, &HeaderMap::new()).await?;
        if !response.status().is_success() {
            let refusal = Refusal::read(response).await;
            return match (refusal.code.as_str(), next) {
                ("EntryNotFound", None) => Ok(Page::default()),
                _ => Err(Failure::of_refusal(Cloud::Hub, &refusal)),
            };
        }

        let not_a_listing = || {
            Error::new(ErrorKind::Io, "the reply is not a listing of the Hub: check HF_ENDPOINT")
        };
        let next = next_link(response.headers()).map(|link| target.url.join(link));
        let next = next.transpose().map_err(|_| not_a_listing())?.map(String::from);
        let body = response.into_body().bytes().await;
        let body = body.map_err(|error| Failure::of_http(Cloud::Hub, &error))?;
        let entries: Vec<Entry> = serde_json::from_slice(&body).map_err(|_| not_a_listing())?;

        let mut page = Page { next, ..Page::default() };
        let top = &folder[..folder.len() - path.len()];
        for entry in entries {
            let key = format!("{top}{}", entry.path);
            if entry.kind == "file" {
                let version = hub_version(&entry.lfs.map_or(entry.oid, |large| large.oid));
                page.objects.push(Object { key, stamp: Stamp { size: entry.size, version } });
            } else {
                page.folders.push(key);
            }
        }
        Ok(page)
    }
}

/// From `Link: <URL>; rel="next"`.
fn next_link(headers: &HeaderMap) -> Option<&str> {
    let values = headers.get_all(header::LINK).iter();
    let values = values.filter_map(|value| str::from_utf8(value.as_bytes()).ok());
    values.flat_map(|value| value.split('<')).find_map(|link| {
        let (url, parameters) = link.split_once('>')?;
        let mut parameters = parameters.split([';', ',']).map(str::trim);
        parameters.any(|parameter| matches!(parameter, "rel=\"next\"" | "rel=next")).then_some(url)
    })
}
