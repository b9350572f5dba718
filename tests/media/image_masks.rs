//! Masks, boxes and 16-bit images.

use ndarray::{Array1, Array2, Array3, Axis, array, s};
use png::{BitDepth, ColorType};
use tensorfeed::{
    ElementRng,
    ErrorKind::{BadElement, InvalidInput},
    Padding,
    image::{self, Channels, Geometry, RandomResizedCrop, Transform},
    prelude::*,
};

use crate::{
    image_orientation::{exif, tagged, turned},
    samples::{
        BASELINE, BMP, GIF, GRAY, LOSSLESS_WEBP, assert_close, assert_fails, generators, ordinary,
        picture_png, png, reference,
    },
};

fn rgb() -> Transform {
    Transform::new(Channels::Rgb)
}

fn read(name: &str) -> Vec<u8> {
    std::fs::read(ordinary(name)).unwrap()
}

fn geometry(transform: &Transform, (height, width): (usize, usize)) -> Geometry {
    transform.apply_with_geometry(&Array3::zeros((height, width, 3)), None).unwrap().1
}

/// Each pixel holds 256 times its row plus its column.
fn places(size: (usize, usize)) -> Array2<u16> {
    Array2::from_shape_fn(size, |(y, x)| (256 * y + x) as u16)
}

fn mask_png(values: &Array2<u16>, orientation: u8) -> Vec<u8> {
    let mut info = png::Info::with_size(values.ncols() as u32, values.nrows() as u32);
    (info.bit_depth, info.exif_metadata) = (BitDepth::Sixteen, Some(exif(orientation).into()));
    let (mut file, data) =
        (Vec::new(), Vec::from_iter(values.iter().flat_map(|v| v.to_be_bytes())));
    let encoder = png::Encoder::with_info(&mut file, info).unwrap();
    encoder.write_header().unwrap().write_image_data(&data).unwrap();
    file
}

#[test]
fn ordinary_masks_have_pillows_values() {
    // Two rows of three classes, whose first row and middle column have these sizes.
    let blocks = |size, top: usize, middle: usize| {
        Array2::from_shape_fn(size, |(y, x)| {
            [[0, 1, 2], [15, 20, 255]][usize::from(y >= top)]
                [usize::from(x >= 4) + usize::from(x >= 4 + middle)]
        })
    };
    for name in ["palette_mask.png", "gray_mask.png"] {
        assert_eq!(image::decode_mask::<i64>(&read(name)).unwrap(), blocks((8, 12), 4, 4));
        let resize = rgb().resize(9, 13).antialias().normalize([0.5], [0.5]).channels_first();
        assert_eq!(resize.decode_mask::<i64>(&read(name)).unwrap(), blocks((9, 13), 4, 5));
    }
    let depths = array![[0., 7., 200.], [255., 1234., 4095.]];
    assert_eq!(image::decode_mask::<f32>(&read("depth.png")).unwrap(), depths);
}

#[test]
fn packed_masks_are_neither_scaled_nor_shifted_by_the_end_of_a_row() {
    let cases: [(_, &[u8], _); 3] = [
        (BitDepth::One, &[0b1011_1111, 0b0101_1111], array![[1, 0, 1], [0, 1, 0]]),
        (BitDepth::Two, &[0b1100_1011, 0b0001_1011], array![[3, 0, 2], [0, 1, 2]]),
        (BitDepth::Four, &[0xF0, 0x7F, 0x12, 0x3F], array![[15, 0, 7], [1, 2, 3]]),
    ];
    for (depth, data, expected) in cases {
        // The palette has a transparent entry, and is shorter than the indexes reach.
        for color in [ColorType::Grayscale, ColorType::Indexed] {
            assert_eq!(
                image::decode_mask::<u8>(&png((2, 3), color, depth, data)).unwrap(),
                expected
            );
        }
    }
    let interlaced = image::decode_mask::<usize>(include_bytes!("data/interlaced_mask.png"));
    assert_eq!(interlaced.unwrap(), Array2::from_shape_fn((9, 11), |(y, x)| (x + y * y) % 4));
}

#[test]
fn resizing_picks_the_pixels_that_pillow_does() {
    for (width, crop, resized, picked) in
        reference::<Vec<(usize, usize, usize, Vec<u16>)>>("/nearest")
    {
        let (picked, row) = (Array1::from(picked), places((1, width)));
        let resize = rgb().center_crop(1, crop).resize(1, resized);
        let mask =
            |transform: &Transform| geometry(transform, (1, width)).apply_mask(&row).unwrap();
        assert_eq!(mask(&resize).row(0), picked);
        assert_eq!(mask(&resize.clone().flip()).row(0), picked.slice(s![..;-1]));
        assert_eq!(
            mask(&resize.center_crop(1, resized - 6)).row(0),
            picked.slice(s![3..resized - 3])
        );

        let tall = geometry(&rgb().center_crop(crop, 1).resize(resized, 1), (width, 1));
        assert_eq!(tall.apply_mask(&row.t()).unwrap().column(0), picked);
    }
    let far = rgb().resize(1, 1 << 30).center_crop(1, 2);
    assert_eq!(geometry(&far, (1, 4)).apply_mask(&places((1, 4))).unwrap(), array![[1, 2]]);
}

#[tokio::test]
async fn image_masks_and_boxes_share_one_draw() {
    let mask = places((75, 101));
    let (file, object) = (mask_png(&mask, 1), array![[30., 20., 55., 45.]]);
    let inside =
        |place: &u16| (20..45).contains(&(place / 256)) && (30..55).contains(&(place % 256));
    let crop = |side| RandomResizedCrop::new(side, side + 3);
    // The third decodes the JPEG at a fraction of its size, where its colours are less exact.
    let transforms = [
        (rgb().random_resized_crop(crop(60)).random_flip(), 3.0),
        (rgb().random_flip().resize_shorter(90).random_crop(30, 20).antialias(), 3.0),
        (rgb().random_resized_crop(crop(12).area(0.5..=1.0)).random_flip(), 5.0),
    ];
    let mut lost = 0;
    for ((transform, slack), mut rng) in transforms.iter().cycle().zip(generators(45).await) {
        let alone = transform.decode_with(BASELINE, &mut rng.clone()).unwrap();
        let (image, geometry) = transform.decode_with_geometry(BASELINE, Some(&mut rng)).unwrap();
        assert_eq!(image, alone);
        let moved = geometry.decode_mask::<u16>(&file).unwrap();
        assert_eq!(moved, geometry.apply_mask(&mask).unwrap());
        let (boxes, kept) = geometry.apply_boxes(&object).unwrap();
        lost += usize::from(kept.is_empty());
        for ((y, x), place) in moved.indexed_iter() {
            // The picture's red tells its column, and its green its row.
            let column = (f32::from(image[[y, x, 0]]) - 20.0) / 2.0;
            let row = (f32::from(image[[y, x, 1]]) - 10.0) / 3.0;
            let off = [column - f32::from(place % 256), row - f32::from(place / 256)];
            assert!(off.iter().all(|off| off.abs() <= *slack), "{off:?}");
            let covers = |margin: f32| {
                let within = |at: usize, low: f32, high: f32| {
                    (low - margin..high + margin).contains(&(at as f32 + 0.5))
                };
                boxes.outer_iter().any(|b| within(x, b[0], b[2]) && within(y, b[1], b[3]))
            };
            assert!(if inside(place) { covers(1e-3) } else { !covers(-1e-3) }, "{y} {x} {boxes}");
        }
    }
    assert!((1..20).contains(&lost), "{lost}");
}

#[test]
fn colour_and_erasing_change_neither_the_crop_nor_the_mask() {
    let crop = rgb().random_resized_crop(RandomResizedCrop::new(20, 20)).random_flip();
    let first = rgb().color_jitter(0.5).random_erasing(1.0);
    let all = first.random_resized_crop(RandomResizedCrop::new(20, 20)).random_flip();
    let [plain, augmented] = [crop, all].map(|transform| {
        let drawn = transform.decode_with_geometry(BASELINE, Some(&mut ElementRng::from_seed(3)));
        drawn.unwrap().1.apply_mask(&places((75, 101))).unwrap()
    });
    assert_eq!(plain, augmented);
}

#[test]
fn a_mask_may_have_more_axes_and_any_layout() {
    let geometry = geometry(&rgb().center_crop(4, 5).resize(7, 3).flip(), (6, 8));
    let instances = Array3::from_shape_fn((3, 6, 8), |(n, y, x)| (n + y * x) % 3 == 0);
    let moved = geometry.apply_mask(&instances.view().permuted_axes([1, 2, 0])).unwrap();
    assert!(moved.dim() == (7, 3, 3) && moved.is_standard_layout());
    for (one, moved) in instances.outer_iter().zip(moved.axis_iter(Axis(2))) {
        assert_eq!(geometry.apply_mask(&one).unwrap(), moved);
    }
    assert_eq!(geometry.apply_mask(&Array3::<u8>::zeros((6, 8, 0))).unwrap().dim(), (7, 3, 0));
    assert_fails(geometry.apply_mask(&array![1, 2]), InvalidInput, "the shape [2]");
}

#[test]
fn masks_describe_the_upright_image_and_obey_their_own_orientation() {
    let stored = places((75, 101));
    let upright = rgb().exif_orientation().center_crop(31, 41);
    for orientation in 1..=8 {
        let geometry =
            upright.decode_with_geometry(&tagged(BASELINE, orientation), None).unwrap().1;
        let whole = turned(&stored.clone().insert_axis(Axis(2)), orientation).remove_axis(Axis(2));
        let (top, left) = ((whole.nrows() - 31) / 2, (whole.ncols() - 41) / 2);
        for file in [mask_png(&whole, 1), mask_png(&stored, orientation)] {
            let expected = whole.slice(s![top..top + 31, left..left + 41]);
            assert_eq!(geometry.decode_mask::<u16>(&file).unwrap(), expected, "{orientation}");
        }
        assert_eq!(image::decode_mask::<u16>(&mask_png(&stored, orientation)).unwrap(), stored);
    }
    let mask = |transform: Transform, size| {
        transform.decode_with_geometry(&tagged(BASELINE, 6), None)?.1.apply_mask(&places(size))
    };
    assert_fails(mask(upright, (75, 101)), BadElement, "leave out `exif_orientation`");
    assert_fails(mask(rgb(), (101, 75)), BadElement, "add `exif_orientation`");
}

#[test]
fn a_file_that_would_give_other_classes_is_refused() {
    let with_alpha = png((1, 1), ColorType::GrayscaleAlpha, BitDepth::Eight, &[1, 2]);
    let (whole, in_color) = (read("palette_mask.png"), picture_png());
    let files = [
        (GRAY, "a JPEG"),
        (&in_color, "a PNG in colour"),
        (&with_alpha, "alpha"),
        (GIF, "a GIF"),
        (BMP, "a BMP"),
        (LOSSLESS_WEBP, "a WebP"),
        (b"", "no data"),
    ];
    for (file, words) in files {
        assert_fails(image::decode_mask::<u8>(file), BadElement, words);
    }
    for len in 4..whole.len() {
        assert_fails(image::decode_mask::<u8>(&whole[..len]), BadElement, "cut short");
    }
    let other_size = geometry(&rgb().resize(8, 12), (16, 24)).decode_mask::<u8>(&whole);
    assert_fails(other_size, BadElement, "8 x 12 pixels, and its image 16 x 24");
    // The crop holds only 7.
    let narrow = rgb().center_crop(1, 1).decode_mask::<u8>(&read("depth.png"));
    assert_fails(narrow, BadElement, "4095, which does not fit in `u8`");
    assert_fails(rgb().max_pixels(95).decode_mask::<u8>(&whole), BadElement, "the limit is 95");
    assert_fails(
        rgb().random_flip().decode_mask::<u8>(&whole),
        InvalidInput,
        "decode_with_geometry",
    );
}

#[test]
fn boxes_move_as_in_torchvision() {
    let geometry = geometry(&rgb().flip().center_crop(30, 30).resize(45, 20), (40, 60));
    let given = Array2::from(reference::<Vec<[f32; 4]>>("/boxes/given"));
    let (moved, kept) = geometry.apply_boxes(&given).unwrap();
    assert_eq!(kept, reference::<Vec<usize>>("/boxes/kept"));
    assert_close(&moved, &reference::<Vec<f32>>("/boxes/moved"), 1e-5);

    for none in [Array2::zeros((0, 4)), Array2::zeros((0, 0)), array![[20., 10., 20., 30.]]] {
        assert_eq!(geometry.apply_boxes(&none).unwrap(), (Array2::zeros((0, 4)), vec![]));
    }
    for bad in [[30., 20., 10., 25.], [0., 9., 1., 8.], [0., 0., f32::NAN, 1.]] {
        let boxes = Array2::from(vec![[0., 0., 1., 1.], bad]);
        assert_fails(geometry.apply_boxes(&boxes), BadElement, "box 1 is");
    }
    assert_fails(geometry.apply_boxes(&Array2::zeros((2, 5))), InvalidInput, "(2, 5)");
}

#[test]
fn a_box_that_only_touches_the_crop_is_dropped() {
    for resized in (15..300).step_by(6) {
        let geometry = geometry(&rgb().resize(1, resized).center_crop(1, resized / 3), (1, 30));
        let thirds = array![[0., 0., 10., 1.], [10., 0., 20., 1.], [20., 0., 30., 1.]];
        assert_eq!(geometry.apply_boxes(&thirds).unwrap().1, [1], "{resized}");
    }
}

#[tokio::test]
async fn masks_of_several_sizes_pad_with_the_class_to_ignore() {
    let pairs = Dataset::from_items([(1, 2), (2, 1)]).try_map(|(height, width)| {
        let (file, resize) = (read("palette_mask.png"), rgb().resize(height, width));
        let (image, geometry) = resize.decode_with_geometry(&file, None)?;
        tensorfeed::ok((image, geometry.decode_mask::<i64>(&file)?))
    });
    let padding = Padding::longest().field(1, Padding::longest().pad_value(-1));
    let batches = pairs.padded_batch(Batch::new(2).padding(padding)).to_vec().await.unwrap();
    assert_eq!(batches[0].1, array![[[15, 255], [-1, -1]], [[1, -1], [20, -1]]]);
}

#[test]
fn sixteen_bit_images_keep_every_bit() {
    use ColorType::*;
    let cases: [(_, &[u16], _, u16); 4] = [
        (Grayscale, &[1234], [1234, 1234, 1234, 65_535], 1234),
        (GrayscaleAlpha, &[65_535, 9], [65_535, 65_535, 65_535, 9], 65_535),
        (Rgb, &[1000, 2001, 3002], [1000, 2001, 3002, 65_535], 1816),
        (Rgba, &[1, 258, 3, 4], [1, 258, 3, 4], 152),
    ];
    for (color, pixel, rgba, gray) in cases {
        let data = Vec::from_iter(pixel.repeat(6).iter().flat_map(|sample| sample.to_be_bytes()));
        let file = png((2, 3), color, BitDepth::Sixteen, &data);
        for (channels, expected) in
            [(Channels::Rgba, &rgba[..]), (Channels::Rgb, &rgba[..3]), (Channels::Gray, &[gray])]
        {
            let expected = Array3::from_shape_fn((2, 3, expected.len()), |(.., c)| expected[c]);
            assert_eq!(image::decode_u16(&file, channels).unwrap(), expected, "{color:?}");
        }
        assert_fails(image::decode_u16(&file[..file.len() - 20], Channels::Rgb), BadElement, "cut");
    }
    let bytes = png((1, 2), Grayscale, BitDepth::Eight, &[1, 255]);
    assert_eq!(image::decode_u16(&bytes, Channels::Gray).unwrap(), array![[[257], [65_535]]]);
}
