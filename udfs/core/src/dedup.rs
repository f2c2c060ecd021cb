//! Operators that find repeats. Each signs texts, and says how the signatures are compared.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringViewArray};
use arrow_schema::DataType;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Arguments, Asset, DeviceKernel, Operand, OperatorError, Values};

/// How signatures make rows duplicates of each other. That is transitive.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Method {
    /// They are equal. A signature is `FixedSizeBinary(16)`.
    Exact,
    /// They are equal in one band. A signature is a `FixedSizeList<UInt32>`.
    MinHash {
        /// The numbers in a signature.
        permutations: usize,
        /// The bands, which lie side by side from its start. The last may be cut short by its end,
        /// but none is empty.
        bands: usize,
        /// The numbers in a band.
        rows: usize,
        /// If set, at least this share of all their numbers must be equal too.
        min_similarity: Option<f64>,
    },
    /// They differ in at most `distance` bits. A signature is a `UInt64`.
    SimHash {
        /// Under 64.
        distance: u32,
    },
    /// No row goes, but lines do. A signature is `LargeBinary`, with 16 bytes for each line between
    /// `\n`s: its hash, or zeros if the line always stays.
    Lines {
        /// A line that is in more rows than this is removed from all of them.
        threshold: u64,
    },
}

impl Method {
    /// The type of its signatures.
    pub fn signature_type(self) -> DataType {
        match self {
            Self::Exact => DataType::FixedSizeBinary(16),
            Self::MinHash { permutations, .. } => {
                DataType::new_fixed_size_list(DataType::UInt32, permutations as i32, true)
            }
            Self::SimHash { .. } => DataType::UInt64,
            Self::Lines { .. } => DataType::LargeBinary,
        }
    }
}

/// The arguments that every deduplicator of rows takes, which say what is done with its clusters.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Selection {
    /// Drop nothing, and add the columns `cluster_id`, `cluster_size` and `is_duplicate`.
    pub flag: bool,
    /// Of a cluster, keep the row with the largest value in this column, and not the first.
    pub keep_max: Option<String>,
    /// Likewise, the smallest.
    pub keep_min: Option<String>,
    /// Write the signatures of all rows to this file.
    pub save_signatures: Option<String>,
    /// Also drop what repeats a row whose signature is in this file, or in one of these.
    against: Option<Paths>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a path or a list of paths")]
enum Paths {
    One(String),
    Several(Vec<String>),
}

impl Selection {
    /// The files of saved signatures.
    pub fn against(&self) -> &[String] {
        match &self.against {
            Some(Paths::One(path)) => std::slice::from_ref(path),
            Some(Paths::Several(paths)) => paths,
            None => &[],
        }
    }
}

/// The signatures of a batch of texts.
pub struct Signed {
    /// One for each text. It is null if the text is, or is rejected.
    pub signatures: ArrayRef,
    /// The rows that could not be signed, in order.
    pub rejected: Vec<(usize, OperatorError)>,
}

/// Signs texts. It is also the type of a [`Deduplicator`] whose own type is not known.
pub trait Signer: Send + Sync {
    /// How its signatures are compared.
    fn method(&self) -> Method;

    /// All that decides a signature, the algorithm's name included, with defaults filled in.
    /// Signatures can be compared if these are equal. They are stored with saved signatures, so
    /// neither their names nor their meaning may change.
    fn parameters(&self) -> Values;

    /// The files that it needs.
    fn assets(&self) -> Vec<&dyn Asset> {
        Vec::new()
    }

    /// Works on the calling thread.
    fn sign(&self, texts: &StringViewArray) -> Signed;

    /// What the user should know about the texts that it has signed since it was last asked.
    fn take_notice(&self) -> Option<String> {
        None
    }

    /// The same on the device executor, for `accelerator: cuda`.
    fn on_device(self: Arc<Self>) -> Option<Arc<dyn DeviceKernel>> {
        None
    }
}

/// An operator that removes repeated rows or lines.
pub trait Deduplicator: Arguments {
    /// The name in recipes, and of the table function in SQL.
    const NAME: &str;
    /// A shorter name for the table function.
    const ALIAS: Option<&str> = None;
    /// The name of a scalar function that gives a text's signature.
    const SIGNATURE: Option<&str> = None;
    /// The field that holds the signature when a recipe keeps hashes, if Data-Juicer has one then.
    const HASH: Option<&str> = None;
    /// The arguments that leave the signature alone.
    const BOUNDS: &[&str] = &[];
    /// The column whose least value stays, if that is not simply the first row.
    const KEEP_MIN: Option<&str> = None;
    /// Whether it groups rows into clusters, and so takes the arguments of [`Selection`].
    const HAS_CLUSTERS: bool = true;
    /// For one of media: what it reads, and the function that turns that into a hash, given those
    /// of the arguments that it also takes. The signer gets the hash, and with the argument
    /// `consider_text` a line break and the row's text.
    const MEDIA: Option<(Operand, &str)> = None;
    /// Said whenever it is used.
    const NOTICE: Option<&str> = None;

    /// Checks the arguments and builds what every row needs. Runs once, before any data is read.
    fn signer(self) -> Result<Arc<dyn Signer>, OperatorError>;
}
