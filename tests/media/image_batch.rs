use tensorfeed::{
    ElementRng,
    image::{Channels, RandomResizedCrop, Transform},
};

const JPEG: &[u8] = include_bytes!("data/baseline.jpg");

#[test]
fn a_batch_holds_the_images_that_single_calls_give() {
    let transform =
        Transform::new(Channels::Rgb).random_resized_crop(RandomResizedCrop::new(5, 7)).to_f32();
    let batch = transform.decode_batch_with(&[JPEG; 3], &mut ElementRng::from_seed(1)).unwrap();
    assert_eq!(batch.dim(), (3, 5, 7, 3));
    let mut rng = ElementRng::from_seed(1);
    for image in batch.outer_iter() {
        assert_eq!(image, transform.decode_with(JPEG, &mut rng).unwrap());
    }
    assert!(transform.decode_batch(&[JPEG; 0]).unwrap().is_empty());
}

#[test]
fn a_bad_image_or_another_shape_is_named_by_its_place() {
    let transform = Transform::new(Channels::Rgb);
    let error = transform.decode_batch(&[JPEG, &JPEG[..JPEG.len() / 2]]).unwrap_err();
    assert_eq!(error.record(), Some(1));

    let mut dot = Vec::new();
    png::Encoder::new(&mut dot, 1, 1).write_header().unwrap().write_image_data(&[0]).unwrap();
    let error = transform.decode_batch(&[JPEG, JPEG, &dot]).unwrap_err();
    assert!(error.record() == Some(2) && error.to_string().contains("(1, 1, 3)"), "{error}");
}
