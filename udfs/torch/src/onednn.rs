//! Matrix products through oneDNN, with the weights packed once.
//!
//! libtorch's `linear` uses MKL, which packs the weights on every call and, on AMD processors,
//! leaves AVX-512 unused: there it is half as fast. Both compute in float32.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use tch::{TchError, Tensor};

/// The number of input rows that the packed layout is chosen for. Any number works.
const TYPICAL_ROWS: i64 = 256;

unsafe extern "C" {
    fn dj_sql_pack_weight(
        result: *mut *mut c_void,
        weight: *const c_void,
        rows: i64,
    ) -> *mut c_char;
    fn dj_sql_packed_linear(
        result: *mut *mut c_void,
        input: *const c_void,
        weight: *const c_void,
        bias: *const c_void,
        gelu: bool,
    ) -> *mut c_char;
}

/// Whether this build of libtorch has oneDNN's x86 kernels.
pub fn is_available() -> bool {
    cfg!(target_arch = "x86_64") && tch::utils::has_mkldnn()
}

/// `weight` in a layout that only [`linear`] reads.
pub fn pack(weight: &Tensor) -> Result<Tensor, TchError> {
    // SAFETY: the pointer is to a live `at::Tensor`, and the function keeps `receive`'s contract.
    unsafe { receive(|result| dj_sql_pack_weight(result, weight.as_ptr().cast(), TYPICAL_ROWS)) }
}

/// `input` times the transpose of the packed weight, plus `bias`, then the exact GELU if asked.
pub fn linear(
    input: &Tensor,
    packed: &Tensor,
    bias: &Tensor,
    gelu: bool,
) -> Result<Tensor, TchError> {
    let [input, packed, bias] = [input, packed, bias].map(|tensor| tensor.as_ptr().cast());
    // SAFETY: the pointers are to live `at::Tensor`s, and the function keeps `receive`'s contract.
    unsafe { receive(|result| dj_sql_packed_linear(result, input, packed, bias, gelu)) }
}

/// # Safety
///
/// `call` either stores an `at::Tensor` made with `new`, or returns a string made with `malloc`,
/// or does neither.
unsafe fn receive(call: impl FnOnce(*mut *mut c_void) -> *mut c_char) -> Result<Tensor, TchError> {
    let mut result = ptr::null_mut();
    let error = call(&mut result);
    if !result.is_null() {
        // SAFETY: the tensor is ours, and tch frees it with `delete`.
        return Ok(unsafe { Tensor::from_ptr(result.cast()) });
    }
    if error.is_null() {
        return Err(TchError::Torch("out of memory".to_owned()));
    }
    // SAFETY: the string is ours, and is copied before it is freed.
    unsafe {
        let message = CStr::from_ptr(error).to_string_lossy().into_owned();
        libc::free(error.cast());
        Err(TchError::Torch(message))
    }
}
