//! Exchanges files with TensorFlow, NumPy and Python's tarfile, through `exchange.py`.

use std::process::Command;

use ndarray::{Array2, array};
use tensorfeed::{
    npy,
    prelude::*,
    tfrecord::{Compression, Writer},
    webdataset,
};

use crate::{Folder, numbered};

fn exchange(job: &str, folder: &Folder) {
    let python = std::env::var_os("TENSORFEED_PYTHON").expect("set TENSORFEED_PYTHON");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/readers/exchange.py");
    let output = Command::new(python).args([script, job]).arg(folder.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
#[ignore = "needs TENSORFEED_PYTHON"]
async fn tensorflow_reads_what_we_write() {
    let folder = Folder::new();
    let records = numbered(0..1, 0).chain(numbered(0..3000, 250));
    for (name, compression) in
        [("plain", Compression::None), ("gzip", Compression::Gzip), ("zlib", Compression::Zlib)]
    {
        let writer = Writer::new().compression(compression);
        writer.write(folder.path(name), records.clone()).await.unwrap();
        writer.write(folder.path(&format!("{name}-empty")), numbered(0..0, 1)).await.unwrap();
    }
    exchange("read-records", &folder);
}

#[tokio::test]
#[ignore = "needs TENSORFEED_PYTHON"]
async fn we_read_what_numpy_and_tarfile_write() {
    let folder = Folder::new();
    exchange("write-archives", &folder);
    let expected = [array![[0., 1.], [2., 3.]], array![[4., 5.], [6., 7.]]];
    for name in ["little-1", "little-2", "little-3", "big-1", "big-2", "big-3", "fortran"] {
        let rows = npy::read::<Array2<f64>>(folder.path(name)).to_vec().await.unwrap();
        assert_eq!(rows, expected, "{name}");
    }
    for name in ["stored.npz", "deflated.npz"] {
        for array in ["c", "fortran"] {
            let rows = npy::Reader::new().array(array).read::<Array2<f64>>(folder.path(name));
            assert_eq!(rows.to_vec().await.unwrap(), expected, "{array} in {name}");
        }
    }

    let key = format!("{}/é {}", "d".repeat(90), "k".repeat(60));
    for name in ["ustar", "gnu", "pax"] {
        let samples = webdataset::read(folder.path(name)).to_vec().await.unwrap();
        let [sample] = &samples[..] else { panic!("{name}: {samples:?}") };
        assert_eq!((sample.key(), sample.text("txt").unwrap()), (&*key, "txt"), "{name}");
        assert_eq!(sample.iter().len(), 2);
    }
}
