//! Reading and writing on real object stores, which `.ci/servers` starts.

use tensorfeed::{
    Cardinality, files,
    prelude::*,
    testing,
    tfrecord::{self, Compression, Writer},
};

use crate::{number, numbered};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs .ci/servers"]
async fn shards_and_indexes_work_in_a_bucket() {
    for variable in ["TENSORFEED_TEST_S3", "TENSORFEED_TEST_GS"] {
        let root = format!("{}/readers", std::env::var(variable).expect("run under .ci/servers"));
        let writer = Writer::new().shard_records(400);
        let plain =
            writer.write_shards(format!("{root}/a"), numbered(0..1000, 2000)).await.unwrap();
        let zstd = writer.compression(Compression::Zstd);
        zstd.write_shards(format!("{root}/z"), numbered(0..1000, 2000)).await.unwrap();
        for shard in &plain {
            tfrecord::build_index(shard).await.unwrap();
        }

        let listed = |stem| Dataset::list_files(format!("{root}/{stem}-*"));
        for stem in ["a", "z"] {
            let records = || listed(stem).interleave(1, tfrecord::read).map(number);
            assert!(records().to_vec().await.unwrap().into_iter().eq(0..1000));
            testing::check_resumes(|| records().batch(300)).await;
        }
        let indexed = tfrecord::indexed(listed("a"));
        assert_eq!(indexed.load_cardinality().await.unwrap(), Cardinality::Exact(1000));
        let order = Dataset::range(0..1000).global_shuffle(1).to_vec().await.unwrap();
        assert_eq!(indexed.global_shuffle(1).map(number).to_vec().await.unwrap(), order);

        let sizes = listed("a").map_async(3, files::load).map(|bytes| bytes.len() / 8016);
        assert_eq!(sizes.to_vec().await.unwrap(), [400, 400, 200]);

        for content in [vec![7; 9 << 20], Vec::new()] {
            let file = files::write(format!("{root}/whole"), content.clone()).await.unwrap();
            assert!(files::load(file).await.unwrap() == content);
        }
    }
}
