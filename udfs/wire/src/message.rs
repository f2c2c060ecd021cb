//! What the two sides say to each other.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Raise this with any change to the frames, the messages or the meaning of a [`Task`].
pub(crate) const VERSION: u32 = 3;

/// Starts the line that gives the version. Every version must keep it.
pub(crate) const GREETING: &str = "dj-sql worker protocol ";

/// A network for the worker to load, and what to compute with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelSpec {
    /// The network. All tasks on equal weights share one copy.
    pub weights: Weights,
    /// What the items are, and what comes back for each.
    pub task: Task,
}

/// Names a network in a worker.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Weights {
    /// A folder with `config.json` and a checkpoint, or a TorchScript file.
    pub path: PathBuf,
    /// Changes when the files do, so that a retrained model is loaded afresh.
    pub stamp: u64,
    /// What it computes in.
    pub dtype: Dtype,
}

/// The precision of a network's arithmetic. The numbers that it gives are always `Float32`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dtype {
    /// Single precision.
    #[default]
    Float32,
    /// IEEE half precision.
    Float16,
    /// Half precision with the range of single.
    BFloat16,
}

impl Dtype {
    /// The size of one number.
    pub fn bytes(self) -> u64 {
        if self == Self::Float32 { 4 } else { 2 }
    }
}

/// What a network computes. Each task but `Transcribe` gives one `FixedSizeList<Float32>` for each
/// item.
///
/// A text is its token ids, as `LargeList<UInt32>` without padding. An image is its rows of 8-bit
/// RGB pixels, as `LargeBinary`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Task {
    /// From a text to a vector. CLIP gives its projected features, and ignores `pooling`.
    EmbedText {
        /// The vector is the results of these, joined in order.
        pooling: Vec<Pooling>,
        /// What is then done to its length.
        length: Length,
    },
    /// From a text to the logit of each class. A TorchScript module is called with `input_ids` and
    /// `attention_mask`, and gives a row of numbers for each text.
    ClassifyText,
    /// From a struct of `ids`, a text, and `scored`, a `UInt32`, to one number: the mean negative
    /// log likelihood of the last `scored` tokens. That is at least 1, and less than the length.
    TextLoss,
    /// From an image to a vector: CLIP's projected features, or the state of ViT's class token.
    EmbedImage {
        /// How the image is read.
        pixels: Pixels,
        /// What is then done to the vector's length.
        length: Length,
    },
    /// From an image to the logit of each class, or to an aesthetics predictor's one output. A
    /// TorchScript module is called with `[image, channel, row, column]`, and gives a row of numbers
    /// for each image.
    ClassifyImage(Pixels),
    /// From at most [`WINDOW_SAMPLES`] of mono sound at [`SAMPLE_RATE`], as `LargeList<Float32>`,
    /// to a text: the likeliest token at each step, without the prompt and the end.
    Transcribe(Decoding),
}

/// The samples in a second of the sound that Whisper hears.
pub const SAMPLE_RATE: u32 = 16_000;

/// The most samples that Whisper hears at once.
pub const WINDOW_SAMPLES: usize = 30 * SAMPLE_RATE as usize;

/// How Whisper is prompted, and what it may write. The prompt is `start`, a language and `task`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decoding {
    /// The first token.
    pub start: u32,
    /// The likeliest of these comes second. An English-only model has none.
    pub languages: Vec<u32>,
    /// The rest of the prompt, which is at least one token.
    pub task: Vec<u32>,
    /// The token that ends a text.
    pub end: u32,
    /// Tokens that are never written.
    pub suppressed: Vec<u32>,
    /// Further tokens that a text does not start with.
    pub suppressed_first: Vec<u32>,
    /// The most tokens in a text. It also ends at the network's last position.
    pub max_tokens: u32,
    /// A token, and a probability. If it is likelier than that to follow `start`, the text is empty.
    pub no_speech: Option<(u32, f32)>,
}

/// The length of a vector.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Length {
    /// As the network gives it.
    Raw,
    /// 1.
    Unit,
    /// CLIP's `exp(logit_scale)`, so that its product with a unit vector is a logit.
    Logit,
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

/// Square images, whose 8-bit samples become a network's input as `(sample * factor - mean) / std`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Pixels {
    /// The width and the height.
    pub side: u32,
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
    /// The device ran out of memory, for the weights or for the batch.
    #[error("{0}")]
    OutOfMemory(String),
    /// Something in this batch is at fault. Other batches may run.
    #[error("{0}")]
    Batch(String),
    /// The worker process has ended, hung or failed to start. Another may work.
    #[error("{0}")]
    Crashed(String),
    /// No batch can run on any device, as when the checkpoint is broken.
    #[error("{0}")]
    Fatal(String),
}

/// The header of the worker's first frame.
pub(crate) type Readiness = Result<(), RunError>;

/// The header of a frame from the engine.
#[derive(Serialize, Deserialize)]
pub(crate) struct Request {
    pub id: u64,
    pub order: Order,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Order {
    /// The frame carries the items.
    Infer(ModelSpec),
    Release(Vec<Weights>),
}

/// The header of the worker's later frames.
#[derive(Serialize, Deserialize)]
pub(crate) enum Report {
    /// The frame carries the outputs, if there are any.
    Reply { id: u64, error: Option<RunError> },
    /// Some request has made progress.
    Pulse,
}
