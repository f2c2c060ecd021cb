//! Writes a job's statements out again, for its run folder.

use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, Statement};
use datafusion::sql::sqlparser::ast::{
    self, Ident, ObjectName, ObjectNamePart, Value, ValueWithSpan, VisitMut, VisitorMut,
};
use dj_sql_store::redact;

use super::{select_all, table};
use crate::quoting;

/// Takes secrets out of addresses. It also quotes strings itself: sqlparser takes two quotes in a
/// row, or one after a backslash, to be escaped already.
struct Requote;

impl VisitorMut for Requote {
    type Break = ();

    fn pre_visit_value(&mut self, value: &mut ValueWithSpan) -> ControlFlow<()> {
        if let Value::SingleQuotedString(text) = &value.value {
            value.value = Value::Placeholder(quoting::string(&redact(text)));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &mut ObjectName) -> ControlFlow<()> {
        if let [ObjectNamePart::Identifier(path)] = &mut name.0[..]
            && path.quote_style == Some('\'')
        {
            *path = Ident::new(quoting::string(&redact(&path.value)));
        }
        ControlFlow::Continue(())
    }
}

fn text(mut node: impl VisitMut + ToString) -> String {
    _ = node.visit(&mut Requote);
    node.to_string()
}

/// The query whose rows `statement` writes, if it is a `COPY`.
pub fn copied_query(statement: &Statement) -> Option<String> {
    let Statement::CopyTo(copy) = statement else { return None };
    Some(text(match &copy.source {
        CopyToSource::Query(query) => query.clone(),
        CopyToSource::Relation(name) => select_all(table(name.clone(), None)).ok()?,
    }))
}

/// A `CREATE VIEW`.
#[derive(Debug)]
pub struct View {
    /// In lower case, and without its schema.
    name: String,
    sql: String,
}

impl View {
    pub fn of(statement: &Statement) -> Option<Self> {
        let Statement::Statement(statement) = statement else { return None };
        let ast::Statement::CreateView(view) = &**statement else { return None };
        let name = view.name.0.last()?.as_ident()?.value.to_lowercase();
        // A view of that name may have been dropped before it.
        let view = ast::CreateView { or_replace: !view.if_not_exists, ..view.clone() };
        Some(Self { name, sql: text(ast::Statement::CreateView(view)) })
    }

    /// The statements of those of `views` that `query` may depend on, in their order.
    pub fn needed(views: &[Self], query: &str) -> Vec<String> {
        let (mut read, mut needed) = (query.to_lowercase(), Vec::new());
        for view in views.iter().rev() {
            if read.contains(&view.name) {
                read += &view.sql.to_lowercase();
                needed.insert(0, view.sql.clone());
            }
        }
        needed
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::frontend::parse_one;

    #[test]
    fn a_query_is_written_as_it_was_but_for_secrets() {
        let copied = |query: &str| {
            copied_query(&parse_one(&format!("COPY ({query}) TO 'o.csv'")).unwrap()).unwrap()
        };
        let quotes = r"SELECT f('a''''b', x => '\''') FROM 'it''''s.jsonl'";
        assert_eq!(copied(quotes), quotes);
        let secret =
            copied("SELECT * FROM 's3://key:hush@b/a.csv', files(['https://me:hush@h/a.csv'])");
        assert_eq!(secret, "SELECT * FROM 's3://b/a.csv', files(['https://h/a.csv'])");
    }
}
