//! The protocol between the dj-sql engine and its model worker.

/// A network for the worker to load.
#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct ModelSpec {
    /// The folder that holds `config.json` and the weights.
    pub folder: std::path::PathBuf,
}

/// Why a batch did not run.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
pub enum RunError {
    /// The device ran out of memory. A smaller batch may fit.
    #[error("{0}")]
    OutOfMemory(String),
    /// Something in this batch is at fault. Other batches may run.
    #[error("{0}")]
    Batch(String),
    /// The worker process has ended.
    #[error("{0}")]
    Crashed(String),
    /// No batch can run: the model does not load, or the device cannot be used.
    #[error("{0}")]
    Fatal(String),
}
