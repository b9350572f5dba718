//! The clients of one storage value: one for each bucket, and one for HTTP.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Arc, Mutex},
};

use super::{
    bucket::Bucket,
    failure::Failure,
    hub::Hub,
    latency::Latency,
    reply::Reply,
    web::{self, Web},
};
use crate::{
    Result,
    engine::{SharedLoad, lock},
    storage::{File, Storage, location::Location},
};

/// Buckets may be named by a service's users, so only this many clients are kept.
const MOST_BUCKETS: usize = 256;

#[derive(Default)]
pub(in crate::storage) struct Connections {
    buckets: Mutex<HashMap<String, Arc<SharedLoad<Server>>>>,
    web: SharedLoad<Server>,
}

/// Whatever serves a remote file.
#[derive(Clone)]
pub(super) enum Server {
    Bucket(Arc<Bucket>),
    Hub(Arc<Hub>),
    Web(Arc<Web>),
}

impl Server {
    pub(super) async fn of(file: &File) -> Result<Self> {
        if let Location::Object { bucket, .. } = file.location()? {
            return Self::of_bucket(file.storage(), bucket).await;
        }
        let connect = || async { Ok(Self::Web(Arc::new(Web::connect().await?))) };
        file.storage().0.connections.web.get_or_load(connect).await.cloned()
    }

    /// The server of `scheme://name`. A failure is not kept, so that it can be put right.
    pub(super) async fn of_bucket(storage: &Storage, url: &str) -> Result<Self> {
        let cell = {
            let mut buckets = lock(&storage.0.connections.buckets);
            if buckets.len() >= MOST_BUCKETS && !buckets.contains_key(url) {
                buckets.clear();
            }
            buckets.entry(url.to_owned()).or_default().clone()
        };
        let connect = || {
            let (url, settings) = (url.to_owned(), storage.0.settings.clone());
            async move {
                if url.starts_with("hf://") && settings.stores.iter().all(|(own, _)| *own != url) {
                    Ok(Self::Hub(Arc::new(Hub::connect(&url, &settings).await?)))
                } else {
                    Bucket::connect(&url, &settings).await.map(Self::Bucket)
                }
            }
        };
        cell.get_or_load(connect).await.cloned()
    }

    /// Sends one request. It calls `heard` if it reads for long before it returns.
    pub(super) async fn get(
        &self,
        file: &File,
        range: Range<u64>,
        heard: &(dyn Fn() + Sync),
    ) -> Result<Reply, Failure> {
        match self {
            Self::Bucket(bucket) => bucket.get(file, range).await,
            Self::Hub(hub) => hub.web.get(&hub.address_of(file)?, file, range, heard).await,
            Self::Web(web) => web.get(&web::address_of(file)?, file, range, heard).await,
        }
    }

    pub(super) fn latency(&self) -> &Latency {
        match self {
            Self::Bucket(bucket) => &bucket.latency,
            Self::Hub(hub) => &hub.web.latency,
            Self::Web(web) => &web.latency,
        }
    }
}
