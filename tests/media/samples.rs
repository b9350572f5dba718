//! Images for the tests to read.

use ndarray::Array3;
use png::{BitDepth, ColorType};
use tensorfeed::{ElementRng, ErrorKind, Result, prelude::*};

pub(crate) const BASELINE: &[u8] = include_bytes!("data/baseline.jpg");
pub(crate) const GRAY: &[u8] = include_bytes!("data/gray.jpg");
/// `picture` in each way that a JPEG can store colour.
pub(crate) const JPEGS: [(&str, &[u8]); 6] = [
    ("baseline", BASELINE),
    ("progressive", include_bytes!("data/progressive.jpg")),
    ("restarts", include_bytes!("data/restarts.jpg")),
    ("rgb", include_bytes!("data/rgb.jpg")),
    ("cmyk", include_bytes!("data/cmyk.jpg")),
    ("cmyk without Adobe's marker", include_bytes!("data/plain_cmyk.jpg")),
];
/// It has the EXIF orientation 6.
pub(crate) const LOSSLESS_WEBP: &[u8] = include_bytes!("data/lossless.webp");
pub(crate) const WEBPS: [(&str, &[u8]); 4] = [
    ("lossless", LOSSLESS_WEBP),
    ("lossy", include_bytes!("data/lossy.webp")),
    ("alpha", include_bytes!("data/alpha.webp")),
    ("animated", include_bytes!("data/animated.webp")),
];
/// `picture` in grey.
pub(crate) const GIF: &[u8] = include_bytes!("data/animated.gif");
pub(crate) const BMP: &[u8] = include_bytes!("data/gray.bmp");

/// The path of a file as a common tool wrote it.
pub(crate) fn ordinary(name: &str) -> String {
    format!("{}/tests/fixtures/ordinary/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub(crate) fn picture() -> Array3<u8> {
    Array3::from_shape_fn((75, 101, 3), |(y, x, c)| [2 * x + 20, 3 * y + 10, 230 - x - y][c] as u8)
}

pub(crate) fn png(size: (u32, u32), color: ColorType, depth: BitDepth, data: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, size.1, size.0);
    encoder.set_color(color);
    encoder.set_depth(depth);
    if color == ColorType::Indexed {
        encoder.set_palette(&[255, 0, 0, 0, 0, 255]);
        encoder.set_trns(&[7]);
    }
    encoder.write_header().unwrap().write_image_data(data).unwrap();
    file
}

pub(crate) fn picture_png() -> Vec<u8> {
    png((75, 101), ColorType::Rgb, BitDepth::Eight, picture().as_slice().unwrap())
}

pub(crate) async fn generators(count: i64) -> Vec<ElementRng> {
    Dataset::range(0..count).with_rng(7).map(|(_, rng)| rng).to_vec().await.unwrap()
}

/// What `data/make_references.py` stored at this JSON pointer.
pub(crate) fn reference<T: serde::de::DeserializeOwned>(pointer: &str) -> T {
    let all: serde_json::Value =
        serde_json::from_str(include_str!("data/references.json")).unwrap();
    T::deserialize(all.pointer(pointer).unwrap()).unwrap()
}

#[track_caller]
pub(crate) fn assert_close<'a>(
    found: impl IntoIterator<Item = &'a f32>,
    expected: &[f32],
    slack: f32,
) {
    let found = Vec::from_iter(found);
    let are_close = found.iter().zip(expected).all(|(a, b)| (*a - b).abs() <= slack);
    assert!(found.len() == expected.len() && are_close, "{found:?} is not {expected:?}");
}

#[track_caller]
pub(crate) fn assert_fails<T>(result: Result<T>, kind: ErrorKind, words: &str) {
    let error = result.map(drop).unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{:?}: {error}",
        error.kind()
    );
}

#[track_caller]
pub(crate) fn assert_panics<T>(build: impl FnOnce() -> T + std::panic::UnwindSafe, words: &str) {
    let payload = std::panic::catch_unwind(build).map(drop).unwrap_err();
    let message = payload.downcast_ref::<&str>().expect("a fixed message");
    assert!(message.contains(words), "{message}");
}

#[track_caller]
pub(crate) fn distance<T: Copy + Into<f64>>(a: &Array3<T>, b: &Array3<T>) -> f64 {
    assert_eq!(a.dim(), b.dim());
    a.iter().zip(b).map(|(&a, &b)| (a.into() - b.into()).abs()).fold(0.0, f64::max)
}
