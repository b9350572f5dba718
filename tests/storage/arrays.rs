//! NumPy arrays that are found and gathered by ranges.

use tensorfeed::{ndarray::Array1, npy, prelude::*, testing};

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
