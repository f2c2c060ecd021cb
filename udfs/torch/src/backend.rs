//! The device, and the way of computing that suits it.
//!
//! Each thread has a stream of its own, so one request's copies overlap another's arithmetic.
//! Threads share only weights. That is safe because a thread waits for its stream before it
//! publishes a network, and before it lets go of one.

use std::cell::Cell;

use dj_sql_wire::Dtype;
use tch::kind::Element;
use tch::{Cuda, Device, Kind, Tensor};

use crate::error::{Error, Result};
use crate::native::{device, onednn};

#[derive(Debug, Clone, Copy)]
pub struct Backend {
    pub device: Device,
    /// The type of weights and states.
    pub kind: Kind,
    /// Whether matrix products go through oneDNN.
    pub packs_weights: bool,
    /// Whether a request is padded into one pass. A GPU wants few, large calls. A CPU pays for
    /// every padded token, and wants passes that fit in its cache.
    pub pads: bool,
}

impl Backend {
    pub fn cpu() -> Self {
        let packs_weights = onednn::is_available();
        Self { device: Device::Cpu, kind: Kind::Float, packs_weights, pads: false }
    }

    /// The one visible CUDA device, after a computation on it has worked.
    ///
    /// Call this before anything else in libtorch, which looks for its CUDA half only once.
    pub fn cuda() -> Result<Self> {
        device::load_cuda_libraries()?;
        device::sleep_while_waiting();
        device::choose_kernels()?;
        let backend =
            Self { device: Device::Cuda(0), kind: Kind::Float, packs_weights: false, pads: true };
        backend.multiply()?;
        if !Cuda::is_available() {
            return Err(Error::Torch("there is no device".to_owned()));
        }
        Ok(backend)
    }

    pub fn with_dtype(self, dtype: Dtype) -> Self {
        let kind = match dtype {
            Dtype::Float32 => Kind::Float,
            Dtype::Float16 => Kind::Half,
            Dtype::BFloat16 => Kind::BFloat16,
        };
        // oneDNN has half-precision kernels for only some processors.
        Self { kind, packs_weights: self.packs_weights && kind == Kind::Float, ..self }
    }

    /// Sets what libtorch keeps for each thread.
    pub fn prepare_thread(self) -> Result<()> {
        thread_local!(static HAS_STREAM: Cell<bool> = const { Cell::new(false) });
        if tch::get_num_threads() != 1 {
            tch::set_num_threads(1);
        }
        if !HAS_STREAM.get() {
            device::take_stream(self.device)?;
            HAS_STREAM.set(true);
            // cuBLAS keeps a workspace for each stream. Taken later, it could be cut from a large
            // cached block, which could then never be freed.
            self.multiply()?;
        }
        Ok(())
    }

    fn multiply(self) -> Result<()> {
        let ones = Tensor::f_ones([8, 8], (Kind::Float, self.device))?;
        let product = ones.f_matmul(&ones)?.f_linear(&ones, Some(ones.f_select(0, 0)?))?;
        if self.download(&product)? != [65.0; 64] {
            return Err(Error::Torch("the device does not compute".to_owned()));
        }
        Ok(())
    }

    /// Starts to copy an input to the device, and does not wait for it.
    pub fn upload(self, tensor: Tensor) -> Result<Tensor> {
        let staged = if self.device.is_cuda() { device::pin(&tensor)? } else { tensor };
        Ok(staged.f_to_device_(self.device, staged.f_kind()?, true, false)?)
    }

    pub fn upload_slice<T: Element>(self, values: &[T]) -> Result<Tensor> {
        self.upload(Tensor::f_from_slice(values)?)
    }

    /// The numbers in `tensor`, once they have been computed.
    pub fn download(self, tensor: &Tensor) -> Result<Vec<f32>> {
        let tensor = tensor.f_to_kind(Kind::Float)?.f_contiguous()?;
        // The copy would wait too, but inside the driver, where it can hold up other threads.
        self.wait()?;
        let mut values = vec![0.0; tensor.numel()];
        tensor.f_copy_data::<f32>(&mut values, tensor.numel())?;
        Ok(values)
    }

    /// Returns when the device has done all that this thread asked of it.
    pub fn wait(self) -> Result<()> {
        device::wait_for_stream(self.device)
    }

    /// Gives back what the allocators hold but nothing uses.
    pub fn return_memory(self) -> Result<()> {
        trim_heap();
        if self.device.is_cuda() { device::empty_cuda_caches() } else { Ok(()) }
    }
}

pub fn trim_heap() {
    // SAFETY: this only hands free pages to the kernel.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0)
    };
}
