//! What can go wrong, and what it means for the engine.

use tch::TchError;

pub type Result<T> = std::result::Result<T, Error>;

/// libtorch's errors are only strings. These come from its allocators, cuBLAS, cuDNN and oneDNN.
const OUT_OF_MEMORY: [&str; 7] = [
    "out of memory",
    "can't allocate memory",
    "cannot allocate memory",
    "failed to allocate memory",
    "_alloc_failed",
    "bad_alloc",
    // On a MIG slice, the allocator fails this assertion while it words its own message.
    "nvml_success ==",
];

/// After most of these, every later call in the process fails too.
const DEVICE_FAULT: [&str; 4] = ["cuda error", "cuda driver error", "cudnn error", "cublas error"];

/// A traceback follows this, and then the cause.
const SCRIPT_FAILURE: &str = "The following operation failed in the TorchScript interpreter";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The line of an error from libtorch that gives the cause. The rest is a backtrace.
    #[error("{0}")]
    Torch(String),
    /// The checkpoint cannot be read, or cannot do what is asked.
    #[error("{0}")]
    Model(String),
    /// An item does not fit the network.
    #[error("{0}")]
    Items(String),
}

impl From<TchError> for Error {
    fn from(error: TchError) -> Self {
        let message = match error {
            TchError::Torch(message) => message,
            other => other.to_string(),
        };
        let mut lines = message.trim_start().lines();
        let mut cause = lines.next().unwrap_or_default();
        if cause.starts_with(SCRIPT_FAILURE) {
            let names_exception = |line: &&str| {
                let word = line.split(' ').next().unwrap_or_default();
                word.ends_with("Error:") || word.ends_with("Exception:")
            };
            cause = lines.find(names_exception).unwrap_or(cause);
        }
        Self::Torch(cause.to_owned())
    }
}

impl Error {
    pub fn is_out_of_memory(&self) -> bool {
        self.mentions(&OUT_OF_MEMORY)
    }

    pub fn is_device_fault(&self) -> bool {
        self.mentions(&DEVICE_FAULT) && !self.is_out_of_memory()
    }

    fn mentions(&self, markers: &[&str]) -> bool {
        matches!(self, Self::Torch(message)
            if markers.iter().any(|marker| message.to_lowercase().contains(marker)))
    }
}

#[cfg(test)]
mod tests {
    use tch::{Device, Kind, Tensor};

    use super::*;

    #[test]
    fn a_real_allocation_failure_is_out_of_memory_in_one_line() {
        let error =
            Error::from(Tensor::f_empty([1 << 58], (Kind::Float, Device::Cpu)).unwrap_err());
        assert!(error.is_out_of_memory(), "{error}");
        assert_eq!(error.to_string().lines().count(), 1);
    }

    #[test]
    fn cuda_errors_are_faults_unless_memory_ran_out() {
        let kind = |message: &str| {
            let error = Error::Torch(message.to_owned());
            (error.is_out_of_memory(), error.is_device_fault())
        };
        assert_eq!(kind("CUDA out of memory. Tried to allocate 2.00 GiB"), (true, false));
        assert_eq!(kind("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling"), (true, false));
        assert_eq!(kind("CUDA error: an illegal memory access was encountered"), (false, true));
        assert_eq!(kind("Input type (CUDAHalfType) and weight type differ"), (false, false));
        assert_eq!(kind("shape '[2, 3]' is invalid for input of size 5"), (false, false));
    }
}
