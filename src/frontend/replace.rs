//! `SELECT * REPLACE (... AS name)`. DataFusion ignores a replacement whose name is not exactly a
//! column's, so a slip would export the text uncleaned.

use std::ops::ControlFlow;

use datafusion::common::{DataFusionError, Result, SchemaError, plan_err};
use datafusion::execution::SessionState;
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    Expr, Ident, PipeOperator, Query, ReplaceSelectElement, Select, SelectItem, VisitMut,
    VisitorMut,
};
use dj_sql_core::did_you_mean;

use super::constants::normalise;

/// The names that a statement replaces, and a copy of it that reads each in place of replacing it.
pub struct Replaced {
    names: Vec<String>,
    reading: Statement,
}

impl Replaced {
    /// Also puts the names in `statement` into lower case, as SQL does with any other.
    pub fn find(statement: &mut Statement) -> Self {
        let mut names = Vec::new();
        for_each_replacement(statement, |replacement| {
            let name = names.push_mut(normalise(&replacement.column_name));
            replacement.column_name = Ident::with_quote('"', name.as_str());
        });
        let mut reading = statement.clone();
        for_each_replacement(&mut reading, |replacement| {
            replacement.expr = Expr::Identifier(replacement.column_name.clone());
        });
        Self { names, reading }
    }

    /// Fails if one of the names is no column. Any other fault is left to the statement itself.
    pub async fn check(self, state: &SessionState) -> Result<()> {
        if self.names.is_empty() {
            return Ok(());
        }
        let Err(error) = state.statement_to_plan(self.reading).await else { return Ok(()) };
        for error in error.iter() {
            if let DataFusionError::SchemaError(error, _) = error.find_root()
                && let SchemaError::FieldNotFound { field, valid_fields } = error.as_ref()
                && self.names.contains(&field.name)
            {
                let advice =
                    did_you_mean(&field.name, valid_fields.iter().map(|column| column.name()));
                return plan_err!("REPLACE: there is no column `{}`.{advice}", field.name);
            }
        }
        Ok(())
    }
}

fn for_each_replacement(statement: &mut Statement, visit: impl FnMut(&mut ReplaceSelectElement)) {
    struct Visitor<F>(F);

    impl<F: FnMut(&mut ReplaceSelectElement)> Visitor<F> {
        fn list(&mut self, items: &mut [SelectItem]) {
            for item in items {
                if let SelectItem::Wildcard(options) | SelectItem::QualifiedWildcard(_, options) =
                    item
                {
                    let replacements =
                        options.opt_replace.iter_mut().flat_map(|replace| &mut replace.items);
                    replacements.for_each(|replacement| self.0(replacement));
                }
            }
        }
    }

    impl<F: FnMut(&mut ReplaceSelectElement)> VisitorMut for Visitor<F> {
        type Break = ();

        fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
            self.list(&mut select.projection);
            ControlFlow::Continue(())
        }

        fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
            for pipe in &mut query.pipe_operators {
                if let PipeOperator::Select { exprs } = pipe {
                    self.list(exprs);
                }
            }
            ControlFlow::Continue(())
        }
    }

    if let Statement::Statement(sql) = statement {
        let _ = sql.visit(&mut Visitor(visit));
    }
}
