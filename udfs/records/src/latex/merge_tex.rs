use std::io;
use std::path::Path;

use arrow_array::StringArray;
use dj_sql_core::{
    Analyzer, Document, Effect, Fields, Media, Operand, OperatorError, Reach, Situation, Written,
    text_field,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::archive::{Format, Limits, Merger};
use crate::notice;
use crate::python::head;
use crate::row::{self, required_text};

/// The longest text, whatever the arguments allow.
const MAX_TEXT_BYTES: u64 = 1 << 30;
/// The most characters of a path that a message repeats: a field may hold any text.
const QUOTED_CHARS: usize = 300;

/// Joins the `.tex` files in a `.zip`, `.tar`, `.tar.gz` or `.tgz` archive, in the archive's order.
/// An archive that is missing or of another kind gives an empty text, and a damaged one rejects the
/// row.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct LatexMergeTex {
    /// The field with the archive's path. A relative one starts from the working folder, or else
    /// from the data's.
    compressed_file_key: String,
    /// The text between two files.
    separator: String,
    /// A file of more bytes is left out. 0 or null is no limit.
    max_file_size: Option<u64>,
    /// The file that would bring the bytes over this is left out, with all after it. 0 or null is
    /// no limit.
    max_total_size: Option<u64>,
    /// The field for the text.
    text_key: String,
}

impl Default for LatexMergeTex {
    fn default() -> Self {
        Self {
            compressed_file_key: "compressed_file".into(),
            separator: "\n\n".into(),
            max_file_size: Some(50 << 20),
            max_total_size: Some(100 << 20),
            text_key: "text".into(),
        }
    }
}

impl LatexMergeTex {
    fn text(&self, path: &str, situation: &Situation<'_>) -> Result<String, OperatorError> {
        let name = quoted(path);
        let warn = |what: &str| {
            let message = format!("{}: {what}, such as {name}", Self::NAME);
            notice::once(situation, what, &message);
        };
        let Some(format) = Format::of(path) else {
            warn("the text is empty for a file that is not a .zip, .tar, .tar.gz or .tgz");
            return Ok(String::new());
        };
        let Some(archive) = load(path, situation)? else {
            warn("the text is empty for an archive that is missing");
            return Ok(String::new());
        };
        let limit = |bytes: Option<u64>| bytes.filter(|it| *it > 0).unwrap_or(u64::MAX);
        let limits = Limits {
            file: limit(self.max_file_size),
            total: limit(self.max_total_size),
            text: limit(situation.access.memory_limit).min(MAX_TEXT_BYTES),
        };
        let (text, is_partial) = Merger::new(limits, &self.separator)
            .merge(format, &archive)
            .map_err(|why| OperatorError::new(format!("cannot read the archive {name}: {why}")))?;
        if is_partial {
            warn("`max_file_size` or `max_total_size` leaves out files of an archive");
        }
        Ok(text)
    }
}

/// Of an address, only the file's name: the rest may hold a password or a token.
fn quoted(path: &str) -> &str {
    let name = match path.split_once("://") {
        Some((_, rest)) => rest.split('?').next().and_then(|it| it.rsplit(['/', '@']).next()),
        None => Some(path),
    };
    head(name.unwrap_or_default(), QUOTED_CHARS)
}

/// The file's bytes, or `None` if there is no such file.
fn load(path: &str, situation: &Situation<'_>) -> Result<Option<Vec<u8>>, OperatorError> {
    let column = StringArray::from(vec![path]);
    let from = |folder: Option<&Path>| {
        let media = Media { column: &column, row: 0, folder, access: situation.access };
        let files = dj_sql_media::files(&media)?;
        match files.first().map(|file| file.bytes()).transpose() {
            Err(why) if is_missing(&why) => Ok(None),
            read => read,
        }
    };
    if situation.folder.is_none() || path.contains("://") {
        return from(situation.folder);
    }
    // Data-Juicer starts from the working folder, unlike for images.
    match from(None) {
        Ok(None) => from(situation.folder),
        Err(why) => from(situation.folder)?.ok_or(why).map(Some),
        found => found,
    }
}

/// The error has only its words, which end with the system's own.
fn is_missing(error: &OperatorError) -> bool {
    const ENOENT: i32 = 2;
    error.to_string().ends_with(&io::Error::from_raw_os_error(ENOENT).to_string())
}

impl Analyzer for LatexMergeTex {
    const NAME: &str = "latex_merge_tex_mapper";
    const EFFECT: Effect = Effect::Edit;
    const INPUT: Operand = Operand::ROW;
    const REACH: Reach = Reach::Files;

    fn fields(&self) -> Fields {
        row::together([self.compressed_file_key.as_str()])
    }

    fn writes(&self) -> Vec<Written> {
        vec![Written::column(text_field(&self.text_key))]
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let row = row::read(document, &self.compressed_file_key)?;
        let path = required_text(&row, &self.compressed_file_key)?;
        Ok(json!({&self.text_key: self.text(path, document.situation()?)?}))
    }
}
