//! Colour jitter and random erasing.

use std::ops::RangeInclusive;

use ndarray::{Array3, Axis, s};
use tensorfeed::{
    ElementRng,
    ErrorKind::InvalidInput,
    image::{Channels, ColorJitter, RandomErasing, RandomResizedCrop, Transform},
};

use crate::samples::{
    BASELINE, assert_close, assert_fails, assert_panics, distance, picture, reference,
};

fn rgb() -> Transform {
    Transform::new(Channels::Rgb)
}

fn colors() -> Array3<u8> {
    Array3::from_shape_vec((3, 4, 3), reference("/jitter/colors")).unwrap()
}

fn seeded<T>(transform: &Transform<T>, image: &Array3<u8>, seed: u64) -> Array3<T> {
    transform.apply_with(image, &mut ElementRng::from_seed(seed)).unwrap()
}

fn only(name: &str, range: RangeInclusive<f64>) -> ColorJitter {
    let set = match name {
        "brightness" => ColorJitter::brightness,
        "contrast" => ColorJitter::contrast,
        "saturation" => ColorJitter::saturation,
        _ => ColorJitter::hue,
    };
    set(ColorJitter::new(), range)
}

#[test]
fn each_change_of_colour_is_torchvisions() {
    type Case = (String, f64, Vec<f32>, Vec<f32>);
    let (colors, red) = (colors(), colors().slice_move(s![.., .., ..1]));
    let with_alpha = ndarray::concatenate![Axis(2), colors, red];
    for (name, factor, in_color, in_gray) in reference::<Vec<Case>>("/jitter/singles") {
        let planes = |channels, image| {
            let jitter = Transform::new(channels).color_jitter(only(&name, factor..=factor));
            seeded(&jitter.to_f32().channels_first(), image, 1)
        };
        assert_close(&planes(Channels::Rgb, &colors), &in_color, 1e-5);
        assert_close(&planes(Channels::Gray, &red), &in_gray, 1e-5);
        let alpha = red.iter().map(|&sample| f32::from(sample) / 255.0);
        assert_close(
            &planes(Channels::Rgba, &with_alpha),
            &Vec::from_iter(in_color.into_iter().chain(alpha)),
            1e-5,
        );
    }
}

#[test]
fn changes_of_colour_come_in_each_of_torchvisions_orders() {
    let jitter =
        only("hue", 0.1..=0.1).brightness(1.3..=1.3).contrast(1.4..=1.4).saturation(1.7..=1.7);
    let (transform, colors) = (rgb().color_jitter(jitter).to_f32().channels_first(), colors());
    let results = Vec::from_iter((0..200).map(|seed| seeded(&transform, &colors, seed)));
    let orders = reference::<Vec<Vec<f32>>>("/jitter/orders");
    let agree = |result: &Array3<f32>, order: &[f32]| {
        result.iter().zip(order).all(|(a, b)| (a - b).abs() < 1e-5)
    };
    assert!(results.iter().all(|result| orders.iter().any(|order| agree(result, order))));
    assert!(orders.iter().all(|order| results.iter().any(|result| agree(result, order))));
}

#[test]
fn contrast_is_about_the_mean_of_the_whole_crop() {
    let crop = rgb().center_crop(51, 43).to_f32();
    let means = crop.apply(&picture()).unwrap().mapv(f64::from).mean_axis(Axis(0)).unwrap();
    let gray = means.mean_axis(Axis(0)).unwrap().dot(&ndarray::array![0.2989, 0.587, 0.114]);
    let flat = seeded(&crop.color_jitter(only("contrast", 0.0..=0.0)), &picture(), 1);
    assert_close(&flat, &vec![gray as f32; 51 * 43 * 3], 1e-6);
}

#[test]
fn every_type_and_layout_has_the_same_effects() {
    for (channels, seed) in
        [Channels::Gray, Channels::Rgb, Channels::Rgba].into_iter().cycle().zip(0..6)
    {
        let crop = Transform::new(channels).random_resized_crop(RandomResizedCrop::new(19, 31));
        let crop = if seed < 3 { crop.antialias() } else { crop.random_flip() };
        let all = crop.color_jitter(ColorJitter::from(0.6).hue(-0.5..=0.5)).random_erasing(1.0);
        let floats = seeded(&all.clone().to_f32(), &picture(), seed);
        let bytes = seeded(&all, &picture(), seed);
        assert!(distance(&bytes.mapv(f32::from), &(&floats * 255.0)) < 0.501);
        let planes = seeded(&all.clone().to_f32().channels_first(), &picture(), seed);
        assert_eq!(planes.permuted_axes([1, 2, 0]), floats);

        let batch =
            all.decode_batch_with(&[BASELINE; 2], &mut ElementRng::from_seed(seed)).unwrap();
        let mut rng = ElementRng::from_seed(seed);
        for image in batch.outer_iter() {
            assert_eq!(image, all.decode_with(BASELINE, &mut rng).unwrap());
        }
    }
}

#[test]
fn effects_of_no_strength_change_no_bit() {
    let plain = rgb().random_resized_crop(RandomResizedCrop::new(9, 40)).normalize([0.4], [0.3]);
    let idle = plain.clone().color_jitter(0.0).random_erasing(0.0);
    assert_eq!(seeded(&idle, &picture(), 1), seeded(&plain, &picture(), 1));
    assert_eq!(seeded(&idle.cast::<f32>(), &picture(), 1), seeded(&plain, &picture(), 1));
}

/// The top, left, height and width of what is erased in an image of this size.
fn erased(
    erasing: impl Into<RandomErasing>,
    (height, width): (usize, usize),
    seed: u64,
) -> Option<[usize; 4]> {
    let transform = Transform::new(Channels::Gray).random_erasing(erasing);
    let image = seeded(&transform, &Array3::ones((height, width, 1)), seed);
    let zeros = Vec::from_iter(image.indexed_iter().filter(|(_, sample)| **sample == 0));
    let (((top, left, _), _), ((bottom, right, _), _)) = (*zeros.first()?, *zeros.last()?);
    let (height, width) = (bottom + 1 - top, right + 1 - left);
    assert_eq!(zeros.len(), height * width);
    Some([top, left, height, width])
}

#[test]
fn erasing_follows_normalising_as_in_torchvision() {
    let square = RandomErasing::new(1.0).area(0.33..=0.33).ratio(1.0..=1.0);
    let seed = (0..100).find(|&seed| erased(square.clone(), (3, 4), seed) == Some([1, 2, 2, 2]));
    let transform = rgb().random_erasing(square).normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.25]);
    let result = seeded(&transform.channels_first(), &colors(), seed.unwrap());
    assert_close(&result, &reference::<Vec<f32>>("/erasing/erased"), 1e-5);
}

#[test]
fn erased_rectangles_are_as_frequent_as_asked_and_as_large_as_torchvisions() {
    let drawn = Vec::from_iter((0..2_000).filter_map(|seed| erased(0.75, (40, 40), seed)));
    assert!((1_440..1_560).contains(&drawn.len()), "{}", drawn.len());
    let mean =
        |side: usize| drawn.iter().map(|one| one[side] as f32).sum::<f32>() / drawn.len() as f32;
    assert_close(&[mean(2), mean(3)], &reference::<Vec<f32>>("/erasing/mean_sides"), 0.6);
    assert_eq!(erased(1.0, (1, 1), 1), None);
    assert_eq!(erased(RandomErasing::new(1.0).area(1.0..=1.0), (9, 9), 1), None);
}

#[test]
fn seeded_jitter_and_erasing_never_change() {
    let rectangles = [1, 2, 3, 4, 5, 6].map(|seed| erased(0.7, (60, 80), seed));
    let pinned =
        [Some([47, 18, 10, 21]), None, Some([26, 27, 15, 29]), Some([35, 8, 16, 11]), None, None];
    assert_eq!(rectangles, pinned);
    let jitter = rgb().color_jitter(ColorJitter::from(0.4).hue(-0.1..=0.1));
    let pixels =
        [1, 2, 3, 4].map(|seed| seeded(&jitter, &colors(), seed).slice(s![1, 1, ..]).to_vec());
    assert_eq!(pixels, [[202, 195, 40], [255, 194, 0], [219, 121, 23], [195, 166, 75]]);
    // Geometry draws first, then jitter, then erasing.
    let all = rgb().random_erasing(1.0).color_jitter(ColorJitter::from(0.4).hue(-0.1..=0.1));
    let all = seeded(&all.random_crop(40, 50).to_f32(), &picture(), 7);
    let bits = all.fold(0u32, |hash, sample| hash.wrapping_mul(31).wrapping_add(sample.to_bits()));
    assert_eq!(bits, 320_419_816);
}

#[test]
fn bad_settings_panic() {
    assert_panics(|| rgb().color_jitter(-0.1), "a factor");
    assert_panics(|| ColorJitter::from(f64::NAN), "a factor");
    assert_panics(|| only("brightness", RangeInclusive::new(2.0, 1.0)), "a factor");
    assert_panics(|| only("contrast", -1.0..=1.0), "a factor");
    assert_panics(|| only("saturation", 0.0..=f64::INFINITY), "a factor");
    assert_panics(|| only("hue", 0.0..=0.6), "a hue");
    assert_panics(|| rgb().random_erasing(1.5), "a probability");
    assert_panics(|| RandomErasing::new(f64::NAN), "a probability");
    assert_panics(|| RandomErasing::new(0.0).area(0.5..=1.5), "an area");
    assert_panics(|| RandomErasing::new(0.0).ratio(0.0..=1.0), "a ratio");
}

#[test]
fn jitter_and_erasing_need_a_generator() {
    for random in [rgb().color_jitter(0.1), rgb().random_erasing(0.5)] {
        assert_fails(random.decode(BASELINE), InvalidInput, "with_rng");
    }
}
