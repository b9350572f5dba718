//! The kinds of server, and what to tell the user to set for each.

use super::options::Options;
use crate::{Error, Result, storage::builder::Settings};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cloud {
    S3,
    Gcs,
    Azure,
    Web,
    /// The Hugging Face Hub.
    Hub,
    /// A store that the user handed in.
    Own,
}

impl Cloud {
    /// The cloud of `scheme://name`, and its options.
    pub(super) fn of(bucket: &str, settings: &Settings) -> Result<(Self, Options)> {
        let (cloud, prefix) = match bucket.split(':').next().unwrap_or_default() {
            "s3" | "s3a" => (Self::S3, "aws_"),
            "gs" => (Self::Gcs, "google_"),
            "az" => (Self::Azure, "azure_"),
            other => {
                return Err(Error::invalid(format!(
                    "the scheme `{other}` is not known: use a path, `file`, `s3`, `gs`, `az`, \
                     `hf`, `http` or `https`, or hand in a store with the feature \
                     `object-store-0-14`"
                )));
            }
        };
        Ok((cloud, Options::gather(settings, prefix)?))
    }

    /// What to set in order to be let in.
    pub(super) fn credentials_advice(self) -> &'static str {
        match self {
            Self::S3 => {
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE with the feature \
                 `aws-profile`, or AWS_SKIP_SIGNATURE=true for a public bucket"
            }
            Self::Gcs => {
                "set GOOGLE_APPLICATION_CREDENTIALS to a key file, or run `gcloud auth \
                 application-default login`, or set GOOGLE_SKIP_SIGNATURE=true for a public bucket"
            }
            Self::Azure => {
                "set AZURE_STORAGE_ACCOUNT_NAME with AZURE_STORAGE_ACCOUNT_KEY or \
                 AZURE_STORAGE_SAS_TOKEN, or with AZURE_SKIP_SIGNATURE=true for a public container"
            }
            Self::Web => "check the URL's password, signature or token, which may have expired",
            Self::Hub => "check the dataset's name, and set HF_TOKEN to a token that may read it",
            Self::Own => "check the credentials of the store that was handed in",
        }
    }

    /// The variables that say where buckets are.
    pub(super) fn address_advice(self) -> &'static str {
        match self {
            Self::S3 => "AWS_ENDPOINT_URL and AWS_REGION",
            Self::Gcs => "GOOGLE_BASE_URL if it is set",
            Self::Azure => "AZURE_STORAGE_ACCOUNT_NAME and AZURE_STORAGE_ENDPOINT",
            Self::Web => "the URL",
            Self::Hub => "HF_ENDPOINT if it is set",
            Self::Own => "the store's address",
        }
    }
}

/// Whether this names a bucket of S3 Express, or an access point of one. S3 reserves these endings.
pub(super) fn is_directory_bucket(name: &str) -> bool {
    name.ends_with("--x-s3") || name.ends_with("--xa-s3")
}
