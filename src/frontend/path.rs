//! A field's name as Data-Juicer's arguments have it, in which dots lead into objects and lists.

use arrow::datatypes::{Field, Schema};
use datafusion::common::{Result, plan_datafusion_err};
use datafusion::logical_expr::{Expr, LogicalPlan, lit};

use super::relations::find_column;
use crate::io::json::holds_json;
use crate::plan::{JSON_TEXT, MEMBER, WITH_MEMBERS, member_field, members_udf};
use crate::quoting::{identifier, string};

#[derive(Debug, Clone)]
pub struct FieldPath<'a> {
    pub column: &'a str,
    pub members: Vec<&'a str>,
}

impl<'a> FieldPath<'a> {
    /// A column whose own name has dots in it comes first.
    pub fn new(name: &'a str, schema: &Schema) -> Self {
        match name.split_once('.').filter(|_| schema.index_of(name).is_err()) {
            Some((column, rest)) => Self { column, members: rest.split('.').collect() },
            None => Self { column: name, members: Vec::new() },
        }
    }

    /// The field that it leads to from its `column`.
    pub fn field(&self, column: &Field) -> Result<Field> {
        self.members.iter().try_fold(column.clone(), |field, key| member_field(&field, key))
    }

    /// The field called `name` in `table`, which the operator's `argument` gave.
    pub fn find(table: &LogicalPlan, name: &str, argument: &str) -> Result<(Expr, Field)> {
        let path = FieldPath::new(name, table.schema().as_arrow());
        let (column, field) =
            find_column(table, path.column, argument).map_err(|it| plan_datafusion_err!("{it}"))?;
        let expr = match &path.members[..] {
            [] => column,
            keys => members_udf(MEMBER)
                .call([column].into_iter().chain(keys.iter().map(|it| lit(*it))).collect()),
        };
        Ok((expr, path.field(&field)?))
    }

    /// [`Self::sql`] for a text, which may lie among values of other kinds.
    pub fn text_sql(&self, schema: &Schema) -> String {
        let column = schema.field_with_name(self.column).ok().filter(|_| !self.members.is_empty());
        match column.is_some_and(|it| self.field(it).is_ok_and(|it| holds_json(&it))) {
            true => format!("{JSON_TEXT}({})", self.sql()),
            false => self.sql(),
        }
    }

    /// Fails unless `found`, which the operator's `argument` named, is a whole column.
    pub fn require_column(found: &Expr, argument: &str) -> Result<(), String> {
        let problem =
            || format!("argument `{argument}`: it must be a column, and not a part of one");
        found.try_as_col().map(drop).ok_or_else(problem)
    }

    pub fn sql(&self) -> String {
        self.prefix(self.members.len())
    }

    fn prefix(&self, length: usize) -> String {
        let keys: String =
            self.members[..length].iter().map(|key| format!(", {}", string(key))).collect();
        let column = identifier(self.column);
        if length == 0 { column } else { format!("{MEMBER}({column}{keys})") }
    }

    /// An item of `REPLACE` that sets the field to `value`.
    pub fn replacement(&self, value: String) -> String {
        let value = self.members.iter().enumerate().rfold(value, |value, (depth, key)| {
            format!("{WITH_MEMBERS}({}, {}, {value})", self.prefix(depth), string(key))
        });
        format!("{value} AS {}", identifier(self.column))
    }
}
