//! What the two sides say to each other.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Raise this with any change to the frames, the messages or the meaning of a [`Task`].
pub(crate) const VERSION: u32 = 1;

/// Starts the line that gives the version. Every version must keep it.
pub(crate) const GREETING: &str = "dj-sql worker protocol ";

/// A network for the worker to load, and what to compute with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelSpec {
    /// The folder that holds `config.json` and the weights. It identifies the loaded network.
    pub folder: PathBuf,
    /// What the items are, and what comes back for each.
    pub task: Task,
}

/// What a network computes. Each task gives one `FixedSizeList<Float32>` for each item.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Task {
    /// From token ids, as `LargeList<UInt32>` without padding, to a vector.
    EmbedText {
        /// The vector is the results of these, joined in order.
        pooling: Vec<Pooling>,
        /// Whether it is then scaled to length 1.
        normalize: bool,
    },
    /// From rows of 8-bit RGB pixels, as `LargeBinary` in the size that the network takes, to the
    /// probability of each class.
    ClassifyImage(PixelScale),
}

/// How the states of a text's tokens become one vector.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pooling {
    /// The first token's.
    First,
    /// The largest of each component.
    Max,
    /// The mean.
    Mean,
    /// The sum over the square root of the number of tokens.
    MeanSqrtLength,
    /// The mean, with weights 1, 2, 3 and so on.
    WeightedMean,
    /// The last token's.
    Last,
}

/// Turns an 8-bit sample into a network's input: `(sample * factor - mean) / std`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct PixelScale {
    /// Usually 1/255.
    pub factor: f64,
    /// For red, green and blue.
    pub mean: [f32; 3],
    /// For red, green and blue.
    pub std: [f32; 3],
}

/// Why a batch did not run.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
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

/// The header of the worker's first frame.
pub(crate) type Readiness = Result<(), RunError>;

/// The header of a frame that carries items.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub id: u64,
    pub model: ModelSpec,
}

/// The header of a frame that carries outputs, unless it has an error.
#[derive(Serialize, Deserialize)]
pub(crate) struct Reply {
    pub id: u64,
    pub error: Option<RunError>,
}
