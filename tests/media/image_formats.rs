//! WebP, BMP and GIF.

use std::fs;

use ndarray::{Array3, s};
use tensorfeed::{
    image::{self, Channels, Transform},
    prelude::*,
    webdataset,
};

use crate::{
    image_decode::assert_bad,
    samples::{BMP, GIF, WEBPS, distance, ordinary, picture},
};

/// Samples that count up from `first` in steps of `step`.
fn counting(height: usize, width: usize, first: usize, step: usize) -> Array3<u8> {
    Array3::from_shape_fn((height, width, 3), |(y, x, c)| {
        (first + step * ((y * width + x) * 3 + c)) as u8
    })
}

fn gray() -> Array3<u8> {
    Transform::new(Channels::Gray).apply(&picture()).unwrap()
}

#[tokio::test]
async fn files_and_samples_from_pillow_give_its_pixels() {
    let files = ["picture.bmp", "picture.gif"].map(|name| fs::read(ordinary(name)).unwrap());
    let batch = Transform::new(Channels::Rgb).decode_batch(&files).unwrap();
    assert!(batch.outer_iter().eq([counting(2, 3, 0, 7), counting(2, 3, 0, 7)]), "{batch}");

    let images = webdataset::read(ordinary("webp.tar"))
        .try_map(|sample| sample.decode("webp", |bytes| image::decode(bytes, Channels::Rgb)));
    assert_eq!(images.to_vec().await.unwrap(), [counting(3, 4, 0, 7), counting(3, 4, 31, 11)]);
}

#[test]
fn each_format_gives_its_first_frame_in_the_channels_asked_for() {
    for channels in [Channels::Gray, Channels::Rgb, Channels::Rgba] {
        let convert = |pixels: Array3<u8>| Transform::new(channels).apply(&pixels).unwrap();
        for (name, webp) in WEBPS {
            let mut expected = convert(picture());
            if (name, channels) == ("alpha", Channels::Rgba) {
                expected.slice_mut(s![.., .., 3..]).assign(&gray());
            }
            assert_eq!(image::size(webp).unwrap(), (75, 101));
            let error = distance(&image::decode(webp, channels).unwrap(), &expected);
            assert!(
                error <= if name == "lossless" { 0.0 } else { 6.0 },
                "{name} is off by {error}"
            );
        }
        for file in [BMP, GIF] {
            assert_eq!(image::size(file).unwrap(), (75, 101));
            assert!(image::decode(file, channels).unwrap() == convert(gray()));
        }
    }
}

#[test]
fn a_gifs_transparent_colour_has_no_alpha() {
    let pixels = image::decode(include_bytes!("data/transparent.gif"), Channels::Rgba).unwrap();
    assert_eq!(pixels.slice(s![.., .., ..1]), gray());
    assert_eq!(pixels.slice(s![.., .., 3..]), gray().mapv(|v| if v == 38 { 0 } else { 255 }));
    assert_eq!(pixels[[0, 0, 3]], 0);
}

#[test]
fn pixels_that_a_bmp_skips_do_not_show_the_last_image() {
    // Run-length coding: one white pixel, and then the end of the image.
    let mut bmp = [&BMP[..54 + 1024], &[1, 255, 0, 1]].concat();
    bmp[30] = 1;
    image::decode(BMP, Channels::Rgb).unwrap();
    assert_eq!(image::decode(&bmp, Channels::Gray).unwrap().mapv(u32::from).sum(), 255);
}

#[test]
fn a_frame_cannot_get_around_the_pixel_limit() {
    let limited = Transform::new(Channels::Rgb).max_pixels(75 * 101);
    let patched = |file: &[u8], mark: &[u8], after: usize| {
        let at = file.windows(mark.len()).position(|bytes| bytes == mark).unwrap() + after;
        [&file[..at], &[0xFF, 0x3F, 0xFF, 0x3F], &file[at + 4..]].concat()
    };
    let gif = patched(GIF, b",\0\0\0\0e\0", 5);
    for file in [gif, patched(WEBPS[2].1, b"VP8 ", 14), patched(WEBPS[3].1, b"VP8 ", 14)] {
        assert_bad(limited.decode(&file), "a frame is larger than the image");
    }
}

#[test]
fn a_gif_needs_a_size_and_all_of_its_first_frame() {
    let gif = include_bytes!("data/transparent.gif");
    for len in (4..gif.len() - 8).step_by(29) {
        assert_bad(image::decode(&gif[..len], Channels::Rgb), "GIF is damaged");
    }
    let empty = [&gif[..6], &[0, 0], &gif[8..]].concat();
    assert_bad(image::decode(&empty, Channels::Rgb), "no size");
}
