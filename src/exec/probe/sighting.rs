//! What a step is seen to do to one row.

use std::borrow::Cow;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use datafusion::common::Result;
use dj_sql_core::{Input, Kernel, Media};
use dj_sql_media::thumbnails;
use serde_json::Value;

use crate::exec::dropped::{Kind, Measured, Note};
use crate::exec::job::Job;
use crate::exec::ledger::Tally;
use crate::exec::media::Folders;
use crate::exec::operands::Operands;
use crate::io::row_id::RowId;
use crate::io::{batch, json};
use crate::operators::Call;

/// An input that is no text, such as a list of images, is shown only if it is this small.
const MOST_SHOWN_BYTES: usize = 4096;

#[derive(Debug)]
pub struct Sighting {
    pub row: RowId,
    pub seen: Seen,
}

#[derive(Debug)]
pub enum Seen {
    /// The bytes of the text that an operator has read, and of the one that it has left.
    Sized {
        before: u32,
        after: u32,
        is_changed: bool,
    },
    Shown(Box<Shown>),
    Judged {
        measured: Measured,
        passes: bool,
    },
}

#[derive(Debug, Clone, Default)]
pub struct Shown {
    pub input: Option<String>,
    /// A mapper's new text.
    pub rewritten: Option<String>,
    /// What any other operator has made of it.
    pub result: Measured,
    /// In a survey, small JPEG files of the media that it has read.
    pub pictures: Vec<Vec<u8>>,
}

/// A row's text in `column`. JSON is written in one way, and a string without its quotes.
fn text(column: &ArrayRef, row: usize, is_json: bool) -> Option<Cow<'_, str>> {
    let text = column.as_string_view_opt().filter(|it| it.is_valid(row))?.value(row);
    Some(match is_json.then(|| serde_json::from_str(text)) {
        Some(Ok(Value::String(text))) => text.into(),
        Some(Ok(value)) => value.to_string().into(),
        _ => text.into(),
    })
}

fn other_input(column: &ArrayRef, row: usize) -> Result<Option<String>> {
    let value = column.slice(row, 1);
    if value.is_null(0) || batch::column_bytes(&value) > MOST_SHOWN_BYTES {
        return Ok(None);
    }
    Ok(Some(json::as_json(&json::field_of(&value), &value)?.value(0).to_owned()))
}

/// Adds to `tally` what the job wants to know of `call`, which has made `output` of `operands`.
pub fn watch(
    job: &Job,
    (call, step, folders): (&Call, usize, &Folders),
    operands: &Operands<ArrayRef>,
    output: &ArrayRef,
    tally: &mut Tally,
) -> Result<()> {
    let (mask, kind) = (operands.guards.first(), call.function.definition.input.kind);
    let (rewrites, is_analyzer) = (call.rewrites(), matches!(call.kernel, Kernel::Analyze(_)));
    let is_survey = job.is_survey();
    for row in (0..output.len()).filter(|row| mask.is_none_or(|it| it.as_boolean().value(*row))) {
        let Some(id) = RowId::at(operands.row_id.as_ref(), row) else { continue };
        let before = text(&operands.input, row, kind == Input::Value);
        let after = text(output, row, is_analyzer).filter(|_| rewrites);
        let is_changed = after.is_some() && before != after;
        let mut see = |seen| tally.sightings.push((step, Sighting { row: id, seen }));
        // A filter's rows are all seen when they are judged.
        if is_survey && (step == 0 || call.statistics().is_empty()) {
            let size = |text: &Cow<'_, str>| text.len() as u32;
            let before =
                before.as_ref().filter(|_| rewrites || kind == Input::Text).map_or(0, size);
            see(Seen::Sized { before, after: after.as_ref().map_or(before, size), is_changed });
        }
        if job.shows(id) {
            let input = before
                .map_or_else(|| other_input(&operands.input, row), |it| Ok(Some(it.into())))?;
            let result = match rewrites || call.signer.is_some() {
                true => Measured::Nothing,
                false => Measured::all(&output.slice(row, 1))?.remove(0),
            };
            let pictures = if is_survey && kind.is_media() {
                let (folder, column) = (folders.of_row(Some(id), job), &operands.input);
                let media = Media { column, row, folder: folder.as_deref(), access: job.access() };
                thumbnails(&media, kind)
            } else {
                Vec::new()
            };
            let rewritten = after.map(Cow::into_owned);
            see(Seen::Shown(Box::new(Shown { input, rewritten, result, pictures })));
        } else if is_changed && job.traced_rows > 0 {
            tally.notes.push(Note::new(Kind::Changed, step, Some(id)));
        }
    }
    Ok(())
}

/// The same for a stage whose one step has made the texts `after` of those `before`.
pub fn watch_rewriting(
    job: &Job,
    ids: Option<&ArrayRef>,
    [before, after]: [&ArrayRef; 2],
    tally: &mut Tally,
) -> Result<()> {
    let (before, after) = (cast(before, &DataType::Utf8View)?, cast(after, &DataType::Utf8View)?);
    for (row, id) in (0..after.len())
        .filter_map(|row| Some((row, RowId::at(ids, row).filter(|id| job.shows(*id))?)))
    {
        let [input, rewritten] =
            [&before, &after].map(|column| text(column, row, false).map(Cow::into_owned));
        if input != rewritten {
            let seen = Seen::Shown(Box::new(Shown { input, rewritten, ..Shown::default() }));
            tally.sightings.push((0, Sighting { row: id, seen }));
        }
    }
    Ok(())
}
