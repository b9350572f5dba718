//! NumPy arrays and token files, which are found and gathered by ranges.

use tensorfeed::{ndarray::Array1, npy, prelude::*, testing, tokens};

use crate::server::{Fault, Server};

#[tokio::test]
async fn npz_files_in_fortran_order_are_read_from_any_server() {
    let server = Server::start();
    server.put("stored", &include_bytes!("../fixtures/release-2/inputs/stored.npz")[..]);
    server.put("deflated", &include_bytes!("../fixtures/release-2/inputs/deflated.npz")[..]);
    let read = |file| {
        let x = npy::Reader::new().array("x").read::<Array1<i64>>(&file).map(|row| row.to_vec());
        x.zip(npy::Reader::new().array("y").read::<i64>(file))
    };
    let expected = || Dataset::range(0..200).map(|n| (vec![n, -n], n));
    let storage = server.storage();
    for key in ["stored", "deflated"] {
        let rows = || read(storage.file(format!("s3://bucket/{key}")));
        assert_eq!(rows().to_vec().await.unwrap(), expected().to_vec().await.unwrap());
        testing::check_resumes(|| rows().chunks(70)).await;
    }
    server.misbehave(|_| Fault::IgnoreRange);
    let shuffled = read(server.url("stored").into()).global_shuffle(1).to_vec().await.unwrap();
    assert_eq!(shuffled, expected().global_shuffle(1).to_vec().await.unwrap());
}

#[tokio::test]
async fn four_ranks_fetch_each_token_once_between_them() {
    let server = Server::start();
    for file in 0..3u16 {
        let tokens = file * 12_800..(file + 1) * 12_800;
        server.put(&format!("{file}.bin"), Vec::from_iter(tokens.flat_map(u16::to_le_bytes)));
    }
    let storage = server.storage();
    for is_shuffled in [false, true] {
        let mut seen = Vec::new();
        for rank in 0..4 {
            let rows = tokens::read::<u16>(storage.list_files("s3://bucket/*.bin"), 256);
            let share = if is_shuffled { rows.global_shuffle(1) } else { rows }.shard(4, rank);
            seen.extend(share.to_vec().await.unwrap().into_iter().flatten());
        }
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..38_400));
        let reads = server.take_log().into_iter().filter(|request| !request.is_listing());
        let bytes: usize = reads.map(|request| request.range.expect("a range").len()).sum();
        // The rest is the start of each file, and any request that was hedged.
        assert!((76_800..=115_200).contains(&bytes), "{bytes}");
    }
}

#[tokio::test]
async fn the_index_of_a_megatron_file_is_found_on_any_server() {
    let server = Server::start();
    server.put("v1.0/a.bin", &include_bytes!("../fixtures/release-2/inputs/megatron.bin")[..]);
    server.put("v1.0/a.idx", &include_bytes!("../fixtures/release-2/inputs/megatron.idx")[..]);
    let url = Dataset::from_files([format!("{}?name=a.b", server.url("v1.0/a.bin"))]);
    for files in [server.storage().list_files("s3://bucket/v1.0/*.bin"), url] {
        let documents = tokens::documents::<u16>(files).take(2).map(|tokens| tokens.to_vec());
        assert_eq!(documents.to_vec().await.unwrap(), [vec![], vec![100, 101]]);
    }
}
