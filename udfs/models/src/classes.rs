//! Classifiers: from the logits of a text or an image to a label and its score.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, StringArray, StructArray};
use arrow_schema::{DataType, Field, Fields};
use dj_sql_assets::{CONFIG, Repository};
use dj_sql_core::{OperatorError, Setup, did_you_mean};
use dj_sql_wire::Task;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::images::Images;
use crate::network::{Matrix, Network};
use crate::pipeline::Compute;

pub(crate) const TEXT_HEAD: &str = "ForSequenceClassification";

/// The most labels that an error lists.
const LISTED: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Activation {
    Softmax,
    Sigmoid,
    None,
}

impl Activation {
    fn score(self, logits: &[f32], class: usize) -> f64 {
        let own = f64::from(logits[class]);
        match self {
            Self::Softmax => {
                logits.iter().map(|it| (f64::from(*it) - own).exp()).sum::<f64>().recip()
            }
            Self::Sigmoid => (1.0 + (-own).exp()).recip(),
            Self::None => own,
        }
    }
}

/// A classifier's labels, and how its logits are read.
#[derive(Debug)]
pub(crate) struct Classes {
    labels: Vec<String>,
    activation: Activation,
    /// The class to report, if not the top one.
    chosen: Option<usize>,
}

impl Classes {
    /// As transformers' pipelines read them. `head` is in the name of the class that has them.
    pub fn read(
        repository: &Repository<'_>,
        config: &Config,
        head: &str,
    ) -> Result<Self, OperatorError> {
        config.require_head(repository, head)?;
        let labels: Vec<String> = match &config.id2label {
            Some(labels) if labels.keys().copied().eq(0..labels.len()) => {
                labels.values().cloned().collect()
            }
            Some(_) => return Err(repository.error_in(CONFIG, "`id2label` skips a class")),
            None => (0..config.num_labels.unwrap_or(2)).map(|it| format!("LABEL_{it}")).collect(),
        };
        let activation = match (config.problem_type.as_deref(), labels.len()) {
            (_, 0) => return Err(repository.error_in(CONFIG, "it has no labels")),
            (Some("regression"), _) => Activation::None,
            (Some("multi_label_classification"), _) | (_, 1) => Activation::Sigmoid,
            _ => Activation::Softmax,
        };
        Ok(Self { labels, activation, chosen: None })
    }

    pub fn count(&self) -> usize {
        self.labels.len()
    }

    /// With the user's choices, where there are any.
    pub fn with(
        self,
        label: Option<&str>,
        activation: Option<Activation>,
    ) -> Result<Self, OperatorError> {
        let chosen = label.map(|label| self.find(label)).transpose()?;
        Ok(Self { activation: activation.unwrap_or(self.activation), chosen, ..self })
    }

    fn find(&self, label: &str) -> Result<usize, OperatorError> {
        self.labels.iter().position(|own| own == label).ok_or_else(|| {
            let advice = match did_you_mean(label, self.labels.iter().map(String::as_str)) {
                near if !near.is_empty() => near,
                _ if self.count() <= LISTED => format!(" It has `{}`.", self.labels.join("`, `")),
                _ => format!(" Its {} labels are under `id2label` in {CONFIG}.", self.count()),
            };
            OperatorError::new(format!("argument `label`: the model has no `{label}`.{advice}"))
        })
    }

    /// Gives each item a struct of these [`fields`].
    pub fn reader(self, fields: Fields) -> impl Fn(Matrix) -> ArrayRef {
        move |matrix| {
            let (labels, scores): (Vec<&str>, Vec<f64>) = (matrix.rows())
                .map(|logits| {
                    let class = self.chosen.unwrap_or_else(|| top(logits));
                    (self.labels[class].as_str(), self.activation.score(logits, class))
                })
                .unzip();
            let columns: [ArrayRef; 2] =
                [Arc::new(StringArray::from(labels)), Arc::new(Float64Array::from(scores))];
            Arc::new(StructArray::new(fields.clone(), columns.into(), None))
        }
    }
}

/// The first of the largest.
fn top(logits: &[f32]) -> usize {
    (0..logits.len()).fold(0, |top, class| if logits[class] > logits[top] { class } else { top })
}

pub(crate) fn fields(label: &str, score: &str) -> Fields {
    vec![Field::new(label, DataType::Utf8, true), Field::new(score, DataType::Float64, true)].into()
}

/// Loads the ViT called `name`. `adapt` can refuse its classes before the weights are fetched.
pub(crate) fn image_classifier(
    name: &str,
    setup: &Setup<'_>,
    adapt: impl FnOnce(Classes) -> Result<Classes, OperatorError>,
) -> Result<(Images, Network, Classes), OperatorError> {
    let repository = Repository::open(name, Some(setup.progress))?;
    let config = Config::read(&repository, &["vit"])?;
    let classes = adapt(Classes::read(&repository, &config, "ForImageClassification")?)?;
    let images = Images::read(&repository, &config)?;
    let checkpoint = Checkpoint::fetch(&repository, setup.dtype.unwrap_or_default())?;
    let task = Task::ClassifyImage(images.preprocessor.pixels);
    let network = Network::new(checkpoint, task, config.vision_tower(), Some(classes.count()));
    Ok((images, network, classes))
}

/// Scores each image with the probability of the second class, whatever its label.
pub(crate) fn second_class_scorer(
    name: &str,
    setup: &Setup<'_>,
) -> Result<(Images, impl Compute + use<>), OperatorError> {
    let (images, network, _) = image_classifier(name, setup, |classes| match classes.count() {
        1 => Err(OperatorError::new(format!("model `{name}`: it has no second class to score"))),
        _ => Ok(classes),
    })?;
    Ok((images, network.scoring(|logits| Activation::Softmax.score(logits, 1))))
}

#[cfg(test)]
mod tests {
    use dj_sql_assets::testing::folder_with;
    use serde_json::{Value, json};

    use super::*;

    fn read(mut config: Value) -> Result<Classes, OperatorError> {
        config["model_type"] = "bert".into();
        let folder = folder_with(&[(CONFIG, config)]);
        let repository = Repository::of(&folder);
        Classes::read(&repository, &Config::read(&repository, &["bert"])?, TEXT_HEAD)
    }

    #[test]
    fn the_activation_follows_the_problem_and_the_number_of_labels() {
        for (config, expected) in [
            (json!({}), Activation::Softmax),
            (json!({"id2label": {"0": "good"}}), Activation::Sigmoid),
            (json!({"problem_type": "multi_label_classification"}), Activation::Sigmoid),
            (json!({"problem_type": "regression", "num_labels": 1}), Activation::None),
        ] {
            assert_eq!(read(config).unwrap().activation, expected);
        }
    }

    #[test]
    fn a_softmax_of_large_logits_is_still_a_probability() {
        let score = |class| Activation::Softmax.score(&[-9e3, 9e3, 9e3], class);
        assert_eq!((score(0), score(1)), (0.0, 0.5));
    }

    #[test]
    fn a_wrong_label_or_model_gets_advice() {
        let labelled = || read(json!({"id2label": {"1": "POSITIVE", "0": "NEGATIVE"}})).unwrap();
        assert_eq!(labelled().find("POSITIVE"), Ok(1));
        for (error, advice) in [
            (labelled().find("positive").err(), "Did you mean `POSITIVE`?"),
            (labelled().find("spam").err(), "It has `NEGATIVE`, `POSITIVE`."),
            (read(json!({"architectures": ["BertForMaskedLM"]})).err(), "a `BertForMaskedLM`"),
            (read(json!({"id2label": {"1": "a"}})).err(), "skips a class"),
            (read(json!({"num_labels": 0})).err(), "no labels"),
        ] {
            let error = error.unwrap();
            assert!(error.to_string().contains(advice), "{error}");
        }
    }
}
