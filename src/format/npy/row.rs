//! The types that a row can be read as.

use ndarray::{Array, Dimension};

/// A row of a `.npy` file: a number, a `bool`, or an `ndarray` array of those. It is sealed.
#[diagnostic::on_unimplemented(
    message = "a row of a .npy file cannot be read as `{Self}`",
    note = "use a number such as `i64` for a file with one axis, or an array such as `Array1<f32>`"
)]
pub trait Row: Decode {}

impl<R: Decode> Row for R {}

pub trait Decode: Send + 'static {
    type Element: Element;

    /// The number of axes, unless any will do.
    #[doc(hidden)]
    const AXES: Option<usize>;

    /// `shape` has that many axes, and `bytes` holds exactly its elements.
    #[doc(hidden)]
    fn decode(shape: &[usize], bytes: &[u8], big_endian: bool) -> Self;
}

pub trait Element: Sized + Send + 'static {
    /// NumPy's name for the type, without the byte order.
    const CODE: &str;

    fn decode_all<const BIG: bool>(bytes: &[u8]) -> impl Iterator<Item = Self>;
}

impl<A: Element, D: Dimension + 'static> Decode for Array<A, D> {
    type Element = A;
    const AXES: Option<usize> = D::NDIM;

    fn decode(shape: &[usize], bytes: &[u8], big_endian: bool) -> Self {
        let mut dimension = D::zeros(shape.len());
        dimension.as_array_view_mut().iter_mut().zip(shape).for_each(|(axis, len)| *axis = *len);
        let elements = match big_endian {
            true => A::decode_all::<true>(bytes).collect(),
            false => A::decode_all::<false>(bytes).collect(),
        };
        Array::from_shape_vec(dimension, elements).expect("the layout was checked")
    }
}

impl Element for bool {
    const CODE: &str = "b1";

    fn decode_all<const BIG: bool>(bytes: &[u8]) -> impl Iterator<Item = Self> {
        bytes.iter().map(|&byte| byte != 0)
    }
}

macro_rules! scalars {
    ($($scalar:ty),*) => {$(
        impl Decode for $scalar {
            type Element = Self;
            const AXES: Option<usize> = Some(0);

            fn decode(_: &[usize], bytes: &[u8], big_endian: bool) -> Self {
                let value = match big_endian {
                    true => Self::decode_all::<true>(bytes).next(),
                    false => Self::decode_all::<false>(bytes).next(),
                };
                value.expect("the layout was checked")
            }
        }
    )*};
}

macro_rules! numbers {
    ($($number:ident $code:literal),*) => {
        scalars!(bool, $($number),*);

        $(impl Element for $number {
            const CODE: &str = $code;

            fn decode_all<const BIG: bool>(bytes: &[u8]) -> impl Iterator<Item = Self> {
                let one = |&bytes| if BIG { Self::from_be_bytes(bytes) } else { Self::from_le_bytes(bytes) };
                bytes.as_chunks().0.iter().map(one)
            }
        })*

        /// The Rust type that reads elements with this code.
        pub(super) fn rust_type(code: &str) -> Option<&'static str> {
            match code {
                "b1" => Some("bool"),
                $($code => Some(stringify!($number)),)*
                _ => None,
            }
        }
    };
}

numbers!(
    u8 "u1", u16 "u2", u32 "u4", u64 "u8", i8 "i1", i16 "i2", i32 "i4", i64 "i8", f32 "f4", f64 "f8"
);
