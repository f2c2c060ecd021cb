//! How sentence-transformers makes a vector with a model.

use dj_sql_core::OperatorError;
use dj_sql_wire::Pooling;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::repository::Repository;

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
    /// The most tokens of a text that count, special ones included.
    pub max_tokens: usize,
    pub lowercase: bool,
    pub pooling: Vec<Pooling>,
    pub normalize: bool,
    pub dimensions: i32,
}

#[derive(Deserialize)]
struct Network {
    hidden_size: u16,
    max_position_embeddings: usize,
}

#[derive(Deserialize)]
struct Module {
    #[serde(rename = "type")]
    class: String,
    path: String,
}

/// The keys that matter in three files, none of which a model has to have.
#[derive(Default, Deserialize)]
struct Options {
    max_seq_length: Option<usize>,
    do_lower_case: Option<bool>,
    /// "No limit" is written as 10^30.
    model_max_length: Option<f64>,
    default_prompt_name: Option<String>,
}

impl SentenceConfig {
    pub fn read(repository: &Repository<'_>) -> Result<Self, OperatorError> {
        let network: Network = repository.config(&["bert"])?;
        let options =
            |file| repository.optional_json::<Options>(file).map(Option::unwrap_or_default);
        let (mut pooling, mut normalize, mut text) =
            (vec![Pooling::Mean], false, Options::default());
        if let Some(modules) = repository.optional_json::<Vec<Module>>("modules.json")? {
            (pooling, normalize) = read_modules(repository, &modules)?;
            text = options("sentence_bert_config.json")?;
            if let Some(name) = options("config_sentence_transformers.json")?.default_prompt_name {
                return Err(
                    repository.error(format!("a default prompt (`{name}`) is not supported"))
                );
            }
        } else {
            // The vectors would differ from those of the same model online.
            repository.confirm_absent("modules.json")?;
        }
        let max_tokens = match text.max_seq_length {
            Some(tokens) => tokens,
            None => options("tokenizer_config.json")?.model_max_length.unwrap_or(f64::MAX) as usize,
        };
        Ok(Self {
            max_tokens: max_tokens.min(network.max_position_embeddings),
            lowercase: text.do_lower_case.unwrap_or_default(),
            dimensions: i32::from(network.hidden_size) * pooling.len() as i32,
            pooling,
            normalize,
        })
    }
}

/// The pooling, and whether it is normalised.
fn read_modules(
    repository: &Repository<'_>,
    modules: &[Module],
) -> Result<(Vec<Pooling>, bool), OperatorError> {
    const SUPPORTED: [&str; 3] = ["Transformer", "Pooling", "Normalize"];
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
    let pooling = modules.get(1).ok_or_else(|| repository.error("it has no Pooling module"))?;
    let file = format!("{}/config.json", pooling.path);
    let pooling = read_pooling(&repository.json(&file)?)
        .map_err(|problem| repository.error(format!("{file}: {problem}")))?;
    Ok((pooling, modules.len() == SUPPORTED.len()))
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
    use serde_json::json;

    use super::*;
    use crate::repository::folder_with;

    fn read(files: &[(&str, Value)]) -> Result<SentenceConfig, OperatorError> {
        let network =
            json!({"model_type": "bert", "hidden_size": 8, "max_position_embeddings": 64});
        let folder = folder_with(&[&[("config.json", network)], files].concat());
        SentenceConfig::read(&Repository::open(folder.path().to_str().unwrap(), None)?)
    }

    fn modules(list: &[(&str, &str)]) -> (&'static str, Value) {
        let module = |(class, path): &(&str, &str)| {
            let class = format!("sentence_transformers.models.{class}");
            json!({"type": class, "path": path})
        };
        ("modules.json", list.iter().map(module).collect())
    }

    #[test]
    fn a_plain_model_gets_the_mean_and_its_own_length() {
        let expected = |max_tokens| SentenceConfig {
            max_tokens,
            lowercase: false,
            pooling: vec![Pooling::Mean],
            normalize: false,
            dimensions: 8,
        };
        for (limit, max_tokens) in [(1e30, 64), (32.0, 32)] {
            let tokenizer = json!({"model_max_length": limit, "do_lower_case": true});
            assert_eq!(read(&[("tokenizer_config.json", tokenizer)]), Ok(expected(max_tokens)));
        }
    }

    #[test]
    fn modules_decide_pooling_length_and_normalising() {
        let flags = json!({"pooling_mode_mean_tokens": true, "pooling_mode_cls_token": true});
        for pooling in [flags, json!({"pooling_mode": ["cls", "mean"]})] {
            let config = read(&[
                modules(&[("Transformer", ""), ("Pooling", "pool"), ("Normalize", "unit")]),
                ("pool/config.json", pooling),
                ("sentence_bert_config.json", json!({"max_seq_length": 16, "do_lower_case": true})),
            ]);
            let expected = SentenceConfig {
                max_tokens: 16,
                lowercase: true,
                pooling: vec![Pooling::First, Pooling::Mean],
                normalize: true,
                dimensions: 16,
            };
            assert_eq!(config, Ok(expected));
        }
    }

    #[test]
    fn what_would_give_other_vectors_is_refused_by_name() {
        let base =
            [modules(&[("Transformer", ""), ("Pooling", "p")]), ("p/config.json", json!({}))];
        for (file, cause) in [
            (("config.json", json!({"model_type": "mpnet"})), "`mpnet`"),
            (modules(&[("Transformer", ""), ("Pooling", "p"), ("Dense", "d")]), "models.Dense`"),
            (modules(&[("Transformer", ""), ("Pooling", "../p")]), "not a file in the model's"),
            (modules(&[("Transformer", "")]), "no Pooling"),
            (("p/config.json", json!({"pooling_mode": "median"})), "median"),
            (("config_sentence_transformers.json", json!({"default_prompt_name": "q"})), "prompt"),
        ] {
            let error = read(&[&base[..], &[file]].concat()).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
