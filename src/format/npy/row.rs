//! The types that a row can be read as.

#[cfg(feature = "half-2")]
use half::bf16;
use half::f16;
use ndarray::{Array, Dimension, ShapeBuilder};

/// A row of a `.npy` file: a number, a `bool`, or an `ndarray` array of those. It is sealed.
#[diagnostic::on_unimplemented(
    message = "a row of a .npy file cannot be read as `{Self}`",
    note = "use a number such as `i64` for a file with one axis, or an array such as `Array1<f32>`"
)]
pub trait Row: Decode {}

impl<R: Decode> Row for R {}

/// How the elements of a row are stored.
#[derive(Clone, Copy, Debug, Default)]
pub struct Encoding {
    pub(super) big_endian: bool,
    /// Whether they are float16, which is widened.
    pub(super) half: bool,
    /// Whether the first axis changes fastest.
    pub(super) fortran: bool,
}

pub trait Decode: Send + 'static {
    type Element: Element;

    /// The number of axes, unless any will do.
    #[doc(hidden)]
    const AXES: Option<usize>;

    /// `shape` has that many axes, and `bytes` holds exactly its elements.
    #[doc(hidden)]
    fn decode(shape: &[usize], bytes: &[u8], encoding: Encoding) -> Self;
}

pub trait Element: Copy + Send + 'static {
    /// NumPy's name for the type, without the byte order.
    const CODE: &str;
    /// For a float: the value of a float16 with these bits.
    const FROM_HALF: Option<fn(u16) -> Self> = None;

    fn decode_all<const BIG: bool>(bytes: &[u8]) -> impl Iterator<Item = Self>;
}

impl<A: Element, D: Dimension + 'static> Decode for Array<A, D> {
    type Element = A;
    const AXES: Option<usize> = D::NDIM;

    fn decode(shape: &[usize], bytes: &[u8], encoding: Encoding) -> Self {
        let mut dimension = D::zeros(shape.len());
        dimension.as_array_view_mut().iter_mut().zip(shape).for_each(|(axis, len)| *axis = *len);
        let elements = match (A::FROM_HALF.filter(|_| encoding.half), encoding.big_endian) {
            (None, true) => A::decode_all::<true>(bytes).collect(),
            (None, false) => A::decode_all::<false>(bytes).collect(),
            (Some(widen), true) => u16::decode_all::<true>(bytes).map(widen).collect(),
            (Some(widen), false) => u16::decode_all::<false>(bytes).map(widen).collect(),
        };
        let array = Array::from_shape_vec(dimension.set_f(encoding.fortran), elements);
        match array.expect("the layout was checked") {
            array if array.is_standard_layout() => array,
            array => array.as_standard_layout().into_owned(),
        }
    }
}

impl Element for bool {
    const CODE: &str = "b1";

    fn decode_all<const BIG: bool>(bytes: &[u8]) -> impl Iterator<Item = Self> {
        bytes.iter().map(|&byte| byte != 0)
    }
}

macro_rules! scalars {
    ($($(#[$condition:meta])? $scalar:ident),*) => {$(
        $(#[$condition])?
        impl Decode for $scalar {
            type Element = Self;
            const AXES: Option<usize> = Some(0);

            fn decode(_: &[usize], bytes: &[u8], encoding: Encoding) -> Self {
                if let Some(widen) = Self::FROM_HALF.filter(|_| encoding.half) {
                    return widen(u16::decode(&[], bytes, encoding));
                }
                let value = match encoding.big_endian {
                    true => Self::decode_all::<true>(bytes).next(),
                    false => Self::decode_all::<false>(bytes).next(),
                };
                value.expect("the layout was checked")
            }
        }
    )*};
}

macro_rules! numbers {
    ($($(#[$condition:meta])? $number:ident $code:literal $($widen:ident)?),*) => {
        scalars!(bool, $($(#[$condition])? $number),*);

        $($(#[$condition])? impl Element for $number {
            const CODE: &str = $code;
            $(const FROM_HALF: Option<fn(u16) -> Self> = Some(|bits| f16::from_bits(bits).$widen());)?

            fn decode_all<const BIG: bool>(bytes: &[u8]) -> impl Iterator<Item = Self> {
                let one = |&bytes| if BIG { Self::from_be_bytes(bytes) } else { Self::from_le_bytes(bytes) };
                bytes.as_chunks().0.iter().map(one)
            }
        })*

        /// The Rust type that reads elements with this code.
        pub(super) fn rust_type(code: &str) -> Option<&'static str> {
            #[allow(unreachable_patterns, reason = "`f16` may have an arm too")]
            match code {
                "b1" => Some("bool"),
                // Every build can read it so.
                "f2" => Some("f32"),
                $($(#[$condition])? $code => Some(stringify!($number)),)*
                _ => None,
            }
        }
    };
}

numbers!(
    u8 "u1", u16 "u2", u32 "u4", u64 "u8", i8 "i1", i16 "i2", i32 "i4", i64 "i8",
    f32 "f4" to_f32, f64 "f8" to_f64,
    #[cfg(feature = "half-2")] f16 "f2",
    // NumPy has no bfloat16, and saves that of ml_dtypes and JAX as two bytes of no type.
    #[cfg(feature = "half-2")] bf16 "V2"
);
