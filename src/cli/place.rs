//! Finds the place in a script that an error is about. No place is better than a wrong one.

use std::ops::Range;

use datafusion::common::{DataFusionError, SchemaError, Span};
use dj_sql_terminal::excerpt::Script;

use super::failure::{Failure, message};
use crate::operators::secrets;

/// The script as the parser sees it.
fn script(sql: &str) -> Script<'_> {
    Script::new(sql.strip_prefix('\u{feff}').unwrap_or(sql))
}

fn failure(error: DataFusionError, script: &Script<'_>, place: Option<Range<usize>>) -> Failure {
    let redact = |text: &str| match secrets::is_secret(text) {
        true => "***".to_owned(),
        false => dj_sql_store::redact(text).into_owned(),
    };
    match place {
        Some(place) => Failure::At(error, Box::new(script.excerpt(place, redact))),
        None => Failure::Job(error),
    }
}

/// For an error of the parser, which gives the place only in its words.
pub fn in_syntax(error: DataFusionError, sql: &str) -> Failure {
    let (script, message) = (script(sql), message(&error));
    let offset = || match message.rsplit_once(" at Line: ") {
        Some((_, place)) => {
            let (line, column) = place.split_once(", Column: ")?;
            script.offset(line.parse().ok()?, column.parse().ok()?)
        }
        None => message.ends_with("EOF").then_some(usize::MAX),
    };
    let place = offset().map(|offset| script.at(offset));
    failure(error, &script, place)
}

/// For an error in planning the statement with this index.
pub fn in_statement(error: DataFusionError, sql: &str, index: usize) -> Failure {
    let (script, message) = (script(sql).statement(index), message(&error));
    let column = match error.find_root() {
        DataFusionError::SchemaError(error, _) => match &**error {
            SchemaError::FieldNotFound { field, .. }
            | SchemaError::AmbiguousReference { field } => Some(field),
            _ => None,
        },
        _ => None,
    };
    let range = |Span { start, end }| {
        let range =
            script.offset(start.line, start.column)?..script.offset(end.line, end.column)?;
        // It may be a place in the SQL of a recipe.
        script.has(&range).then_some(range)
    };
    let span = error.diagnostic().and_then(|it| it.span).or_else(|| column?.spans().first());
    let quoted = message.split('`').nth(1);
    let place = span
        .and_then(range)
        .or_else(|| script.name(&column?.name))
        .or_else(|| script.call(message.split_once(": ")?.0, quoted))
        .or_else(|| script.call(quoted?, None))
        .or_else(|| script.call(message.split('\'').nth(1)?, None))
        .or_else(|| script.path_in(&message));
    failure(error, &script, place)
}
