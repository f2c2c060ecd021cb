use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_schema::{DataType, Field};
use dj_sql_core::{
    Access, Analyzer, Document, Effect, Ends, Example, Grounds, Operand, OperatorError, Reach,
    Values,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::Connection;
use crate::Model;

const STAT: &str = "text_embd_similarity";
/// PyTorch's, for a vector of zeros.
const LEAST_NORM: f64 = 1e-8;
/// How many examples are embedded at once.
const EXAMPLE_THREADS: usize = 16;

/// Keeps texts that resemble some examples, by the mean cosine of their embeddings from a server.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct TextEmbdSimilarity {
    /// The model's name on the server.
    api_or_hf_model: String,
    /// Whether the model runs here, and not behind an API.
    #[serde(rename = "is_hf_model")]
    _is_hf_model: bool,
    /// The path after the base URL.
    api_endpoint: String,
    /// Where the vector is in a reply.
    response_path: String,
    /// The server's `base_url`, `api_key`, `api_key_env`, `timeout` and `patience`.
    model_params: Option<Values>,
    /// The lowest score that is kept.
    min_score: f64,
    /// The highest score that is kept.
    max_score: f64,
    /// The examples: rows in a recipe, and in SQL strings or `{text: ...}` structs.
    valid_dataset: Option<Vec<Example>>,
    /// The length of vector to ask for. Null leaves it to the model.
    ebd_dim: Option<u64>,
    /// Has no effect on a server.
    #[serde(rename = "pooling")]
    _pooling: Option<String>,
    /// In a recipe, builds the text from a row's fields, as in `{title} {text}`.
    #[serde(rename = "input_template")]
    _input_template: Option<String>,
    #[serde(skip)]
    connection: Connection,
    /// Tells its examples from those of the job's other steps.
    #[serde(skip)]
    id: u64,
}

impl Default for TextEmbdSimilarity {
    fn default() -> Self {
        Self {
            api_or_hf_model: "text-embedding-v4".to_owned(),
            _is_hf_model: false,
            api_endpoint: "embeddings".to_owned(),
            response_path: "data.0.embedding".to_owned(),
            model_params: None,
            min_score: 0.1,
            max_score: 1.0,
            valid_dataset: None,
            ebd_dim: Some(4096),
            _pooling: None,
            _input_template: None,
            connection: Connection::default(),
            id: 0,
        }
    }
}

impl TextEmbdSimilarity {
    fn direction(&self, access: &Access, text: &str) -> Result<Vec<f64>, OperatorError> {
        let model = Model {
            endpoint: Some(self.api_endpoint.clone()),
            response_path: Some(self.response_path.clone()),
            ..self.connection.model(&self.api_or_hf_model)?
        };
        let vector = model.embed(access, text, self.ebd_dim)?;
        let norm = vector.iter().map(|it| it * it).sum::<f64>().sqrt().max(LEAST_NORM);
        Ok(vector.iter().map(|it| it / norm).collect())
    }

    /// The mean of the examples' unit vectors, whose product with another is the mean cosine.
    fn centre(&self, access: &Access) -> Result<Vec<f64>, OperatorError> {
        let examples = self.valid_dataset.as_deref().unwrap_or_default();
        let embed = |example: &Example| self.direction(access, example.text());
        let vectors = examples.chunks(EXAMPLE_THREADS).flat_map(|chunk| {
            std::thread::scope(|scope| {
                let threads = Vec::from_iter(chunk.iter().map(|it| scope.spawn(|| embed(it))));
                Vec::from_iter(threads.into_iter().map(|it| it.join()))
            })
        });
        let mut centre = Vec::new();
        for (number, vector) in (1..).zip(vectors) {
            let vector = vector.unwrap_or_else(|cause| std::panic::resume_unwind(cause));
            let blame = |error: OperatorError| match error.is_fatal() {
                true => error,
                false => {
                    OperatorError::fatal(format!("`valid_dataset`: example {number}: {error}"))
                }
            };
            let vector = vector.map_err(blame)?;
            if centre.is_empty() {
                centre.resize(vector.len(), 0.0);
            }
            same_length(&vector, &centre).map_err(blame)?;
            for (mean, value) in centre.iter_mut().zip(vector) {
                *mean += value / examples.len() as f64;
            }
        }
        Ok(centre)
    }
}

fn same_length(vector: &[f64], centre: &[f64]) -> Result<(), OperatorError> {
    let (own, usual) = (vector.len(), centre.len());
    let problem = || format!("its embedding has {own} numbers, and the first example's {usual}");
    if own == usual { Ok(()) } else { Err(OperatorError::new(problem())) }
}

impl Analyzer for TextEmbdSimilarity {
    const NAME: &str = "text_embd_similarity_filter";
    const EFFECT: Effect = Effect::Filter { stats: &[STAT], then: None };
    const BOUNDS: &[&str] = &["min_score", "max_score"];
    const INPUT: Operand = Operand {
        template: Some("input_template"),
        examples: Some("valid_dataset"),
        ..Operand::TEXT
    };
    const REACH: Reach = Reach::Server;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        static STEPS: AtomicU64 = AtomicU64::new(0);
        self.id = STEPS.fetch_add(1, Ordering::Relaxed);
        Example::require("valid_dataset", self.valid_dataset.as_deref())?;
        let params = Value::Object(self.model_params.take().unwrap_or_default());
        self.connection = serde_json::from_value(params)
            .map_err(|why| OperatorError::new(format!("argument `model_params`: {why}")))?;
        self.connection.check()
    }

    fn output_type(&self) -> DataType {
        DataType::Struct(vec![Field::new(STAT, DataType::Float64, true)].into())
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let access = document.situation()?.access;
        access.host.wait(|| {
            let centre =
                access.host.shared(&format!("examples {}", self.id), || self.centre(access));
            let centre = centre.as_deref().map_err(Clone::clone)?;
            let vector = self.direction(access, document.text())?;
            same_length(&vector, centre)?;
            let cosine: f64 = vector.iter().zip(centre).map(|(one, other)| one * other).sum();
            Ok(json!({STAT: cosine.clamp(-1.0, 1.0)}))
        })
    }

    fn keeps(&self, result: &Value, ends: Ends) -> bool {
        let score = self.grounds(result).value;
        score.zip(self.range()).is_none_or(|(score, range)| ends.of(range).keeps(score))
    }

    fn range(&self) -> Option<RangeInclusive<f64>> {
        Some(self.min_score..=self.max_score)
    }

    fn grounds(&self, result: &Value) -> Grounds {
        Grounds { value: result[STAT].as_f64(), rule: None }
    }
}
