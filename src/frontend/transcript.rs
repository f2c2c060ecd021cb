//! Writes a job's statements out again, for its run folder or for a cluster.

use std::ops::ControlFlow;

use datafusion::sql::parser::{CopyToSource, CopyToStatement, Statement};
use datafusion::sql::sqlparser::ast::{
    self, Ident, ObjectName, ObjectNamePart, Value, ValueWithSpan, VisitMut, VisitorMut,
};
use dj_sql_store::redact;

use super::{select_all, table};
use crate::io::FileTable;
use crate::operators::secrets;
use crate::quoting;

/// What becomes of keys, and of the secrets in addresses.
#[derive(Clone, Copy)]
enum Secrets {
    Hidden,
    Shown,
}

impl Secrets {
    /// It quotes strings itself: sqlparser takes two quotes in a row, or one after a backslash, to
    /// be escaped already.
    fn quote(self, text: &str) -> String {
        quoting::string(&match self {
            Self::Hidden => redact(text),
            Self::Shown => secrets::revealed(text).map_or(text.into(), Into::into),
        })
    }

    fn text(mut self, mut node: impl VisitMut + ToString) -> String {
        _ = node.visit(&mut self);
        node.to_string()
    }

    fn copied(self, copy: &CopyToStatement) -> Option<String> {
        Some(self.text(match &copy.source {
            CopyToSource::Query(query) => query.clone(),
            CopyToSource::Relation(name) => select_all(table(name.clone(), None)).ok()?,
        }))
    }
}

impl VisitorMut for Secrets {
    type Break = ();

    fn pre_visit_value(&mut self, value: &mut ValueWithSpan) -> ControlFlow<()> {
        if let Value::SingleQuotedString(text) = &value.value {
            value.value = Value::Placeholder(self.quote(text));
        }
        ControlFlow::Continue(())
    }

    /// Two minus signs in a row would start a comment.
    fn pre_visit_expr(&mut self, expr: &mut ast::Expr) -> ControlFlow<()> {
        if let ast::Expr::UnaryOp { expr: operand, .. } = expr
            && matches!(**operand, ast::Expr::UnaryOp { .. })
        {
            **operand = ast::Expr::Nested(operand.clone());
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &mut ObjectName) -> ControlFlow<()> {
        if let [ObjectNamePart::Identifier(path)] = &mut name.0[..]
            && path.quote_style == Some('\'')
        {
            *path = Ident::new(self.quote(&path.value));
        }
        ControlFlow::Continue(())
    }
}

/// The query whose rows `statement` writes, if it is a `COPY`.
pub fn copied_query(statement: &Statement) -> Option<String> {
    if let Statement::CopyTo(copy) = statement { Secrets::Hidden.copied(copy) } else { None }
}

/// A query, a `COPY`, or the query of a `CREATE TABLE AS`, with its secrets.
pub fn whole(statement: &Statement) -> Option<String> {
    let copy = match statement {
        Statement::CopyTo(copy) => copy,
        Statement::Statement(statement) => match &**statement {
            ast::Statement::Query(query) => return Some(Secrets::Shown.text(query.clone())),
            ast::Statement::CreateTable(table) if table.columns.is_empty() => {
                return Some(Secrets::Shown.text(table.query.clone()?));
            }
            _ => return None,
        },
        _ => return None,
    };
    let option = |(key, value): &(String, Value)| match value {
        Value::SingleQuotedString(text) => [key, text].map(|it| quoting::string(it)).join(" "),
        other => format!("{} {other}", quoting::string(key)),
    };
    let options: Vec<_> = copy.options.iter().map(option).collect();
    let list = |name, items: &[String]| {
        (!items.is_empty()).then(|| format!("{name} ({})", items.join(", ")))
    };
    let clauses = [
        Some(format!(
            "COPY ({}) TO {}",
            Secrets::Shown.copied(copy)?,
            quoting::string(&copy.target)
        )),
        copy.stored_as.as_ref().map(|format| format!("STORED AS {format}")),
        list("PARTITIONED BY", &copy.partitioned_by),
        list("OPTIONS", &options),
    ];
    Some(Vec::from_iter(clauses.into_iter().flatten()).join(" "))
}

/// A `CREATE VIEW`.
#[derive(Debug, Clone)]
pub struct View {
    /// In lower case, and without its schema.
    name: String,
    /// Without its secrets, and with them.
    pub sql: String,
    pub whole: String,
    /// The files that it reads, as they were when it was made.
    pub tables: Vec<FileTable>,
}

impl View {
    pub fn of(statement: &Statement) -> Option<Self> {
        let Statement::Statement(statement) = statement else { return None };
        let ast::Statement::CreateView(view) = &**statement else { return None };
        let name = view.name.0.last()?.as_ident()?.value.to_lowercase();
        // A view of that name may have been dropped before it.
        let view = ast::CreateView { or_replace: !view.if_not_exists, ..view.clone() };
        let [sql, whole] = [Secrets::Hidden, Secrets::Shown]
            .map(|secrets| secrets.text(ast::Statement::CreateView(view.clone())));
        Some(Self { name, sql, whole, tables: Vec::new() })
    }

    /// Those of `views` that `query` may depend on, in their order.
    pub fn needed(views: &[Self], query: &str) -> Vec<Self> {
        let (mut read, mut needed) = (query.to_lowercase(), Vec::new());
        for view in views.iter().rev() {
            if read.contains(&view.name) {
                read += &view.sql.to_lowercase();
                needed.insert(0, view.clone());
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
        assert_eq!(copied("SELECT - -1"), "SELECT -(-1)");
        let secret =
            copied("SELECT * FROM 's3://key:hush@b/a.csv', files(['https://me:hush@h/a.csv'])");
        assert_eq!(secret, "SELECT * FROM 's3://b/a.csv', files(['https://h/a.csv'])");
    }

    #[test]
    fn a_subquery_that_starts_with_from_is_written_so() {
        let sql = "SELECT * FROM dedup_exact((FROM docs))";
        assert_eq!(whole(&parse_one(sql).unwrap()).unwrap(), sql);
    }

    #[test]
    fn a_key_is_hidden_however_it_is_written() {
        let arguments = [
            "api_key => $$hush$$",
            "api_key => ('hush')",
            "api_key => CAST('hush' AS TEXT)",
            "api_url => 'http://me:hush@127.0.0.1:1/chat/completions'",
        ];
        for argument in arguments {
            let statement = parse_one(&format!("COPY (SELECT f({argument})) TO 'o.csv'")).unwrap();
            assert!(secrets::are_in(&copied_query(&statement).unwrap()), "{argument}");
        }
    }

    #[test]
    fn a_cluster_gets_all_of_a_statement() {
        let sql = "COPY (SELECT llm('a''b', api_key => 'hush') FROM 's3://key:hush@b/a.csv') \
                   TO 'it''s' STORED AS CSV PARTITIONED BY (a, \"B\") \
                   OPTIONS ('shard_size' 100, 'run_folder' 'r''s')";
        assert_eq!(whole(&parse_one(sql).unwrap()).unwrap(), sql);
    }
}
