//! EXIF orientation.

use ndarray::{Array3, array, s};
use tensorfeed::image::{self, Channels, RandomResizedCrop, Transform};

use crate::samples::{
    BASELINE, GRAY, JPEGS, LOSSLESS_WEBP, distance, generators, ordinary, picture,
};

fn upright() -> Transform {
    Transform::new(Channels::Rgb).exif_orientation()
}

pub(crate) fn exif(orientation: u8) -> Vec<u8> {
    [b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0", &[orientation][..], &[0; 6]].concat()
}

pub(crate) fn tagged(jpeg: &[u8], orientation: u8) -> Vec<u8> {
    [&jpeg[..2], b"\xFF\xE1\0\x22Exif\0\0", &exif(orientation), &jpeg[2..]].concat()
}

/// EXIF names the sides on which the first stored row and the first stored column are seen.
pub(crate) fn turned<T: Clone>(stored: &Array3<T>, orientation: u8) -> Array3<T> {
    let (rows, columns) = (stored.view(), stored.view().permuted_axes([1, 0, 2]));
    let turned = match orientation {
        2 => rows.slice_move(s![.., ..;-1, ..]),       // Top, right.
        3 => rows.slice_move(s![..;-1, ..;-1, ..]),    // Bottom, right.
        4 => rows.slice_move(s![..;-1, .., ..]),       // Bottom, left.
        5 => columns,                                  // Left, top.
        6 => columns.slice_move(s![.., ..;-1, ..]),    // Right, top.
        7 => columns.slice_move(s![..;-1, ..;-1, ..]), // Right, bottom.
        8 => columns.slice_move(s![..;-1, .., ..]),    // Left, bottom.
        _ => rows,
    };
    turned.to_owned()
}

#[test]
fn a_photo_is_turned_as_pillow_does_but_only_on_request() {
    let photo = std::fs::read(ordinary("turned.jpg")).unwrap();
    let pixels = upright().decode(&photo).unwrap();
    let corners = array![[[255, 243, 89], [1, 0, 14]], [[138, 136, 121], [169, 151, 149]]];
    assert!(distance(&pixels.slice(s![..;7, ..;3, ..]).to_owned(), &corners) <= 3.0, "{pixels}");
    assert_eq!(turned(&image::decode(&photo, Channels::Rgb).unwrap(), 6), pixels);
    assert_eq!(upright().to_f32().decode_batch(&[photo]).unwrap().dim(), (1, 8, 4, 3));
}

#[tokio::test]
async fn every_orientation_comes_before_crops_and_flips() {
    let resized = upright().random_resized_crop(RandomResizedCrop::new(56, 52)).random_flip();
    let transforms = [upright(), upright().random_crop(9, 3), resized.clone().antialias(), resized];
    for jpeg in [BASELINE, GRAY, JPEGS[5].1] {
        let stored = image::decode(jpeg, Channels::Rgb).unwrap();
        for orientation in 0..=9 {
            let (file, expected) = (tagged(jpeg, orientation), turned(&stored, orientation));
            for (transform, mut rng) in transforms.iter().cycle().zip(generators(8).await) {
                let fused = transform.decode_with(&file, &mut rng.clone()).unwrap();
                assert!(
                    fused == transform.apply_with(&expected, &mut rng).unwrap(),
                    "{orientation}"
                );
            }
        }
    }
}

#[test]
fn a_turned_jpeg_stays_in_place_at_a_fraction_of_its_size() {
    // Neither side is a multiple of 2, and this crop is central whichever way it is turned.
    for side in [24, 12, 6] {
        let transform = upright().center_crop(55, 55).resize(side, side);
        let unturned = transform.decode(BASELINE).unwrap();
        for orientation in 1..=8 {
            let fused = transform.decode(&tagged(BASELINE, orientation)).unwrap();
            let error = distance(&fused, &turned(&unturned, orientation));
            assert!(error <= 1.0, "orientation {orientation} at {side} is off by {error}");
        }
    }
}

#[test]
fn png_and_webp_are_turned_too() {
    let mut info = png::Info::with_size(101, 75);
    (info.color_type, info.exif_metadata) = (png::ColorType::Rgb, Some(exif(7).into()));
    let mut png = Vec::new();
    let encoder = png::Encoder::with_info(&mut png, info).unwrap();
    encoder.write_header().unwrap().write_image_data(picture().as_slice().unwrap()).unwrap();
    assert!(upright().decode(&png).unwrap() == turned(&picture(), 7));
    assert!(upright().decode(LOSSLESS_WEBP).unwrap() == turned(&picture(), 6));
}
