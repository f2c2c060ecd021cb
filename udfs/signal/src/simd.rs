//! Chooses the width of vectors at run time.

/// Runs `work` with AVX2 where the processor has it.
///
/// Only code that is inlined into `work` gains, so mark it and what it calls `#[inline(always)]`.
/// Rust neither fuses nor reorders arithmetic, so the result is the same either way.
#[inline(always)]
pub fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        // SAFETY: the processor has AVX2, which is all that the function requires.
        return unsafe { with_avx2(work) };
    }
    work()
}
