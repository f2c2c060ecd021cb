//! How sentence-transformers makes a vector with a model.

use std::collections::HashMap;

use dj_sql_assets::Repository;
use dj_sql_core::OperatorError;
use dj_sql_wire::{Length, Pooling};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::texts::strip;

const MODULES: &str = "modules.json";
const PROMPTS: &str = "config_sentence_transformers.json";
const SUPPORTED: [&str; 3] = ["Transformer", "Pooling", "Normalize"];

/// Each pooling's flag and its name in `pooling_mode`, in the order that their vectors are joined.
const POOLINGS: [(&str, &str, Pooling); 6] = [
    ("pooling_mode_cls_token", "cls", Pooling::First),
    ("pooling_mode_max_tokens", "max", Pooling::Max),
    ("pooling_mode_mean_tokens", "mean", Pooling::Mean),
    ("pooling_mode_mean_sqrt_len_tokens", "mean_sqrt_len_tokens", Pooling::MeanSqrtLength),
    ("pooling_mode_weightedmean_tokens", "weightedmean", Pooling::WeightedMean),
    ("pooling_mode_lasttoken", "lasttoken", Pooling::Last),
];

#[derive(Debug, PartialEq)]
pub(crate) struct SentenceConfig {
    /// The most tokens of a text that count, if it overrules the tokenizer's.
    pub max_tokens: Option<usize>,
    /// Goes before every text.
    pub prompt: String,
    pub lowercase: bool,
    pub pooling: Vec<Pooling>,
    pub length: Length,
}

#[derive(Deserialize)]
struct Module {
    #[serde(rename = "type")]
    class: String,
    path: String,
}

/// The keys that matter in two files, neither of which a model has to have.
#[derive(Default, Deserialize)]
struct Options {
    max_seq_length: Option<usize>,
    do_lower_case: Option<bool>,
    default_prompt_name: Option<String>,
    prompts: Option<HashMap<String, String>>,
}

impl SentenceConfig {
    /// For a model that was not saved by sentence-transformers.
    pub fn plain(pooling: Pooling, length: Length) -> Self {
        let pooling = vec![pooling];
        Self { max_tokens: None, prompt: String::new(), lowercase: false, pooling, length }
    }

    pub fn read(repository: &Repository<'_>) -> Result<Self, OperatorError> {
        let Some(modules) = repository.optional_json::<Vec<Module>>(MODULES)? else {
            // A guess could give other vectors than the same model gives online.
            return match repository.surely_lacks(MODULES) {
                true => Ok(Self::plain(Pooling::Mean, Length::Raw)),
                false => Err(repository.missing(MODULES)),
            };
        };
        let options =
            |file| repository.optional_json::<Options>(file).map(Option::unwrap_or_default);
        let (text, prompts) = (options("sentence_bert_config.json")?, options(PROMPTS)?);
        let prompt = match prompts.default_prompt_name {
            None => String::new(),
            Some(name) => prompts.prompts.unwrap_or_default().remove(&name).ok_or_else(|| {
                repository.error_in(PROMPTS, format!("the default prompt `{name}` is not listed"))
            })?,
        };

        let file = format!("{}/config.json", pooling_module(repository, &modules)?.path);
        let pooling: Map<String, Value> = repository.json(&file)?;
        if !prompt.is_empty() && pooling.get("include_prompt") == Some(&Value::Bool(false)) {
            let problem = "a default prompt with `include_prompt: false` is not supported";
            return Err(repository.error_in(&file, problem));
        }
        Ok(Self {
            max_tokens: text.max_seq_length,
            prompt,
            lowercase: text.do_lower_case.unwrap_or_default(),
            pooling: read_pooling(&pooling).map_err(|it| repository.error_in(&file, it))?,
            length: if modules.len() == SUPPORTED.len() { Length::Unit } else { Length::Raw },
        })
    }

    /// What the tokenizer gets for `text`.
    pub fn rewrite(&self, text: &str) -> String {
        let text = [&self.prompt, text].concat();
        if self.lowercase { strip(&text).to_lowercase() } else { strip(&text).to_owned() }
    }
}

/// Fails unless all of `modules` are supported.
fn pooling_module<'a>(
    repository: &Repository<'_>,
    modules: &'a [Module],
) -> Result<&'a Module, OperatorError> {
    for (index, Module { class, path }) in modules.iter().enumerate() {
        let name =
            class.strip_prefix("sentence_transformers.").and_then(|it| it.rsplit('.').next());
        if name.is_none() || name != SUPPORTED.get(index).copied() {
            let order = SUPPORTED.join(", ");
            let problem =
                format!("the module `{class}` is not supported; these are, in order: {order}");
            return Err(repository.error(problem));
        }
        if index == 0 && !path.is_empty() {
            let problem =
                format!("a Transformer module in the subfolder `{path}` is not supported");
            return Err(repository.error(problem));
        }
    }
    modules.get(1).ok_or_else(|| repository.error("it has no Pooling module"))
}

fn read_pooling(config: &Map<String, Value>) -> Result<Vec<Pooling>, String> {
    let by_name = |mode: &Value| {
        let known = POOLINGS.iter().find(|(_, name, _)| mode == name);
        known.map(|(.., pooling)| *pooling).ok_or(format!("the pooling {mode} is not supported"))
    };
    let pooling = match config.get("pooling_mode") {
        None | Some(Value::Null) => {
            let is_on = |flag, pooling| {
                config.get(flag).and_then(Value::as_bool).unwrap_or(pooling == Pooling::Mean)
            };
            POOLINGS.iter().filter_map(|(flag, _, it)| is_on(*flag, *it).then_some(*it)).collect()
        }
        Some(Value::Array(modes)) => modes.iter().map(by_name).collect::<Result<_, _>>()?,
        Some(mode) => vec![by_name(mode)?],
    };
    if !(1..=POOLINGS.len()).contains(&pooling.len()) {
        return Err(format!("it asks for {} poolings", pooling.len()));
    }
    Ok(pooling)
}

#[cfg(test)]
mod tests {
    use dj_sql_assets::testing::folder_with;
    use serde_json::json;

    use super::*;

    fn read(files: &[(&str, Value)]) -> Result<SentenceConfig, OperatorError> {
        SentenceConfig::read(&Repository::of(&folder_with(files)))
    }

    fn modules(list: &[(&str, &str)]) -> (&'static str, Value) {
        let module = |(class, path): &(&str, &str)| {
            let class = format!("sentence_transformers.models.{class}");
            json!({"type": class, "path": path})
        };
        ("modules.json", list.iter().map(module).collect())
    }

    #[test]
    fn modules_decide_the_prompt_pooling_and_length() {
        let flags = json!({"pooling_mode_mean_tokens": true, "pooling_mode_cls_token": true});
        for pooling in [flags, json!({"pooling_mode": ["cls", "mean"]})] {
            let config = read(&[
                modules(&[("Transformer", ""), ("Pooling", "pool"), ("Normalize", "unit")]),
                ("pool/config.json", pooling),
                (PROMPTS, json!({"default_prompt_name": "q", "prompts": {"q": " Query: "}})),
                ("sentence_bert_config.json", json!({"max_seq_length": 16, "do_lower_case": true})),
            ]);
            let expected = SentenceConfig {
                max_tokens: Some(16),
                prompt: " Query: ".to_owned(),
                lowercase: true,
                pooling: vec![Pooling::First, Pooling::Mean],
                length: Length::Unit,
            };
            assert_eq!(expected.rewrite(" A Cat\x1f"), "query:  a cat");
            assert_eq!(config, Ok(expected));
        }
    }

    #[test]
    fn what_would_give_other_vectors_is_refused_by_name() {
        let base = [
            modules(&[("Transformer", ""), ("Pooling", "p")]),
            ("p/config.json", json!({"include_prompt": false})),
        ];
        for (file, cause) in [
            (modules(&[("Transformer", ""), ("Pooling", "p"), ("Dense", "d")]), "models.Dense`"),
            (modules(&[("Transformer", ""), ("Pooling", "../p")]), "not a file in the model's"),
            (modules(&[("Transformer", "")]), "no Pooling"),
            (("p/config.json", json!({"pooling_mode": "median"})), "median"),
            ((PROMPTS, json!({"default_prompt_name": "q"})), "`q` is not listed"),
            (
                (PROMPTS, json!({"default_prompt_name": "q", "prompts": {"q": "a"}})),
                "include_prompt",
            ),
        ] {
            let error = read(&[&base[..], &[file]].concat()).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
