//! One suite for every store.

use bytes::Bytes;
use futures::{StreamExt, stream};
use tensorfeed::{
    Cardinality, Error, ErrorKind, files,
    prelude::*,
    storage::{File, Storage},
    tfrecord::{self, Compression, Writer},
};

use crate::{assert_says, assert_yields, failure, framed, names, records, server::Server, write};

struct Place {
    storage: Storage,
    /// Where files are written, and where they are read. Both end in a slash.
    writable: String,
    base: String,
}

impl Place {
    fn new(storage: Storage, base: String) -> Self {
        Self { storage, writable: base.clone(), base }
    }

    /// A new folder in the bucket that `variable` names, with settings from the environment.
    fn from_env(variable: &str) -> Self {
        let bucket = std::env::var(variable).expect("run this test under .ci/servers");
        let base = format!("{bucket}/suite-{}/", rand::random::<u32>());
        Self::new(Storage::builder().build().unwrap(), base)
    }

    fn target(&self, name: &str) -> File {
        self.storage.file(format!("{}{name}", self.writable))
    }

    fn file(&self, name: &str) -> File {
        self.storage.file(format!("{}{name}", self.base))
    }

    fn list(&self, pattern: &str) -> Dataset<File> {
        self.storage.list_files(format!("{}{pattern}", self.base))
    }

    async fn reading_and_writing(&self) {
        self.every_size().await;
        self.whole_files().await;
        self.shards().await;
        self.random_access().await;
        self.replaced().await;
        self.unfinished().await;
    }

    async fn everything(&self) {
        self.reading_and_writing().await;
        self.wildcards().await;
        self.folders().await;
        self.odd_names().await;
    }

    /// Empty, one request, and several ranges and parts.
    async fn every_size(&self) {
        for count in [0, 1, 150] {
            let (name, records) = (format!("size-{count}"), records(1, count));
            let written = write(self.target(&name), &records).await;
            assert_eq!(written.size(), Some(count as u64 * ((64 << 10) + 16)));
            assert_yields(tfrecord::read(written), &records).await;
            assert_yields(tfrecord::read(self.file(&name)), &records).await;
        }
        let missing = failure(tfrecord::read(self.file("size-2")).ignore_errors()).await;
        assert_says(&missing, ErrorKind::NotFound, &["size-2"]);
    }

    /// It reads what `every_size` wrote.
    async fn whole_files(&self) {
        for count in [0, 1, 150] {
            let loaded = files::load(self.file(&format!("size-{count}"))).await.unwrap();
            assert!(loaded == framed(&records(1, count)).await);
        }
        let limited = files::Reader::new().max_file_bytes(1000).load(self.file("size-150")).await;
        assert_says(&limited.unwrap_err(), ErrorKind::DamagedFile, &["size-150", "1000"]);
    }

    async fn shards(&self) {
        let records = records(2, 30);
        let writer = Writer::new().shard_records(10).compression(Compression::Gzip);
        let source = Dataset::from_items(records.clone());
        assert_eq!(writer.write_shards(self.target("shard"), source).await.unwrap().len(), 3);

        let pipeline =
            || self.list("shard-{00000..00002}.tfrecord.gz").interleave(3, tfrecord::read);
        let expected: Vec<_> = (0..30).map(|at| records[at % 3 * 10 + at / 3].clone()).collect();
        let mut first = pipeline();
        for record in &expected[..17] {
            assert!(first.try_next().await.unwrap().unwrap() == record);
        }
        let resumed = pipeline().resume(&first.checkpoint().unwrap()).await.unwrap();
        assert_yields(resumed, &expected[17..]).await;
        assert_yields(first, &expected[17..]).await;
    }

    async fn random_access(&self) {
        let records = records(3, 40);
        let source = Dataset::from_items(records.clone());
        Writer::new().index().write(self.target("indexed"), source).await.unwrap();
        let indexed = tfrecord::indexed(self.list("indexed"));
        assert_eq!(indexed.load_cardinality().await.unwrap(), Cardinality::Exact(40));
        let expected: Vec<_> = records.iter().skip(2).step_by(7).cloned().collect();
        assert_yields(indexed.shard(7, 2), &expected).await;
    }

    async fn replaced(&self) {
        write(self.target("replaced"), &records(4, 2)).await;
        let dataset = tfrecord::read(self.file("replaced"));
        assert_yields(dataset.epoch(0), &records(4, 2)).await;
        write(self.target("replaced"), &records(5, 3)).await;
        let error = failure(dataset.epoch(1).ignore_errors()).await;
        assert_says(&error, ErrorKind::Changed, &["replaced"]);
        assert_yields(tfrecord::read(self.file("replaced")), &records(5, 3)).await;
    }

    async fn unfinished(&self) {
        write(self.target("kept"), &records(6, 1)).await;
        for name in ["kept", "never"] {
            let broken = Error::new(ErrorKind::Io, "the source broke");
            let source = stream::iter(records(7, 150)).map(Ok).chain(stream::iter([Err(broken)]));
            let error = tfrecord::write(self.target(name), source).await.unwrap_err();
            assert_says(&error, ErrorKind::Io, &["the source broke"]);
        }
        assert_yields(tfrecord::read(self.file("kept")), &records(6, 1)).await;
        assert_eq!(failure(tfrecord::read(self.file("never"))).await.kind(), ErrorKind::NotFound);
    }

    async fn wildcards(&self) {
        let all = ["b.x", "a/2.x", "a-1.x", "Z.x", "a/1.x", "a/b/1.x", "a0.y", ".h.x", ".d/1.x"];
        for name in all {
            write(self.target(&format!("tree/{name}")), &[]).await;
        }
        let base = format!("{}tree/", self.base);
        for (pattern, expected) in [
            ("*", &["Z.x", "a-1.x", "a0.y", "b.x"][..]),
            ("a*", &["a-1.x", "a0.y"]),
            ("?.x", &["Z.x", "b.x"]),
            ("[a-c].x", &["b.x"]),
            ("*/1.x", &["a/1.x"]),
            ("**/*.x", &["Z.x", "a-1.x", "a/1.x", "a/2.x", "a/b/1.x", "b.x"]),
            ("a/**", &["a/1.x", "a/2.x", "a/b/1.x"]),
            ("*.{y,x,none}", &["Z.x", "a-1.x", "a0.y", "b.x"]),
            ("{b.x,a/{2..1}.x,b*}", &["a/1.x", "a/2.x", "b.x"]),
            (".*", &[".h.x"]),
            ("b.x", &["b.x"]),
            ("b.x*", &["b.x"]),
        ] {
            assert_eq!(
                names(self.list(&format!("tree/{pattern}")), &base).await,
                expected,
                "{pattern}"
            );
        }
        let error = failure(self.list("tree/c*.x")).await;
        assert_says(&error, ErrorKind::NotFound, &["c*.x", "no file matches", "tree", "`Z.x`"]);
        assert_says(&failure(self.list("tree/c.x")).await, ErrorKind::NotFound, &["c.x"]);
    }

    async fn folders(&self) {
        let data = ["a_b", "k=1/_k=2/a", "k=1/a", "k=10/m=2/a"].into_iter();
        for name in data.chain(["_SUCCESS", ".a.crc", "_temporary/0/a", "k=1/_metadata"]) {
            write(self.target(&format!("_spark[1]/{name}")), &[]).await;
        }
        write(self.target("_spark[1]-old/_SUCCESS"), &[]).await;
        let base = format!("{}_spark[1]/", self.base);
        for (pattern, expected) in [
            ("_spark[1]", &["a_b", "k=1/a", "k=10/m=2/a"][..]),
            ("_spark[1]/", &["a_b", "k=1/a", "k=10/m=2/a"]),
            ("_spark[[]1]/*", &["_SUCCESS", "a_b"]),
        ] {
            assert_eq!(names(self.list(pattern), &base).await, expected, "{pattern}");
        }
        let error = failure(self.list("_spark[1]-old/")).await;
        assert_says(&error, ErrorKind::NotFound, &["no data files", "`_SUCCESS`"]);
        assert_says(&failure(self.list("absent/")).await, ErrorKind::NotFound, &["absent"]);
        let joined = std::path::Path::new(&self.base).join("tree").join("a");
        assert_eq!(self.storage.list_files(joined).to_vec().await.unwrap().len(), 3);
    }

    async fn odd_names(&self) {
        let odd = ["50%20.x", "a b.x", "a#b.x", "a+b.x", "a?b.x", "caf\u{e9}.x", "x[x].x", "{y}.x"];
        for name in odd {
            write(self.target(&format!("odd/{name}")), &[Bytes::from(name)]).await;
        }
        assert_eq!(names(self.list("odd/*"), &format!("{}odd/", self.base)).await, odd);
        assert_yields(self.list("odd/*").flat_map(tfrecord::read), &odd.map(Bytes::from)).await;
        for name in ["50%20.x", "a#b.x", "x[x].x", "{y}.x"] {
            let (path, content) = (format!("odd/{name}"), [Bytes::from(name)]);
            assert_yields(tfrecord::read(self.file(&path)), &content).await;
            assert_yields(self.list(&path).flat_map(tfrecord::read), &content).await;
        }
    }
}

#[tokio::test]
async fn local_disk() {
    let folder = tempfile::tempdir().unwrap();
    let base = format!("{}/", folder.path().display());
    Place::new(Storage::builder().build().unwrap(), base).everything().await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn mock_s3() {
    let server = Server::start();
    Place::new(server.storage(), "s3://bucket/".into()).everything().await;
}

#[tokio::test]
async fn mock_s3_through_a_cache() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let storage = server.settings().cache(folder.path(), 6 << 20).build().unwrap();
    let place = Place::new(storage, "s3://bucket/".into());
    place.every_size().await;
    place.whole_files().await;
    place.shards().await;
    place.random_access().await;
}

#[tokio::test]
async fn http() {
    let server = Server::start();
    let place =
        Place { base: server.url(""), ..Place::new(server.storage(), "s3://bucket/".into()) };
    place.reading_and_writing().await;
}

#[cfg(feature = "object-store-0-14")]
#[tokio::test]
async fn stores_of_the_user() {
    use std::sync::Arc;

    use object_store::{local::LocalFileSystem, memory::InMemory};

    let folder = tempfile::tempdir().unwrap();
    let storage = (Storage::builder().object_store_0_14("mem://a", Arc::new(InMemory::new())))
        .object_store_0_14("disk://b", Arc::new(LocalFileSystem::new_with_prefix(&folder).unwrap()))
        .build()
        .unwrap();
    Place::new(storage.clone(), "mem://a/".into()).everything().await;
    Place::new(storage, "disk://b/data/".into()).everything().await;
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn s3() {
    Place::from_env("TENSORFEED_TEST_S3").everything().await;
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn gcs() {
    Place::from_env("TENSORFEED_TEST_GS").everything().await;
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn http_from_minio() {
    let mut place = Place::from_env("TENSORFEED_TEST_GS");
    let endpoint = std::env::var("GOOGLE_BASE_URL").unwrap();
    place.base = place.base.replace("gs:/", &endpoint);
    place.reading_and_writing().await;
}

#[cfg(feature = "azure")]
#[tokio::test]
#[ignore = "needs Azurite"]
async fn azure() {
    Place::from_env("TENSORFEED_TEST_AZ").everything().await;
}

#[tokio::test]
#[ignore = "needs MinIO"]
async fn presigned_public_and_denied() {
    use object_store::{aws::AmazonS3Builder, signer::Signer};

    let (private, records) = (Place::from_env("TENSORFEED_TEST_S3"), records(8, 20));
    let file = write(private.target("a b"), &records).await;
    let key = file.path().splitn(4, '/').last().unwrap();
    let signer = AmazonS3Builder::from_env().with_url(&private.base).build().unwrap();
    let hour = std::time::Duration::from_secs(3600);
    let url = signer.signed_url(::http::Method::GET, &key.into(), hour).await.unwrap();
    assert_yields(Dataset::list_files(url.as_str()).flat_map(tfrecord::read), &records).await;

    let anonymous = Storage::builder().anonymous().build().unwrap();
    let denied = failure(tfrecord::read(anonymous.file(file.path()))).await;
    assert_says(&denied, ErrorKind::PermissionDenied, &["AWS_ACCESS_KEY_ID"]);
    let public = write(Place::from_env("TENSORFEED_TEST_GS").target("a"), &records).await;
    for url in [public.path(), &public.path().replace("gs:", "s3:")] {
        assert_yields(tfrecord::read(anonymous.file(url)), &records).await;
    }
    let missing = failure(Dataset::list_files("s3://no-such-bucket/*")).await;
    assert_says(&missing, ErrorKind::NotFound, &["the bucket does not exist"]);
}
