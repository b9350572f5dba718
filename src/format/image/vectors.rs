//! Compiles a loop for wider vectors than every processor of the target has.

/// Runs `work` with AVX2 if there is any. That reaches only what is inlined into it, and changes no
/// result, since it brings no fused multiplication.
#[inline(always)]
pub(super) fn with_wide_vectors<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn wide<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor has AVX2.
        return unsafe { wide(work) };
    }
    work()
}
