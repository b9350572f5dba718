//! Numbers and booleans as people and spreadsheets write them.

/// A type that a cell can be read as: `f32`, `f64`, an integer of up to 64 bits, or `bool`.
///
/// Spaces around the value are ignored. Floats are rounded correctly, and may be `nan` or `inf`.
/// An integer may be written `3.0` or `3e2`, if that is exact. `True` and `False` are the numbers 1
/// and 0. A `bool` is `true`, `false`, `yes`,
/// `no`, `t`, `f`, `y`, `n`, `1` or `0`, in any letter case. The trait is sealed.
pub trait Value: sealed::Parse {}

mod sealed {
    pub trait Parse: Copy + Default + std::fmt::Debug + Send + Sync + 'static {
        const NAME: &'static str;

        /// Reads a value in its plainest spelling from the front of `bytes`, and gives its length.
        fn prefix(bytes: &[u8], mark: u8) -> Option<(Self, usize)>;

        /// Reads all of `text`, whose decimal mark is a point. The error ends a sentence.
        fn whole(text: &str) -> Result<Self, &'static str>;
    }
}

/// As `Parse::whole`, and a boolean is also the number 1 or 0.
pub(super) fn parse_whole<T: Value>(text: &str) -> Result<T, &'static str> {
    T::whole(match text {
        _ if text.eq_ignore_ascii_case("true") => "1",
        _ if text.eq_ignore_ascii_case("false") => "0",
        _ => text,
    })
}

/// A value that a program has written, with a point for its decimal mark.
pub(super) fn parse_plain<T: Value>(text: &str) -> Option<T> {
    parse_whole(text).ok()
}

/// Whether the cell is a number with either decimal mark. `nan` and `inf` could be names.
pub(super) fn is_numeric(cell: &str) -> bool {
    let cell = cell.trim();
    let is_float = |text: &str| text.parse::<f64>().is_ok();
    cell.bytes().any(|byte| byte.is_ascii_digit())
        && (is_float(cell) || (cell.contains(',') && is_float(&cell.replacen(',', ".", 1))))
}

/// Adds the digits from `at` on to `value`, and returns where they end.
#[inline(always)]
fn digits(bytes: &[u8], mut at: usize, value: &mut u64) -> usize {
    while let Some(digit) = bytes.get(at).map(|byte| byte.wrapping_sub(b'0')).filter(|&d| d < 10) {
        *value = value.wrapping_mul(10).wrapping_add(digit.into());
        at += 1;
    }
    at
}

macro_rules! floats {
    ($($float:ident: $bits:ident, $exact_powers:expr;)*) => {$(
        impl Value for $float {}

        impl sealed::Parse for $float {
            const NAME: &'static str = stringify!($float);

            #[inline(always)]
            fn prefix(bytes: &[u8], mark: u8) -> Option<(Self, usize)> {
                const POWERS: [$float; $exact_powers] = {
                    let (mut powers, mut i) = ([1.0; $exact_powers], 1);
                    while i < powers.len() {
                        powers[i] = powers[i - 1] * 10.0;
                        i += 1;
                    }
                    powers
                };
                // Signs are random in most data, so nothing branches on this one.
                let sign = usize::from(*bytes.first()? == b'-');
                let mut mantissa = 0;
                let point = digits(bytes, sign, &mut mantissa);
                let (mut end, mut decimals) = (point, 0);
                if bytes.get(point) == Some(&mark) {
                    end = digits(bytes, point + 1, &mut mantissa);
                    decimals = end - point - 1;
                }
                let is_exact = (1..=19).contains(&(point - sign + decimals))
                    && mantissa < 1 << $float::MANTISSA_DIGITS
                    && decimals < POWERS.len();
                if is_exact && !matches!(bytes.get(end), Some(b'e' | b'E')) {
                    // Both operands are exact, so the one division rounds correctly.
                    let magnitude = mantissa as i64 as $float / POWERS[decimals];
                    let sign = (sign as $bits) << ($bits::BITS - 1);
                    return Some(($float::from_bits(magnitude.to_bits() | sign), end));
                }
                if mark != b'.' {
                    return None;
                }
                fast_float2::parse_partial(bytes).ok().filter(|(value, _): &(Self, _)| value.is_finite())
            }

            fn whole(text: &str) -> Result<Self, &'static str> {
                let value: Self = fast_float2::parse(text).map_err(|_| "")?;
                if value.is_infinite() && text.bytes().any(|byte| byte.is_ascii_digit()) {
                    return Err(OUT_OF_RANGE);
                }
                Ok(value)
            }
        }
    )*};
}

floats! {
    f32: u32, 11;
    f64: u64, 23;
}

const OUT_OF_RANGE: &str = "it is out of that type's range";

/// An integer, also when it is written with a fraction of zeros or an exponent.
fn integer(text: &str) -> Result<i128, &'static str> {
    if let Ok(value) = text.parse() {
        return Ok(value);
    }
    if !is_numeric(text) || text.contains(',') {
        return Err("");
    }
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let exponent = exponent.parse::<i32>().map_err(|_| OUT_OF_RANGE)?;
    let significant = fraction.trim_end_matches('0');
    let mut value = 0i128;
    for digit in whole.bytes().chain(significant.bytes()).filter(u8::is_ascii_digit) {
        let next = value.checked_mul(10).and_then(|tens| tens.checked_add((digit - b'0').into()));
        value = next.ok_or("it has too many digits")?;
    }
    let shift = i64::from(exponent) - significant.len() as i64;
    let scale = u32::try_from(shift.unsigned_abs()).ok().and_then(|n| 10i128.checked_pow(n));
    let value = match scale {
        _ if value == 0 => 0,
        _ if shift >= 0 => scale.and_then(|scale| value.checked_mul(scale)).ok_or(OUT_OF_RANGE)?,
        Some(scale) if value % scale == 0 => value / scale,
        _ => return Err("it is not a whole number; read the column as a float"),
    };
    // A spreadsheet saves numbers of twelve digits or more as 1.23457E+11.
    if i64::from(exponent) > fraction.len() as i64
        && !significant.is_empty()
        && value >= 10i128.pow(11)
    {
        return Err(
            "its last digits were lost to the exponent, as when a spreadsheet saves a long \
                    number; export the column as text, or read it as a float",
        );
    }
    Ok(if text.starts_with('-') { -value } else { value })
}

macro_rules! integers {
    ($($int:ident)*) => {$(
        impl Value for $int {}

        impl sealed::Parse for $int {
            const NAME: &'static str = stringify!($int);

            #[inline(always)]
            fn prefix(bytes: &[u8], _: u8) -> Option<(Self, usize)> {
                let sign = usize::from(*bytes.first()? == b'-');
                let mut magnitude = 0;
                let end = digits(bytes, sign, &mut magnitude);
                if !(1..=18).contains(&(end - sign)) {
                    return None;
                }
                let value = magnitude as i64 * (1 - 2 * sign as i64);
                Some((value.try_into().ok()?, end))
            }

            fn whole(text: &str) -> Result<Self, &'static str> {
                integer(text)?.try_into().map_err(|_| OUT_OF_RANGE)
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

impl Value for bool {}

impl sealed::Parse for bool {
    const NAME: &'static str = "bool";

    #[inline]
    fn prefix(bytes: &[u8], _: u8) -> Option<(Self, usize)> {
        bytes.first().filter(|byte| matches!(byte, b'0' | b'1')).map(|&byte| (byte == b'1', 1))
    }

    fn whole(text: &str) -> Result<Self, &'static str> {
        let is = |words: [&str; 6]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        match (is(["true", "yes", "t", "y", "1", "1.0"]), is(["false", "no", "f", "n", "0", "0.0"]))
        {
            (false, false) => {
                Err("write true or false, yes or no, 1 or 0, or list it in `Reader::missing`")
            }
            (value, _) => Ok(value),
        }
    }
}
