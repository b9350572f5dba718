//! `hf://`, against a loopback server that answers as huggingface_hub expects the Hub to.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use bytes::Bytes;
use serde_json::json;
use tensorfeed::{
    ErrorKind, files,
    prelude::*,
    storage::{Storage, StorageBuilder},
    tfrecord,
};
use tokio::time::Instant;

use crate::{
    assert_passes, assert_says, assert_yields, child_argument, failure, framed, names, records,
    server::{FOREVER, Fault, Request, Response, Server},
    this_test,
};

const TOP: &str = "hf://datasets/owner/name/";
const TOKEN: &str = "hf_secret";
const PAGE: usize = 2;
const WINDOW: Duration = Duration::from_secs(300);

/// The private dataset `owner/name`, which has the same files at every revision but `absent`.
struct Hub {
    hub: Server,
    /// Serves the large files, under ETags of its own.
    cdn: Server,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// Each path's hash and content.
    files: BTreeMap<String, (String, Bytes)>,
    /// How many requests a window allows, if there is a limit.
    quota: Option<usize>,
    /// When the window ends, and the requests in it.
    window: Option<(Instant, usize)>,
    refused: usize,
}

fn is_large(path: &str) -> bool {
    !path.ends_with(".md")
}

fn refuse(status: u16, code: &str) -> Response {
    Response::new(status, "{}").with("X-Error-Code", code)
}

impl State {
    fn answer(&mut self, request: &Request, cdn: &str) -> Response {
        self.window.take_if(|(end, _)| *end <= Instant::now());
        let (end, used) = self.window.get_or_insert((Instant::now() + WINDOW, 0));
        *used += 1;
        if self.quota.is_some_and(|quota| *used > quota) {
            self.refused += 1;
            let left = (*end - Instant::now()).as_secs();
            return Response::new(429, "").with("RateLimit", &format!(r#""api";r=0;t={left}"#));
        }
        let target = request.target.split('?').next().unwrap().trim_start_matches("/api");
        let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8().unwrap();
        let segments: Vec<_> = target.split('/').map(decode).collect();
        let path = segments[6..].join("/");
        let is_known = request.headers.get("authorization") == Some(&format!("Bearer {TOKEN}"));
        match [2, 3, 4, 5].map(|at| &*segments[at]) {
            ["owner", "gated", ..] => refuse(403, "GatedRepo"),
            ["owner", "name", _, "absent"] => refuse(404, "RevisionNotFound"),
            ["owner", "name", "tree", _] if is_known => self.tree(request, &path),
            ["owner", "name", "resolve", _] if is_known => self.resolve(request, &path, cdn),
            _ => refuse(401, "RepoNotFound"),
        }
    }

    fn tree(&self, request: &Request, folder: &str) -> Response {
        let folder = if folder.is_empty() { String::new() } else { format!("{folder}/") };
        let mut entries = BTreeMap::new();
        for (path, (hash, content)) in self.files.iter().filter(|(p, _)| p.starts_with(&folder)) {
            if let Some(slash) = path[folder.len()..].find('/') {
                let path = &path[..folder.len() + slash];
                entries.insert(path, json!({"type": "directory", "oid": "d", "path": path}));
                if request.query["recursive"] != "true" {
                    continue;
                }
            }
            let mut entry =
                json!({"type": "file", "oid": hash, "size": content.len(), "path": path});
            if is_large(path) {
                entry["oid"] = json!("of the pointer");
                entry["lfs"] = json!({"oid": hash, "size": content.len(), "pointerSize": 130});
            }
            entries.insert(path, entry);
        }
        if entries.is_empty() {
            return refuse(404, "EntryNotFound");
        }
        let start = request.query.get("cursor").map_or(0, |cursor| cursor.parse().unwrap());
        let page: Vec<_> = entries.values().skip(start).take(PAGE).collect();
        let response = Response::new(200, json!(page).to_string());
        if start + PAGE >= entries.len() {
            return response;
        }
        let (host, first) = (&request.headers["host"], request.target.split("&cursor").next());
        let next = format!("http://{host}{}&cursor={}", first.unwrap(), start + PAGE);
        response.with("Link", &format!(r#"<{next}>; rel="next""#))
    }

    fn resolve(&self, request: &Request, path: &str, cdn: &str) -> Response {
        let Some((hash, content)) = self.files.get(path) else {
            return refuse(404, "EntryNotFound");
        };
        let redirect = |status, to: &str| {
            let tag = format!("\"{hash}\"");
            Response::new(status, "").with("Location", to).with("X-Linked-Etag", &tag)
        };
        if is_large(path) {
            redirect(302, &format!("{cdn}{hash}?Signature=x"))
        } else if request.query.is_empty() {
            redirect(307, &format!("{}?cached", request.target))
        } else {
            Response::new(200, content.clone()).with("ETag", &format!("W/\"{hash}\""))
        }
    }
}

impl Hub {
    fn with(paths: &[&str]) -> Self {
        let this = Self { hub: Server::start(), cdn: Server::start(), state: Arc::default() };
        let (state, cdn) = (this.state.clone(), this.cdn.url(""));
        this.hub.misbehave(move |r| Fault::Answer(state.lock().unwrap().answer(r, &cdn)));
        paths.iter().for_each(|path| this.put(path, path.to_string()));
        this
    }

    fn put(&self, path: &str, content: impl Into<Bytes>) {
        let (hash, content) = (format!("{:x}", rand::random::<u64>()), content.into());
        self.cdn.put(&hash, content.clone());
        self.state.lock().unwrap().files.insert(path.to_owned(), (hash, content));
    }

    fn settings(&self) -> StorageBuilder {
        let settings = Storage::builder().ignore_env().hedging(false);
        settings.option("HF_ENDPOINT", self.hub.endpoint() + "/").option("HF_TOKEN", TOKEN)
    }

    fn storage(&self) -> Storage {
        self.settings().build().unwrap()
    }
}

#[tokio::test]
async fn patterns_and_folders_are_listed_in_pages_and_read() {
    let odd = "a b/50%2F+#?@\u{e9}.x";
    let all = ["README.md", odd, "data/en/1.x", "data/en/2.x", "data/en/3.y", "data/top.x"];
    let hub = Hub::with(&all);
    hub.put(".gitattributes", "");
    for (pattern, expected) in [
        ("", &all[..]),
        ("*", &all[..1]),
        ("a b/*", &[odd]),
        ("data", &all[2..]),
        ("data/*/*.x", &all[2..4]),
        ("data/en/*", &all[2..5]),
        ("data/en/{1..2}.x", &all[2..4]),
        ("data/t*", &all[5..]),
        ("README.md", &all[..1]),
    ] {
        let listed = hub.storage().list_files(format!("{TOP}{pattern}").trim_end_matches('/'));
        assert_eq!(names(listed.clone(), TOP).await, expected, "{pattern}");
        assert_eq!(listed.map_async(2, files::load).to_vec().await.unwrap(), expected);
    }
    assert!(hub.hub.take_log().iter().any(|request| request.query.contains_key("cursor")));
    let to_cdn = format!("{:?}", hub.cdn.take_log());
    assert!(to_cdn.contains("Signature") && !to_cdn.contains(TOKEN) && !to_cdn.contains("referer"));
}

#[tokio::test]
async fn a_revision_is_one_segment_of_each_request() {
    let hub = Hub::with(&["a/b/c"]);
    for (written, sent) in [
        ("", "main"),
        ("@v1.0", "v1.0"),
        ("@refs/convert/parquet", "refs%2Fconvert%2Fparquet"),
        ("@refs/pr/7", "refs%2Fpr%2F7"),
        ("@me%2F..%2Fx#", "me%2F..%2Fx%23"),
    ] {
        let listed = hub.storage().list_files(format!("hf://datasets/owner/name{written}/a/b/*"));
        assert_eq!(listed.map_async(1, files::load).to_vec().await.unwrap(), ["a/b/c"]);
        let targets: Vec<_> = hub.hub.take_log().into_iter().map(|r| r.target).collect();
        let tree =
            format!("/api/datasets/owner/name/tree/{sent}/a%2Fb?recursive=false&expand=false");
        assert_eq!(targets, [tree, format!("/datasets/owner/name/resolve/{sent}/a/b/c")]);
    }
}

#[tokio::test]
async fn a_large_file_is_resolved_once_pinned_and_cached() {
    let (hub, records, folder) = (Hub::with(&[]), records(1, 80), tempfile::tempdir().unwrap());
    hub.put("a", framed(&records).await);
    let storage = hub.settings().cache(folder.path(), 1 << 30).build().unwrap();
    let listed = || storage.list_files(format!("{TOP}*"));
    assert_yields(listed().flat_map(tfrecord::read), &records).await;
    assert_eq!(hub.hub.take_log().len(), 2, "one listing and one redirect");
    assert!(hub.cdn.take_log().len() > 4);
    assert_yields(listed().flat_map(tfrecord::read), &records).await;
    assert!(hub.cdn.take_log().is_empty());

    let file = hub.storage().list_files(format!("{TOP}*")).to_vec().await.unwrap().remove(0);
    hub.put("a", framed(&crate::records(2, 80)).await);
    assert_says(&failure(tfrecord::read(file)).await, ErrorKind::Changed, &["replaced"]);
}

#[tokio::test(start_paused = true)]
async fn the_rate_limit_is_waited_out() {
    let all = ["1", "2", "3", "4", "5"];
    let hub = Hub::with(&all);
    hub.state.lock().unwrap().quota = Some(2);
    let listed = hub.storage().list_files(TOP);
    assert_eq!(listed.map_async(1, files::load).to_vec().await.unwrap(), all);
    // Three pages and five files take four windows.
    assert_eq!(hub.state.lock().unwrap().refused, 3);
}

#[tokio::test]
async fn a_next_page_on_another_server_is_sent_no_token() {
    let (hub, other) = (Hub::with(&[]), Server::start());
    other.put("page", r#"[{"type": "file", "oid": "1", "size": 1, "path": "a"}]"#);
    let links = format!(r#"<first>; rel="prev", <{}>; rel="next""#, other.url("page"));
    hub.hub.in_turn([Fault::Answer(Response::new(200, "[]").with("Link", &links))]);
    assert_eq!(names(hub.storage().list_files(TOP), TOP).await, ["a"]);
    assert!(!other.take_log()[0].headers.contains_key("authorization"));
}

#[tokio::test]
async fn what_cannot_be_read_says_why() {
    use ErrorKind::{InvalidInput, Io, NotFound, PermissionDenied};

    let hub = Hub::with(&["data/a"]);
    let storage = hub.settings().retry_for(FOREVER).build().unwrap();
    for pattern in [
        "hf://models/owner/name/*",
        "hf://datasets/owner",
        "hf://datasets/owner/*/a",
        "hf://datasets/owner/name@/a",
        "hf://datasets/owner/name@%2E%2E/a",
        "hf://datasets/owner/name/../*",
    ] {
        let error = failure(storage.list_files(pattern)).await;
        assert_says(&error, InvalidInput, &["hf://datasets/OWNER/NAME/PATH"]);
    }
    let error = tfrecord::write(storage.file(format!("{TOP}a")), Dataset::once("x")).await;
    assert_says(&error.unwrap_err(), InvalidInput, &["cannot be written"]);
    assert!(hub.hub.take_log().is_empty());

    for (key, kind, words) in [
        ("owner/other", NotFound, "does not exist or is private"),
        ("owner/other/a", NotFound, "does not exist or is private"),
        ("owner/gated/*", PermissionDenied, "accept its terms"),
        ("owner/name@absent/*", NotFound, "no such revision"),
        ("owner/name/b", NotFound, "no such file"),
        ("owner/name/b/*", NotFound, "no file matches"),
        ("owner/name/*.x", NotFound, "holds `data/`"),
    ] {
        let error = failure(storage.list_files(format!("hf://datasets/{key}"))).await;
        assert_says(&error, kind, &[key, words]);
    }
    let anonymous = hub.settings().anonymous().build().unwrap();
    assert_says(&failure(anonymous.list_files(TOP)).await, NotFound, &["HF_TOKEN"]);
    hub.hub.in_turn([Fault::Answer(Response::new(200, "<html>"))]);
    assert_says(&failure(storage.list_files(TOP)).await, Io, &["not a listing", "HF_ENDPOINT"]);
}

#[tokio::test]
async fn the_token_comes_from_the_environment() {
    if let Some(endpoint) = child_argument() {
        let storage = Storage::builder().option("HF_ENDPOINT", endpoint).build().unwrap();
        return assert_eq!(names(storage.list_files(TOP), TOP).await, ["a"]);
    }
    let hub = Hub::with(&["a"]);
    assert_passes(this_test(&hub.hub.endpoint()).env("HF_TOKEN", TOKEN)).await;
}

#[cfg(feature = "object-store-0-14")]
#[tokio::test]
async fn a_store_of_the_user_keeps_the_scheme() {
    let (hub, store) = (Hub::with(&[]), Arc::new(object_store::memory::InMemory::new()));
    let storage = hub.settings().object_store_0_14("hf://datasets", store).build().unwrap();
    crate::write(storage.file("hf://datasets/a"), &[]).await;
    assert_eq!(names(storage.list_files("hf://datasets/*"), "hf://datasets/").await, ["a"]);
    assert!(hub.hub.take_log().is_empty());
}
