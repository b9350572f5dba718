//! Credentials, regions and endpoints from `~/.aws`, through the AWS SDK.

use std::{
    fmt,
    sync::Arc,
    time::{Duration, SystemTime},
};

use aws_config::{
    meta::region::ProvideRegion,
    profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider},
    provider_config::ProviderConfig,
};
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, error::CredentialsError},
};
use aws_runtime::env_config::property::PropertiesKey;
use object_store::{
    CredentialProvider,
    aws::{AwsCredential, AwsCredentialProvider},
};
use tokio::sync::Mutex;

use super::{cause::root_cause, options::Options};
use crate::{Error, ErrorKind, Result};

/// Credentials are renewed this long before they expire.
const MARGIN: Duration = Duration::from_secs(120);

/// The credentials of the profile that AWS_PROFILE names, or else of the default one if it has any.
/// Its region and endpoint are added to `options`, unless they have their own.
pub(super) async fn profile(
    options: &mut Options,
    use_env: bool,
) -> Result<Option<AwsCredentialProvider>> {
    let named = options.get("aws_profile").map(str::to_owned);
    let has_keys = options.get("aws_access_key_id").is_some();
    if named.is_none() && (has_keys || !use_env) {
        return Ok(None);
    }
    let name = named.as_deref().unwrap_or("default");
    if options.endpoint().is_none()
        && let Some(url) = endpoint(name).await
    {
        options.add("aws_endpoint_url", url).map_err(|error| {
            Error::invalid(format!("check `endpoint_url` in the AWS profile `{name}`"))
                .with_source(error)
        })?;
    }
    if has_keys {
        return Ok(None);
    }
    let region = ProfileFileRegionProvider::builder().profile_name(name).build().region().await;
    let config = ProviderConfig::without_region().with_region(
        options
            .get("aws_region")
            .map(|name| aws_config::Region::new(name.to_owned()))
            .or(region.clone()),
    );
    let source =
        ProfileFileCredentialsProvider::builder().configure(&config).profile_name(name).build();
    if let (Some(region), None) =
        (region, options.get("aws_region").or(options.get("aws_default_region")))
    {
        options.add("aws_region", region.to_string())?;
    }
    let credentials = match source.provide_credentials().await {
        Ok(first) => Some(Arc::new(Renewing { source, current: Mutex::new(first) }) as _),
        Err(CredentialsError::CredentialsNotLoaded(_)) if named.is_none() => None,
        Err(error) => {
            let message = format!(
                "the AWS profile `{name}` gives no credentials ({}): check AWS_PROFILE and the \
                 files in `~/.aws`, or run `aws sso login`",
                options.scrub(&root_cause(&error))
            );
            return Err(Error::new(ErrorKind::PermissionDenied, message));
        }
    };
    Ok(credentials)
}

/// The endpoint for S3 in a profile's `services` section, or else the profile's own.
async fn endpoint(name: &str) -> Option<String> {
    let (disk, variables, files) = Default::default();
    let sections = aws_config::profile::load(&disk, &variables, &files, None).await.ok()?;
    let profile = sections.get_profile(name)?;
    let ignored = std::env::var("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS").ok();
    let ignored = ignored.as_deref().or(profile.get("ignore_configured_endpoint_urls"));
    if ignored.is_some_and(|value| value.eq_ignore_ascii_case("true")) {
        return None;
    }
    let of_s3 = profile.get("services").and_then(|services| {
        let key = PropertiesKey::builder().section_key("services").section_name(services);
        let key = key.property_name("s3").sub_property_name("endpoint_url").build().ok()?;
        sections.other_sections().get(&key).cloned()
    });
    of_s3.or_else(|| profile.get("endpoint_url").map(str::to_owned))
}

struct Renewing {
    source: ProfileFileCredentialsProvider,
    current: Mutex<Credentials>,
}

#[async_trait::async_trait]
impl CredentialProvider for Renewing {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        if current.expiry().is_some_and(|expiry| expiry < SystemTime::now() + MARGIN) {
            *current = self.source.provide_credentials().await.map_err(|error| {
                object_store::Error::Generic { store: "S3", source: Box::new(error) }
            })?;
        }
        Ok(Arc::new(AwsCredential {
            key_id: current.access_key_id().to_owned(),
            secret_key: current.secret_access_key().to_owned(),
            token: current.session_token().map(str::to_owned),
        }))
    }
}

impl fmt::Debug for Renewing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an AWS profile")
    }
}
