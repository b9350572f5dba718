//! Builds object_store's clients for S3, GCS and Azure.

use std::{sync::Arc, time::Duration};

use futures::{FutureExt, future::BoxFuture};
use object_store::{
    ClientOptions, CredentialProvider, ObjectStore, RetryConfig, StaticCredentialProvider,
    aws::{AmazonS3Builder, AwsCredentialProvider},
    gcp::{GcpCredential, GoogleCloudStorageBuilder},
    list::PaginatedListStore,
};

use super::{
    cause::causes,
    cloud::{Cloud, is_directory_bucket},
    connector::Connector,
    diagnosis::no_client,
    options::Options,
};
use crate::{Error, ErrorKind, Result, engine::task, storage::builder::Settings};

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

    fn client_options(self) -> ClientOptions {
        let options = ClientOptions::new().with_connect_timeout_disabled();
        match self {
            Self::Reading => options.with_timeout_disabled(),
            // Enough for four parts at once on a link of 1 Mbit/s.
            Self::Writing(_) => options.with_timeout(Duration::from_secs(300)),
        }
    }
}

impl Client {
    /// Sends no request to the bucket. It adds a profile's settings to `options`.
    pub(super) async fn connect(
        cloud: Cloud,
        bucket: &str,
        options: &mut Options,
        settings: &Settings,
        purpose: Purpose,
    ) -> Result<Self> {
        let name = bucket.rsplit('/').next().unwrap_or_default().to_owned();
        let mut credentials = None;
        if cloud == Cloud::S3 && !options.is_anonymous() {
            credentials = profile(options, settings.use_env).await?;
            if credentials.is_none() {
                check_container_credentials(options)?;
            }
        }
        let given = options.clone();
        // Building a client reads certificates and key files.
        let built = task::offload(move || match cloud {
            Cloud::S3 => s3(&name, &given, credentials, purpose).map(Ok),
            Cloud::Gcs => gcs(&name, &given, purpose).map(Ok),
            _ => azure(&name, &given, purpose),
        });
        built.await?.unwrap_or_else(|error| Err(not_built(cloud, options, &error)))
    }
}

fn not_built(cloud: Cloud, options: &Options, error: &object_store::Error) -> Error {
    if let Some(error) = causes(error).find_map(|cause| cause.downcast_ref()) {
        return no_client(options, error);
    }
    let cause = options.scrub(&error.to_string());
    let mut unknown_types = ["external_account", "impersonated_service_account"].into_iter();
    let message = match unknown_types.find(|name| cause.contains(&format!("`{name}"))) {
        Some(name) => format!(
            "Google credentials of the type `{name}` are not supported: use a service \
             account's key file or the machine's account, or for up to an hour set \
             GOOGLE_BEARER_TOKEN to what `gcloud auth application-default \
             print-access-token` prints"
        ),
        None => format!(
            "the credentials or settings are incomplete or not valid ({cause}): {}",
            cloud.credentials_advice()
        ),
    };
    Error::new(ErrorKind::PermissionDenied, message)
}

/// object_store uses a container's full URI only with a token file, and else the machine's role.
fn check_container_credentials(options: &Options) -> Result<()> {
    let has = |name| options.get(name).is_some();
    let has_other_source = has("aws_access_key_id")
        || (has("aws_web_identity_token_file") && has("aws_role_arn"))
        || has("aws_container_credentials_relative_uri");
    if has_other_source
        || !has("aws_container_credentials_full_uri")
        || has("aws_container_authorization_token_file")
    {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::PermissionDenied,
        "AWS_CONTAINER_CREDENTIALS_FULL_URI is supported only with a token in a file: write any \
         AWS_CONTAINER_AUTHORIZATION_TOKEN to one, with no line break, and name it in \
         AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    ))
}

#[cfg(feature = "aws-profile")]
use super::profile::profile;

/// Going on with the machine's role would read as someone other than the user asked for.
#[cfg(not(feature = "aws-profile"))]
async fn profile(options: &Options, _use_env: bool) -> Result<Option<AwsCredentialProvider>> {
    match (options.get("aws_profile"), options.get("aws_access_key_id")) {
        (None, _) | (_, Some(_)) => Ok(None),
        (Some(_), None) => Err(Error::new(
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

fn s3_builder(name: &str, options: &Options, purpose: Purpose) -> AmazonS3Builder {
    // object_store asks AWS itself for an Express session, whatever the endpoint.
    let is_express = is_directory_bucket(name) && options.endpoint().is_none();
    let builder = AmazonS3Builder::new().with_client_options(purpose.client_options());
    let builder = builder.with_s3_express(is_express).with_http_connector(Connector);
    options.parsed().fold(builder, |builder, (key, value)| builder.with_config(key, value))
}

fn s3(
    name: &str,
    options: &Options,
    credentials: Option<AwsCredentialProvider>,
    purpose: Purpose,
) -> object_store::Result<Client> {
    let mut builder = s3_builder(name, options, purpose);
    if let Some(credentials) = credentials {
        builder = builder.with_credentials(credentials);
    }
    let store = builder.with_bucket_name(name).with_retry(purpose.retries()).build()?;
    let credentials = store.credentials().clone();
    Ok(client(store, credentials, options))
}

fn gcs(name: &str, options: &Options, purpose: Purpose) -> object_store::Result<Client> {
    let mut builder = GoogleCloudStorageBuilder::new()
        .with_client_options(purpose.client_options())
        .with_http_connector(Connector);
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
        .with_client_options(purpose.client_options())
        .with_http_connector(Connector);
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

#[cfg(test)]
mod tests {
    use object_store::aws::AmazonS3ConfigKey;

    use super::*;

    /// It builds no client, since an Express session can only be had from AWS.
    #[test]
    fn s3_express_follows_from_the_name_of_a_bucket_at_aws() {
        for (name, option, expected) in [
            ("b--usw2-az1--x-s3", None, "true"),
            ("b", None, "false"),
            ("b--usw2-az1--x-s3", Some(("aws_s3_express", "false")), "false"),
            ("b--usw2-az1--x-s3", Some(("aws_endpoint_url", "http://127.0.0.1")), "false"),
        ] {
            let options = option.iter().map(|&(name, value)| (name.into(), value.into())).collect();
            let settings = Settings { use_env: false, options, ..Settings::default() };
            let options = Options::gather(&settings, "aws_").unwrap();
            let builder = s3_builder(name, &options, Purpose::Reading);
            assert_eq!(builder.get_config_value(&AmazonS3ConfigKey::S3Express).unwrap(), expected);
        }
    }
}
