use std::collections::HashSet;

use dj_sql_core::{
    Analyzer, Document, Effect, Fields, Operand, OperatorError, Written, size, text_field,
};
use dj_sql_text::python::strip;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::citations::{citing, prose};
use super::figures::{Figure, figures};
use super::source::Source;
use crate::row::{self, check_distinct, required_text, texts_field};

/// The most that a source's figures may repeat of it. Each could repeat every paragraph.
const MAX_REPEATED_BYTES: usize = 256 << 20;

/// Gives a row for each figure or subfigure of a LaTeX source, with its images, caption and label,
/// and the paragraphs that refer to it. A source without images gives no row.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct LatexFigureContextExtractor {
    /// The commands that refer to a label. By default, `\ref`, `\cref`, `\Cref` and `\autoref`.
    citation_commands: Option<Vec<String>>,
    /// The text between paragraphs.
    paragraph_separator: String,
    /// The field for the caption.
    caption_key: String,
    /// The field for the label.
    label_key: String,
    /// The field for the paragraphs. A subfigure also has those that refer to its figure.
    context_key: String,
    /// The field for the caption of a subfigure's figure.
    parent_caption_key: String,
    /// The field for the label of a subfigure's figure.
    parent_label_key: String,
    /// The field with the source.
    text_key: String,
    /// The field for the paths of the images.
    image_key: String,
    #[serde(skip)]
    openers: Vec<String>,
}

impl Default for LatexFigureContextExtractor {
    fn default() -> Self {
        Self {
            citation_commands: None,
            paragraph_separator: "\n\n".into(),
            caption_key: "caption".into(),
            label_key: "label".into(),
            context_key: "citing_paragraphs".into(),
            parent_caption_key: "parent_caption".into(),
            parent_label_key: "parent_label".into(),
            text_key: "text".into(),
            image_key: "images".into(),
            openers: Vec::new(),
        }
    }
}

impl LatexFigureContextExtractor {
    /// `paragraphs` gives those that refer to a figure.
    fn rows<'a>(
        &self,
        figures: &[Figure<'_>],
        paragraphs: impl Fn(&Figure<'_>) -> &'a [&'a str],
    ) -> Result<Vec<Value>, OperatorError> {
        let shown = figures.iter().flat_map(|figure| {
            let whole = figure.parts.is_empty().then_some((figure, None));
            figure.parts.iter().map(move |part| (part, Some(figure))).chain(whole)
        });
        let (mut rows, mut repeated) = (Vec::new(), 0);
        for (figure, parent) in shown {
            let mut context = [parent.map_or(&[][..], &paragraphs), paragraphs(figure)].concat();
            let (caption, label) = parent.map_or(("", ""), |it| (&it.caption, &it.label));
            let texts = context.iter().chain([&caption, &label]);
            repeated += texts.map(|text| text.len() + size_of::<Value>()).sum::<usize>();
            if repeated > MAX_REPEATED_BYTES {
                let limit = size::display(MAX_REPEATED_BYTES as u64);
                return Err(OperatorError::new(format!(
                    "its figures have over {limit} of context"
                )));
            }
            if parent.is_some() {
                let mut seen = HashSet::new();
                context.retain(|paragraph| seen.insert(*paragraph));
            }
            rows.push(json!({
                &self.image_key: figure.images,
                &self.caption_key: figure.caption,
                &self.label_key: figure.label,
                &self.context_key: context,
                &self.parent_caption_key: caption,
                &self.parent_label_key: label,
            }));
        }
        Ok(rows)
    }
}

impl Analyzer for LatexFigureContextExtractor {
    const NAME: &str = "latex_figure_context_extractor_mapper";
    const EFFECT: Effect = Effect::Edits;
    const INPUT: Operand = Operand::ROW;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        if self.paragraph_separator.is_empty() {
            return Err(OperatorError::new("argument `paragraph_separator`: it cannot be empty"));
        }
        let opener = |name: &str| format!("\\{}{{", name.trim_start_matches('\\'));
        self.openers = match self.citation_commands.as_deref() {
            None => ["ref", "cref", "Cref", "autoref"].map(opener).into(),
            // Data-Juicer's pattern then has one empty name.
            Some([]) => vec![opener("")],
            Some(names) => names.iter().map(|name| opener(name)).collect(),
        };
        check_distinct(&self.writes())
    }

    fn fields(&self) -> Fields {
        row::together([self.text_key.as_str()])
    }

    fn writes(&self) -> Vec<Written> {
        let fields = [
            texts_field(&self.image_key),
            text_field(&self.caption_key),
            text_field(&self.label_key),
            texts_field(&self.context_key),
            text_field(&self.parent_caption_key),
            text_field(&self.parent_label_key),
        ];
        fields.map(Written::column).into()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let row = row::read(document, &self.text_key)?;
        let source = Source::new(required_text(&row, &self.text_key)?);
        let figures = figures(&source);
        if figures.is_empty() {
            return Ok(json!([]));
        }
        let prose = prose(&source);
        let paragraphs: Vec<&str> = prose.split(&self.paragraph_separator).map(strip).collect();
        let all = figures.iter().flat_map(|figure| figure.parts.iter().chain([figure]));
        let labels = all.map(|figure| figure.label.as_str()).collect();
        let citing = citing(labels, &paragraphs, &self.openers)?;
        let rows = self.rows(&figures, |it| citing.get(&*it.label).map_or(&[], Vec::as_slice))?;
        Ok(rows.into())
    }
}
