//! Data-Juicer's `model_params`, which it hands to transformers' `from_pretrained`.

use dj_sql_assets::Repository;
use dj_sql_core::{OperatorError, Origin, Setup, Values, did_you_mean};
use dj_sql_wire::Dtype;
use serde_json::Value;

use crate::checkpoint::Checkpoint;
use crate::config::Config;

const HONOURED: [&str; 4] = ["revision", "torch_dtype", "dtype", "max_length"];

/// These say where and how a model is loaded, and not what it computes.
const IGNORED: [&str; 8] = [
    "attn_implementation",
    "device",
    "device_map",
    "low_cpu_mem_usage",
    "trust_remote_code",
    "use_cache",
    "use_safetensors",
    "weights_only",
];

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Params {
    revision: Option<String>,
    dtype: Option<Precision>,
    /// Only the operators that measure a loss read this, here as in Data-Juicer.
    pub max_length: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Precision {
    /// The one in `config.json`.
    Auto,
    Named(Dtype),
}

fn precision(name: &str) -> Option<Precision> {
    Some(match name.strip_prefix("torch.").unwrap_or(name) {
        "auto" => Precision::Auto,
        "float32" | "float" => Precision::Named(Dtype::Float32),
        "float16" | "half" => Precision::Named(Dtype::Float16),
        "bfloat16" => Precision::Named(Dtype::BFloat16),
        _ => return None,
    })
}

impl Params {
    pub fn parse(values: Option<&Values>) -> Result<Self, OperatorError> {
        let mut params = Self::default();
        for (key, value) in values.into_iter().flatten() {
            params.set(key, value).map_err(|problem| {
                OperatorError::new(format!("argument `model_params`: `{key}` {problem}"))
            })?;
        }
        Ok(params)
    }

    fn set(&mut self, key: &str, value: &Value) -> Result<(), String> {
        let expected = |what| format!("must be {what}, not {value}");
        match key {
            _ if value.is_null() || IGNORED.contains(&key) => {}
            "revision" => {
                self.revision =
                    Some(value.as_str().ok_or_else(|| expected("a string"))?.to_owned());
            }
            "torch_dtype" | "dtype" => {
                let choices = "`float32`, `float16`, `bfloat16` or `auto`";
                let dtype = value.as_str().and_then(precision);
                self.dtype = Some(dtype.ok_or_else(|| expected(choices))?);
            }
            "max_length" => {
                let length = value.as_u64().filter(|length| *length > 0);
                self.max_length = Some(length.ok_or_else(|| expected("a positive integer"))? as _);
            }
            _ => {
                let near = did_you_mean(key, HONOURED.into_iter().chain(IGNORED));
                let known = HONOURED.join("`, `");
                return Err(format!("is not supported. Remove it; these are: `{known}`.{near}"));
            }
        }
        Ok(())
    }

    /// `name` with the revision that is asked for. A folder has only one.
    fn revised(&self, name: &str) -> Result<String, OperatorError> {
        match self.revision.as_ref().filter(|_| Repository::folder(name).is_none()) {
            None => Ok(name.to_owned()),
            Some(_) if name.contains('@') => Err(OperatorError::new(format!(
                "model `{name}`: give a revision here or in `model_params`, but not in both"
            ))),
            Some(revision) => Ok(format!("{name}@{revision}")),
        }
    }

    /// The model called `name`, at the revision that is asked for.
    pub fn open<'a>(&self, name: &str, setup: &Setup<'a>) -> Result<Repository<'a>, OperatorError> {
        Repository::open(&self.revised(name)?, Some(setup.progress))
    }

    /// Of the model that [`open`](Self::open) opens with these `values`.
    pub fn origin(values: Option<&Values>, name: &str) -> Origin {
        let revised = Self::parse(values).and_then(|params| params.revised(name));
        Repository::origin_of(revised.as_deref().unwrap_or(name))
    }

    pub fn checkpoint(
        &self,
        repository: &Repository<'_>,
        config: &Config,
        setup: &Setup<'_>,
    ) -> Result<Checkpoint, OperatorError> {
        let saved = || precision(config.dtype.as_ref().or(config.torch_dtype.as_ref())?);
        let asked = if self.dtype == Some(Precision::Auto) { saved() } else { self.dtype };
        let dtype = match (setup.dtype, asked) {
            (Some(dtype), _) | (None, Some(Precision::Named(dtype))) => dtype,
            (None, _) => Dtype::default(),
        };
        Checkpoint::fetch(repository, dtype)
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_assets::CONFIG;
    use dj_sql_assets::testing::folder_with;
    use dj_sql_core::Progress;
    use serde_json::json;

    use super::*;

    struct Quiet;

    impl Progress for Quiet {
        fn download(&self, _: &str, _: u64, _: Option<u64>) {}
    }

    fn parse(values: Value) -> Result<Params, OperatorError> {
        Params::parse(values.as_object())
    }

    #[test]
    fn the_engines_precision_comes_first_and_auto_is_the_models_own() {
        let config = json!({"model_type": "llama", "torch_dtype": "bfloat16"});
        let folder = folder_with(&[(CONFIG, config), ("pytorch_model.bin", json!(0))]);
        let repository = Repository::of(&folder);
        let config = Config::read(&repository, &["llama"]).unwrap();
        for (values, dtype, expected) in [
            (json!({"device": "cuda:1", "torch_dtype": null}), None, Dtype::Float32),
            (json!({"torch_dtype": "auto"}), None, Dtype::BFloat16),
            (json!({"dtype": "torch.float16"}), None, Dtype::Float16),
            (json!({"dtype": "float16"}), Some(Dtype::Float32), Dtype::Float32),
        ] {
            let setup = Setup { dtype, progress: &Quiet };
            let checkpoint = parse(values).unwrap().checkpoint(&repository, &config, &setup);
            assert_eq!(checkpoint.unwrap().weights.dtype, expected);
        }
    }

    #[test]
    fn a_revision_joins_a_name_but_not_a_folder() {
        let params = parse(json!({"revision": "v2"})).unwrap();
        let setup = Setup { dtype: None, progress: &Quiet };
        let named = |name| params.open(name, &setup).map(|it| it.error("").to_string());
        assert_eq!(named("org/model").unwrap(), "model `org/model@v2`: ");
        assert_eq!(named(".").unwrap(), "model `.`: ");
        assert!(named("org/model@v1").unwrap_err().to_string().contains("not in both"));
    }

    #[test]
    fn what_could_change_the_result_is_refused_by_name() {
        for (values, cause) in [
            (json!({"load_in_8bit": true}), "`load_in_8bit` is not supported"),
            (json!({"max_lenght": 8}), "Did you mean `max_length`?"),
            (json!({"max_length": 0}), "a positive integer, not 0"),
            (json!({"torch_dtype": "int8"}), "not \"int8\""),
        ] {
            let error = parse(values).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
