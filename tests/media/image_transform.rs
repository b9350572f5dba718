//! Crops, resizes, flips and normalising.

use ndarray::{Array3, array, s};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tensorfeed::{
    ErrorKind,
    image::{self, Channels, RandomResizedCrop, Transform},
    prelude::*,
};

use crate::samples::{
    BASELINE, BMP, GIF, GRAY, JPEGS, WEBPS, distance, generators, picture, picture_png,
};

fn rgb() -> Transform {
    Transform::new(Channels::Rgb)
}

fn noise(shape: (usize, usize, usize), rng: &mut StdRng) -> Array3<u8> {
    Array3::from_shape_simple_fn(shape, || rng.random())
}

/// Bilinear resizing with half-pixel centres, written for clarity.
fn reference(image: &Array3<u8>, height: usize, width: usize) -> Array3<f32> {
    let taps = |index: usize, from: usize, to: usize| {
        let centre = ((index as f64 + 0.5) * from as f64 / to as f64 - 0.5).max(0.0);
        let (before, weight) = (centre as usize, centre.fract());
        [(before, 1.0 - weight), ((before + 1).min(from - 1), weight)]
    };
    let (rows, columns, depth) = image.dim();
    Array3::from_shape_fn((height, width, depth), |(y, x, c)| {
        let row = |y| taps(x, columns, width).map(|(x, w)| w * f64::from(image[[y, x, c]]));
        let blend = taps(y, rows, height).map(|(y, w)| w * row(y).iter().sum::<f64>());
        (blend.iter().sum::<f64>() / 255.0) as f32
    })
}

#[test]
fn resizing_is_bilinear_at_every_size_and_depth() {
    let mut rng = StdRng::seed_from_u64(1);
    let depths = [(Channels::Gray, 1), (Channels::Rgb, 3), (Channels::Rgba, 4)];
    for (channels, depth) in depths.into_iter().cycle().take(150) {
        let [rows, columns, height, width] = [(); 4].map(|()| rng.random_range(1..24));
        let image = noise((rows, columns, depth), &mut rng);
        let (resize, expected) =
            (Transform::new(channels).resize(height, width), reference(&image, height, width));
        let bytes = resize.apply(&image).unwrap().mapv(f32::from);
        assert!(distance(&bytes, &(&expected * 255.0)) < 0.501);
        assert!(distance(&resize.clone().to_f32().apply(&image).unwrap(), &expected) < 1e-6);
        let planes = resize.flip().to_f32().channels_first().apply(&image).unwrap();
        let expected = expected.slice(s![.., ..;-1, ..]).permuted_axes([2, 0, 1]).to_owned();
        assert!(planes.is_standard_layout() && distance(&planes, &expected) < 1e-6);
    }
}

#[test]
fn fused_steps_equal_the_steps_one_by_one() {
    let image = noise((31, 40, 3), &mut StdRng::seed_from_u64(2));
    type Step = fn(Transform) -> Transform;
    let chains: [&[Step]; 5] = [
        &[|t| t.center_crop(10, 13), |t| t.resize(25, 30)],
        &[|t| t.resize_shorter(20), |t| t.center_crop(15, 16)],
        &[|t| t.flip(), |t| t.center_crop(8, 9)],
        &[|t| t.resize(50, 61), |t| t.flip(), |t| t.center_crop(8, 8), |t| t.flip()],
        &[|t| t.center_crop(20, 21), |t| t.flip(), |t| t.resize(7, 30), |t| t.center_crop(4, 5)],
    ];
    for start in [rgb(), rgb().antialias()] {
        for (index, chain) in chains.iter().enumerate() {
            let fused = chain.iter().fold(start.clone(), |t, step| step(t)).apply(&image).unwrap();
            let apply = |image: Array3<u8>, step: &Step| step(start.clone()).apply(&image).unwrap();
            let error = distance(&fused, &chain.iter().fold(image.clone(), apply));
            assert!(error <= 1.0, "chain {index} is off by {error}");
        }
    }
    assert_eq!(rgb().center_crop(8, 9).apply(&image).unwrap(), image.slice(s![11..19, 15..24, ..]));
    assert_eq!(rgb().resize_shorter(20).apply(&image).unwrap().dim(), (20, 25, 3));
    let strided = image.slice(s![..;2, ..;-1, ..]);
    assert_eq!(rgb().apply(&strided).unwrap(), strided);
}

#[tokio::test]
async fn decoding_a_crop_equals_cropping_the_decoded_image() {
    let png = picture_png();
    let random = rgb().random_resized_crop(RandomResizedCrop::new(40, 56)).random_flip();
    let others = [("gray", GRAY), ("png", &png[..]), WEBPS[2], ("bmp", BMP), ("gif", GIF)];
    for (name, file) in JPEGS.into_iter().chain(others) {
        let whole = image::decode(file, Channels::Rgb).unwrap();
        for transform in [&random, &random.clone().antialias(), &rgb().random_crop(9, 3)] {
            for mut rng in generators(12).await {
                let fused = transform.decode_with(file, &mut rng.clone()).unwrap();
                assert!(fused == transform.apply_with(&whole, &mut rng).unwrap(), "{name}");
            }
        }
    }
}

#[test]
fn a_jpeg_decoded_at_a_fraction_of_its_size_stays_in_place() {
    for (name, jpeg) in JPEGS {
        for side in [24, 12, 6] {
            let transform = rgb().center_crop(55, 60).resize(side, side);
            let error =
                distance(&transform.decode(jpeg).unwrap(), &transform.apply(&picture()).unwrap());
            assert!(error <= 120.0 / side as f64, "{name} at {side} is off by {error}");
        }
    }
}

#[test]
fn antialiasing_averages_what_plain_resizing_passes_over() {
    let stripes = Array3::from_shape_fn((4, 48, 1), |(_, x, _)| if x % 3 == 1 { 255 } else { 0 });
    let shrink = Transform::new(Channels::Gray).resize(4, 16);
    assert_eq!(shrink.apply(&stripes).unwrap()[[2, 8, 0]], 255);
    assert_eq!(shrink.antialias().apply(&stripes).unwrap()[[2, 8, 0]], 85);
}

#[test]
fn each_channel_is_normalised_by_its_own_values() {
    let normal = rgb().normalize([0.5, 0.0, 1.0], [0.5, 2.0, 0.1]).apply(&array![[[0, 255, 51]]]);
    assert!(distance(&normal.unwrap(), &array![[[-1.0, 0.5, -8.0]]]) < 1e-5);
    assert_eq!(rgb().to_f32().apply(&array![[[0, 255, 0]]]).unwrap(), array![[[0.0, 1.0, 0.0]]]);
}

/// The source row and column of the first and last pixel of each random result.
async fn corners(transform: Transform, size: (usize, usize), count: i64) -> Vec<[u8; 4]> {
    let places = Array3::from_shape_fn((size.0, size.1, 3), |(y, x, c)| [y, x, 0][c] as u8);
    let corners = generators(count).await.into_iter().map(|mut rng| {
        let out = transform.apply_with(&places, &mut rng).unwrap();
        let (y, x) = (out.dim().0 - 1, out.dim().1 - 1);
        [[0, 0, 0], [0, 0, 1], [y, x, 0], [y, x, 1]].map(|at| out[at])
    });
    corners.collect()
}

#[tokio::test]
async fn seeded_crops_and_flips_never_change() {
    let resized = rgb().random_resized_crop(RandomResizedCrop::new(90, 120)).random_flip();
    let pinned = [
        [38, 97, 87, 36],
        [22, 46, 50, 17],
        [15, 112, 85, 49],
        [38, 109, 87, 47],
        [9, 97, 78, 43],
        [15, 4, 71, 71],
    ];
    assert_eq!(corners(resized, (90, 120), 6).await, pinned);
    let mut rng = generators(1).await.remove(0);
    let [top, left] = [86, 114].map(|places| rng.below(places) as u8);
    let crop = corners(rgb().random_crop(5, 7), (90, 120), 1).await;
    assert_eq!(crop, [[top, left, top + 4, left + 6]]);
}

#[tokio::test]
async fn random_crops_keep_to_their_area_and_ratio() {
    let crop = RandomResizedCrop::new(48, 48).area(0.2..=0.4).ratio(0.5..=2.0);
    let crops = corners(rgb().random_resized_crop(crop).random_flip(), (48, 48), 300).await;
    let (mut wide, mut flipped) = (0, 0);
    for &[top, left, bottom, right] in &crops {
        let [h, w] = [bottom - top, left.abs_diff(right)].map(|span| f64::from(span + 1));
        assert!((0.18..0.42).contains(&(h * w / 2304.0)) && (0.46..2.15).contains(&(w / h)));
        wide += usize::from(w > h);
        flipped += usize::from(left > right);
    }
    assert!((120..180).contains(&wide) && (120..180).contains(&flipped), "{wide} {flipped}");

    let fallback = rgb().random_resized_crop(RandomResizedCrop::new(8, 8).area(0.9..=1.0));
    assert_eq!(corners(fallback, (3, 100), 1).await, [[0, 48, 2, 51]]);
}

#[tokio::test]
async fn threads_change_nothing_and_epochs_differ() {
    let batches = |threads: usize| {
        let transform = rgb().random_resized_crop(RandomResizedCrop::new(8, 8)).to_f32();
        Dataset::from_items([BASELINE; 8])
            .with_rng(1)
            .try_par_map(threads, move |(jpeg, mut rng)| transform.decode_with(jpeg, &mut rng))
    };
    let first = batches(1).to_vec().await.unwrap();
    assert_eq!(first, batches(4).to_vec().await.unwrap());
    assert_ne!(first, batches(4).epoch(1).to_vec().await.unwrap());
}

#[test]
fn misuse_is_explained() {
    let error = rgb().random_flip().decode(BASELINE).unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains("with_rng"));
    let error = rgb().center_crop(76, 5).decode(BASELINE).unwrap_err();
    assert!(error.to_string().contains("76 x 5 does not fit in an image of 75 x 101"), "{error}");
    for shape in [(0, 4, 3), (4, 4, 0), (3, 8, 8)] {
        let error = rgb().apply(&Array3::zeros(shape)).unwrap_err();
        assert!(error.to_string().contains(&format!("{shape:?}")), "{error}");
    }
}

#[test]
#[should_panic(expected = "2 means were given for 3 channels")]
fn a_mean_is_needed_for_each_channel() {
    _ = rgb().normalize([0.0; 2], [1.0; 2]);
}
