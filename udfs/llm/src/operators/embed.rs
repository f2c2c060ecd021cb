use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Document, Effect, OperatorError, Reach};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::connection::Connection;

/// A text's embedding, from an OpenAI-compatible server.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Embed {
    /// The model's name on the server.
    model: String,
    /// Whether to ask the server in `OPENAI_BASE_URL`. A `base_url` implies it.
    #[serde(rename = "api")]
    _api: bool,
    /// The length of the vector, for a model that can shorten it.
    dimensions: Option<u64>,
    #[serde(flatten)]
    connection: Connection,
}

impl Analyzer for Embed {
    const NAME: &str = "embed";
    const EFFECT: Effect = Effect::Function;
    const REACH: Reach = Reach::Server;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.connection.check()
    }

    fn output_type(&self) -> DataType {
        DataType::new_list(DataType::Float64, true)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let (access, model) = (document.situation()?.access, self.connection.model(&self.model)?);
        access.host.wait(|| model.embed(access, document.text(), self.dimensions)).map(Value::from)
    }
}
