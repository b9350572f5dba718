//! Credentials and regions from `~/.aws`, through the AWS SDK.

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
use object_store::{CredentialProvider, aws::AwsCredential};
use tokio::sync::Mutex;

use super::{cloud::Profile, failure::root_cause, options::Options};
use crate::{Error, ErrorKind, Result};

/// Credentials are renewed this long before they expire.
const MARGIN: Duration = Duration::from_secs(120);

/// The profile that AWS_PROFILE names, or else the default one if it has credentials.
pub(super) async fn profile(options: &Options, use_env: bool) -> Result<Profile> {
    let named = options.get("aws_profile");
    if named.is_none() && !use_env {
        return Ok(Profile::default());
    }
    let name = named.unwrap_or("default");
    let region = ProfileFileRegionProvider::builder().profile_name(name).build().region().await;
    let config = ProviderConfig::without_region().with_region(
        options
            .get("aws_region")
            .map(|name| aws_config::Region::new(name.to_owned()))
            .or(region.clone()),
    );
    let source =
        ProfileFileCredentialsProvider::builder().configure(&config).profile_name(name).build();
    let region = region.map(|region| region.to_string());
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
    Ok(Profile { credentials, region })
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
