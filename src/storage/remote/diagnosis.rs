//! Turns what a store, a provider of credentials or the network says into a `Failure` with advice.
//!
//! A store's own error is never kept as a source. It holds the URL and the reply, and a reply can
//! repeat the request's signature and token.

use std::io;

use object_store::client::{HttpError, HttpErrorKind};

use super::{
    cause::{causes, root_cause},
    cloud::Cloud,
    failure::{Failure, Retry},
    options::Options,
    refusal::Refusal,
};
use crate::{Error, ErrorKind};

/// For a fault of the machine or of a proxy's settings, which no credentials would mend.
pub(super) fn no_client(options: &Options, error: &reqwest::Error) -> Error {
    let cause = options.scrub(&root_cause(error));
    let advice = match cause.contains("certificates") {
        true => "install the system's CA certificates (`ca-certificates`), or set SSL_CERT_FILE",
        false => "check the settings for proxies and certificates",
    };
    Error::new(ErrorKind::Io, format!("no HTTP client could be made ({cause}): {advice}"))
}

impl Failure {
    pub(super) fn no_credentials(cloud: Cloud, cause: &str, retry: Retry) -> Self {
        let message =
            format!("credentials were not found ({cause}): {}", cloud.credentials_advice());
        Self { error: Error::new(ErrorKind::PermissionDenied, message), retry }
    }

    /// For the first request for credentials.
    pub(super) fn of_provider(
        cloud: Cloud,
        options: &Options,
        error: &object_store::Error,
    ) -> Self {
        let mut cause = provider_cause(options, error);
        let mut io_errors = causes(error).filter_map(|cause| cause.downcast_ref::<io::Error>());
        let retry = match Refusal::behind(error) {
            Some(Refusal { pause: Some(pause), .. }) => Retry::After(pause),
            // Azure's metadata service answers 410 for up to 70 seconds while it is updated.
            Some(refusal) if refusal.is_passing() || refusal.status == 410 => Retry::ThroughOutage,
            // GKE's does not listen during a pod's first seconds.
            _ if io_errors.any(|error| error.kind() == io::ErrorKind::ConnectionRefused) => {
                Retry::ForSeconds
            }
            _ => Retry::Briefly,
        };
        let mut http_errors = causes(error).filter_map(|cause| cause.downcast_ref::<HttpError>());
        if cloud == Cloud::S3 && http_errors.any(|error| error.kind() == HttpErrorKind::Timeout) {
            cause += "; a container on EC2 needs a metadata hop limit of 2";
        }
        Self::no_credentials(cloud, &cause, retry)
    }

    pub(super) fn of_renewal(cloud: Cloud, options: &Options, error: &object_store::Error) -> Self {
        let (cause, advice) = (provider_cause(options, error), cloud.credentials_advice());
        let message = format!("credentials could not be renewed ({cause}): {advice}");
        Self {
            error: Error::new(ErrorKind::PermissionDenied, message),
            retry: Retry::ThroughOutage,
        }
    }

    pub(super) fn of_refusal(cloud: Cloud, said: &Refusal) -> Self {
        use ErrorKind::{Changed, InvalidInput, Io, NotFound, PermissionDenied};

        let (status, code) = (said.status, said.code.as_str());
        let wrong_region = status == 301
            || matches!(
                code,
                "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException"
            );
        let denied = || format!("access was refused ({said}): {}", cloud.credentials_advice());
        let (kind, message) = match (status, code) {
            _ if wrong_region && cloud == Cloud::S3 => {
                let region = said.region.as_ref().map(|region| format!("`{region}`"));
                let region = region.as_deref().unwrap_or("the bucket's region");
                (
                    InvalidInput,
                    format!("the bucket is in another region: set AWS_REGION to {region}"),
                )
            }
            (501, _) => (Io, format!("the store does not support this request ({said})")),
            _ if said.is_passing() => {
                let error = Error::new(Io, format!("the store answered {said}"));
                return Self {
                    error,
                    retry: said.pause.map_or(Retry::ThroughOutage, Retry::After),
                };
            }
            (_, "RequestTimeTooSkewed") => {
                (PermissionDenied, format!("access was refused ({said}): set this machine's clock"))
            }
            (_, "InvalidObjectState" | "BlobArchived") => {
                (Io, format!("the object is archived ({said}): restore it first"))
            }
            (_, "UserProjectMissing") => (
                PermissionDenied,
                format!(
                    "the bucket is requester pays ({said}), and no project to bill can be named: \
                     copy the files with `gcloud storage cp --billing-project`"
                ),
            ),
            (_, "EntityTooSmall") => (
                InvalidInput,
                format!("the parts are too small ({said}): raise `StorageBuilder::part_bytes`"),
            ),
            (_, "GatedRepo") => (
                PermissionDenied,
                format!(
                    "the dataset is gated ({said}): accept its terms on the Hub, and set HF_TOKEN"
                ),
            ),
            (_, "RepoNotFound") => (
                NotFound,
                format!(
                    "the dataset does not exist or is private ({said}): check its name and HF_TOKEN"
                ),
            ),
            (_, "RevisionNotFound") => {
                (NotFound, format!("the dataset has no such revision ({said}): check its name"))
            }
            (401 | 403, _) | (_, "ExpiredToken" | "InvalidToken") => (PermissionDenied, denied()),
            (404, "NoSuchBucket" | "ContainerNotFound") => {
                let advice = cloud.address_advice();
                (NotFound, format!("the bucket does not exist: check its name, and {advice}"))
            }
            (404 | 410, _) => (NotFound, format!("there is no such file ({said}): check its name")),
            (412, _) => (Changed, "the file has been replaced".to_owned()),
            _ => (Io, format!("the store answered {said}: check {}", cloud.address_advice())),
        };
        Error::new(kind, message).into()
    }

    /// For a request that got no answer, or only part of one.
    pub(super) fn of_http(cloud: Cloud, error: &HttpError) -> Self {
        Self::of_transport(cloud, &Options::default().scrub(&root_cause(error)))
    }

    fn of_transport(cloud: Cloud, cause: &str) -> Self {
        let advice = cloud.address_advice();
        if ["certificate", "URL scheme is not allowed", "corrupt message", "too many redirects"]
            .iter()
            .any(|sign| cause.contains(sign))
        {
            let message = format!("no trusted connection could be made ({cause}): check {advice}");
            return Error::new(ErrorKind::Io, message).into();
        }
        Self::passing(format!("the connection failed ({cause}): check the network, and {advice}"))
    }

    pub(super) fn of_store(cloud: Cloud, options: &Options, error: &object_store::Error) -> Self {
        use object_store::Error::{InvalidPath, NotImplemented, NotSupported};

        if let Some(refusal) = Refusal::behind(error) {
            return Self::of_refusal(cloud, &refusal);
        }
        let cause = options.scrub(&root_cause(error));
        let message = match error {
            InvalidPath { .. } => format!(
                "a key has an empty segment, `.`, `..` or a control character ({cause}): rename \
                 it, or use a pattern whose fixed start leaves it out"
            ),
            NotSupported { .. } | NotImplemented { .. } => {
                format!("the store does not support this request ({cause})")
            }
            _ if cause.contains("Content-Length Header missing")
                || cause.contains("non-partial response") =>
            {
                "the store does not serve this object in ranges, as happens to one stored with \
                 `Content-Encoding: gzip`: remove that metadata, since compression is recognised \
                 by content"
                    .to_owned()
            }
            _ => return Self::of_transport(cloud, &cause),
        };
        Error::invalid(message).into()
    }
}

fn provider_cause(options: &Options, error: &object_store::Error) -> String {
    match Refusal::behind(error) {
        Some(refusal) => format!("their provider answered {refusal}"),
        None => options.scrub(&root_cause(error)),
    }
}
