//! Asks for memory before it is read, where the processor could not guess the address.
//!
//! Shuffled data is cold. Each miss would be waited for in turn, and this lets them overlap.

pub(crate) const CACHE_LINE: usize = 64;

/// Only a hint, so any address will do.
#[inline(always)]
pub(crate) fn warm<T: ?Sized>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE, and a prefetch of any address only warms the cache.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Up to `bytes` from the start of `values`.
#[inline(always)]
pub(crate) fn warm_head<T>(values: &[T], bytes: usize) {
    let (start, len) = (values.as_ptr().cast::<u8>(), size_of_val(values).min(bytes));
    (0..len).step_by(CACHE_LINE).for_each(|offset| warm(start.wrapping_add(offset)));
    warm(start.wrapping_add(len.saturating_sub(1)));
}
