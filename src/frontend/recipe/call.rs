//! `FROM recipe('recipe.yaml', docs)`.

use std::fmt;

use arrow::datatypes::Schema;
use datafusion::common::{DataFusionError, Result, plan_datafusion_err};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use dj_sql_core::Input;

use super::sql::{self, Query};
use super::{Document, Recipe};
use crate::frontend::parse_one;
use crate::io::storage::{Storage, expand_home};
use crate::lock;
use crate::operators::Registry;
use crate::report::Listener;

/// The name of the table function.
pub const RECIPE: &str = "recipe";

pub struct RecipeCall {
    path: String,
    pub recipe: Box<Recipe>,
}

fn in_recipe(path: &str, error: DataFusionError) -> DataFusionError {
    plan_datafusion_err!("{path}: {}", error.message())
}

impl RecipeCall {
    /// With a table, the recipe's own data set is not read.
    pub fn read(
        path: &str,
        has_table: bool,
        registry: &Registry,
        storage: &Storage,
    ) -> Result<Self> {
        let mut document = Document::read(expand_home(path).as_ref())?;
        lock(&storage.recipes).insert(path.to_owned(), document.digest);
        // The setting belongs to the whole statement, so each step says for itself what to do.
        document.keys.insert("load_jsonl_lenient".to_owned(), true.into());
        let recipe = document.with_overrides(&[], registry).and_then(|document| match has_table {
            true => Recipe::without_dataset(document, registry),
            false => Recipe::new(document, registry),
        });
        Ok(Self {
            path: path.to_owned(),
            recipe: Box::new(recipe.map_err(|it| in_recipe(path, it))?),
        })
    }

    /// The query for the recipe's own data set, if that is to be read.
    pub fn source(&self) -> Result<Option<Box<ast::Query>>> {
        if self.recipe.parts.is_empty() {
            return Ok(None);
        }
        let Statement::Statement(statement) = parse_one(&sql::source(&self.recipe, &[]))? else {
            return Ok(None);
        };
        Ok(if let ast::Statement::Query(query) = *statement { Some(query) } else { None })
    }

    pub fn inputs(&self) -> Vec<(String, Input)> {
        self.recipe.sampling(0).inputs.into_iter().collect()
    }

    /// The query that runs the steps on `table`, which has these columns.
    pub fn sql(&self, schema: &Schema, table: &str, listener: &Listener) -> Result<String> {
        let recipe = &*self.recipe;
        recipe.check_columns(schema).map_err(|error| in_recipe(&self.path, error))?;
        if !recipe.keys.validators.is_empty() {
            listener.notice(&format!("{RECIPE}() does not run the validators of {}", self.path));
        }
        let query = Query::new(recipe, schema, sql::with_text(&recipe.keys, "*", table, schema));
        recipe.tell(&query, listener);
        recipe.tell_of_tracer(listener);
        Ok(query.select(recipe.keys.keep_stats_in_res_ds))
    }
}

impl fmt::Debug for RecipeCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.path)
    }
}
