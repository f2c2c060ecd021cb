//! Python's format strings, with plain fields.

use super::arguments::Override;
use super::{Result, wrong};

/// An argument with fields such as `{text}` or `{}`, where `{{` and `}}` stand for braces.
pub type Template = Override<Vec<Piece>>;

pub enum Piece {
    Text(String),
    /// The value at this place.
    Field(usize),
}

impl Template {
    /// Reads the argument `name`, which may use `fields`. Positional ones are named `0` and `1`.
    pub fn prepare(&mut self, name: &str, default: &str, fields: &[&str]) -> Result<()> {
        self.built = parse(self.or(default), fields).map_err(|problem| {
            let known: Vec<String> = fields.iter().map(|field| format!("{{{field}}}")).collect();
            let known = known.join(", ");
            wrong(name, format!("{problem}. It may use {known}. Write a plain brace twice"))
        })?;
        Ok(())
    }

    /// The text, with a value for each of the fields that it was prepared for.
    pub fn fill(&self, values: &[&str]) -> String {
        let texts = self.built.iter().map(|piece| match piece {
            Piece::Text(text) => text.as_str(),
            Piece::Field(place) => values[*place],
        });
        texts.collect()
    }
}

fn parse(mut rest: &str, fields: &[&str]) -> Result<Vec<Piece>, String> {
    let (mut pieces, mut unnamed) = (Vec::new(), 0);
    while let Some(at) = rest.find(['{', '}']) {
        let (brace, after) = rest[at..].split_at(1);
        if let Some(after) = after.strip_prefix(brace) {
            pieces.push(Piece::Text(rest[..=at].to_owned()));
            rest = after;
            continue;
        }
        let Some((field, after)) = after.split_once('}').filter(|_| brace == "{") else {
            return Err(format!("a `{brace}` has no partner"));
        };
        let name = if field.is_empty() { unnamed.to_string() } else { field.to_owned() };
        unnamed += usize::from(field.is_empty());
        let place = fields.iter().position(|known| *known == name);
        let place = place.ok_or_else(|| format!("there is no value for `{{{field}}}`"))?;
        pieces.extend([Piece::Text(rest[..at].to_owned()), Piece::Field(place)]);
        rest = after;
    }
    pieces.push(Piece::Text(rest.to_owned()));
    Ok(pieces)
}
