//! Finds the objects that match wildcards.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::{
    ListResult, ObjectMeta, ObjectStoreExt, list::PaginatedListOptions, path::Path,
};

use super::{
    bucket::{Bucket, LONGEST_KEY, stamp_of},
    connections,
    outage::Outage,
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

/// Adds the matches of `globs`, which share one fixed prefix, and says where it looked.
pub(in crate::storage) async fn list(
    storage: &Storage,
    url: &str,
    globs: &[Glob],
    found: &mut Vec<File>,
) -> Result<String> {
    let bucket = connections::bucket(storage, url).await?;
    // MinIO refuses a prefix whose last segment is `.`, as that of `data/.*` would be.
    let (prefix, folder) = (globs[0].prefix.trim_end_matches('.'), globs[0].folder());
    if prefix.len() > LONGEST_KEY {
        return Err(Error::invalid("the pattern is longer than any key can be"));
    }
    let lister = Lister { bucket: bucket.clone(), settings: &storage.0.settings };
    let deep = globs.iter().any(Glob::is_deep);
    let (mut matches, mut passed) = (Vec::new(), Passed::default());
    let mut keep = |object: ObjectMeta| match object.location.as_ref().strip_prefix(folder) {
        Some(name) if globs.iter().any(|glob| glob.matches(name)) => matches.push(object),
        Some(name) => passed.note(name),
        None => {}
    };
    lister.all(prefix, folder, deep, &mut keep).await?;

    // A folder's marker is listed as an empty object, without its final slash.
    let (empty, mut objects): (Vec<_>, _) = matches.into_iter().partition(|o| deep && o.size == 0);
    let mut checks = stream::iter(empty).map(|object| lister.if_real(object)).buffered(32);
    while let Some(object) = checks.try_next().await? {
        objects.extend(object);
    }

    if objects.is_empty() && found.is_empty() {
        // A look at the whole folder shows a misspelt prefix. It may be denied, and is only a hint.
        if let Ok((page, _)) = lister.page(folder, false, None).await {
            passed = Passed::default();
            let names = page.objects.iter().map(|object| object.location.to_string());
            for name in names.chain(page.common_prefixes.iter().map(|name| format!("{name}/"))) {
                name.strip_prefix(folder).into_iter().for_each(|name| passed.note(name));
            }
        }
    }
    found.extend(objects.iter().map(|object| {
        let location =
            Location::Object { bucket: url.to_owned(), key: object.location.to_string() };
        File::at(storage, location, Some(stamp_of(object)))
    }));
    Ok(passed.describe(&format!("{url}/{folder}")))
}

struct Lister<'a> {
    bucket: Arc<Bucket>,
    settings: &'a Settings,
}

impl Lister<'_> {
    /// Visits the objects that start with `prefix`, and perhaps others in `folder`, at least once.
    async fn all(
        &self,
        prefix: &str,
        folder: &str,
        deep: bool,
        visit: &mut impl FnMut(ObjectMeta),
    ) -> Result<()> {
        if self.bucket.reader.pages.is_none() {
            return self.whole_folder(folder, deep, visit).await;
        }
        let mut token = None;
        loop {
            let (page, next) = self.page(prefix, deep, token).await?;
            page.objects.into_iter().for_each(&mut *visit);
            token = next.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(());
            }
        }
    }

    async fn page(
        &self,
        prefix: &str,
        deep: bool,
        page_token: Option<String>,
    ) -> Result<(ListResult, Option<String>)> {
        let delimiter = (!deep).then(|| "/".into());
        let options = PaginatedListOptions { delimiter, page_token, ..Default::default() };
        let client = &self.bucket.reader;
        let request = || async {
            let Some(pages) = &client.pages else {
                let folder = Path::parse(prefix)?;
                return Ok((client.store.list_with_delimiter(Some(&folder)).await?, None));
            };
            let prefix = Some(prefix).filter(|prefix| !prefix.is_empty());
            let page = pages.list_paginated(prefix, options.clone()).await?;
            Ok((page.result, page.page_token))
        };
        self.bucket.retry(self.settings, request).await
    }

    /// For a user's store, which lists only by folder, and may take any time to do so.
    async fn whole_folder(
        &self,
        folder: &str,
        deep: bool,
        visit: &mut impl FnMut(ObjectMeta),
    ) -> Result<()> {
        let store = &self.bucket.reader.store;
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
                Err(error) => outage.wait(self.bucket.failure(&error), folder).await?,
            }
        }
    }

    async fn if_real(&self, object: ObjectMeta) -> Result<Option<ObjectMeta>> {
        let head = || self.bucket.reader.store.head(&object.location);
        match self.bucket.retry(self.settings, head).await {
            Ok(real) => Ok((real.size == 0).then_some(object)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }
}
