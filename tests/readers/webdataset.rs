use ndarray::{Array1, array};
use tensorfeed::{
    ErrorKind::{BadElement, InvalidInput},
    npy,
    prelude::*,
    testing,
    webdataset::{Reader, Sample},
};

use crate::{Folder, assert_error, gzip, observe};

const FIELDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/ordinary/fields.tar");

#[tokio::test]
async fn samples_and_their_errors_resume_at_every_step() {
    let mut tar = tar::Builder::new(Vec::new());
    for key in 0..8 {
        let fields = [("jpg", vec![key; 100_000]), ("cls", vec![b'0' + key])];
        for (field, data) in &fields[..if key == 5 { 1 } else { 2 }] {
            let mut header = tar::Header::new_gnu();
            header.set_size(data.len() as u64);
            tar.append_data(&mut header, format!("{key}.{field}"), &data[..]).unwrap();
        }
    }
    let (folder, content) = (Folder::new(), tar.into_inner().unwrap());
    for file in [folder.put("a", &content), folder.put("b", gzip(&content))] {
        let samples = || Reader::new().require(["png;jpg", "cls"]).read(&file);
        let labels = samples().try_map(|sample| tensorfeed::ok(sample.text("cls")?.parse::<u8>()?));
        let expected =
            (0..8).map(|key| if key == 5 { Err(BadElement) } else { Ok(key.to_string()) });
        assert!(observe::run(labels).await.into_iter().eq(expected));
        let undecodable =
            samples().try_map(|sample| sample.decode("jpg", |_| Err::<(), _>("planted")));
        let message = undecodable.to_vec().await.unwrap_err().to_string();
        assert!(
            message.ends_with(r#"record 0: the sample "0" has a bad "jpg": planted"#),
            "{message}"
        );
        testing::check_resumes(samples).await;
        assert_eq!(samples().ignore_errors().batch(4).to_vec().await.unwrap()[1].len(), 3);
    }
}

#[tokio::test]
async fn arrays_and_compressed_text_are_read_from_fields() {
    let samples = Reader::new().read(FIELDS).to_vec().await.unwrap();
    let expected = [("s0", array![0., 0.25], "reed 0"), ("s1", array![0.5, 0.75], "moss 1")];
    assert_eq!(samples.len(), 2);
    for (sample, (key, vector, text)) in samples.into_iter().zip(expected) {
        assert_error(&sample.text("txt.gz").unwrap_err(), BadElement, "`decompressed`");
        let wrong = sample.decode("npy", |bytes| npy::decode::<f64>(bytes)).unwrap_err();
        assert_error(&wrong, InvalidInput, "fields.tar");
        let sample = sample.decompressed().unwrap();
        assert_eq!((sample.key(), sample.text("txt.gz").unwrap()), (key, text));
        assert_eq!(
            sample.decode("npy", |bytes| npy::decode::<Array1<f64>>(bytes)).unwrap(),
            vector
        );
    }
}

/// One sample of at most 10,000 bytes, decompressed.
async fn decompressed(fields: &[(&str, &[u8])]) -> tensorfeed::Result<Sample> {
    let mut tar = tar::Builder::new(Vec::new());
    for (field, data) in fields {
        let mut header = tar::Header::new_gnu();
        header.set_size(data.len() as u64);
        tar.append_data(&mut header, format!("a.{field}"), *data).unwrap();
    }
    let folder = Folder::new();
    let file = folder.put("a.tar", tar.into_inner().unwrap());
    Reader::new().max_sample_bytes(10_000).read(file).to_vec().await?.remove(0).decompressed()
}

#[tokio::test]
async fn a_fields_name_says_whether_it_is_decompressed() {
    let (packed, zstd) = (gzip(b"reed"), zstd::encode_all(&b"reed"[..], 1).unwrap());
    let xz = liblzma::encode_all(&b"reed"[..], 0).unwrap();
    let fields = [("bin", &packed[..]), ("GZ", &packed), ("txt.xz", &xz), ("txt.zst", &zstd)];
    let sample = decompressed(&fields).await.unwrap();
    let contents = sample.iter().map(|(_, content)| &content[..]);
    assert!(contents.eq([&packed[..], b"reed", b"reed", b"reed"]), "{sample:?}");

    for (content, kind, words) in [
        (&packed[..packed.len() - 1], BadElement, "cut short"),
        (b"reed", BadElement, "not compressed"),
        (b"\x04\x22\x4d\x18", InvalidInput, "lz4"),
    ] {
        assert_error(&decompressed(&[("txt.gz", content)]).await.unwrap_err(), kind, words);
    }
}

#[tokio::test]
async fn all_decompressed_fields_share_the_limit_on_a_sample() {
    let half = gzip(&[0; 4_999]);
    assert!(decompressed(&[("a.gz", &half), ("b.gz", &half), ("c", b"12")]).await.is_ok());
    let over = decompressed(&[("a.gz", &half), ("b.gz", &half), ("c", b"123")]).await;
    assert_error(&over.unwrap_err(), BadElement, "max_sample_bytes");
}
