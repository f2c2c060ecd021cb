//! A recipe's top-level keys. The names and defaults are Data-Juicer 1.6.1's.

use std::num::NonZeroUsize;

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use dj_sql_core::Values;
use dj_sql_store::S3Keys;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::as_boolean;
use super::dataset::{Dataset, take_s3_keys};
use super::validators::Validator;
use crate::frontend::constants::texts;
use crate::io::output::OutputFormat;
use crate::size;

/// Keys whose value is text, however it looks.
const TEXT: &[&str] = &[
    "audio_key",
    "audio_special_token",
    "dataset_path",
    "eoc_special_token",
    "executor_type",
    "export_path",
    "export_type",
    "image_bytes_key",
    "image_key",
    "image_special_token",
    "project_name",
    "temp_dir",
    "video_key",
    "video_special_token",
    "work_dir",
];

const OTHERS: &[&str] = &[
    "process",
    "add_suffix",
    "custom_operator_paths",
    "dataset",
    "export_aws_credentials",
    "export_shard_size",
    "resume",
    "use_checkpoint",
    "suffixes",
    "validators",
    "np",
    "text_keys",
    "skip_op_error",
    "load_jsonl_lenient",
    "keep_stats_in_res_ds",
    "keep_hashes_in_res_ds",
    "open_tracer",
    "op_list_to_trace",
    "trace_keys",
    "trace_num",
    "auto_num",
    "percentiles",
];

/// Keys that only tune or watch Data-Juicer's own runtime, or that no operator here reads.
#[rustfmt::skip]
const WITHOUT_EFFECT: &[&str] = &[
    "adaptive_batch_size", "auto_op_parallelism",
    "cache_compress", "checkpoint", "checkpoint_dir", "conflict_resolve_strategy",
    "data_probe_algo", "data_probe_ratio", "debug", "ds_cache_dir",
    "elastic_juicer_adaptive_batching", "elastic_juicer_profile_seed",
    "event_log_dir", "event_logging", "export_in_parallel",
    "export_original_dataset", "fusion_strategy", "hpo_config",
    "intermediate_storage", "job_id", "mapper_fusion", "mapper_fusion_vram_limit",
    "min_common_dep_num_to_combine", "op_fusion", "op_list_to_mine",
    "open_insight_mining", "open_monitor", "override_num_blocks", "partition",
    "partition_dir", "partition_size", "ray_address", "resource_optimization",
    "save_stats_in_one_file", "strict_preflight", "turbo",
    "use_cache", "use_dag",
];

/// Keys that would change the result. They are refused unless they are empty, zero or false.
#[rustfmt::skip]
const UNSUPPORTED: &[&str] = &[
    "decrypt_after_reading", "encrypt_before_export",
    "encryption_key_path", "export_extra_args",
    "generated_dataset_config", "load_dataset_kwargs", "read_options",
];

/// Keys whose members can be set one by one on the command line.
pub const NESTED: [&str; 2] = ["dataset", "export_aws_credentials"];

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    [TEXT, OTHERS, WITHOUT_EFFECT, UNSUPPORTED].concat().into_iter()
}

/// Whether it is one of Data-Juicer's keys, or a part of one such as `checkpoint.enabled`.
pub fn is_known(key: &str) -> bool {
    match key.split_once('.') {
        Some((head, _)) => {
            NESTED.contains(&head) || WITHOUT_EFFECT.contains(&head) || UNSUPPORTED.contains(&head)
        }
        None => names().any(|name| name == key),
    }
}

/// Whether `value` on the command line is the key's value as it stands, and not YAML.
pub fn is_text(key: &str, value: &str) -> bool {
    TEXT.contains(&key)
        || (matches!(key, "text_keys" | "suffixes" | "trace_keys" | "op_list_to_trace")
            && !value.starts_with('['))
}

/// What Data-Juicer's tracer is to write.
pub struct Tracing {
    /// The most for each operator.
    pub rows: u64,
    /// The fields that go with a mapper's texts.
    pub keys: Vec<String>,
    /// None stands for all.
    pub(super) operators: Vec<String>,
}

impl Tracing {
    pub fn covers(&self, operator: &str) -> bool {
        self.operators.is_empty() || self.operators.iter().any(|it| it == operator)
    }
}

pub struct Keys {
    pub dataset: Dataset,
    pub suffixes: Vec<String>,
    pub add_suffix: bool,
    pub validators: Vec<Validator>,
    pub export_path: String,
    pub export_type: Option<String>,
    pub export_shard_size: Option<u64>,
    pub export_keys: Option<S3Keys>,
    pub resumes: bool,
    pub asks_for_a_cluster: bool,
    pub work_dir: Option<String>,
    pub temp_dir: Option<String>,
    pub np: Option<NonZeroUsize>,
    /// Never empty. A row needs all of them, and steps read the first.
    pub text_keys: Vec<String>,
    /// The columns of images, videos and sounds.
    pub media_keys: [String; 3],
    /// The column that may have the bytes of the images.
    pub image_bytes_key: String,
    /// The marks in a multimodal text that it sets, as arguments for the operators that read them.
    pub marks: Values,
    pub custom_operator_paths: Vec<String>,
    pub skip_op_error: bool,
    pub load_jsonl_lenient: bool,
    pub keep_stats_in_res_ds: bool,
    pub keep_hashes_in_res_ds: bool,
    pub tracing: Option<Tracing>,
    /// These two are for `analyze`.
    pub auto_num: Option<NonZeroUsize>,
    pub percentiles: Vec<f64>,
}

impl Keys {
    /// Adds to `ignored` the keys that are accepted and do nothing.
    pub fn read(values: Values, ignored: &mut Vec<String>) -> Result<Self> {
        let has_path = values.get("dataset_path").is_some_and(|path| !is_unset(path));
        for (key, value) in &values {
            let head = key.split('.').next().unwrap_or_default();
            // `dataset_path` wins over `dataset`, as in Data-Juicer.
            if WITHOUT_EFFECT.contains(&head) || (head == "dataset" && has_path) {
                ignored.push(key.clone());
            } else if UNSUPPORTED.contains(&head) && !is_unset(value) {
                return plan_err!("the recipe key `{key}` is not supported yet");
            }
        }
        let text = |key| {
            get::<String>(values.get(key), key, "text")
                .map(|text| text.filter(|text| !text.is_empty()))
        };
        let flag = |key| {
            get::<bool>(values.get(key).cloned().map(as_boolean).as_ref(), key, "true or false")
        };
        let list = |key: &str| match values.get(key).filter(|value| !is_unset(value)) {
            Some(value) => texts(value.clone()).ok_or_else(|| {
                plan_datafusion_err!("`{key}`: expected a name or a list of names, found {value}")
            }),
            None => Ok(Vec::new()),
        };
        let set = |key| values.get(key).filter(|value| !is_unset(value));
        let dataset = match (text("dataset_path")?, set("dataset")) {
            (Some(path), _) => Dataset::of_path(&path),
            (None, Some(configs)) => Dataset::of_configs(configs, ignored)?,
            (None, None) => Dataset::default(),
        };
        let validators = set("validators").map(|it| serde_json::from_value(it.clone())).transpose();
        let media = |key, usual: &str| text(key).map(|it| it.unwrap_or_else(|| usual.to_owned()));
        let tracing = Tracing {
            rows: get(values.get("trace_num"), "trace_num", "a number of rows")?.unwrap_or(10),
            keys: list("trace_keys")?,
            operators: list("op_list_to_trace")?,
        };
        let percentiles: Vec<f64> =
            get(set("percentiles"), "percentiles", "a list of numbers")?.unwrap_or_default();
        if let Some(odd) = percentiles.iter().find(|it| !(0.0..=1.0).contains(*it)) {
            return plan_err!("`percentiles`: expected shares from 0 to 1, found {odd}");
        }
        Ok(Self {
            tracing: flag("open_tracer")?.unwrap_or(false).then_some(tracing),
            auto_num: get(values.get("auto_num"), "auto_num", "a positive integer")?,
            percentiles,
            dataset,
            suffixes: list("suffixes")?,
            add_suffix: flag("add_suffix")?.unwrap_or(false),
            validators: validators
                .map_err(|error| plan_datafusion_err!("`validators`: {error}"))?
                .unwrap_or_default(),
            export_path: text("export_path")?
                .unwrap_or_else(|| "./outputs/hello_world/hello_world.jsonl".to_owned()),
            export_type: text("export_type")?,
            export_shard_size: set("export_shard_size")
                .map(|it| size::of_value(it, 1))
                .transpose()
                .map_err(|why| plan_datafusion_err!("`export_shard_size`: {why}"))?,
            export_keys: match set("export_aws_credentials").cloned() {
                Some(Value::Object(mut members)) => {
                    match (take_s3_keys(&mut members)?, members.keys().next()) {
                        (keys, None) => keys,
                        (_, Some(key)) => {
                            return plan_err!("`export_aws_credentials` has no key `{key}`");
                        }
                    }
                }
                Some(_) => {
                    return plan_err!(
                        "`export_aws_credentials`: expected keys such as aws_access_key_id"
                    );
                }
                None => None,
            },
            resumes: flag("use_checkpoint")?.unwrap_or(false) || set("resume").is_some(),
            asks_for_a_cluster: text("executor_type")?.is_some_and(|it| it.starts_with("ray")),
            work_dir: text("work_dir")?,
            temp_dir: text("temp_dir")?,
            np: get(values.get("np"), "np", "a positive integer")?,
            text_keys: Some(list("text_keys")?)
                .filter(|keys| !keys.is_empty())
                .unwrap_or_else(|| vec!["text".to_owned()]),
            custom_operator_paths: list("custom_operator_paths")?,
            image_bytes_key: media("image_bytes_key", "image_bytes")?,
            marks: values
                .iter()
                .filter(|(key, value)| key.ends_with("_special_token") && !is_unset(value))
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
            media_keys: [
                media("image_key", "images")?,
                media("video_key", "videos")?,
                media("audio_key", "audios")?,
            ],
            skip_op_error: flag("skip_op_error")?.unwrap_or(true),
            load_jsonl_lenient: flag("load_jsonl_lenient")?.unwrap_or(false),
            keep_stats_in_res_ds: flag("keep_stats_in_res_ds")?.unwrap_or(false),
            keep_hashes_in_res_ds: flag("keep_hashes_in_res_ds")?.unwrap_or(false),
        })
    }

    pub fn export_format(&self) -> Option<OutputFormat> {
        OutputFormat::of(self.export_path.as_ref(), self.export_type.as_deref())
    }
}

fn get<T: DeserializeOwned>(value: Option<&Value>, key: &str, expected: &str) -> Result<Option<T>> {
    let Some(value) = value else { return Ok(None) };
    serde_json::from_value(value.clone())
        .map_err(|_| plan_datafusion_err!("`{key}`: expected {expected}, found {value}"))
}

pub fn is_unset(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(value) => !value,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    }
}
