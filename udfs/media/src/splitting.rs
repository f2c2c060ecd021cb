//! What the operators that cut videos into clips share: their arguments, and the rows they give.

use arrow_schema::{DataType, Field};
use dj_sql_core::{Document, Operand, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::arguments::{Backend, OutputFormat};
use crate::ffmpeg::words;
use crate::produce::Product;
use crate::results::{files_of, list_of};
use crate::video::{Cut, Editor};
use crate::{Marks, MediaFile, Source};

/// The text, whose marks say which videos are meant.
pub(crate) const TEXT: Option<Operand> = Some(Operand { is_optional: true, ..Operand::TEXT });

/// From and to which second. No end is the video's own.
pub(crate) type Span = (f64, Option<f64>);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Saving {
    /// The folder for the clips.
    save_dir: Option<String>,
    /// The column for the clips' paths, if they are not to replace the videos.
    #[serde(rename = "save_field")]
    _save_field: Option<String>,
    /// Only `path`: clips are files.
    #[serde(rename = "output_format")]
    _output_format: OutputFormat,
    #[serde(flatten)]
    pub marks: Marks,
}

/// How one operator cuts.
pub(crate) struct Splitter<'a> {
    pub operator: &'static str,
    pub saving: &'a Saving,
    pub cut: Cut,
    pub extra_arguments: &'a str,
    pub keeps_original: bool,
    /// Whether only the videos that the text mentions are taken, and each chunk gets its end mark.
    pub goes_by_chunks: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Chunked {
    /// Whether the row also stays as it was, before the one with the clips.
    keep_original_sample: bool,
    /// Whether a text that has marks for videos gets clips of only so many of them.
    legacy_split_by_text_token: bool,
    /// More of FFmpeg's options for each clip, with the back end `ffmpeg`.
    ffmpeg_extra_args: String,
    #[serde(flatten)]
    saving: Saving,
}

impl Default for Chunked {
    fn default() -> Self {
        let (ffmpeg_extra_args, saving) = Default::default();
        Self {
            keep_original_sample: true,
            legacy_split_by_text_token: true,
            ffmpeg_extra_args,
            saving,
        }
    }
}

impl Chunked {
    pub fn splitter(&self, operator: &'static str, backend: Backend) -> Splitter<'_> {
        let (cut, extra_arguments) = match backend {
            Backend::Ffmpeg => (Cut::Copy, self.ffmpeg_extra_args.as_str()),
            Backend::Av => (Cut::Encode, ""),
        };
        let (keeps_original, goes_by_chunks) =
            (self.keep_original_sample, self.legacy_split_by_text_token);
        Splitter {
            operator,
            saving: &self.saving,
            cut,
            extra_arguments,
            keeps_original,
            goes_by_chunks,
        }
    }
}

/// The spans from each of these times to the next.
pub(crate) fn between(starts: &[f64]) -> Vec<Span> {
    starts
        .iter()
        .enumerate()
        .map(|(index, start)| (*start, starts.get(index + 1).copied()))
        .collect()
}

pub(crate) fn output_type() -> DataType {
    let paths = |name| Field::new(name, list_of(DataType::Utf8View), true);
    let text = Field::new("text", DataType::Utf8View, true);
    list_of(DataType::Struct([paths("clips"), paths("sources"), text].into_iter().collect()))
}

/// How many of `videos` a text mentions. One without any mark is taken to mean them all.
pub(crate) fn mentioned(text: &str, marks: &Marks, videos: usize) -> usize {
    match text.matches(&marks.video_special_token).count() {
        0 => videos,
        count => count,
    }
}

impl Splitter<'_> {
    pub fn check(&self) -> Result<(), OperatorError> {
        words(self.extra_arguments).and(self.saving.marks.check())
    }

    /// The rows that `document` becomes. `spans` gives none for a video that is to stay whole.
    pub fn rows(
        &self,
        document: &Document<'_>,
        spans: impl Fn(&MediaFile<'_>) -> Result<Option<Vec<Span>>, OperatorError>,
    ) -> Result<Value, OperatorError> {
        let (files, text) = (files_of(document)?, document.text());
        if files.is_empty() {
            return Ok(json!([null]));
        }
        let count = if self.goes_by_chunks {
            mentioned(text, &self.saving.marks, files.len())
        } else {
            files.len()
        };
        let files = files.get(..count).ok_or_else(|| {
            OperatorError::new(format!(
                "the text mentions {count} videos, but the row has {}",
                files.len()
            ))
        })?;
        let (mut clips, mut sources, mut counts) = (Vec::new(), Vec::new(), Vec::new());
        for file in files {
            let own = self.clips(file, spans(file)?)?;
            let source = |clip: &Value| {
                if let Source::Path(path) = file.source { path.into() } else { clip.clone() }
            };
            sources.extend(own.iter().map(source));
            counts.push(own.len());
            clips.extend(own);
        }
        let row = json!({"clips": clips, "sources": sources, "text": self.text(text, &counts)});
        Ok(if self.keeps_original { json!([null, row]) } else { json!([row]) })
    }

    fn clips(
        &self,
        file: &MediaFile<'_>,
        spans: Option<Vec<Span>>,
    ) -> Result<Vec<Value>, OperatorError> {
        let extra = words(self.extra_arguments)?;
        let product =
            &Product::new(file, self.operator, (&spans, self.cut, &extra), &self.saving.save_dir)?;
        let editor = Editor { file, product };
        let Some(spans) = spans else { return Ok(vec![editor.unchanged()?]) };
        spans
            .into_iter()
            .enumerate()
            .map(|(index, span)| editor.part(index, span, self.cut, &extra))
            .collect()
    }

    /// `text`, in which each video's mark stands as often as it has clips. None if it has no mark.
    fn text(&self, text: &str, counts: &[usize]) -> Option<String> {
        let Marks { video_special_token: mark, eoc_special_token: end, .. } = &self.saving.marks;
        let mut counts = counts.iter();
        let mut repeated = |chunk: &str| {
            let mut parts = chunk.split(mark);
            let first = parts.next().unwrap_or_default().to_owned();
            parts.fold(first, |all, part| all + &mark.repeat(*counts.next().unwrap_or(&1)) + part)
        };
        text.contains(mark).then(|| match self.goes_by_chunks {
            true => text
                .split(end)
                .filter(|it| !it.trim().is_empty())
                .map(|it| repeated(it) + end)
                .collect(),
            false => repeated(text),
        })
    }
}
