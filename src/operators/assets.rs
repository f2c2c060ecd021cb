//! The files that operators need.

use datafusion::common::{Result, plan_err};
use dj_sql_core::{Asset, Progress};
use indexmap::IndexSet;

use super::Call;

/// The assets of `calls`, each with its operator's name.
pub fn assets<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Vec<(&'static str, &'a dyn Asset)> {
    let of = |call: &'a Call| call.kernel.assets().into_iter().map(|it| (call.operator(), it));
    calls.into_iter().flat_map(of).collect()
}

/// Reads the assets of `calls`. The error names all that are missing, and not only the first.
pub fn load_assets<'a>(
    calls: impl IntoIterator<Item = &'a Call>,
    progress: &dyn Progress,
) -> Result<()> {
    let (mut problems, mut failed) = (Vec::new(), IndexSet::new());
    for (operator, asset) in assets(calls) {
        if !failed.contains(&asset.path())
            && let Err(error) = asset.load(progress)
        {
            failed.insert(asset.path());
            problems.push(format!("{operator}: {error}"));
        }
    }
    if problems.is_empty() { Ok(()) } else { plan_err!("{}", problems.join("\n")) }
}
