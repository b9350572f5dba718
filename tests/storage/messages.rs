//! Credentials, what errors advise, and what they must not give away.

use std::{error::Error as _, time::Duration};

use tensorfeed::{ErrorKind, prelude::*, storage::Storage, tfrecord};

use crate::{
    assert_passes, assert_says, child_argument, failure, framed,
    log::Log,
    server::{Fault, Response, Server},
    this_test,
};

#[tokio::test]
async fn refusals_say_what_to_set_and_are_not_retried() {
    use ErrorKind::{InvalidInput, NotFound, PermissionDenied};

    let server = Server::start();
    let storage = server.settings().hedging(false).build().unwrap();
    for (status, code, kind, word) in [
        (301, "PermanentRedirect", InvalidInput, "set AWS_REGION"),
        (400, "AuthorizationHeaderMalformed", InvalidInput, "AWS_REGION to `eu-north-1`"),
        (403, "AccessDenied", PermissionDenied, "AWS_ACCESS_KEY_ID"),
        (400, "ExpiredToken", PermissionDenied, "ExpiredToken"),
        (403, "RequestTimeTooSkewed", PermissionDenied, "clock"),
        (400, "UserProjectMissing", PermissionDenied, "requester pays"),
        (400, "EntityTooSmall", InvalidInput, "part_bytes"),
        (404, "NoSuchBucket", NotFound, "AWS_ENDPOINT_URL"),
    ] {
        server.misbehave(move |_| Fault::Refuse(status, code));
        for error in [
            failure(storage.list_files("s3://bucket/a*")).await,
            failure(tfrecord::read(storage.file("s3://bucket/a"))).await,
            tfrecord::write(storage.file("s3://bucket/a"), Dataset::once("x")).await.unwrap_err(),
        ] {
            assert_says(&error, kind, &["s3://bucket/a", word]);
        }
        assert_eq!(server.take_log().len(), 3);
    }
}

#[tokio::test]
async fn a_refusal_is_read_from_the_response_itself() {
    let server = Server::start();
    let storage = server.settings().retry_for(Duration::ZERO).build().unwrap();
    let moved = Response::new(301, "").with("x-amz-bucket-region", "ap-south-1");
    // object_store's message has no status if the body breaks off, and never a header.
    for (fault, kind, words) in [
        (Fault::Cut, ErrorKind::NotFound, "HTTP 404"),
        (Fault::Answer(moved), ErrorKind::InvalidInput, "AWS_REGION to `ap-south-1`"),
    ] {
        server.misbehave(move |_| fault.clone());
        assert_says(&failure(tfrecord::read(storage.file("s3://bucket/a"))).await, kind, &[words]);
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn missing_ca_certificates_are_named() {
    if child_argument().is_none() {
        let (empty, mut child) = (tempfile::tempdir().unwrap(), this_test(""));
        child.env("SSL_CERT_FILE", "/dev/null").env("SSL_CERT_DIR", empty.path());
        return assert_passes(&mut child).await;
    }
    let server = Server::start();
    for url in ["s3://bucket/a", &server.url("a")] {
        let error = failure(tfrecord::read(server.storage().file(url))).await;
        assert_says(&error, ErrorKind::Io, &["No CA certificates", "SSL_CERT_FILE"]);
        assert!(!error.to_string().contains("AWS_ACCESS_KEY_ID"));
    }
}

#[tokio::test]
async fn missing_credentials_are_reported_at_once() {
    // The server also stands in for the machine's metadata service, which has no role to give.
    let server = Server::start();
    let endpoint = format!("http://{}", server.address);
    let settings = (Storage::builder().ignore_env().retry_for(crate::server::FOREVER))
        .option("AWS_ENDPOINT_URL", &endpoint)
        .option("AWS_METADATA_ENDPOINT", &endpoint);
    let storage = settings.clone().build().unwrap();
    for error in [
        failure(storage.list_files("s3://bucket/*")).await,
        failure(tfrecord::read(storage.file("s3://bucket/a"))).await,
        tfrecord::write(storage.file("s3://bucket/a"), Dataset::once("x")).await.unwrap_err(),
    ] {
        let advice = ["were not found", "AWS_ACCESS_KEY_ID", "AWS_SKIP_SIGNATURE"];
        assert_says(&error, ErrorKind::PermissionDenied, &advice);
    }

    server.take_log();
    server.put("a", "");
    let public = settings.option("GOOGLE_BASE_URL", &endpoint).anonymous().build().unwrap();
    for url in ["s3://bucket/*", "gs://bucket/*"] {
        assert_eq!(public.list_files(url).to_vec().await.unwrap().len(), 1);
        let error = tfrecord::write(public.file(url), Dataset::once("x")).await.unwrap_err();
        assert_says(&error, ErrorKind::PermissionDenied, &["writing needs credentials"]);
    }
    let log = server.take_log();
    assert!(log.iter().all(|r| r.is_listing() && !r.headers.contains_key("authorization")));
}

#[tokio::test]
async fn settings_that_cannot_work_are_named() {
    let server = Server::start();
    let error = Storage::builder().option("AWS_REGON", "x").build().unwrap_err();
    assert_says(&error, ErrorKind::InvalidInput, &["AWS_REGON"]);
    for (name, value) in [
        ("AWS_ENDPOINT_URL", "127.0.0.1:9"),
        ("AWS_REGION", "eu west"),
        ("AWS_SESSION_TOKEN", "hunter2\n"),
    ] {
        let storage = server.settings().option(name, value).build().unwrap();
        let error = failure(storage.list_files("s3://bucket/*")).await;
        assert_says(&error, ErrorKind::InvalidInput, &[name]);
    }
    let settings = server.settings().option("GOOGLE_BASE_URL", server.url(""));
    let storage = settings.option("GOOGLE_SERVICE_ACCOUNT_KEY", "\"hunter2\"").build().unwrap();
    let error = failure(storage.list_files("gs://bucket/*")).await;
    assert_says(&error, ErrorKind::PermissionDenied, &["GOOGLE_APPLICATION_CREDENTIALS"]);
    assert!(!error.to_string().contains("hunter2"));

    let error = failure(storage.list_files("az://container/*")).await.to_string();
    let advice = if cfg!(feature = "azure") { "AZURE_STORAGE_ACCOUNT_NAME" } else { "`azure`" };
    assert!(error.contains(advice), "{error}");
}

#[tokio::test]
async fn no_secret_is_in_an_error_a_log_a_checkpoint_or_debug() {
    // Only the process's own subscriber sees the logs of every thread.
    if child_argument().is_none() {
        return assert_passes(&mut this_test("")).await;
    }
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE);
    subscriber.with_writer(move || writer.clone()).init();

    let server = Server::start();
    server.put("a", framed(&["x".into(), "y".into()]).await);
    let settings = (server.settings().retry_for(Duration::from_millis(20)))
        .option("AWS_SECRET_ACCESS_KEY", "hunter2")
        .option("AWS_SESSION_TOKEN", "hunter2-token")
        .option("HF_ENDPOINT", server.url(""))
        .option("HF_TOKEN", "hunter2")
        .bearer_token(server.endpoint(), "hunter2");
    server.put("datasets/o/n/resolve/main/a", server.objects().get("a").unwrap());
    let storage = settings.clone().build().unwrap();
    let web = server.url("a?X-Amz-Signature=hunter2").replace("://", "://me:hunter2@");
    let mut shown = format!("{storage:?} {:?}", settings.root(&web));

    for url in ["s3://bucket/a", &web, &server.url("a"), "hf://datasets/o/n/a"] {
        server.misbehave(|_| Fault::None);
        let mut dataset = storage.list_files(url).interleave(1, tfrecord::read);
        dataset.try_next().await.unwrap();
        let (saved, file) = (dataset.checkpoint().unwrap(), storage.file(url));
        shown += &format!("{dataset:?} {saved:?} {file} {file:?} {:?}", dataset.stats());
        shown += &serde_json::to_string(&saved).unwrap();

        for fault in
            [Fault::Refuse(403, "SignatureDoesNotMatch"), Fault::Refuse(503, ""), Fault::HangUp]
        {
            server.misbehave(move |_| fault.clone());
            for error in [
                failure(tfrecord::read(&file)).await,
                tfrecord::write(&file, Dataset::once("x")).await.unwrap_err(),
            ] {
                shown += &format!("{error} {error:?} {:?}", error.source());
            }
        }
    }
    for url in
        ["s3://key:hunter2@bucket/a", "s3://key:hunter2/x@bucket/a", "ftp://me:hunter2@host/a"]
    {
        shown += &format!("{:?} {}", storage.file(url), failure(storage.list_files(url)).await);
    }
    shown += &log.text();
    assert!(shown.contains("retrying") && shown.contains("SignatureDoesNotMatch"));
    assert!(!shown.contains("hunter2") && !shown.contains("Signature="), "{shown}");
}

#[tokio::test]
async fn plain_urls_take_their_settings_from_the_environment() {
    if child_argument().is_some() {
        return assert_eq!(Dataset::list_files("s3://bucket/*").to_vec().await.unwrap().len(), 1);
    }
    let server = Server::start();
    server.put("a", "");
    let variables = [
        ("AWS_ENDPOINT_URL", &*format!("http://{}", server.address)),
        ("AWS_ACCESS_KEY_ID", "from-env"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_REGION", "eu-west-3"),
    ];
    assert_passes(this_test("").envs(variables)).await;
    let signature = &server.take_log()[0].headers["authorization"];
    assert!(signature.contains("from-env/") && signature.contains("/eu-west-3/"), "{signature}");
}

#[tokio::test]
async fn a_profile_is_used_or_its_feature_is_named() {
    if child_argument().is_some() {
        let listed = Dataset::list_files("s3://bucket/*").to_vec().await;
        if !cfg!(feature = "aws-profile") {
            return assert_says(
                &listed.unwrap_err(),
                ErrorKind::PermissionDenied,
                &["`aws-profile`"],
            );
        }
        assert_eq!(listed.unwrap().len(), 1);
        let storage = Storage::builder().option("AWS_PROFILE", "absent").build().unwrap();
        let error = failure(storage.list_files("s3://bucket/*")).await;
        return assert_says(&error, ErrorKind::PermissionDenied, &["profile `absent`"]);
    }
    let (server, home) = (Server::start(), tempfile::tempdir().unwrap());
    server.put("a", "");
    let profile =
        "[profile lab]\nregion=eu-west-2\naws_access_key_id=lab-key\naws_secret_access_key=s\n";
    std::fs::create_dir(home.path().join(".aws")).unwrap();
    std::fs::write(home.path().join(".aws/config"), profile).unwrap();
    let endpoint = format!("http://{}", server.address);
    let mut child = this_test("");
    child.envs([("AWS_ENDPOINT_URL", &endpoint), ("AWS_METADATA_ENDPOINT", &endpoint)]);
    child.envs([("AWS_PROFILE", "lab"), ("AWS_EC2_METADATA_DISABLED", "true")]);
    assert_passes(child.env("HOME", home.path())).await;
    let log = server.take_log();
    assert_eq!(log.len(), usize::from(cfg!(feature = "aws-profile")));
    for signature in log.iter().map(|request| &request.headers["authorization"]) {
        assert!(signature.contains("lab-key/") && signature.contains("/eu-west-2/"), "{signature}");
    }
}
