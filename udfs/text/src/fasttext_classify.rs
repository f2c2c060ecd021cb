use std::path::PathBuf;

use arrow_schema::{DataType, Field};
use dj_sql_assets::{HubFile, ModelFile};
use dj_sql_core::{Analyzer, Asset, Document, Effect, OperatorError, Progress, did_you_mean};
use dj_sql_lm::fasttext::{LABEL_PREFIX, Model};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::language_models::classify;

/// The most labels that an error lists.
const LISTED: usize = 10;

/// A text's top class under a fastText classifier, as `{label, score}`. Line feeds count as spaces,
/// and the text is otherwise taken as it is.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct FastTextClassify {
    /// A supervised `.bin` or `.ftz` model: a path, a file name in Data-Juicer's model folders, or
    /// `hf://owner/model/file` on the Hugging Face Hub.
    model: String,
    /// The class to score, in place of the top one. Its `__label__` can be left out.
    label: Option<String>,
    #[serde(skip)]
    file: File,
}

enum File {
    Local(ModelFile<Model>),
    Hub(HubFile<Model, dj_sql_lm::Error>),
}

impl Default for FastTextClassify {
    fn default() -> Self {
        let model = "lid.176.bin".to_owned();
        Self { file: File::Local(ModelFile::new(&model, Model::open)), model, label: None }
    }
}

impl FastTextClassify {
    fn file(&self) -> &dyn Asset {
        match &self.file {
            File::Local(file) => file,
            File::Hub(file) => file,
        }
    }

    /// The model, and the number of the label to score.
    fn classifier(&self) -> Result<(&Model, Option<usize>), OperatorError> {
        let model = match &self.file {
            File::Local(file) => file.get()?,
            File::Hub(file) => file.get()?,
        };
        Ok((model, self.label.as_ref().map(|label| find(model.labels(), label)).transpose()?))
    }
}

fn find(labels: &[String], label: &str) -> Result<usize, OperatorError> {
    let is_meant = |own: &String| own == label || own.strip_prefix(LABEL_PREFIX) == Some(label);
    labels.iter().position(is_meant).ok_or_else(|| {
        let bare = |label| str::trim_start_matches(label, LABEL_PREFIX);
        let own = Vec::from_iter(labels.iter().map(|own| bare(own.as_str())));
        let advice = match did_you_mean(bare(label), own.iter().copied()) {
            near if !near.is_empty() => near,
            _ if own.len() <= LISTED => format!(" It has `{}`.", own.join("`, `")),
            _ => format!(" Its {} labels begin `{}`.", own.len(), own[..LISTED].join("`, `")),
        };
        OperatorError::new(format!("argument `label`: the model has no `{label}`.{advice}"))
    })
}

impl Analyzer for FastTextClassify {
    const NAME: &str = "fasttext_classify";
    const EFFECT: Effect = Effect::Function;

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.file = match self.model.strip_prefix("hf://") {
            None => File::Local(ModelFile::new(&self.model, Model::open)),
            Some(name) => File::Hub(HubFile::new(name, Model::open).ok_or_else(|| {
                OperatorError::new(
                    "argument `model`: name the file, as in hf://owner/model/file.bin",
                )
            })?),
        };
        Ok(())
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![self]
    }

    fn output_type(&self) -> DataType {
        let fields = [("label", DataType::Utf8View), ("score", DataType::Float64)];
        DataType::Struct(fields.map(|(name, kind)| Field::new(name, kind, true)).to_vec().into())
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let (model, label) = self.classifier()?;
        let (label, score) = classify(self.file(), model, document.text(), label)?;
        Ok(json!({"label": label, "score": score}))
    }
}

/// Its file, but loading also checks the label, so that a wrong one stops the job at its start.
impl Asset for FastTextClassify {
    fn name(&self) -> String {
        self.file().name()
    }

    fn address(&self) -> Option<String> {
        self.file().address()
    }

    fn path(&self) -> PathBuf {
        self.file().path()
    }

    fn is_present(&self) -> bool {
        self.file().is_present()
    }

    fn fetch(&self, progress: &dyn Progress) -> Result<(), OperatorError> {
        self.file().fetch(progress)
    }

    fn load(&self, progress: &dyn Progress) -> Result<(), OperatorError> {
        self.file().load(progress)?;
        self.classifier().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::{Definition, NoDownloads};

    use super::*;
    use crate::testing::{LANGUAGE_MODELS, analyze, kernel, refusal};

    fn with_label(label: Option<&str>) -> Value {
        json!({"model": format!("{LANGUAGE_MODELS}/pruned.ftz"), "label": label})
    }

    #[test]
    fn scores_the_top_label_or_the_one_that_is_asked_for() {
        let text = "the tide turns\nand the boats sail";
        let result = |label| analyze::<FastTextClassify>(with_label(label), text).0;
        assert_eq!(result(None), json!({"label": "__label__en", "score": 0.9982810020446777}));
        let french = json!({"label": "__label__fr", "score": 0.0002215962012996897});
        assert_eq!([result(Some("fr")), result(Some("__label__fr"))], [french.clone(), french]);
    }

    #[test]
    fn a_wrong_label_fails_when_the_model_is_loaded() {
        for (label, advice) in [("__label__EN", "Did you mean `en`?"), ("spam", "It has `en`, ")] {
            let built = kernel(Definition::analyzer::<FastTextClassify>(), with_label(Some(label)));
            let error = built.unwrap().assets()[0].load(&NoDownloads).unwrap_err();
            assert!(error.to_string().contains(advice), "{error}");
        }
    }

    #[test]
    fn a_model_on_the_hub_needs_its_file() {
        let definition = Definition::analyzer::<FastTextClassify>;
        let message = refusal(definition(), json!({"model": "hf://org/model"}));
        assert!(message.starts_with("argument `model`"), "{message}");
        let built = kernel(definition(), json!({"model": "hf://org/model@v1/m.bin"})).unwrap();
        assert_eq!(built.assets()[0].name(), "org/model@v1/m.bin");
    }
}
