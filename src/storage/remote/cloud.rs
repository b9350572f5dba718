//! Builds object_store's clients for S3, GCS and Azure.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use object_store::{
    ClientOptions, CredentialProvider, ObjectStore, RetryConfig, StaticCredentialProvider,
    aws::{AmazonS3Builder, AwsCredentialProvider},
    gcp::{GcpCredential, GoogleCloudStorageBuilder},
    list::PaginatedListStore,
};

use super::options::Options;
use crate::{Error, ErrorKind, Result, engine::task, storage::builder::Settings};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cloud {
    S3,
    Gcs,
    Azure,
    Web,
    /// A store that the user handed in.
    Own,
}

/// Gets the credentials that the next request will use, so that a lack of them can be told apart.
pub(super) type LogIn = Box<dyn Fn() -> BoxFuture<'static, object_store::Result<()>> + Send + Sync>;

pub(super) struct Client {
    pub(super) store: Arc<dyn ObjectStore>,
    /// Lists by any prefix, one page at a time.
    pub(super) pages: Option<Arc<dyn PaginatedListStore>>,
    pub(super) log_in: Option<LogIn>,
}

/// What a client is for, which decides who retries.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    /// We retry and time requests out ourselves, since we can resume them.
    Reading,
    /// object_store retries for this long, since it gives no way to send a part again.
    Writing(Duration),
}

impl Purpose {
    fn retries(self) -> RetryConfig {
        let mut config = RetryConfig { max_retries: 0, ..RetryConfig::default() };
        if let Self::Writing(outage) = self
            && !outage.is_zero()
        {
            (config.max_retries, config.retry_timeout) = (usize::MAX, outage);
            config.backoff.max_backoff = Duration::from_secs(4);
        }
        config
    }

    pub(super) fn client_options(self) -> ClientOptions {
        let options = ClientOptions::new().with_connect_timeout_disabled();
        match self {
            Self::Reading => options.with_timeout_disabled(),
            // Enough for four parts at once on a link of 1 Mbit/s.
            Self::Writing(_) => options.with_timeout(Duration::from_secs(300)),
        }
    }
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
                     `http` or `https`, or hand in a store with the feature `object-store-0-14`"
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
            Self::Web => "check the URL's password or signature, which may have expired",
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
            Self::Own => "the store's address",
        }
    }

    /// Sends no request to the bucket.
    pub(super) async fn connect(
        self,
        bucket: &str,
        options: &Options,
        settings: &Settings,
        purpose: Purpose,
    ) -> Result<Client> {
        let name = bucket.rsplit('/').next().unwrap_or_default().to_owned();
        let profile = match self == Self::S3 && options.get("aws_access_key_id").is_none() {
            true if !options.is_anonymous() => profile(options, settings.use_env).await?,
            _ => Profile::default(),
        };
        let given = options.clone();
        // Building a client reads certificates and key files.
        let built = task::offload(move || match self {
            Self::S3 => s3(&name, &given, profile, purpose).map(Ok),
            Self::Gcs => gcs(&name, &given, purpose).map(Ok),
            _ => azure(&name, &given, purpose),
        });
        built.await?.unwrap_or_else(|error| {
            let message = format!(
                "the credentials or settings are incomplete or not valid ({}): {}",
                options.scrub(&error.to_string()),
                self.credentials_advice()
            );
            Err(Error::new(ErrorKind::PermissionDenied, message))
        })
    }
}

/// What `~/.aws` says.
#[derive(Default)]
pub(super) struct Profile {
    pub(super) credentials: Option<AwsCredentialProvider>,
    pub(super) region: Option<String>,
}

#[cfg(feature = "aws-profile")]
use super::profile::profile;

/// Going on with the machine's role would read as someone other than the user asked for.
#[cfg(not(feature = "aws-profile"))]
async fn profile(options: &Options, _use_env: bool) -> Result<Profile> {
    match options.get("aws_profile") {
        None => Ok(Profile::default()),
        Some(_) => Err(Error::new(
            ErrorKind::PermissionDenied,
            "AWS_PROFILE is set, but profiles need tensorfeed's feature `aws-profile`: turn it on, \
             or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY",
        )),
    }
}

fn client<S: ObjectStore + PaginatedListStore, C: 'static>(
    store: S,
    credentials: Arc<dyn CredentialProvider<Credential = C>>,
    options: &Options,
) -> Client {
    let log_in = move || {
        let credentials = credentials.clone();
        async move { credentials.get_credential().await.map(drop) }.boxed()
    };
    let store = Arc::new(store);
    let log_in = (!options.is_anonymous()).then(|| Box::new(log_in) as LogIn);
    Client { store: store.clone(), pages: Some(store), log_in }
}

fn s3(
    name: &str,
    options: &Options,
    profile: Profile,
    purpose: Purpose,
) -> object_store::Result<Client> {
    let mut builder = AmazonS3Builder::new().with_client_options(purpose.client_options());
    builder =
        options.parsed().fold(builder, |builder, (key, value)| builder.with_config(key, value));
    if let Some(credentials) = profile.credentials {
        builder = builder.with_credentials(credentials);
    }
    if let (Some(region), None) =
        (profile.region, options.get("aws_region").or(options.get("aws_default_region")))
    {
        builder = builder.with_region(region);
    }
    let store = builder.with_bucket_name(name).with_retry(purpose.retries()).build()?;
    let credentials = store.credentials().clone();
    Ok(client(store, credentials, options))
}

fn gcs(name: &str, options: &Options, purpose: Purpose) -> object_store::Result<Client> {
    let mut builder =
        GoogleCloudStorageBuilder::new().with_client_options(purpose.client_options());
    builder =
        options.parsed().fold(builder, |builder, (key, value)| builder.with_config(key, value));
    if options.is_anonymous() {
        // Otherwise it reads the user's key file, and may ask the machine for a token.
        let nobody = StaticCredentialProvider::new(GcpCredential { bearer: String::new() });
        builder = builder.with_credentials(Arc::new(nobody));
    }
    let store = builder.with_bucket_name(name).with_retry(purpose.retries()).build()?;
    let credentials = store.credentials().clone();
    Ok(client(store, credentials, options))
}

#[cfg(feature = "azure")]
fn azure(name: &str, options: &Options, purpose: Purpose) -> object_store::Result<Result<Client>> {
    let mut builder = object_store::azure::MicrosoftAzureBuilder::new()
        .with_client_options(purpose.client_options());
    builder =
        options.parsed().fold(builder, |builder, (key, value)| builder.with_config(key, value));
    let store = builder.with_container_name(name).with_retry(purpose.retries()).build()?;
    let credentials = store.credentials().clone();
    Ok(Ok(client(store, credentials, options)))
}

#[cfg(not(feature = "azure"))]
fn azure(_: &str, _: &Options, _: Purpose) -> object_store::Result<Result<Client>> {
    Ok(Err(Error::invalid("`az://` needs tensorfeed's feature `azure`: turn it on in Cargo.toml")))
}
