//! The marks by which a text says where its images, videos and sounds belong.

use schemars::JsonSchema;
use serde::Deserialize;

/// Data-Juicer's special tokens. A recipe's keys of the same names set them for all its steps.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Marks {
    /// What stands for an image in the text.
    pub image_special_token: String,
    /// What stands for a sound.
    pub audio_special_token: String,
    /// What stands for a video.
    pub video_special_token: String,
    /// What ends a chunk of the text.
    pub eoc_special_token: String,
}

impl Default for Marks {
    fn default() -> Self {
        Self {
            image_special_token: "<__dj__image>".to_owned(),
            audio_special_token: "<__dj__audio>".to_owned(),
            video_special_token: "<__dj__video>".to_owned(),
            eoc_special_token: "<|__dj__eoc|>".to_owned(),
        }
    }
}

impl Marks {
    /// In the order that Data-Juicer removes them.
    pub fn all(&self) -> [&str; 4] {
        let Self { image_special_token, audio_special_token, video_special_token, .. } = self;
        [image_special_token, audio_special_token, video_special_token, &self.eoc_special_token]
    }

    /// Fails for an empty one, which every text would have everywhere.
    pub fn check(&self) -> Result<(), dj_sql_core::OperatorError> {
        match self.all().contains(&"") {
            true => Err(dj_sql_core::OperatorError::new("a special token cannot be empty")),
            false => Ok(()),
        }
    }
}
