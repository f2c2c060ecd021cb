//! The steps by which data is analysed without a recipe.

use dj_sql_core::{Input, Kernel, Kind, Values};
use serde_json::{Value, json};

use crate::operators::Registry;

/// Every filter that measures a text with what is on this machine, or media by their headers, with
/// bounds that keep all. Then the searches for duplicates.
pub fn steps(registry: &Registry) -> Value {
    let filters = || registry.definitions().iter().filter(|it| it.kind == Kind::Filter);
    // Media come last, so that a row whose files are not at hand still has its text measured.
    let filters = filters()
        .filter(|it| it.input.kind == Input::Text)
        .chain(filters().filter(|it| it.input.kind.is_media() && !it.decodes));
    let filters = filters.filter_map(|definition| {
        let open = |name: &str| match name {
            _ if name.starts_with("min_") => Some(Value::from(0)),
            _ => name.starts_with("max_").then(|| i64::MAX.into()),
        };
        let bounds = definition.arguments.iter().filter(|it| it.is_bound);
        let values: Values =
            bounds.filter_map(|it| Some((it.name.clone(), open(&it.name)?))).collect();
        let call = registry.function(definition.name)?.call(values.clone()).ok()?;
        let has_range = match &call.kernel {
            Kernel::Analyze(kernel) => {
                kernel.bounds().is_some() || !kernel.scales().each.is_empty()
            }
            other => matches!(other, Kernel::Measure(_)),
        };
        (has_range && call.kernel.assets().iter().all(|it| it.is_present()))
            .then(|| json!({definition.name: values}))
    });
    filters.chain([json!("document_deduplicator"), json!("image_deduplicator")]).collect()
}
