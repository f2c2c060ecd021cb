use std::marker::PhantomData;

use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Asset, Document, Effect, Operand, OperatorError, Values};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::Ffmpeg;
use crate::produce::Product;
use crate::results::{each_file, list_of};
use crate::video::{Editor, Options};

/// What the two mappers differ in.
pub trait Kind: Send + Sync + 'static {
    const NAME: &str;
    const INPUT: Operand;
}

pub struct Videos;

impl Kind for Videos {
    const NAME: &str = "video_ffmpeg_wrapped_mapper";
    const INPUT: Operand = Operand::VIDEOS;
}

pub struct Audios;

impl Kind for Audios {
    const NAME: &str = "audio_ffmpeg_wrapped_mapper";
    const INPUT: Operand = Operand::AUDIOS;
}

/// Takes each file through one of FFmpeg's filters, and gives the paths. A new file has only what
/// that filter gives: a video filter leaves no sound.
#[derive(Deserialize, JsonSchema)]
#[serde(default, bound = "")]
#[schemars(bound = "", rename = "Wrapped")]
pub struct Wrapped<K> {
    /// The filter, such as `crop` or `atrim`. Without one, nothing changes.
    filter_name: Option<String>,
    /// Its options, by name.
    filter_kwargs: Option<Values>,
    /// More of FFmpeg's global options.
    global_args: Option<Vec<String>>,
    /// Has no effect: FFmpeg's messages are shown only as the reason for a rejected row.
    #[serde(rename = "capture_stderr")]
    _capture_stderr: bool,
    /// Has no effect: a new file replaces only its own earlier self.
    #[serde(rename = "overwrite_output")]
    _overwrite_output: bool,
    /// The folder for the new files.
    save_dir: Option<String>,
    #[serde(skip)]
    kind: PhantomData<K>,
}

impl<K> Default for Wrapped<K> {
    fn default() -> Self {
        let (filter_name, filter_kwargs, global_args, save_dir, kind) = Default::default();
        Self {
            filter_name,
            filter_kwargs,
            global_args,
            _capture_stderr: true,
            _overwrite_output: true,
            save_dir,
            kind,
        }
    }
}

impl<K: Kind> Analyzer for Wrapped<K> {
    const NAME: &str = K::NAME;
    const EFFECT: Effect = Effect::Files;
    const INPUT: Operand = K::INPUT;
    const DECODES: bool = true;

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&Ffmpeg]
    }

    fn output_type(&self) -> DataType {
        list_of(DataType::Utf8View)
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let (graph, global) = (self.graph(), self.global_args.as_deref().unwrap_or_default());
        each_file(document, |file| {
            let product = &Product::new(file, Self::NAME, (&graph, global), &self.save_dir)?;
            let editor = Editor { file, product };
            let Some(graph) = &graph else { return editor.unchanged() };
            let before_output =
                ["-filter_complex", graph, "-map", "[out]"].map(String::from).into();
            editor.convert(
                "",
                &Options { before_input: global.into(), before_output, ..Options::default() },
            )
        })
    }
}

fn escaped(text: &str, special: &str) -> String {
    let escape = |it: char| special.contains(it).then_some('\\').into_iter().chain([it]);
    text.chars().flat_map(escape).collect()
}

impl<K> Wrapped<K> {
    /// FFmpeg reads a graph and then each filter's options, so values are escaped twice.
    fn graph(&self) -> Option<String> {
        let word = |text: &str| escaped(text, "\\'=:");
        let mut filter = word(self.filter_name.as_ref()?);
        for (index, (name, value)) in self.filter_kwargs.iter().flatten().enumerate() {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            filter +=
                &format!("{}{}={}", if index == 0 { '=' } else { ':' }, word(name), word(&value));
        }
        Some(format!("[0]{}[out]", escaped(&filter, "\\'[],;")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_start_another_option_or_filter() {
        let arguments = serde_json::json!({"filter_name": "crop", "filter_kwargs": {"w": "min(iw,8):x", "h": 4}});
        let graph = serde_json::from_value::<Wrapped<Videos>>(arguments).unwrap().graph();
        assert_eq!(graph.unwrap(), r"[0]crop=w=min(iw\,8)\\:x:h=4[out]");
    }
}
