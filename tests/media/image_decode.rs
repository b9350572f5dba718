//! Formats, channels, limits and damage.

use ndarray::Array3;
use png::{BitDepth, ColorType};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tensorfeed::{
    ErrorKind, Result,
    image::{self, Channels, Transform},
};

use crate::samples::{
    BASELINE, BMP, GIF, GRAY, JPEGS, WEBPS, assert_fails, distance, ordinary, picture, picture_png,
    png,
};

#[track_caller]
pub(crate) fn assert_bad(result: Result<Array3<u8>>, words: &str) {
    assert_fails(result, ErrorKind::BadElement, words);
}

fn marker(jpeg: &[u8], code: u8) -> usize {
    jpeg.windows(2).position(|pair| pair == [0xFF, code]).unwrap()
}

#[test]
fn every_kind_of_jpeg_gives_the_channels_asked_for() {
    for channels in [Channels::Gray, Channels::Rgb, Channels::Rgba] {
        let expected = Transform::new(channels).apply(&picture()).unwrap();
        for (name, jpeg) in JPEGS {
            assert_eq!(image::size(jpeg).unwrap(), (75, 101));
            let error = distance(&image::decode(jpeg, channels).unwrap(), &expected);
            assert!(error <= 6.0, "{name} as {channels:?} is off by {error}");
        }
        let gray = Transform::new(Channels::Gray).apply(&picture()).unwrap();
        let expected = Transform::new(channels).apply(&gray).unwrap();
        assert!(distance(&image::decode(GRAY, channels).unwrap(), &expected) <= 2.0);
    }
}

#[test]
fn every_kind_of_png_gives_the_channels_asked_for() {
    use {BitDepth::*, ColorType::*};
    let cases: [(_, _, &[u8], [u8; 8], [u8; 2]); 7] = [
        (Grayscale, One, &[0x80], [255, 255, 255, 255, 0, 0, 0, 255], [255, 0]),
        (Grayscale, Sixteen, &[200, 255, 3, 0], [200, 200, 200, 255, 3, 3, 3, 255], [200, 3]),
        (GrayscaleAlpha, Eight, &[9, 0, 8, 100], [9, 9, 9, 0, 8, 8, 8, 100], [9, 8]),
        (Indexed, Two, &[0x10], [255, 0, 0, 7, 0, 0, 255, 255], [76, 29]),
        (Rgb, Eight, &[0, 255, 0, 1, 2, 3], [0, 255, 0, 255, 1, 2, 3, 255], [150, 2]),
        (Rgb, Sixteen, &[1, 9, 2, 9, 3, 9, 4, 9, 5, 9, 6, 9], [1, 2, 3, 255, 4, 5, 6, 255], [2, 5]),
        (Rgba, Eight, &[1, 2, 3, 0, 4, 5, 6, 7], [1, 2, 3, 0, 4, 5, 6, 7], [2, 5]),
    ];
    for (color, depth, data, rgba, gray) in cases {
        let file = png((1, 2), color, depth, data);
        let samples = |channels| image::decode(&file, channels).unwrap().flatten().to_vec();
        assert_eq!(samples(Channels::Rgba), rgba, "{color:?} {depth:?}");
        assert_eq!(samples(Channels::Rgb), [&rgba[..3], &rgba[4..7]].concat());
        assert_eq!(samples(Channels::Gray), gray);
    }
}

#[test]
fn only_the_low_bits_of_a_transparent_grey_count() {
    let rgba = |file: &[u8]| image::decode(file, Channels::Rgba).unwrap().flatten().to_vec();
    let from_pillow = std::fs::read(ordinary("one_bit.png")).unwrap();
    assert_eq!(rgba(&from_pillow), [255, 255, 255, 0, 0, 0, 0, 255].repeat(2));
    // Each has a white pixel and a black one.
    for (depth, data, white) in
        [(BitDepth::One, 0x80, 1), (BitDepth::Two, 0xC0, 3), (BitDepth::Four, 0xF0, 15)]
    {
        for (stored, alphas) in [(white, [0, 255]), (255, [0, 255]), (0, [255, 0])] {
            let mut file = Vec::new();
            let mut encoder = png::Encoder::new(&mut file, 2, 1);
            encoder.set_depth(depth);
            encoder.set_trns(vec![0, stored]);
            encoder.write_header().unwrap().write_image_data(&[data]).unwrap();
            assert_eq!(rgba(&file), [255, 255, 255, alphas[0], 0, 0, 0, alphas[1]], "{depth:?}");
        }
    }
}

#[test]
fn a_cut_file_is_an_error_wherever_the_crop_falls() {
    let corner = Transform::new(Channels::Rgb).center_crop(1, 1);
    let png = picture_png();
    for (name, file) in JPEGS.into_iter().chain(WEBPS).chain([("png", &png[..]), ("bmp", BMP)]) {
        for len in (4..file.len()).step_by(13).chain([file.len() - 2, file.len() - 1]) {
            assert!(corner.decode(&file[..len]).is_err(), "{name} cut to {len}");
        }
        assert_bad(image::decode(&file[..file.len() / 2], Channels::Rgb), "cut short");
    }
}

#[test]
fn a_jpeg_that_lost_its_middle_is_an_error() {
    for (name, jpeg) in JPEGS {
        let scan = marker(jpeg, 0xDA);
        let holed = [&jpeg[..scan + 60], &[0xFF, 0xD9]].concat();
        assert!(image::decode(&holed, Channels::Rgb).is_err(), "{name}");
    }
}

#[test]
fn harmless_flaws_change_nothing() {
    let (frame, scan, end) = (marker(BASELINE, 0xC0), marker(BASELINE, 0xDA), BASELINE.len() - 2);
    let patched = |at: usize, byte| [&BASELINE[..at], &[byte], &BASELINE[at + 1..]].concat();
    let inserted = |at: usize, bytes: &[u8]| [&BASELINE[..at], bytes, &BASELINE[at..]].concat();
    let flawed = [
        ("junk between segments", inserted(frame, b"junk")),
        ("padding before the end", inserted(end, &[0; 40])),
        ("a video after the end", inserted(end + 2, b"\xFF\xD8ftyp")),
        ("a thumbnail's end", inserted(frame, b"\xFF\xE1\x00\x04\xFF\xD9")),
        ("an unknown JFIF version", patched(11, 2)),
        ("zeros for a scan's coefficients", patched(scan + 12, 0)),
    ];
    let clean = image::decode(BASELINE, Channels::Rgb).unwrap();
    for (flaw, jpeg) in flawed {
        assert!(image::decode(&jpeg, Channels::Rgb).expect(flaw) == clean, "{flaw}");
    }
}

#[test]
fn a_jpeg_borrows_no_table_from_the_last_one() {
    image::decode(BASELINE, Channels::Rgb).unwrap();
    let mut jpeg = BASELINE.to_vec();
    for _ in 0..2 {
        let table = marker(&jpeg, 0xDB);
        jpeg[table + 1] = 0xFE;
    }
    assert_bad(image::decode(&jpeg, Channels::Rgb), "damaged");
}

#[test]
fn other_formats_are_named() {
    let mut arithmetic = BASELINE.to_vec();
    arithmetic[marker(BASELINE, 0xC0) + 1] = 0xC9;
    for (data, words) in [
        (&b""[..], "no data"),
        (b"II*\0", "a TIFF"),
        (b"\0\0\0\x1cftypavif", "an AVIF"),
        (b"<html>404", "starts \"<html>404\""),
        (&arithmetic, "arithmetic coding"),
    ] {
        assert_bad(image::decode(data, Channels::Rgb), words);
    }
}

#[test]
fn the_pixel_limit_covers_the_image_and_the_result() {
    let limited = |limit| Transform::new(Channels::Rgb).max_pixels(limit);
    for file in [BASELINE, &picture_png(), WEBPS[1].1, BMP, GIF] {
        assert!(limited(75 * 101).decode(file).is_ok());
        assert_bad(limited(75 * 101 - 1).decode(file), "75 x 101 pixels, and the limit is 7574");
        assert_bad(limited(75 * 101).resize_shorter(76).decode(file), "max_pixels");
    }
    assert_bad(limited(9999).resize_shorter(usize::MAX).decode(BASELINE), "max_pixels");
    let mut boastful = BASELINE.to_vec();
    boastful[marker(BASELINE, 0xC0) + 5..][..4].fill(0x30);
    assert_bad(image::decode(&boastful, Channels::Rgb), "cannot hold 12336 x 12336 pixels");
}

#[test]
fn corrupt_files_never_panic() {
    let mut rng = StdRng::seed_from_u64(1);
    let whole = Transform::new(Channels::Rgb).max_pixels(1 << 16).exif_orientation();
    let transforms = [whole.clone().center_crop(9, 9), whole.clone().resize(9, 9), whole];
    let (png, mut refused) = (picture_png(), 0);
    let others = [("gray", GRAY), ("png", &png[..]), ("bmp", BMP), ("gif", GIF)];
    for (_, file) in JPEGS.into_iter().chain(WEBPS).chain(others) {
        for transform in transforms.iter().cycle().take(120) {
            let mut file = file.to_vec();
            for _ in 0..rng.random_range(1..4) {
                let within = if rng.random() { file.len().min(700) } else { file.len() };
                file[rng.random_range(0..within)] = rng.random();
            }
            if let Err(error) = transform.decode(&file) {
                assert_eq!(error.kind(), ErrorKind::BadElement);
                refused += 1;
            }
        }
    }
    assert!(refused > 200, "only {refused} were refused");
}
