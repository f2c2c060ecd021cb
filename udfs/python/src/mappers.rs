//! Data-Juicer's two mappers for a user's own code.

use std::sync::Arc;

use arrow::datatypes::DataType;
use dj_sql_core::{Asset, Inference, OperatorError, Script, Setup};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::inference::Task;
use crate::source::Source;

/// Edits each row with a Python lambda.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LambdaMapper {
    /// A lambda that takes the row as a dictionary, and returns the fields to set.
    lambda_str: String,
    #[serde(flatten)]
    calling: Calling,
}

/// Edits each row with a function from a Python file.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FileMapper {
    /// The `.py` file.
    file_path: Source,
    /// A function that takes the row as a dictionary, and returns the fields to set.
    function_name: String,
    #[serde(flatten)]
    calling: Calling,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Calling {
    /// Whether it takes and returns a dictionary of lists. It may then change the number of rows.
    batched: bool,
    /// The field of images, whose paths it gets as absolute ones.
    image_key: String,
    /// The same for videos.
    video_key: String,
    /// The same for sounds.
    audio_key: String,
}

impl Default for Calling {
    fn default() -> Self {
        let [image_key, video_key, audio_key] = ["images", "videos", "audios"].map(str::to_owned);
        Self { batched: false, image_key, video_key, audio_key }
    }
}

impl Default for FileMapper {
    fn default() -> Self {
        let function_name = "process_single".to_owned();
        Self { file_path: Source::default(), function_name, calling: Calling::default() }
    }
}

impl Script for LambdaMapper {
    const NAME: &str = "python_lambda_mapper";
    const GIVES_ROWS: bool = true;

    fn output_type(&self) -> DataType {
        DataType::Utf8View
    }

    fn load(&self, _: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        Task::new(self)?.load()
    }
}

impl Script for FileMapper {
    const NAME: &str = "python_file_mapper";
    const GIVES_ROWS: bool = true;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        match &self.file_path.0 {
            path if path.is_empty() || path.ends_with(".py") => Ok(()),
            path => Err(OperatorError::new(format!("argument `file_path`: {path} is no .py file"))),
        }
    }

    fn output_type(&self) -> DataType {
        DataType::Utf8View
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        if self.file_path.0.is_empty() { Vec::new() } else { vec![&self.file_path] }
    }

    fn load(&self, _: &Setup<'_>) -> Result<Arc<dyn Inference>, OperatorError> {
        Task::new(self)?.load()
    }
}
