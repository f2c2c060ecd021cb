//! Why a job cannot go on from a checkpoint, and whether it may then replace it.

use std::fmt::Display;

use datafusion::common::{Result, exec_err};
use serde::de::DeserializeOwned;

use crate::report::Listener;

pub enum Unfit {
    /// No release could finish this job with it.
    Stale(String),
    /// The release that made it may be able to, so it is kept.
    Foreign(String),
}

impl From<String> for Unfit {
    fn from(why: String) -> Self {
        Self::Stale(why)
    }
}

impl Unfit {
    pub fn damaged(_: serde_json::Error) -> Self {
        Self::Stale("it is damaged".to_owned())
    }

    /// Reads a JSON object whose `version` is `wanted`.
    pub fn read<T: DeserializeOwned>(text: &[u8], wanted: u32) -> Result<T, Self> {
        #[derive(serde::Deserialize)]
        struct Versioned {
            version: u32,
        }
        let Versioned { version } = serde_json::from_slice(text).map_err(Self::damaged)?;
        if version != wanted {
            let why = format!("its format is version {version}, and this dj-sql reads {wanted}");
            return Err(Self::Foreign(why));
        }
        serde_json::from_slice(text).map_err(Self::damaged)
    }

    /// Says that the job starts afresh, or fails if `folder` must stay.
    pub fn give_up(self, folder: impl Display, listener: &Listener) -> Result<()> {
        match self {
            Self::Stale(why) => {
                listener.notice(&format!("starting afresh, and not from {folder}: {why}"));
                Ok(())
            }
            Self::Foreign(why) => exec_err!(
                "cannot resume from {folder}: {why}. Finish the job with the release that began \
                 it, or remove that folder to start afresh."
            ),
        }
    }
}
