use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Document, Effect, Operand, OperatorError, Reach, Values};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::{Connection, Strings};
use crate::schema::{Shape, fit, is_strict};
use crate::{Model, Request, image_part};

/// Odd, so that no two samples of a row are the same; and large, so that no two rows' are.
const SPREAD: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;

/// A language model's reply to a prompt, from any OpenAI-compatible server.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Llm {
    /// The model's name on the server. With `enable_vllm`, its name on the Hugging Face Hub, a
    /// folder or a .gguf file.
    model: String,
    /// The system prompt.
    system: Option<String>,
    /// A JSON Schema that the reply must keep to, as JSON text or a struct. The result has its type.
    schema: Option<Value>,
    /// How random the reply is. At 0 the model takes the likeliest token.
    temperature: Option<f64>,
    /// The share of the likeliest tokens that it draws from.
    top_p: Option<f64>,
    /// The most tokens in a reply.
    max_tokens: Option<u64>,
    /// The seed of the server's sampling.
    seed: Option<i64>,
    /// A text at which the reply ends, or a list of those.
    stop: Option<Strings>,
    /// Any other members of the request.
    sampling_params: Option<Values>,
    /// Whether a reply that is cut off at its limit of tokens is kept. If not, the row is rejected.
    allow_truncated: bool,
    /// Another number gets another reply to the same request.
    sample: u64,
    /// Whether rows with the same prompt each get a reply of their own.
    per_row: bool,
    #[serde(flatten)]
    connection: Connection,
    /// Whether dj-sql starts a server for the job: vLLM on a GPU, or else llama.cpp.
    enable_vllm: bool,
    /// That server's options, such as `max_model_len`.
    model_params: Option<Values>,
    #[serde(skip)]
    sampling: Values,
    /// With the type of its values, unless they are JSON text.
    #[serde(skip)]
    shape: Option<(Shape, Option<DataType>)>,
}

impl Llm {
    fn read_schema(&mut self, schema: Value) -> Result<(), String> {
        let schema = match schema {
            Value::String(text) => {
                serde_json::from_str(&text).map_err(|why| format!("it is not JSON: {why}"))?
            }
            schema => schema,
        };
        let shape = Shape::new(&schema)?;
        let data_type = shape.data_type();
        self.shape = Some((shape, data_type));
        let format = json!({"name": "reply", "strict": is_strict(&schema), "schema": schema});
        let format = json!({"type": "json_schema", "json_schema": format});
        self.sampling.insert("response_format".to_owned(), format);
        Ok(())
    }

    fn messages(&self, document: &Document<'_>) -> Result<Vec<Value>, OperatorError> {
        let files = document.media().map(dj_sql_media::files).transpose()?.unwrap_or_default();
        let mut parts = files.iter().map(image_part).collect::<Result<Vec<_>, _>>()?;
        let content = if parts.is_empty() {
            Value::from(document.text())
        } else {
            parts.push(json!({"type": "text", "text": document.text()}));
            parts.into()
        };
        let system = self.system.iter().map(|text| json!({"role": "system", "content": text}));
        Ok(system.chain([json!({"role": "user", "content": content})]).collect())
    }
}

impl Analyzer for Llm {
    const NAME: &str = "llm";
    const EFFECT: Effect = Effect::Function;
    const INPUT: Operand = Operand { name: "prompt", key: None, ..Operand::TEXT };
    const SECOND: Option<Operand> =
        Some(Operand { is_optional: true, key: None, ..Operand::IMAGES });
    const REACH: Reach = Reach::Server;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.connection.check()?;
        let conflict = match self.enable_vllm {
            true if self.model.is_empty() => Some("`enable_vllm` needs a `model`"),
            true if self.connection.base_url.is_some() => {
                Some("give `base_url` for a server that runs, or `enable_vllm` to start one")
            }
            false if self.model_params.is_some() => {
                Some("`model_params` is for the server that `enable_vllm` starts")
            }
            _ => None,
        };
        conflict.map_or(Ok(()), |problem| Err(OperatorError::new(problem)))?;
        let named = [
            ("temperature", json!(self.temperature)),
            ("top_p", json!(self.top_p)),
            ("max_tokens", json!(self.max_tokens)),
            ("seed", json!(self.seed)),
            ("stop", json!(self.stop)),
        ];
        let named = named.into_iter().filter(|(_, value)| !value.is_null());
        self.sampling = self.sampling_params.take().unwrap_or_default();
        self.sampling.extend(named.map(|(name, value)| (name.to_owned(), value)));
        let read = self.schema.take().map_or(Ok(()), |schema| self.read_schema(schema));
        read.map_err(|why| OperatorError::new(format!("argument `schema`: {why}")))
    }

    fn output_type(&self) -> DataType {
        self.shape.as_ref().and_then(|(_, it)| it.clone()).unwrap_or(DataType::Utf8View)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let row = if self.per_row { document.situation()?.row } else { 0 };
        let request = Request {
            messages: self.messages(document)?,
            sampling: self.sampling.clone(),
            sample: u128::from(self.sample).wrapping_mul(SPREAD) ^ row,
            may_be_cut: self.allow_truncated,
        };
        let managed = self.enable_vllm.then(|| self.model_params.clone().unwrap_or_default());
        let model = Model { managed, ..self.connection.model(&self.model)? };
        let text = model.chat(document, &request)?.text;
        let Some((shape, data_type)) = &self.shape else { return Ok(text.into()) };
        let value: Value = serde_json::from_str(unfenced(&text))
            .map_err(|why| OperatorError::new(format!("the reply is not JSON: {why}")))?;
        let broken = |why| OperatorError::new(format!("the reply does not fit the schema: {why}"));
        shape.check(&value, "reply").map_err(broken)?;
        Ok(data_type.as_ref().map_or_else(|| value.to_string().into(), |it| fit(&value, it)))
    }
}

/// A server that does not enforce the schema often gives the JSON as a block of Markdown.
fn unfenced(text: &str) -> &str {
    let inner = text.trim().strip_prefix("```").and_then(|it| it.strip_suffix("```"));
    inner.map_or(text, |it| it.strip_prefix("json").unwrap_or(it))
}
