//! A recipe's way from YAML to SQL, without a look at anything that it names.

use std::sync::LazyLock;

use arrow::datatypes::Schema;
use datafusion::common::Result;
use datafusion::sql::parser::Statement;

use super::sql::{self, Query};
use super::{Document, Recipe};
use crate::frontend::parse;
use crate::operators::Registry;

static REGISTRY: LazyLock<Registry> =
    LazyLock::new(|| Registry::new(Vec::new()).expect("the built-in names differ"));

/// The SQL of a recipe whose data set has these columns, and the statements that it parses to.
/// `None` if the recipe is refused.
pub fn recipe_sql(yaml: &str, columns: &Schema) -> Option<(String, Result<Vec<Statement>>)> {
    let document = Document::parse(yaml, "recipe.yaml".as_ref()).ok()?;
    let recipe = Recipe::new(document.with_overrides(&[], &REGISTRY).ok()?, &REGISTRY).ok()?;
    if !columns.fields().is_empty() {
        recipe.check_columns(columns).ok()?;
    }
    let sql = Query::new(&recipe, columns, sql::source(&recipe, &[])).copy();
    let statements = parse(&sql).map(Vec::from);
    Some((sql, statements))
}
