//! The float types that images can have.

/// `f32`, and with the feature `half-2` also `f16` and `bf16`. This trait is sealed.
///
/// Arithmetic is in `f32`, and only its result is rounded.
///
/// ```
/// use tensorfeed::{image::{Channels, Float, Transform}, ndarray::array};
///
/// fn for_model<F: Float>() -> Transform<F> {
///     Transform::new(Channels::Gray).normalize([0.5], [0.5]).cast()
/// }
/// assert_eq!(for_model::<f32>().apply(&array![[[0]]])?, array![[[-1.0]]]);
/// # Ok::<(), tensorfeed::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is no float type for images",
    note = "end the transform with `to_f32` or `normalize`; `f16` and `bf16` need the feature `half-2`"
)]
pub trait Float: sealed::Convert {}

#[allow(unreachable_pub, reason = "a public trait's bound must be public")]
mod sealed {
    /// Each call takes two slices of one length.
    pub trait Convert: Copy + Default {
        fn widen(samples: &[Self], out: &mut [f32]);
        fn narrow(samples: &[f32], out: &mut [Self]);
    }
}

impl Float for f32 {}

impl sealed::Convert for f32 {
    fn widen(samples: &[Self], out: &mut [f32]) {
        out.copy_from_slice(samples);
    }

    fn narrow(samples: &[f32], out: &mut [Self]) {
        out.copy_from_slice(samples);
    }
}

#[cfg(feature = "half-2")]
macro_rules! halves {
    ($($half:ty),*) => {$(
        impl Float for $half {}

        impl sealed::Convert for $half {
            fn widen(samples: &[Self], out: &mut [f32]) {
                half::slice::HalfFloatSliceExt::convert_to_f32_slice(samples, out);
            }

            fn narrow(samples: &[f32], out: &mut [Self]) {
                half::slice::HalfFloatSliceExt::convert_from_f32_slice(out, samples);
            }
        }
    )*};
}
#[cfg(feature = "half-2")]
halves!(half::f16, half::bf16);
