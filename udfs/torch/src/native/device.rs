//! Starting CUDA, and its streams and allocators. On the CPU a stream does nothing.

use std::ffi::{CStr, c_int, c_uint, c_void};
use std::mem;

use tch::{Device, Tensor};

use super::{Status, receive};
use crate::error::{Error, Result};

/// `cudaDeviceScheduleBlockingSync`.
const BLOCKING_SYNC: c_uint = 4;

unsafe extern "C" {
    safe fn dj_sql_choose_kernels() -> Status;
    safe fn dj_sql_take_stream(cuda: bool) -> Status;
    safe fn dj_sql_wait_for_stream(cuda: bool) -> Status;
    safe fn dj_sql_empty_caches() -> Status;
    fn dj_sql_pin(result: *mut *mut c_void, tensor: *const c_void) -> Status;
}

/// The program does not link these, so a CPU worker starts sooner and runs without them.
pub fn load_cuda_libraries() -> Result<()> {
    // SAFETY: the name is a C string. The library only registers its kernels, and stays loaded.
    let library =
        unsafe { libc::dlopen(c"libtorch_cuda.so".as_ptr(), libc::RTLD_NOW | libc::RTLD_GLOBAL) };
    if !library.is_null() {
        return Ok(());
    }
    // SAFETY: `dlopen` has just failed on this thread, so `dlerror` gives a C string.
    let reason = unsafe { CStr::from_ptr(libc::dlerror()) }.to_string_lossy();
    Err(Error::Torch(format!(
        "{reason}\nTo add the CUDA libraries, run `scripts/install-models --cuda` in the dj-sql \
         checkout or release archive."
    )))
}

/// Makes a thread that waits for the GPU sleep. By default it spins, on a core that decoders need.
///
/// If this fails, so will the first computation, with a better message.
pub fn sleep_while_waiting() {
    // SAFETY: the names are C strings, and the types are those in `cuda_runtime_api.h`.
    unsafe {
        let set_flags: Option<extern "C" fn(c_uint) -> c_int> =
            mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"cudaSetDeviceFlags".as_ptr()));
        let clear_error: Option<extern "C" fn() -> c_int> =
            mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, c"cudaGetLastError".as_ptr()));
        if let Some((set_flags, clear_error)) = set_flags.zip(clear_error) {
            set_flags(BLOCKING_SYNC);
            clear_error();
        }
    }
}

/// Turns off TF32, which rounds float32 to 10 bits, and cuDNN's attention, which builds a plan for
/// each new shape, as nearly every batch of texts has.
pub fn choose_kernels() -> Result<()> {
    dj_sql_choose_kernels().check()
}

/// From now on this thread queues its work on a stream from libtorch's pool.
pub fn take_stream(device: Device) -> Result<()> {
    dj_sql_take_stream(device.is_cuda()).check()
}

/// Returns when all that this thread has queued is done.
pub fn wait_for_stream(device: Device) -> Result<()> {
    dj_sql_wait_for_stream(device.is_cuda()).check()
}

/// A copy in memory that CUDA reads by itself. libtorch keeps that until it has been read.
pub fn pin(tensor: &Tensor) -> Result<Tensor> {
    // SAFETY: the pointer is to a live `at::Tensor`, and the function keeps `receive`'s contract.
    unsafe { receive(|result| dj_sql_pin(result, tensor.as_ptr().cast())) }
}

/// Frees the GPU's memory, and the pinned memory, that libtorch keeps for reuse.
pub fn empty_cuda_caches() -> Result<()> {
    dj_sql_empty_caches().check()
}
