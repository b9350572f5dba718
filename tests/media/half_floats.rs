//! `f16` and `bf16` in batches, `.npy` files, Parquet and images.

use half::{bf16, f16};
use ndarray::{Array1, Array2, array};
use tensorfeed::{ErrorKind, Packing, Padding, Result, csv, jsonl, npy, prelude::*};

const HALF_NPY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/ordinary/half.npy");

#[tokio::test]
async fn they_batch_and_pad_as_other_numbers_do() -> Result<()> {
    let pairs = Dataset::from_items([(f16::ONE, bf16::MAX), (f16::MIN, bf16::ZERO)]);
    let batch = (array![f16::ONE, f16::MIN], array![bf16::MAX, bf16::ZERO]);
    assert_eq!(pairs.clone().batch(2).to_vec().await?, [batch]);
    assert_eq!(pairs.clone().ragged_batch(2).unbatch().to_vec().await?, pairs.to_vec().await?);

    let rows = Dataset::from_items([(vec![f16::ONE], vec![bf16::ONE])]);
    let padded = |padding| rows.clone().padded_batch(Batch::new(1).padding(padding)).to_vec();
    let two = || Padding::fixed([2]);
    let paddings = [
        (two(), 0.0),
        (two().pad_value(-100), -100.0),
        (two().pad_value(f32::NEG_INFINITY), f32::NEG_INFINITY),
        (two().pad_value(f16::from_f32(0.5)), 0.5),
    ];
    for (padding, value) in paddings {
        let expected = array![[1.0, value]];
        assert_eq!(
            padded(padding).await?,
            [(expected.mapv(f16::from_f32), expected.mapv(bf16::from_f32))]
        );
    }
    let error = padded(two().pad_value(1e5)).await.unwrap_err();
    assert!(error.kind() == ErrorKind::InvalidInput && error.to_string().contains("does not fit"));

    let packed = rows.map(|row| row.1).packed_batch(Packing::concatenated(2), 1);
    assert_eq!(packed.to_vec().await?, [array![[bf16::ONE, bf16::ZERO]]]);
    Ok(())
}

#[tokio::test]
async fn they_are_read_from_npy_files_and_never_mistaken_for_each_other() -> Result<()> {
    let expected = array![[0., 0.25], [0.5, 0.75], [1., 1.25]].mapv(f16::from_f32);
    assert_eq!(npy::read::<Array1<f16>>(HALF_NPY).batch(3).to_vec().await?, [expected]);
    let brain = include_bytes!("data/bfloat16.npy");
    let expected = array![[1., -2.5], [2f32.powi(100), 0.125]].mapv(bf16::from_f32);
    assert_eq!(npy::decode::<Array2<bf16>>(brain)?, expected);

    let header = b"{'descr': '>f2', 'fortran_order': False, 'shape': ()}";
    let big_endian =
        [b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header, &[0x3C, 0]].concat();
    assert_eq!(npy::decode::<f16>(&big_endian)?, f16::ONE);
    let errors = [
        (npy::decode::<Array2<f16>>(brain).unwrap_err(), "read them as `bf16`"),
        (npy::decode::<bf16>(&big_endian).unwrap_err(), "read them as `f32`"),
    ];
    for (error, words) in errors {
        assert!(
            error.kind() == ErrorKind::InvalidInput && error.to_string().contains(words),
            "{error}"
        );
    }
    Ok(())
}

#[tokio::test]
async fn a_whole_float_in_text_is_never_taken_for_their_bits() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let (lines, table) = (folder.path().join("a.jsonl"), folder.path().join("a.csv"));
    std::fs::write(&lines, "[15360]\n[1.0]\n")?;
    std::fs::write(&table, "x\n15360\n1.0\n")?;
    for mut rows in [jsonl::read::<(f16,)>(lines), csv::read_as(table)] {
        assert_eq!(rows.try_next().await?, Some((f16::ONE,)));
        let error = rows.try_next().await.unwrap_err();
        assert!(error.to_string().contains("read an `f32`"), "{error}");
    }
    Ok(())
}

#[cfg(feature = "parquet")]
#[tokio::test]
async fn parquet_columns_are_rounded_to_them() -> Result<()> {
    use std::sync::Arc;

    use arrow_array::{types::Float32Type, *};
    use tensorfeed::parquet;

    use crate::tables::{encode, groups_of, store};

    // Just above the middle between 1 and the next `f16`, by less than an `f32` can tell.
    let above_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
    let lists = [[0.5, 2.0], [-1.0, 3.0]].map(|list| Some(list.map(Some)));
    let columns: Vec<(_, ArrayRef)> = vec![
        ("half", Arc::new(Float16Array::from(vec![f16::ONE, f16::MAX]))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Float32Type, _, _>(lists))),
        ("gap", Arc::new(Float64Array::from(vec![Some(above_tie), None]))),
        ("large", Arc::new(Float64Array::from(vec![f64::INFINITY, 100_000.5]))),
        ("int", Arc::new(Int32Array::from(vec![256, 257]))),
        ("bits", Arc::new(UInt16Array::from(vec![bf16::ONE.to_bits(); 2]))),
    ];
    let (_folder, path) = store(&encode(columns, groups_of(2)));
    let table = parquet::read(&path).to_vec().await?.remove(0);
    assert_eq!(table.array::<f16>("half")?, array![f16::ONE, f16::MAX]);
    assert_eq!(table.array::<bf16>("half")?, array![1., 65_536.].mapv(bf16::from_f32));
    assert_eq!(table.matrix::<bf16>(["list"])?, array![[0.5, 2.], [-1., 3.]].mapv(bf16::from_f32));
    assert_eq!(table.array::<Option<f16>>("gap")?, array![Some(f16::ONE + f16::EPSILON), None]);
    assert_eq!(table.array::<f16>("int")?, array![256., 257.].mapv(f16::from_f32));
    for error in [table.array::<f16>("large").unwrap_err(), table.array::<bf16>("int").unwrap_err()]
    {
        assert_eq!((error.kind(), error.record()), (ErrorKind::BadElement, Some(1)), "{error}");
        assert!(error.to_string().contains("does not fit"), "{error}");
    }

    #[derive(Debug, PartialEq, serde::Deserialize)]
    struct Row {
        half: f16,
        list: Vec<bf16>,
        gap: Option<f16>,
        bits: bf16,
    }
    let list = [-1., 3.].map(bf16::from_f32).into();
    let rows = parquet::read_as::<Row>(&path).to_vec().await?;
    assert_eq!(rows[1], Row { half: f16::MAX, list, gap: None, bits: bf16::ONE });
    Ok(())
}

#[cfg(feature = "image")]
#[test]
fn images_are_the_f32_ones_rounded() -> Result<()> {
    use tensorfeed::{
        ElementRng,
        image::{Channels, MixUp, RandomResizedCrop, Transform},
    };

    let (jpegs, rng) = ([crate::samples::BASELINE; 2], || ElementRng::from_seed(1));
    let crop = Transform::new(Channels::Rgb).random_resized_crop(RandomResizedCrop::new(17, 23));
    let augmented = crop.clone().color_jitter(0.4).random_erasing(1.0).channels_first();
    for transform in [crop.to_f32(), augmented.normalize([0.4, 0.5, 0.6], [0.2, 0.3, 0.25])] {
        let wide = transform.decode_batch_with(&jpegs, &mut rng())?;
        let halves = transform.clone().cast::<f16>().decode_batch_with(&jpegs, &mut rng())?;
        assert_eq!(halves, wide.mapv(f16::from_f32));
        let brains = transform.cast::<bf16>().decode_batch_with(&jpegs, &mut rng())?;
        assert_eq!(brains, wide.mapv(bf16::from_f32));

        let wide = MixUp::new(2).apply_with(halves.mapv(f32::from), &array![0, 1], &mut rng())?;
        let mixed = MixUp::new(2).apply_with(halves, &array![0, 1], &mut rng())?;
        assert_eq!(mixed, (wide.0.mapv(f16::from_f32), wide.1));
    }
    Ok(())
}
