//! Plans a deduplicator's call.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field};
use datafusion::common::Result;
use datafusion::functions::expr_fn::{coalesce, concat, encode};
use datafusion::logical_expr::{Expr, LogicalPlan, ScalarUDF, cast, lit};
use dj_sql_core::{Input, Method, Operand};

use super::path::FieldPath;
use super::relations::with_columns;
use crate::exec::dedup::{Columns, is_rankable};
use crate::io::json::holds_json;
use crate::operators::Call;
use crate::plan::{Node, Op};

/// The columns that `flag` adds.
const FLAGS: [(&str, DataType); 3] = [
    ("cluster_id", DataType::Int64),
    ("cluster_size", DataType::Int64),
    ("is_duplicate", DataType::Boolean),
];

#[derive(Debug)]
pub struct DedupCall {
    pub call: Arc<Call>,
    /// The call as a function of the text.
    pub signature: ScalarUDF,
    /// For one of media: its column, and the function that hashes that.
    pub media: Option<(String, ScalarUDF)>,
    pub text_key: String,
    pub keep_hashes: bool,
    /// A column with hashes as `keep_hashes` writes them, which are taken where they are not null.
    pub known: Option<String>,
}

impl DedupCall {
    fn reads_text(&self) -> bool {
        self.media.is_none() || self.call.argument("consider_text") == Some(&true.into())
    }

    /// The columns that it reads, and what it reads them as.
    pub fn inputs(&self) -> Vec<(String, Input)> {
        let media = self
            .media
            .iter()
            .map(|(name, _)| (name.clone(), self.call.function.definition.input.kind));
        media.chain(self.reads_text().then(|| (self.text_key.clone(), Input::Text))).collect()
    }

    pub fn plan(&self, input: LogicalPlan) -> Result<LogicalPlan> {
        let (function, selection) = (&self.call.function, &self.call.selection);
        if self.keep_hashes && function.definition.output_key.is_none() {
            return Err(function.error("argument `keep_hashes`: it has no hash to keep. For MinHash, select minhash(text)."));
        }
        let find = |name, argument| {
            FieldPath::find(&input, name, argument).map_err(|it| function.error(it.message()))
        };
        let read = |name, operand: &Operand| {
            let (column, field) = find(name, operand.key.unwrap_or_default())?;
            function.check_input(operand, &field).map(|()| column)
        };
        let media_hash = match &self.media {
            Some((name, hash)) => Some(coalesce(vec![
                hash.call(vec![read(name, &function.definition.input)?]),
                lit(""),
            ])),
            None => None,
        };
        let text = match media_hash.clone() {
            Some(hash) if self.reads_text() => {
                concat(vec![hash, lit("\n"), read(&self.text_key, &Operand::TEXT)?])
            }
            Some(hash) => hash,
            None => read(&self.text_key, &Operand::TEXT)?,
        };

        let method = self.call.signer.as_ref().map(|signer| signer.method());
        let (mut subject, mut added) = (None, Vec::new());
        let least = selection.keep_min.as_deref().or(function.definition.keep_min);
        let best = selection.keep_max.as_deref().map(|name| (name, "keep_max"));
        if let Some(Method::Lines { .. }) = method {
            FieldPath::require_column(&text, "text_key").map_err(|it| function.error(it))?;
            subject = Some(text.clone());
            added.push(Field::new(&self.text_key, DataType::Utf8View, true));
        } else if let Some((name, argument)) = best.or(least.map(|name| (name, "keep_min"))) {
            let (column, field) = find(name, argument)?;
            FieldPath::require_column(&column, argument).map_err(|it| function.error(it))?;
            if holds_json(&field) || !is_rankable(field.data_type()) {
                let found =
                    if holds_json(&field) { "JSON".into() } else { field.data_type().to_string() };
                return Err(function.error(format!(
                    "`{name}` chooses the row to keep, so it must be a number, a time or a text, not {found}"
                )));
            }
            subject = Some(column);
        }
        if selection.flag {
            added.extend(FLAGS.map(|(name, data_type)| Field::new(name, data_type, true)));
        }
        if self.known.is_some()
            && (function.definition.output_key.is_none() || self.media.is_some())
        {
            return Err(function.error("argument `known`: it has no hash to take"));
        }
        let known = self.known.as_ref().map(|name| find(name, "known")).transpose()?;
        let signature =
            self.signature.call([text].into_iter().chain(known.map(|it| it.0)).collect());
        let hash = function.definition.output_key.filter(|_| self.keep_hashes).map(|name| {
            let as_text: Expr = match (media_hash, method) {
                (Some(hash), _) => hash,
                (_, Some(Method::Exact)) => encode(signature.clone(), lit("hex")),
                _ => cast(signature.clone(), DataType::Utf8),
            };
            (name.to_owned(), as_text)
        });
        let (call, columns) =
            (self.call.clone(), Box::new(Columns { signature, subject, row_id: None }));
        with_columns(input, added, hash, |outputs, input| {
            Node::plan(Op::Dedup { call, columns, outputs }, input)
        })
    }
}
