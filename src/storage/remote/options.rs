//! One cloud's settings, gathered from the environment and from the builder.

use object_store::{aws::AmazonS3ConfigKey, gcp::GoogleConfigKey};

use crate::{
    Error, Result,
    storage::{builder::Settings, location::redact},
};

/// Names in lower case, with their values. A later one takes precedence.
#[derive(Clone, Default)]
pub(super) struct Options(Vec<(String, String)>);

/// Fails on a name that no store knows, which would otherwise be ignored in silence.
pub(in crate::storage) fn check_option(name: &str) -> Result<()> {
    let known = match name.split('_').next() {
        Some("aws") => name == "aws_profile" || name.parse::<AmazonS3ConfigKey>().is_ok(),
        Some("google") => name.parse::<GoogleConfigKey>().is_ok(),
        #[cfg(feature = "azure")]
        Some("azure") => name.parse::<object_store::azure::AzureConfigKey>().is_ok(),
        // Without the feature, any `az://` URL says what is missing.
        #[cfg(not(feature = "azure"))]
        Some("azure") => true,
        _ => matches!(name, "hf_token" | "hf_endpoint"),
    };
    known.then_some(()).ok_or_else(|| {
        Error::invalid(format!(
            "there is no option `{}`: options are named like the stores' environment variables, \
             such as AWS_REGION, GOOGLE_APPLICATION_CREDENTIALS or AZURE_STORAGE_ACCOUNT_NAME",
            name.to_ascii_uppercase()
        ))
    })
}

fn is_endpoint(name: &str) -> bool {
    matches!(
        name,
        "aws_endpoint"
            | "aws_endpoint_url"
            | "aws_endpoint_url_s3"
            | "google_base_url"
            | "azure_endpoint"
            | "azure_storage_endpoint"
            | "hf_endpoint"
    )
}

fn is_credential(name: &str) -> bool {
    let words = ["key", "secret", "token", "credential", "profile", "service_account"];
    words.iter().any(|word| name.contains(word))
        && !["sse_", "encryption"].iter().any(|word| name.contains(word))
}

impl Options {
    /// Those whose names start with `prefix`.
    pub(super) fn gather(settings: &Settings, prefix: &str) -> Result<Self> {
        let given = || settings.options.iter().filter(|(name, _)| name.starts_with(prefix));
        // Mixing two sources would pair a key with another's token, or let an alias win.
        let replaced = |name: &str| {
            let groups = [is_endpoint, is_credential];
            groups.iter().any(|group| group(name) && given().any(|(name, _)| group(name)))
        };
        let mut options: Vec<_> = (std::env::vars_os().filter(|_| settings.use_env))
            .filter_map(|(name, value)| {
                Some((name.to_str()?.to_ascii_lowercase(), value.into_string().ok()?))
            })
            .filter(|(name, value)| name.starts_with(prefix) && !value.is_empty())
            .filter(|(name, _)| check_option(name).is_ok() && !replaced(name))
            .collect();
        options.sort();
        // App Service and Container Apps name their metadata service in a variable with no prefix.
        if let ("azure_", true, Ok(url)) =
            (prefix, settings.use_env, std::env::var("IDENTITY_ENDPOINT"))
            && !url.is_empty()
        {
            options.insert(0, ("azure_identity_endpoint".into(), url));
        }
        options.extend(given().cloned());
        if settings.anonymous {
            options.retain(|(name, _)| !is_credential(name));
            options.push((format!("{prefix}skip_signature"), "true".into()));
        }
        let mut checked = Self::default();
        options.into_iter().try_for_each(|(name, value)| checked.add(&name, value))?;
        Ok(checked)
    }

    /// Adds an option that takes precedence over the others.
    pub(super) fn add(&mut self, name: &str, value: String) -> Result<()> {
        check_value(name, &value)?;
        // Whoever writes `http://` in an endpoint means it.
        if is_endpoint(name) && value.starts_with("http://") {
            let cloud = name.split('_').next().unwrap_or_default();
            self.0.insert(0, (format!("{cloud}_allow_http"), "true".into()));
        }
        self.0.push((name.to_owned(), value));
        Ok(())
    }

    /// The options that parse as keys of type `K`.
    pub(super) fn parsed<K: std::str::FromStr>(&self) -> impl Iterator<Item = (K, &str)> {
        self.0.iter().filter_map(|(name, value)| Some((name.parse().ok()?, value.as_str())))
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.find(|other| other == name)
    }

    pub(super) fn endpoint(&self) -> Option<&str> {
        self.get("aws_endpoint_url_s3").or_else(|| self.find(is_endpoint))
    }

    pub(super) fn is_anonymous(&self) -> bool {
        let value = self.find(|name| name.ends_with("_skip_signature")).unwrap_or_default();
        ["1", "true", "on", "yes", "y"].iter().any(|yes| value.eq_ignore_ascii_case(yes))
    }

    fn find(&self, wanted: impl Fn(&str) -> bool) -> Option<&str> {
        self.0.iter().rfind(|(name, _)| wanted(name)).map(|(_, value)| value.as_str())
    }

    /// Another library's message without our secrets, any URL's secrets or a reply's body.
    pub(super) fn scrub(&self, message: &str) -> String {
        let mut message = message.to_owned();
        for (name, value) in &self.0 {
            let is_path = name.ends_with("_file") || value.ends_with(".json");
            let secret = is_credential(name) || name.contains("_key");
            if secret && !is_path && name != "aws_profile" && value.len() > 3 {
                message = message.replace(value, &format!("[{}]", name.to_ascii_uppercase()));
            }
        }
        let before_body = message.split(['<', '{', '\n']).next().unwrap_or_default();
        let words = before_body.split_whitespace().map(|word| match word.find("http") {
            Some(at) => format!("{}{}", &word[..at], redact(&word[at..])),
            None => word.to_owned(),
        });
        words.collect::<Vec<_>>().join(" ")
    }
}

/// object_store panics on values that make no valid request.
fn check_value(name: &str, value: &str) -> Result<()> {
    let is_url = || {
        url::Url::parse(value).is_ok_and(|url| url.scheme().starts_with("http"))
            && value.parse::<http::Uri>().is_ok_and(|uri| uri.scheme().is_some())
    };
    let is_document = name.ends_with("service_account_key") || name.ends_with("certificate");
    let is_word =
        || value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let is_provider = matches!(name, "aws_metadata_endpoint" | "azure_identity_endpoint");
    let fault = if (is_endpoint(name) || is_provider) && !is_url() {
        "must be a URL that starts with `https://` or `http://`"
    } else if name.ends_with("_region") && !is_word() {
        "must be a region's name, such as `us-east-1`"
    } else if !is_document && value.contains(char::is_control) {
        "holds a line break or another control character: remove it"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("{} {fault}", name.to_ascii_uppercase())))
}
