//! Finds the objects that match wildcards.

use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectMeta, ObjectStoreExt, list::PaginatedListOptions, path::Path};

use super::{
    bucket::{Bucket, LONGEST_KEY, stamp_of},
    cloud::{Cloud, is_directory_bucket},
    connections::Server,
    outage::{Outage, retry},
    reply::{Object, Page},
};
use crate::{
    Error, ErrorKind, Result,
    storage::{
        File, Storage,
        builder::Settings,
        location::Location,
        pattern::{Glob, Passed},
    },
};

impl Object {
    fn into_file(self, storage: &Storage, url: &str) -> File {
        let location = Location::Object { bucket: url.to_owned(), key: self.key };
        File::at(storage, location, Some(self.stamp))
    }
}

impl From<ObjectMeta> for Object {
    fn from(meta: ObjectMeta) -> Self {
        Self { stamp: stamp_of(&meta), key: meta.location.into() }
    }
}

/// Adds the matches of `globs`, which share one fixed prefix, and says where it looked.
pub(in crate::storage) async fn list(
    storage: &Storage,
    url: &str,
    globs: &[Glob],
    found: &mut Vec<File>,
) -> Result<String> {
    let server = Server::of_bucket(storage, url).await?;
    let lister = Lister { server, url, settings: &storage.0.settings };
    let folder = globs[0].folder();
    let prefix = lister.prefix(&globs[0].prefix, folder);
    if prefix.len() > LONGEST_KEY {
        return Err(Error::invalid("the pattern is longer than any key can be"));
    }
    let deep = globs.iter().any(Glob::is_deep);
    let (mut matches, mut passed) = (Vec::new(), Passed::default());
    let mut keep = |object: Object| match object.key.strip_prefix(folder) {
        Some(name) if globs.iter().any(|glob| glob.matches(name)) => matches.push(object),
        Some(name) => passed.note(name),
        None => {}
    };
    lister.all(prefix, folder, deep, &mut keep).await?;

    // A folder's marker is listed as an empty object, without its final slash.
    let (empty, mut objects): (Vec<_>, _) =
        matches.into_iter().partition(|o| deep && o.stamp.size == 0);
    let mut checks = stream::iter(empty).map(|object| lister.if_real(object)).buffered(32);
    while let Some(object) = checks.try_next().await? {
        objects.extend(object);
    }

    if objects.is_empty() && found.is_empty() {
        // A look at the whole folder shows a misspelt prefix. It may be denied, and is only a hint.
        if let Ok(page) = lister.page(folder, false, None).await {
            passed = Passed::default();
            let names = page.objects.into_iter().map(|object| object.key);
            for name in names.chain(page.folders.iter().map(|name| format!("{name}/"))) {
                name.strip_prefix(folder).into_iter().for_each(|name| passed.note(name));
            }
        }
    }
    found.extend(objects.into_iter().map(|object| object.into_file(storage, url)));
    Ok(passed.describe(&format!("{url}/{folder}")))
}

/// The objects whose keys start with `prefix` and have no slash after it.
pub(in crate::storage) async fn list_prefix(
    storage: &Storage,
    url: &str,
    prefix: &str,
) -> Result<Vec<File>> {
    let server = Server::of_bucket(storage, url).await?;
    let lister = Lister { server, url, settings: &storage.0.settings };
    let (folder, mut found) = (&prefix[..prefix.rfind('/').map_or(0, |at| at + 1)], Vec::new());
    let mut keep = |object: Object| {
        found.extend(object.key.starts_with(prefix).then(|| object.into_file(storage, url)));
    };
    lister.all(lister.prefix(prefix, folder), folder, false, &mut keep).await?;
    Ok(found)
}

struct Lister<'a> {
    server: Server,
    url: &'a str,
    settings: &'a Settings,
}

impl Lister<'_> {
    /// The longest start of `wanted`, which lies in `folder`, by which this server lists every match.
    fn prefix<'p>(&self, wanted: &'p str, folder: &'p str) -> &'p str {
        let prefix = match &self.server {
            // object_store's Azure client drops a blob whose name is the whole prefix.
            Server::Bucket(bucket) if bucket.cloud == Cloud::Azure => {
                wanted.strip_suffix(|last| last != '/').unwrap_or(wanted)
            }
            Server::Bucket(_) if !is_directory_bucket(self.url) => wanted,
            _ => folder,
        };
        // MinIO refuses a prefix whose last segment is `.`, as that of `data/.*` would be.
        prefix.trim_end_matches('.')
    }

    /// Visits the objects that start with `prefix`, and perhaps others in `folder`, at least once.
    async fn all(
        &self,
        prefix: &str,
        folder: &str,
        deep: bool,
        visit: &mut impl FnMut(Object),
    ) -> Result<()> {
        if let Server::Bucket(bucket) = &self.server
            && bucket.reader.pages.is_none()
        {
            return self.whole_folder(bucket, folder, deep, &mut |meta| visit(meta.into())).await;
        }
        let mut token = None;
        loop {
            let page = self.page(prefix, deep, token).await?;
            page.objects.into_iter().for_each(&mut *visit);
            token = page.next.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(());
            }
        }
    }

    async fn page(&self, prefix: &str, deep: bool, page_token: Option<String>) -> Result<Page> {
        let bucket = match &self.server {
            Server::Bucket(bucket) => bucket,
            Server::Hub(hub) => {
                let request = || hub.page(prefix, deep, page_token.as_deref());
                return retry(self.settings, self.url, request).await;
            }
            Server::Web(_) => return Err(Error::invalid("an HTTP server cannot be listed")),
        };
        let delimiter = (!deep).then(|| "/".into());
        let options = PaginatedListOptions { delimiter, page_token, ..Default::default() };
        let client = &bucket.reader;
        let request = || async {
            let Some(pages) = &client.pages else {
                let folder = Path::parse(prefix)?;
                return Ok((client.store.list_with_delimiter(Some(&folder)).await?, None));
            };
            let prefix = Some(prefix).filter(|prefix| !prefix.is_empty());
            let page = pages.list_paginated(prefix, options.clone()).await?;
            Ok((page.result, page.page_token))
        };
        let (listed, next) = bucket.retry(self.settings, request).await?;
        let objects = listed.objects.into_iter().map(Object::from).collect();
        let folders = listed.common_prefixes.into_iter().map(String::from).collect();
        Ok(Page { objects, folders, next })
    }

    /// For a user's store, which lists only by folder, and may take any time to do so.
    async fn whole_folder(
        &self,
        bucket: &Bucket,
        folder: &str,
        deep: bool,
        visit: &mut impl FnMut(ObjectMeta),
    ) -> Result<()> {
        let store = &bucket.reader.store;
        let mut outage = Outage::new(self.settings.retry_for);
        loop {
            let attempt = async {
                let folder = Path::parse(folder)?;
                if deep {
                    return store.list(Some(&folder)).map_ok(&mut *visit).try_collect().await;
                }
                let listed = store.list_with_delimiter(Some(&folder)).await?;
                listed.objects.into_iter().for_each(&mut *visit);
                Ok(())
            };
            match attempt.await {
                Ok(()) => return Ok(()),
                Err(error) => outage.wait(bucket.failure(&error), folder).await?,
            }
        }
    }

    async fn if_real(&self, object: Object) -> Result<Option<Object>> {
        let Server::Bucket(bucket) = &self.server else { return Ok(Some(object)) };
        let head = || async { bucket.reader.store.head(&Path::parse(&object.key)?).await };
        match bucket.retry(self.settings, head).await {
            Ok(real) => Ok((real.size == 0).then_some(object)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }
}
