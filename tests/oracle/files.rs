//! TFRecord files that TensorFlow wrote, whole and damaged, and what it read back from each.

use futures::StreamExt;
use serde::Deserialize;
use tensorfeed::{ErrorKind, tfrecord};

#[derive(Deserialize)]
struct Case {
    file: String,
    /// What TensorFlow was told.
    compression: String,
    records: Vec<String>,
    error: Option<String>,
    written: Option<Vec<String>>,
}

/// Whether the file is whole, as told by decoders that are not the ones under test.
fn is_whole(file: &[u8], written: &[String]) -> bool {
    let mut content = Vec::new();
    let mut rest = file;
    let compression = compression_of(file);
    while !rest.is_empty() {
        let copied = match compression {
            "GZIP" => std::io::copy(&mut flate2::bufread::GzDecoder::new(&mut rest), &mut content),
            "ZLIB" => {
                std::io::copy(&mut flate2::bufread::ZlibDecoder::new(&mut rest), &mut content)
            }
            _ => std::io::copy(&mut rest, &mut content),
        };
        if copied.is_err() {
            return false;
        }
    }
    content.len() == written.iter().map(|hex| hex.len() / 2 + 16).sum::<usize>()
}

/// No case has a first record long enough to imitate these bytes.
fn compression_of(file: &[u8]) -> &'static str {
    match file {
        [0x1f, 0x8b, ..] => "GZIP",
        [0x78, 0x9c, ..] => "ZLIB",
        _ => "",
    }
}

/// We agree with TensorFlow, but for these rules:
///
/// 1. Compression is found by content, so it cannot be stated wrongly.
/// 2. A whole file gives all its records. TensorFlow stops in silence at an empty gzip member and
///    after the first zlib stream.
/// 3. A file that is cut is an error. TensorFlow ends in silence in a header or a trailer.
/// 4. In a compressed file we may give more records before an error, since TensorFlow inflates ahead.
/// 5. After a record with bad data and a good length we go on, where TensorFlow stops.
#[tokio::test]
async fn files_read_as_in_tensorflow() {
    let folder = super::cases().join("records");
    let cases = std::fs::read_to_string(folder.join("files.jsonl")).unwrap();
    assert!(!cases.is_empty());
    for line in cases.lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let (name, path) = (&case.file, folder.join(&case.file));
        let file = std::fs::read(&path).unwrap();
        let written = case.written.as_ref().unwrap_or(&case.records);
        let misinformed = case.compression != compression_of(&file);
        let damaged = !is_whole(&file, written) || (case.error.is_some() && !misinformed);

        let mut items: Vec<_> = tfrecord::read(&path).collect().await;
        if damaged {
            let first =
                items.iter().position(Result::is_err).unwrap_or_else(|| panic!("{name} ended"));
            let later = items.split_off(first + 1);
            let error = items.pop().unwrap().unwrap_err();
            match error.kind() {
                ErrorKind::BadElement if compression_of(&file).is_empty() => {
                    let later: Vec<_> =
                        later.into_iter().map(|item| hex::encode(item.expect(name))).collect();
                    assert_eq!(later, written[first + 1..], "{name}");
                }
                ErrorKind::BadElement => {
                    assert!(later.last().is_some_and(Result::is_err), "{name}")
                }
                kind => assert_eq!((kind, later.len()), (ErrorKind::DamagedFile, 0), "{name}"),
            }
            assert_eq!(error.file(), path.to_str(), "{name}");
            assert_eq!(error.record(), Some(items.len() as u64), "{name}");
        }
        let records: Vec<_> =
            items.into_iter().map(|item| hex::encode(item.expect(name))).collect();
        match (damaged, compression_of(&file)) {
            (false, _) => assert_eq!(&records, written, "{name}"),
            (true, "") => assert_eq!(records, case.records, "{name}"),
            (true, _) => {
                assert!(
                    records.starts_with(&case.records) && written.starts_with(&records),
                    "{name}"
                );
            }
        }
    }
}
