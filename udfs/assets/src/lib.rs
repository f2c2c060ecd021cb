//! Finds, downloads and shares the models, word lists and tokenizers that dj-sql's operators need.
//!
//! An operator holds a [`ModelFile`], [`WordList`] or [`HubTokenizer`] in a field that serde
//! skips, lists it in its `assets()`, and calls `get()` for each row.

mod agent;
mod atomic;
mod client;
mod download;
mod hub;
mod hub_file;
mod hub_tokenizer;
mod model_file;
mod places;
mod repository;
mod sentence_piece;
mod shared;
#[cfg(any(test, feature = "testing"))]
#[doc(hidden)]
pub mod testing;
mod tokenizer;
mod word_list;

pub use agent::agent_config;
pub use dj_sql_pieces::{Pieces, SPACE_MARK};
pub use hub_file::HubFile;
pub use hub_tokenizer::HubTokenizer;
pub use model_file::ModelFile;
pub use places::Place;
pub use repository::{CONFIG, Repository};
pub use sentence_piece::SentencePiece;
pub use tokenizer::{Tokenizer, Vocabulary};
pub use word_list::WordList;

/// Why a file cannot be had, in words.
type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The command that downloads assets.
const FETCH: &str = "`dj-sql assets fetch --config RECIPE`";
