//! The server's bucket, and S3's answers about it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use bytes::Bytes;

use super::wire::{Request, Response};

const PAGE: usize = 1000;

#[derive(Clone, Default)]
pub(crate) struct Objects(Arc<Mutex<Bucket>>);

#[derive(Default)]
struct Bucket {
    /// Each key's ETag and content.
    objects: BTreeMap<String, (String, Bytes)>,
    /// The parts of each unfinished upload.
    uploads: BTreeMap<String, BTreeMap<u32, Bytes>>,
    serial: u64,
}

impl Objects {
    pub(crate) fn put(&self, key: &str, content: Bytes) {
        self.0.lock().unwrap().put(key, content);
    }

    pub(crate) fn remove(&self, key: &str) {
        self.0.lock().unwrap().objects.remove(key);
    }

    pub(crate) fn get(&self, key: &str) -> Option<Bytes> {
        self.0.lock().unwrap().objects.get(key).map(|(_, content)| content.clone())
    }

    pub(crate) fn unfinished_uploads(&self) -> usize {
        self.0.lock().unwrap().uploads.len()
    }

    pub(super) fn answer(&self, request: &Request, body: Bytes) -> Response {
        let mut bucket = self.0.lock().unwrap();
        let path = request.path.trim_start_matches('/');
        let ("bucket", key) = path.split_once('/').unwrap_or((path, "")) else {
            return Response::error(404, "NoSuchBucket", request);
        };
        match (request.method.as_str(), request.query.get("uploadId")) {
            ("GET", _) if request.is_listing() => bucket.list(request),
            ("GET" | "HEAD", _) => bucket.get(key, request),
            ("PUT", None) => Response::new(200, "").with("ETag", &bucket.put(key, body)),
            ("POST", None) => {
                bucket.serial += 1;
                let id = bucket.serial.to_string();
                bucket.uploads.insert(id.clone(), BTreeMap::new());
                Response::new(200, format!("<Result><UploadId>{id}</UploadId></Result>"))
            }
            (_, Some(id)) if !bucket.uploads.contains_key(id) => {
                Response::error(404, "NoSuchUpload", request)
            }
            ("PUT", Some(id)) => {
                let number = request.query["partNumber"].parse().unwrap();
                bucket.uploads.get_mut(id).unwrap().insert(number, body);
                Response::new(200, "").with("ETag", "\"part\"")
            }
            ("POST", Some(id)) => {
                let parts: Vec<_> = bucket.uploads.remove(id).unwrap().into_values().collect();
                let tag = bucket.put(key, parts.concat().into());
                Response::new(200, format!("<Result><ETag>{tag}</ETag></Result>"))
            }
            ("DELETE", Some(id)) => {
                bucket.uploads.remove(id);
                Response::new(204, "")
            }
            _ => Response::error(405, "MethodNotAllowed", request),
        }
    }
}

impl Bucket {
    fn put(&mut self, key: &str, content: Bytes) -> String {
        self.serial += 1;
        let tag = format!("\"v{}\"", self.serial);
        self.objects.insert(key.to_owned(), (tag.clone(), content));
        tag
    }

    fn get(&self, key: &str, request: &Request) -> Response {
        let Some((tag, content)) = self.objects.get(key) else {
            return Response::error(404, "NoSuchKey", request);
        };
        let size = content.len();
        let response = match &request.range {
            _ if request.headers.get("if-match").is_some_and(|wanted| wanted != tag) => {
                Response::error(412, "PreconditionFailed", request)
            }
            None => Response::new(200, content.clone()),
            Some(range) if range.start >= size => Response::error(416, "InvalidRange", request)
                .with("Content-Range", &format!("bytes */{size}")),
            Some(range) => {
                let (start, end) = (range.start, range.end.min(size));
                Response::new(206, content.slice(start..end))
                    .with("Content-Range", &format!("bytes {start}-{}/{size}", end - 1))
            }
        };
        response.with("ETag", tag)
    }

    /// Each page is in reverse order, since no store promises any.
    fn list(&self, request: &Request) -> Response {
        let asked = |name| request.query.get(name).map_or("", String::as_str);
        let (prefix, after) = (asked("prefix"), asked("continuation-token"));
        let mut keys = (self.objects.range(prefix.max(after).to_owned()..))
            .take_while(|(key, _)| key.starts_with(prefix));
        let page: Vec<_> = keys.by_ref().take(PAGE).collect();
        let (mut xml, mut folders) = (String::new(), BTreeSet::new());
        for (key, (tag, content)) in page.into_iter().rev() {
            match key[prefix.len()..].find('/').filter(|_| asked("delimiter") == "/") {
                Some(slash) => drop(folders.insert(&key[..=prefix.len() + slash])),
                None => {
                    xml += &format!(
                        "<Contents><Key>{key}</Key><Size>{}</Size><ETag>{tag}</ETag>\
                         <LastModified>2020-01-01T00:00:00Z</LastModified></Contents>",
                        content.len()
                    );
                }
            }
        }
        for folder in folders {
            xml += &format!("<CommonPrefixes><Prefix>{folder}</Prefix></CommonPrefixes>");
        }
        if let Some((next, _)) = keys.next() {
            xml += &format!("<NextContinuationToken>{next}</NextContinuationToken>");
        }
        Response::new(200, format!("<ListBucketResult>{xml}</ListBucketResult>"))
    }
}
