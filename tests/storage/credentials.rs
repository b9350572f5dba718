//! Where credentials come from. A loopback server stands in for each cloud's metadata service.

use std::time::Duration;

use tensorfeed::{
    ErrorKind::PermissionDenied,
    files,
    prelude::*,
    storage::{Storage, StorageBuilder},
};
use tokio::time::Instant;

use crate::{
    assert_passes, assert_says, child_argument, failure,
    server::{FOREVER, Fault, Response, Server},
    this_test,
};

const URL: &str = "s3://bucket/a";

const KEYS: &str = r#"{"AccessKeyId": "role-key", "SecretAccessKey": "s", "Token": "t",
    "Expiration": "2999-01-01T00:00:00Z"}"#;

fn store() -> Server {
    let store = Server::start();
    store.put("a", "content");
    store
}

fn without_keys(store: &Server, metadata: &str) -> StorageBuilder {
    (Storage::builder().ignore_env().retry_for(FOREVER))
        .option("AWS_ENDPOINT_URL", store.endpoint())
        .option("AWS_METADATA_ENDPOINT", metadata)
}

fn answer(body: &'static str) -> Fault {
    Fault::Answer(Response::new(200, body))
}

#[tokio::test]
async fn a_busy_metadata_service_is_an_outage() {
    let (store, metadata) = (store(), Server::start());
    for status in [410, 429, 503] {
        let busy = vec![Fault::Refuse(status, ""); 4];
        metadata.in_turn(busy.into_iter().chain(["token", "role", KEYS].map(answer)));
        let storage = without_keys(&store, &metadata.endpoint()).build().unwrap();
        assert_eq!(files::load(storage.file(URL)).await.unwrap(), "content");
        assert!(store.take_log()[0].headers["authorization"].contains("role-key/"));
    }
}

#[tokio::test]
async fn the_older_metadata_protocol_can_be_fallen_back_on() {
    let (store, metadata) = (store(), Server::start());
    metadata.in_turn([Fault::Refuse(403, ""), answer("role"), answer(KEYS)]);
    let settings = without_keys(&store, &metadata.endpoint()).option("AWS_IMDSV1_FALLBACK", "true");
    assert_eq!(files::load(settings.build().unwrap().file(URL)).await.unwrap(), "content");
}

#[cfg(target_os = "linux")]
#[tokio::test(start_paused = true)]
async fn a_metadata_service_that_does_not_listen_yet_gets_some_seconds() {
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let (store, metadata) = (store(), format!("http://{}", closed.local_addr().unwrap()));
    let (storage, start) = (without_keys(&store, &metadata).build().unwrap(), Instant::now());
    let error = files::load(storage.file(URL)).await.unwrap_err();
    assert_says(&error, PermissionDenied, &["credentials were not found", "refused"]);
    assert!((10..60).contains(&start.elapsed().as_secs()));
}

#[tokio::test(start_paused = true)]
async fn a_silent_metadata_service_is_blamed_soon_and_once_for_all_readers() {
    let (store, metadata) = (store(), Server::start());
    metadata.misbehave(|_| Fault::Stall(FOREVER));
    let storage = without_keys(&store, &metadata.endpoint()).build().unwrap();
    let start = Instant::now();
    let loads = futures::future::join_all((0..20).map(|_| files::load(storage.file(URL))));
    for loaded in loads.await {
        let words = ["credentials were not found", "hop limit"];
        assert_says(&loaded.unwrap_err(), PermissionDenied, &words);
    }
    assert!(start.elapsed() < Duration::from_secs(15));
    assert!(store.take_log().is_empty());
}

#[tokio::test]
async fn a_containers_credentials_are_never_replaced_by_the_machines() {
    let (store, machine, container) = (store(), Server::start(), Server::start());
    container.misbehave(|_| answer(KEYS));
    let settings = without_keys(&store, &machine.endpoint())
        .option("AWS_CONTAINER_CREDENTIALS_FULL_URI", container.endpoint());
    let error = files::load(settings.clone().build().unwrap().file(URL)).await.unwrap_err();
    let advice = "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE";
    assert_says(&error, PermissionDenied, &["AWS_CONTAINER_CREDENTIALS_FULL_URI", advice]);

    let token = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&token, "plain").unwrap();
    let storage = settings.option(advice, token.path().to_str().unwrap()).build().unwrap();
    assert_eq!(files::load(storage.file(URL)).await.unwrap(), "content");
    assert_eq!(container.take_log()[0].headers["authorization"], "plain");
    assert!(machine.take_log().is_empty());
}

#[tokio::test]
async fn google_credentials_of_an_unknown_type_name_a_way_that_works() {
    let (store, file) = (store(), tempfile::NamedTempFile::new().unwrap());
    let settings = (store.settings().option("GOOGLE_BASE_URL", store.endpoint()))
        .option("GOOGLE_APPLICATION_CREDENTIALS", file.path().to_str().unwrap());
    for name in ["external_account", "impersonated_service_account"] {
        std::fs::write(&file, format!(r#"{{"type": "{name}"}}"#)).unwrap();
        let error = failure(settings.clone().build().unwrap().list_files("gs://bucket/*")).await;
        assert_says(&error, PermissionDenied, &[name, "not supported", "GOOGLE_BEARER_TOKEN"]);
    }
    let storage = settings.option("GOOGLE_BEARER_TOKEN", "printed").build().unwrap();
    assert_eq!(storage.list_files("gs://bucket/*").to_vec().await.unwrap().len(), 1);
    assert_eq!(store.take_log()[0].headers["authorization"], "Bearer printed");
}

/// Makes `server` the proxy for all but loopback, so that a setting that is lost reaches no cloud.
fn fenced(server: &Server) -> std::process::Command {
    let mut child = this_test("");
    child.env("ALL_PROXY", server.endpoint()).env("NO_PROXY", "127.0.0.1");
    child
}

#[tokio::test]
async fn googles_metadata_service_is_waited_for_too() {
    if child_argument().is_some() {
        return assert_eq!(Dataset::list_files("gs://bucket/*").to_vec().await.unwrap().len(), 1);
    }
    let (store, metadata) = (store(), Server::start());
    let token = answer(r#"{"access_token": "machine", "expires_in": 3600}"#);
    // Each try asks twice: by the service's name, and by its address.
    metadata.in_turn(vec![Fault::Refuse(503, ""); 8].into_iter().chain([token]));
    let (mut child, host) = (fenced(&store), metadata.address.to_string());
    child.env("GCE_METADATA_HOST", &host).env("GCE_METADATA_IP", &host);
    assert_passes(child.env("GOOGLE_BASE_URL", store.endpoint())).await;
    assert_eq!(store.take_log()[0].headers["authorization"], "Bearer machine");
}

#[cfg(feature = "azure")]
#[tokio::test]
async fn azure_asks_the_identity_endpoint() {
    if child_argument().is_some() {
        let error = files::load("az://bucket/absent").await.unwrap_err();
        return assert_says(&error, tensorfeed::ErrorKind::NotFound, &["absent"]);
    }
    let (store, identity) = (store(), Server::start());
    identity.misbehave(|_| answer(r#"{"access_token": "managed", "expires_on": "4000000000"}"#));
    let mut child = fenced(&store);
    child.env("AZURE_STORAGE_ACCOUNT_NAME", "account");
    child.env("AZURE_STORAGE_ENDPOINT", store.endpoint());
    child.env("IDENTITY_ENDPOINT", identity.endpoint()).env("IDENTITY_HEADER", "proof");
    assert_passes(&mut child).await;
    assert_eq!(identity.take_log()[0].headers["x-identity-header"], "proof");
    assert_eq!(store.take_log()[0].headers["authorization"], "Bearer managed");
}

#[cfg(feature = "aws-profile")]
#[tokio::test]
async fn a_profiles_endpoint_is_used_unless_another_is_set() {
    if child_argument().is_some() {
        let storage = Storage::builder().retry_for(Duration::ZERO).build().unwrap();
        return assert_eq!(files::load(storage.file(URL)).await.unwrap(), "content");
    }
    let (store, wrong, config) =
        (store(), Server::start(), tempfile::NamedTempFile::new().unwrap());
    let (right, other) = (store.endpoint(), wrong.endpoint());
    let keys = "aws_access_key_id=key\naws_secret_access_key=secret";
    let profiles = format!(
        "[default]\n{keys}\nendpoint_url={right}\n\
         [profile keyless]\nendpoint_url={right}\n\
         [profile other]\n{keys}\nendpoint_url={other}\n\
         [profile split]\n{keys}\nendpoint_url={other}\nservices=own\n\
         [services own]\ns3=\n  endpoint_url={right}\n"
    );
    std::fs::write(&config, profiles).unwrap();
    for variables in [
        &[][..],
        &[("AWS_PROFILE", "split")],
        &[("AWS_PROFILE", "other"), ("AWS_ENDPOINT_URL", &right)],
        &[("AWS_PROFILE", "keyless"), ("AWS_ACCESS_KEY_ID", "k"), ("AWS_SECRET_ACCESS_KEY", "s")],
    ] {
        let mut child = fenced(&wrong);
        child.env("AWS_CONFIG_FILE", config.path()).env("AWS_METADATA_ENDPOINT", &other);
        child.env("AWS_EC2_METADATA_DISABLED", "true").envs(variables.iter().copied());
        assert_passes(&mut child).await;
    }
    assert!(wrong.take_log().is_empty());
}
