//! What can go wrong, and what it means for the engine.

use tch::TchError;

pub type Result<T> = std::result::Result<T, Error>;

/// libtorch's errors are only strings. These come from its allocators, cuBLAS, cuDNN and oneDNN.
const OUT_OF_MEMORY: [&str; 6] = [
    "out of memory",
    "can't allocate memory",
    "cannot allocate memory",
    "failed to allocate memory",
    "_alloc_failed",
    "bad_alloc",
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The first line of an error from libtorch. The rest is a C++ backtrace.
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
        Self::Torch(message.trim_start().lines().next().unwrap_or_default().to_owned())
    }
}

impl Error {
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Torch(message)
            if OUT_OF_MEMORY.iter().any(|marker| message.to_lowercase().contains(marker)))
    }

    /// After most CUDA errors, every later call in the process fails too.
    pub fn is_device_fault(&self) -> bool {
        let from_cuda = |message: &str| message.contains("CUDA") || message.contains("cuDNN");
        matches!(self, Self::Torch(message) if from_cuda(message)) && !self.is_out_of_memory()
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
        assert_eq!(kind("shape '[2, 3]' is invalid for input of size 5"), (false, false));
    }
}
