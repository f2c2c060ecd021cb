//! Lets other machines do the reading when all of a table must be read to find its columns.

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::Result;
use serde::{Deserialize, Serialize};

use super::Place;
use super::files::Files;
use super::format::Format;
use super::input_file::InputFile;
use super::json::{self, Members};
use super::{jsonl, webdataset};
use crate::pool::Pool;
use crate::resources::Resources;

#[async_trait]
pub trait Scout: Debug + Send + Sync {
    /// What all of `files` show, in their order.
    async fn look(
        &self,
        wanted: &Files,
        files: &Arc<[InputFile]>,
        resources: &Resources,
    ) -> Result<Vec<Glimpse>>;
}

/// What some of a table shows of its columns. Only the part for its format is filled.
#[derive(Default, Serialize, Deserialize)]
pub struct Glimpse {
    #[serde(with = "json::as_pairs")]
    pub lines: Members,
    pub samples: webdataset::Seen,
}

impl Glimpse {
    /// Of `files` from `start` on.
    pub async fn of(files: Arc<[InputFile]>, start: Place, pool: &Arc<Pool>) -> Result<Self> {
        Ok(match files.first().map(|file| file.format) {
            Some(Format::Tar) => Self {
                samples: webdataset::Seen::in_files(files, None, pool).await?.0,
                ..Self::default()
            },
            _ => {
                Self { lines: jsonl::shapes(files, start, None, pool).await?.0, ..Self::default() }
            }
        })
    }
}
