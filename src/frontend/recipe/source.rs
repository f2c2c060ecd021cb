//! Where a step finds one of its inputs: in a column, or in a template of several.

use arrow::datatypes::Schema;
use dj_sql_core::{Input, Operand};
use serde_json::Value;

use crate::frontend::path::FieldPath;
use crate::quoting::string;

/// The column that Data-Juicer prefers to any template, for operators that read dialogues.
pub const MESSAGES: &str = "messages";

#[derive(Debug, Clone, PartialEq, Eq)]
enum Piece {
    Text(String),
    Column(String),
}

#[derive(Debug, Clone)]
pub struct Source {
    pub operand: Operand,
    /// The argument that chose it.
    pub argument: &'static str,
    pieces: Vec<Piece>,
}

impl Source {
    pub fn column(operand: Operand, argument: &'static str, name: &str) -> Self {
        Self { operand, argument, pieces: vec![Piece::Column(name.to_owned())] }
    }

    /// Reads a Python format string whose fields are plain names.
    pub fn template(operand: Operand, argument: &'static str, text: &str) -> Result<Self, String> {
        let (mut pieces, mut plain, mut rest) = (Vec::new(), String::new(), text);
        while let Some(at) = rest.find(['{', '}']) {
            let (brace, after) = rest[at..].split_at(1);
            plain += &rest[..at];
            rest = match (after.strip_prefix(brace), after.split_once('}')) {
                (Some(after), _) => {
                    plain += brace;
                    after
                }
                (None, Some((name, after))) if brace == "{" => {
                    if name.is_empty() || name.contains(['{', '[', '.', ':', '!']) {
                        return Err(format!("`{{{name}}}` is not just the name of a column"));
                    }
                    pieces.extend(
                        (!plain.is_empty()).then(|| Piece::Text(std::mem::take(&mut plain))),
                    );
                    pieces.push(Piece::Column(name.to_owned()));
                    after
                }
                _ => {
                    return Err(format!(
                        "a `{brace}` is unmatched. `{brace}{brace}` stands for one."
                    ));
                }
            };
        }
        plain += rest;
        pieces.extend((!plain.is_empty()).then_some(Piece::Text(plain)));
        // This makes text of a number that comes first.
        if matches!(pieces.first(), Some(Piece::Column(_))) {
            pieces.insert(0, Piece::Text(String::new()));
        }
        Ok(Self { operand, argument, pieces })
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Column(name) => Some(name.as_str()),
            Piece::Text(_) => None,
        })
    }

    /// The column, if it is no more than that.
    pub fn as_column(&self) -> Option<&str> {
        self.columns().next().filter(|_| self.pieces.len() == 1)
    }

    pub fn sql(&self, schema: &Schema) -> String {
        let pieces = self.pieces.iter().map(|piece| match piece {
            Piece::Text(text) => string(text),
            Piece::Column(name) if self.operand.kind == Input::Value => {
                FieldPath::new(name, schema).sql()
            }
            Piece::Column(name) => FieldPath::new(name, schema).text_sql(schema),
        });
        pieces.collect::<Vec<_>>().join(" || ")
    }

    /// The text for a row that is written in the recipe. One that lacks a field may have messages,
    /// which then fill the fields in order.
    pub fn fill(&self, row: &Value) -> Result<String, String> {
        if let Value::String(text) = row {
            return Ok(text.clone());
        }
        let missing = self.columns().find(|name| row.get(name).is_none());
        let mut messages = row[MESSAGES].as_array().into_iter().flatten().map(|it| &it["content"]);
        let pieces = self.pieces.iter().map(|piece| {
            let value = match (piece, missing) {
                (Piece::Text(text), _) => return Ok(text.clone()),
                (Piece::Column(name), None) => &row[name],
                (_, Some(name)) => messages.next().ok_or(format!("a row has no `{name}`"))?,
            };
            Ok(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
        });
        pieces.collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn template(text: &str) -> Result<Source, String> {
        Source::template(Operand::TEXT, "template", text)
    }

    #[test]
    fn a_template_s_own_text_stays_text() {
        let source = template("It's {{{Q}}}: {text}").unwrap();
        assert_eq!(source.sql(&Schema::empty()), r#"'It''s {' || "Q" || '}: ' || text"#);
        assert_eq!(source.fill(&json!({"Q": 1, "text": "a"})).unwrap(), "It's {1}: a");
        let dialogue = json!({"messages": [{"content": "q"}, {"content": "r"}]});
        assert_eq!(source.fill(&dialogue).unwrap(), "It's {q}: r");
        assert_eq!(source.fill(&json!({"text": "a"})).unwrap_err(), "a row has no `Q`");
    }

    #[test]
    fn what_cannot_be_filled_exactly_is_refused() {
        for text in ["{", "a}", "{}", "{a[b]}", "{a:>5}", "{a!r}"] {
            assert!(template(text).is_err(), "{text}");
        }
    }
}
