use tar::{Builder, EntryType, Header};

use super::{Reader, Sample, decoder::Samples};
use crate::{
    ErrorKind, Result,
    format::reader::{
        decode_all,
        harness::{check, mangle},
    },
};

fn append(tar: &mut Builder<Vec<u8>>, kind: EntryType, path: &str, data: &[u8]) {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_size(data.len() as u64);
    tar.append_data(&mut header, path, data).unwrap();
}

/// An archive in which each member holds its own path.
fn archive(paths: &[&str]) -> Vec<u8> {
    let mut tar = Builder::new(Vec::new());
    paths.iter().for_each(|path| append(&mut tar, EntryType::Regular, path, path.as_bytes()));
    tar.into_inner().unwrap()
}

fn read(options: &Reader, file: &[u8]) -> Vec<Result<Sample>> {
    check(|| Samples::new(options.clone()), file)
}

/// Each sample as `key:field,field`, and each error as its kind.
fn outline(items: &[Result<Sample>]) -> Vec<String> {
    let names = |sample: &Sample| sample.iter().map(|(name, _)| name).collect::<Vec<_>>().join(",");
    let show = |item: &Result<Sample>| match item {
        Ok(sample) => format!("{}:{}", sample.key(), names(sample)),
        Err(error) => format!("{:?}", error.kind()),
    };
    items.iter().map(show).collect()
}

fn message(item: &Result<Sample>) -> String {
    item.as_ref().unwrap_err().to_string()
}

#[test]
fn members_are_grouped_by_the_first_dot_of_their_name() {
    let paths = ["v1.0/a.JPG", "v1.0/a.seg.png", "README", "d/._a.jpg", "v1.0/a.cls", "b.cls"];
    let items = read(&Reader::new(), &archive(&[&["__meta__/x.json"], &paths[..]].concat()));
    assert_eq!(outline(&items), ["v1.0/a:cls,jpg,seg.png", "b:cls"]);
    let sample = items[0].as_ref().unwrap();
    assert_eq!(sample.text("png;Jpg").unwrap(), "v1.0/a.JPG");
    assert_eq!(sample.field("txt").unwrap_err().record(), Some(0));
}

#[test]
fn long_names_and_pax_records_are_followed() {
    let long = format!("{}/a", "d".repeat(150));
    let mut tar = Builder::new(Vec::new());
    append(&mut tar, EntryType::XGlobalHeader, "global.head", b"11 note=hi\n");
    append(&mut tar, EntryType::Directory, "folder.d", b"");
    append(&mut tar, EntryType::Regular, &format!("{long}.txt"), b"");
    let records =
        [("SCHILY.xattr.x", &b"\n\0\n"[..]), ("path", "é.txt".as_bytes()), ("size", b"600")];
    tar.append_pax_extensions(records).unwrap();
    let mut header = Header::new_ustar();
    header.set_size(0);
    tar.append_data(&mut header, "short.bin", &[7; 600][..]).unwrap();
    let items = read(&Reader::new(), &tar.into_inner().unwrap());
    assert_eq!(outline(&items), [format!("{long}:txt"), "é:txt".into()]);
    assert_eq!(items[1].as_ref().unwrap().field("txt").unwrap()[..], [7; 600]);
}

#[test]
fn members_that_lie_apart_are_an_error_that_names_the_key() {
    let file = archive(&["a.jpg", "b.jpg", "a.cls", "b.cls"]);
    let items = read(&Reader::new(), &file);
    assert_eq!(outline(&items), ["a:jpg", "b:jpg", "DamagedFile"]);
    assert!(message(&items[2]).contains("\"a\" lies apart"), "{items:?}");

    let items = read(&Reader::new().require(["jpg", "cls"]), &file);
    assert_eq!(outline(&items), ["BadElement", "BadElement", "DamagedFile"]);
    assert!(message(&items[0]).contains("\"a\" has no field \"cls\""), "{items:?}");
    assert!(message(&items[0]).contains("--sort=name"));
}

#[test]
fn an_archive_sorted_by_extension_is_noticed_however_long() {
    let named = |field| (0..50).map(move |key| format!("{key}.{field}"));
    let paths: Vec<_> = named("jpg").chain(named("cls")).collect();
    let file = archive(&paths.iter().map(String::as_str).collect::<Vec<_>>());
    let items = decode_all(Samples::new(Reader::new()), &file, 4096);
    assert!(message(&items[50]).contains("\"0\" lies apart"));
}

#[test]
fn whole_samples_may_repeat_and_archives_may_be_joined() {
    let file = [archive(&["a.x", "b.x", "a.x"]), vec![0; 1024], archive(&["a.y"])].concat();
    assert_eq!(outline(&read(&Reader::new(), &file)), ["a:x", "b:x", "a:x", "a:y"]);
    assert!(read(&Reader::new(), &archive(&[])).is_empty());
}

#[test]
fn a_repeated_field_or_a_link_spoils_only_its_sample() {
    let mut tar = Builder::new(Vec::new());
    for path in ["a.x", "a.X", "b.x"] {
        append(&mut tar, EntryType::Regular, path, b"1");
    }
    append(&mut tar, EntryType::Link, "b.y", b"");
    append(&mut tar, EntryType::Regular, "c.x", b"1");
    let items = read(&Reader::new(), &tar.into_inner().unwrap());
    assert_eq!(outline(&items), ["BadElement", "BadElement", "c:x"]);
    assert!(message(&items[0]).contains("twice") && message(&items[1]).contains("link"));
}

#[test]
fn every_cut_is_an_error_and_gives_no_partial_sample() {
    let file = archive(&["a.jpg", "a.cls", "b.jpg", "b.cls"]);
    for len in (0..file.len()).filter(|len| matches!(len % 512, 0 | 1 | 300 | 511)) {
        let items = outline(&decode_all(Samples::new(Reader::new()), &file[..len], 700));
        let expected =
            if len < 2560 { &["DamagedFile"][..] } else { &["a:cls,jpg", "DamagedFile"] };
        assert_eq!(items, expected, "cut at {len}");
    }
}

#[test]
fn a_header_that_was_zeroed_does_not_end_the_archive() {
    let mut file = archive(&["a.x", "b.x", "c.x"]);
    file[1024..1536].fill(0);
    assert_eq!(outline(&read(&Reader::new(), &file)), ["DamagedFile"]);
}

#[test]
fn limits_are_met_before_any_data_is_read() {
    for (kind, advice) in [
        (EntryType::Regular, "max_sample_bytes"),
        (EntryType::GNULongName, "1 MiB"),
        (EntryType::GNUSparse, "--sparse"),
    ] {
        let mut header = Header::new_gnu();
        header.set_path("a.bin").unwrap();
        header.set_entry_type(kind);
        header.set_size(u64::MAX);
        header.set_cksum();
        let error = read(&Reader::new(), header.as_bytes()).remove(0).unwrap_err();
        assert_eq!((error.kind(), error.offset()), (ErrorKind::DamagedFile, Some(0)));
        assert!(error.to_string().contains(advice), "{error}");
    }
    let limited = |bytes| read(&Reader::new().max_sample_bytes(bytes), &archive(&["a.x", "a.y"]));
    assert_eq!(outline(&limited(1030)), ["a:x,y"]);
    assert_eq!(outline(&limited(1029)), ["DamagedFile"]);
}

#[test]
fn damage_does_not_depend_on_blocks() {
    let long = format!("{}.txt", "n".repeat(120));
    mangle(|| Samples::new(Reader::new()), &archive(&["a.jpg", "a.cls", &long, "b.cls"]), 1);
}
