//! Mixup and CutMix.

use ndarray::{Array1, Array4, ShapeBuilder, array};
use tensorfeed::{
    ElementRng,
    ErrorKind::{BadElement, InvalidInput},
    image::{CutMix, MixUp},
};

use crate::samples::{assert_close, assert_fails, assert_panics, reference};

fn rng(seed: u64) -> ElementRng {
    ElementRng::from_seed(seed)
}

/// The references hold the draws of each seed, so this pins those too.
#[test]
fn seeded_mixes_never_change_and_are_torchvisions() {
    #[derive(serde::Deserialize)]
    struct Case {
        seed: u64,
        alpha: f64,
        mixup: [Vec<f32>; 2],
        cutmix: [Vec<f32>; 2],
    }
    let planes = Array4::from_shape_fn((3, 1, 5, 7), |(n, _, y, x)| (35 * n + 7 * y + x) as f32);
    let pixels = Array4::from_shape_fn((3, 5, 7, 1).f(), |(n, y, x, _)| planes[[n, 0, y, x]]);
    let labels = array![2i64, 0, 2];
    for Case { seed, alpha, mixup, cutmix } in reference::<Vec<Case>>("/mixing") {
        let (blend, cut) = (MixUp::new(4).alpha(alpha), CutMix::new(4).alpha(alpha));
        let results = [
            (blend.apply_with(planes.clone(), &labels, &mut rng(seed)), &mixup),
            (blend.apply_with(pixels.clone(), &labels, &mut rng(seed)), &mixup),
            (cut.channels_first().apply_with(planes.clone(), &labels, &mut rng(seed)), &cutmix),
            (cut.apply_with(pixels.clone(), &labels, &mut rng(seed)), &cutmix),
        ];
        for (result, [images, targets]) in results {
            let result = result.unwrap();
            assert_close(&result.0, images, 5e-5);
            assert_close(&result.1, targets, 1e-5);
        }
    }
}

#[test]
fn weights_have_the_moments_of_their_beta_distribution() {
    let mut rng = rng(1);
    for alpha in [1e-300, 0.01, 0.2, 1.0, 3.0, 1e300] {
        let mut draw = || {
            let mixed = MixUp::new(2).alpha(alpha).apply_with(
                Array4::<f32>::zeros((2, 1, 1, 1)),
                &array![0, 1],
                &mut rng,
            );
            f64::from(mixed.unwrap().1[[0, 0]])
        };
        let weights = Array1::from_shape_simple_fn(10_000, &mut draw);
        assert!(weights.iter().all(|weight| (0.0..=1.0).contains(weight)));
        let mut expected = 1.0;
        for order in 0..4 {
            expected *= (alpha + f64::from(order)) / (2.0 * alpha + f64::from(order));
            let moment = weights.powi(order + 1).mean().unwrap();
            assert!((moment - expected).abs() < 0.015, "{alpha}: {moment} is not {expected}");
        }
    }
}

#[test]
fn targets_tell_the_share_of_each_image_in_a_batch_of_any_size() {
    for count in 0..5 {
        let images = Array4::from_shape_fn((count, 20, 21, 3), |(n, ..)| n as u8);
        let (labels, values) = (Array1::from_iter(0..count), Array1::range(0., 5., 1.));
        let (cut, cut_targets) =
            CutMix::new(5).apply_with(images.clone(), &labels, &mut rng(3)).unwrap();
        let blended =
            MixUp::new(5).apply_with(images.mapv(f32::from), &labels, &mut rng(3)).unwrap();
        for (images, targets) in [(cut.mapv(f32::from), cut_targets), blended] {
            let means = Vec::from_iter(images.outer_iter().map(|image| image.mean().unwrap()));
            assert_close(&targets.dot(&values), &means, 1e-3);
            assert_close(&targets.dot(&Array1::ones(5)), &vec![1.0; count], 1e-6);
            assert!(count < 2 || targets[[1, 0]] > 0.0);
        }
    }
}

#[test]
fn misuse_is_explained() {
    let images = || Array4::<f32>::zeros((2, 3, 8, 8));
    let cases = [
        (3, array![0, 3], BadElement, "the label 3 is none of the 3 classes"),
        (3, array![-1, 0], BadElement, "the label -1"),
        (3, array![0], InvalidInput, "1 labels for 2 images"),
        (usize::MAX, array![0, 0], InvalidInput, "memory"),
    ];
    for (classes, labels, kind, words) in cases {
        let (blend, cut) = (MixUp::new(classes), CutMix::new(classes).channels_first());
        assert_fails(blend.apply_with(images(), &labels, &mut rng(1)), kind, words);
        assert_fails(cut.apply_with(images(), &labels, &mut rng(1)), kind, words);
    }
    let planes = CutMix::new(2).apply_with(images(), &array![0, 1], &mut rng(1));
    assert_fails(planes, InvalidInput, "add `CutMix::channels_first`");
    let pixels = images().permuted_axes([0, 2, 3, 1]);
    let pixels = CutMix::new(2).channels_first().apply_with(pixels, &array![0, 1], &mut rng(1));
    assert_fails(pixels, InvalidInput, "leave out `CutMix::channels_first`");
}

#[test]
fn bad_settings_panic() {
    assert_panics(|| MixUp::new(0), "one class");
    assert_panics(|| CutMix::new(0), "one class");
    for alpha in [0.0, f64::NAN, f64::INFINITY] {
        assert_panics(|| MixUp::new(3).alpha(alpha), "`alpha`");
        assert_panics(|| CutMix::new(3).alpha(alpha), "`alpha`");
    }
}
