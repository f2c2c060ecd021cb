//! Matrix products through oneDNN, with the weights packed once.
//!
//! libtorch's `linear` uses MKL, which packs the weights on every call and, on AMD processors,
//! leaves AVX-512 unused: there it is half as fast. Both compute in float32.

use std::ffi::c_void;
use std::ptr;

use tch::Tensor;

use super::{Status, receive};
use crate::error::Result;

/// The number of input rows that the packed layout is chosen for. Any number works.
const TYPICAL_ROWS: i64 = 256;

unsafe extern "C" {
    fn dj_sql_pack_weight(result: *mut *mut c_void, weight: *const c_void, rows: i64) -> Status;
    fn dj_sql_packed_linear(
        result: *mut *mut c_void,
        input: *const c_void,
        weight: *const c_void,
        bias: *const c_void,
        gelu: bool,
    ) -> Status;
}

/// Whether this build of libtorch has oneDNN's x86 kernels.
pub fn is_available() -> bool {
    cfg!(target_arch = "x86_64") && tch::utils::has_mkldnn()
}

/// `weight` in a layout that only [`linear`] reads.
pub fn pack(weight: &Tensor) -> Result<Tensor> {
    // SAFETY: the pointer is to a live `at::Tensor`, and the function keeps `receive`'s contract.
    unsafe { receive(|result| dj_sql_pack_weight(result, weight.as_ptr().cast(), TYPICAL_ROWS)) }
}

/// `input` times the transpose of the packed weight, plus `bias`, then the exact GELU if asked.
pub fn linear(
    input: &Tensor,
    packed: &Tensor,
    bias: Option<&Tensor>,
    gelu: bool,
) -> Result<Tensor> {
    let [input, packed] = [input, packed].map(|tensor| tensor.as_ptr().cast());
    let bias = bias.map_or(ptr::null(), |bias| bias.as_ptr().cast());
    // SAFETY: the pointers are to live `at::Tensor`s, except for a null bias, which it expects.
    // The function keeps `receive`'s contract.
    unsafe { receive(|result| dj_sql_packed_linear(result, input, packed, bias, gelu)) }
}
