use arrow_schema::{DataType, Field};
use dj_sql_core::{Analyzer, Document, Effect, Fields, Operand, OperatorError, Written};
use dj_sql_text::pattern::{Dialect, Pattern};
use dj_sql_text::python::strip;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::message::messages;
use crate::python::{dumps, head, shown};
use crate::row::{self, count_field, records_field};

const ERROR_PATTERNS: [&str; 13] = [
    r"(?i)\berror\s*:",
    r"(?i)\bexception\b",
    r"(?i)\bfailed\b",
    r"(?i)\bfailure\b",
    r"(?i)not\s+found",
    r"(?i)permission\s+denied",
    r"(?:执行|操作|请求|调用|接口)失败",
    r"(?:发生|出现)错误",
    r"错误码",
    r"无法访问",
    r"权限不足",
    r"无权限",
    r"找不到(?:文件|路径)?",
];
const PREVIEW_CHARS: usize = 200;
/// How much of an object's JSON is searched.
const OBJECT_CHARS: usize = 10_000;

/// Counts the tool results that succeeded, failed or are empty, and labels the row with the counts
/// and the share of successes.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct ToolSuccessTagger {
    /// The field with the messages.
    messages_key: String,
    /// The roles of tool results, in lower case. By default, `tool` and `tool_use`.
    tool_role_names: Option<Vec<String>>,
    /// These change nothing: any result that is neither empty nor an error is a success.
    success_patterns: Option<Vec<String>>,
    /// A result that matches any of these is an error. By default, English and Chinese words.
    error_patterns: Option<Vec<String>>,
    /// Whether the label `tool_results` lists the start and the outcome of each result.
    store_per_tool_results: bool,
    #[serde(skip)]
    errors: Vec<Pattern>,
}

impl Default for ToolSuccessTagger {
    fn default() -> Self {
        Self {
            messages_key: "messages".into(),
            tool_role_names: None,
            success_patterns: None,
            error_patterns: None,
            store_per_tool_results: true,
            errors: Vec::new(),
        }
    }
}

impl ToolSuccessTagger {
    fn is_tool(&self, role: &str) -> bool {
        match self.tool_role_names.as_deref() {
            None | Some([]) => matches!(role, "tool" | "tool_use"),
            Some(names) => names.iter().any(|name| name == role),
        }
    }

    fn outcome(&self, result: &str) -> Result<&'static str, OperatorError> {
        if result.is_empty() {
            return Ok("unknown");
        }
        let error = self.errors.iter().find_map(|pattern| pattern.find_iter(result).next());
        Ok(if error.transpose()?.is_some() { "error" } else { "success" })
    }
}

fn compile(name: &str, patterns: &[impl AsRef<str>]) -> Result<Vec<Pattern>, OperatorError> {
    patterns.iter().map(|pattern| Pattern::new(name, pattern.as_ref(), Dialect::Re)).collect()
}

/// Unlike a dialogue's text, this keeps all of an object: its keys may tell of an error.
fn searched_text(content: &Value) -> String {
    match content {
        Value::Null => String::new(),
        Value::Object(_) => head(&dumps(content), OBJECT_CHARS).to_owned(),
        Value::Array(blocks) => {
            let blocks = blocks.iter().filter(|block| block.is_string() || block.is_object());
            let parts = blocks.map(|it| if it["type"] == "text" { &it["text"] } else { it });
            strip(&parts.map(searched_text).collect::<Vec<_>>().join("\n")).to_owned()
        }
        _ => strip(&shown(content)).to_owned(),
    }
}

impl Analyzer for ToolSuccessTagger {
    const NAME: &str = "tool_success_tagger_mapper";
    const EFFECT: Effect = Effect::Edit;
    const INPUT: Operand = Operand::ROW;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        compile("success_patterns", self.success_patterns.as_deref().unwrap_or_default())?;
        self.errors = match self.error_patterns.as_deref() {
            None | Some([]) => compile("error_patterns", &ERROR_PATTERNS)?,
            Some(patterns) => compile("error_patterns", patterns)?,
        };
        Ok(())
    }

    fn fields(&self) -> Fields {
        row::together([self.messages_key.as_str()])
    }

    fn writes(&self) -> Vec<Written> {
        let counts = ["tool_success_count", "tool_fail_count", "tool_unknown_count"];
        let mut fields = Vec::from(counts.map(count_field));
        fields.push(Field::new("tool_success_ratio", DataType::Float64, true));
        if self.store_per_tool_results {
            fields.push(records_field("tool_results", &["content_preview", "result"]));
        }
        fields.into_iter().map(Written::label).collect()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let row = row::read(document, &self.messages_key)?;
        let mut results = Vec::new();
        for message in messages(&row, &self.messages_key)? {
            if self.is_tool(&message.role) {
                let text = searched_text(&message.members["content"]);
                let (preview, outcome) = (head(&text, PREVIEW_CHARS), self.outcome(&text)?);
                results.push(json!({"content_preview": preview, "result": outcome}));
            }
        }
        let count = |outcome: &str| results.iter().filter(|it| it["result"] == outcome).count();
        let (successes, errors) = (count("success"), count("error"));
        let known = successes + errors;
        let mut labels = json!({
            "tool_success_count": successes,
            "tool_fail_count": errors,
            "tool_unknown_count": results.len() - known,
            "tool_success_ratio": (known > 0).then(|| successes as f64 / known as f64),
        });
        if self.store_per_tool_results {
            labels["tool_results"] = results.into();
        }
        Ok(labels)
    }
}
