//! The device, and the way of computing that suits it.

use std::ffi::CStr;

use tch::{Cuda, Device, Kind, Tensor};

use crate::error::{Error, Result};
use crate::onednn;

#[derive(Debug, Clone, Copy)]
pub struct Backend {
    pub device: Device,
    /// Whether matrix products go through oneDNN.
    pub packs_weights: bool,
    /// Whether a request is padded into one pass. A GPU wants few, large calls. A CPU pays for
    /// every padded token, and wants passes that fit in its cache.
    pub pads: bool,
}

impl Backend {
    pub fn cpu() -> Self {
        Self { device: Device::Cpu, packs_weights: onednn::is_available(), pads: false }
    }

    /// The one visible CUDA device, after a computation on it has worked.
    ///
    /// Call this before anything else in libtorch, which looks for its CUDA half only once.
    pub fn cuda() -> Result<Self> {
        load_cuda_libraries()?;
        let device = Device::Cuda(0);
        let ones = Tensor::f_ones([8, 8], (Kind::Float, device))?;
        if ones.f_matmul(&ones)?.f_double_value(&[0, 0])? != 8.0 || !Cuda::is_available() {
            return Err(Error::Torch("the device does not compute".to_owned()));
        }
        Ok(Self { device, packs_weights: false, pads: true })
    }
}

/// The program does not link these, so a CPU worker starts sooner and runs without them.
fn load_cuda_libraries() -> Result<()> {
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
         checkout."
    )))
}
