//! Steps whose operators have no definition here: those that list other steps, and those that run in
//! Data-Juicer.

use datafusion::common::{Result, plan_datafusion_err, plan_err};
use dj_sql_core::{Values, did_you_mean};
use serde_json::{Value, json};

use super::document;
use super::keys::{Keys, is_unset};
use crate::frontend::edit::COLUMNS;
use crate::operators::{Registry, Tuning, WRAPPERS};

/// The steps that one stands for. Data-Juicer's wrappers only save it work that is never done here.
pub fn unwrapped(name: String, mut arguments: Values) -> Result<Vec<(String, Values)>> {
    let Some((_, list)) = WRAPPERS.iter().find(|(wrapper, _)| *wrapper == name) else {
        return Ok(vec![(name, arguments)]);
    };
    let failed = |why: &str| plan_datafusion_err!("{name}: {why}");
    if arguments.get("fused_ops").is_some_and(|it| !is_unset(it)) {
        return Err(failed("argument `fused_ops` takes Python objects. Use `op_specs`."));
    }
    let mut entries = arguments.shift_remove(*list).unwrap_or_default();
    for spec in entries.as_array_mut().into_iter().flatten().filter(|_| *list == "op_specs") {
        let operator = ["class_name", "name"].iter().find_map(|key| spec.get(key)?.as_str());
        let operator = operator.ok_or_else(|| failed("each of `op_specs` needs a `class_name`"))?;
        *spec = json!({operator: spec["kwargs"]});
    }
    let steps = document::steps(entries).map_err(|it| failed(&it.message()))?;
    if let Some(columns) = arguments.get("cleanup_columns").filter(|it| !is_unset(it)) {
        return Err(failed(&format!(
            "argument `cleanup_columns` is not supported, found {columns}"
        )));
    }
    let inner = steps.into_iter().map(|(name, arguments)| unwrapped(name, arguments));
    Ok(inner.collect::<Result<Vec<_>>>()?.concat())
}

/// The arguments with which the bridge runs the step.
pub fn bridged(name: &str, arguments: Values, keys: &Keys, registry: &Registry) -> Result<Values> {
    match registry.foreign().find(|it| it.0.name == name) {
        Some(known) if known.0.obstacle.is_some() => {
            return plan_err!("`{name}`: {}", known.reason());
        }
        None if keys.custom_operator_paths.is_empty() => {
            let native = registry.definitions().iter().map(|definition| definition.name);
            let advice = did_you_mean(name, native.chain(registry.foreign().map(|it| it.0.name)));
            return plan_err!(
                "unknown operator `{name}`.{advice} `dj-sql ops` lists those that there are."
            );
        }
        _ => {}
    }
    let (ours, own): (Values, Values) = arguments
        .into_iter()
        .partition(|(name, _)| Tuning::is_argument(name) || FOR_THE_ENGINE.contains(&&**name));
    let [images, videos, audios] = &keys.media_keys;
    let chosen = [
        ("text_key", &keys.text_keys[0], "text"),
        ("image_key", images, "images"),
        ("video_key", videos, "videos"),
        ("audio_key", audios, "audios"),
        ("image_bytes_key", &keys.image_bytes_key, "image_bytes"),
    ];
    let chosen = chosen.into_iter().filter(|(_, column, usual)| column != usual);
    let mut config =
        Values::from_iter(chosen.map(|(key, column, _)| (key.into(), column.as_str().into())));
    config.extend(keys.marks.clone());
    config.extend(keys.work_dir.iter().map(|it| ("work_dir".to_owned(), it.as_str().into())));
    let given = [
        ("op", Value::from(name)),
        ("arguments", own.into()),
        ("custom_operator_paths", keys.custom_operator_paths.clone().into()),
        ("config", config.into()),
    ];
    let is_empty = |it: &Value| *it == json!({}) || *it == json!([]);
    let given = given.into_iter().filter(|(_, value)| !is_empty(value));
    Ok(given.map(|(key, value)| (key.to_owned(), value)).chain(ours).collect())
}

/// Beside the tuning, the arguments of a step that the engine sees to.
const FOR_THE_ENGINE: [&str; 2] = [COLUMNS, "index_key"];
