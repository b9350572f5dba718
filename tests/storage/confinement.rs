//! A storage value with a root, given names by people who are not trusted.

use tensorfeed::{ErrorKind, prelude::*, storage::Storage, tfrecord};

use crate::{assert_says, failure, names, server::Server, write};

async fn assert_refused(storage: &Storage, name: &str) {
    let errors = [
        failure(storage.list_files(name)).await,
        failure(storage.from_files([name])).await,
        failure(tfrecord::read(storage.file(name))).await,
        tfrecord::write(storage.file(name), Dataset::once("x")).await.unwrap_err(),
    ];
    for error in errors {
        assert_says(&error, ErrorKind::PermissionDenied, &["outside the storage's root"]);
    }
}

#[tokio::test]
async fn a_folder() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let top = folder.path().display();
    for name in ["root[1]/a", "root[1]-other/a", "private"] {
        write(folder.path().join(name), &[]).await;
    }
    let root = format!("{top}/root[1]");
    let storage = server.settings().root(&root).build().unwrap();
    for pattern in ["*", "a", "./a*", "", ".", &format!("{root}/*")] {
        assert_eq!(storage.list_files(pattern).to_vec().await.unwrap()[0].name(), "a");
    }
    for name in [
        "../private",
        "../absent",
        "..",
        "x/../../*",
        &format!("{top}/*"),
        &format!("{root}-other/a"),
        &format!("file://{root}/%2E%2E/private"),
        "s3://bucket/a",
        &server.url("a"),
    ] {
        assert_refused(&storage, name).await;
    }
    let error = failure(storage.list_files("{a,.{.,}/private}")).await;
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    assert!(server.take_log().is_empty());
}

#[tokio::test]
async fn the_root_itself_may_go_up_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("here")).unwrap();
    let storage = Storage::builder().root(folder.path().join("here/../data//")).build().unwrap();
    let writer = tfrecord::Writer::new().index();
    writer.write_shards(storage.file("train"), Dataset::once("x")).await.unwrap();
    assert_eq!(tfrecord::indexed(storage.list_files("*")).to_vec().await.unwrap(), ["x"]);
    assert_refused(&storage, "../here").await;
}

#[cfg(unix)]
#[tokio::test]
async fn links_may_not_leave_it() {
    use std::os::unix::fs::symlink;

    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    write(at("root/a"), &[]).await;
    write(at("private/hidden"), &[]).await;
    symlink(at("root/a"), at("root/alias")).unwrap();
    symlink(at("private"), at("root/door")).unwrap();
    symlink(at("private/hidden"), at("root/window")).unwrap();
    symlink(at("root"), at("entrance")).unwrap();

    let storage = Storage::builder().root(at("entrance")).build().unwrap();
    assert_eq!(storage.list_files("a*").to_vec().await.unwrap().len(), 2);
    for name in ["window", "door", "door/hidden", "door/absent", "door/*"] {
        assert_refused(&storage, name).await;
    }
    for pattern in ["w*", "*/*", "**", "."] {
        let error = failure(storage.list_files(pattern)).await;
        assert_eq!(error.kind(), ErrorKind::PermissionDenied);
        assert!(!error.to_string().contains("hidden"));
    }
}

#[tokio::test]
async fn a_prefix_of_a_bucket() {
    let server = Server::start();
    for key in ["team/a", "team-other/a", "private"] {
        server.put(key, "");
    }
    let storage = server.settings().root("s3://bucket/team").build().unwrap();
    for pattern in ["**", ""] {
        assert_eq!(names(storage.list_files(pattern), "s3://bucket/").await, ["team/a"]);
    }
    server.take_log();
    for name in [
        "../private",
        "/team/a",
        "s3://bucket/team*/a",
        "s3://bucket/team-other/a",
        "s3://bucket/team/../private",
        "s3://other/team/a",
        &server.url("team/a"),
    ] {
        assert_refused(&storage, name).await;
    }
    assert!(server.take_log().is_empty());
}

#[tokio::test]
async fn a_folder_on_a_web_server() {
    let server = Server::start();
    server.put("team/a", "");
    let storage = server.settings().root(server.url("team?sig=x")).build().unwrap();
    assert!(tfrecord::read(storage.file("a")).to_vec().await.unwrap().is_empty());
    assert!(server.take_log().iter().all(|request| request.query["sig"] == "x"));
    for name in
        ["%2e%2e/private", "..%2Fprivate", &server.url("team/../private"), "s3://bucket/team/a"]
    {
        assert_refused(&storage, name).await;
    }
    assert!(server.take_log().is_empty());
}
