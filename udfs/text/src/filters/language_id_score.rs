use std::ops::RangeInclusive;

use arrow_schema::{DataType, Field};
use dj_sql_assets::ModelFile;
use dj_sql_core::{Analyzer, Asset, Document, Effect, Ends, Grounds, OperatorError};
use dj_sql_lm::fasttext::{LABEL_PREFIX, Model};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::language_models::classify;
use crate::python;
use crate::strings::Strings;

/// Keeps texts that fastText's `lid.176.bin` finds to be in a given language, surely enough.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct LanguageIdScore {
    /// The language to keep, such as `en`, or a list of them. Empty keeps any.
    lang: Option<Strings>,
    /// The lowest score that a kept text's language has.
    min_score: f64,
    #[serde(skip)]
    model: ModelFile<Model>,
}

impl Default for LanguageIdScore {
    fn default() -> Self {
        let model = ModelFile::new("lid.176.bin", Model::open);
        Self { lang: Some("".into()), min_score: 0.8, model }
    }
}

impl Analyzer for LanguageIdScore {
    const NAME: &str = "language_id_score_filter";
    const EFFECT: Effect = Effect::Filter { stats: &["lang", "lang_score"], then: None };
    const BOUNDS: &[&str] = &["lang", "min_score"];

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![&self.model]
    }

    fn output_type(&self) -> DataType {
        let fields = [("lang", DataType::Utf8View), ("lang_score", DataType::Float64)];
        DataType::Struct(fields.map(|(name, kind)| Field::new(name, kind, true)).to_vec().into())
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let text = python::lower(document.text());
        let (label, score) = classify(&self.model, self.model.get()?, &text, None)?;
        Ok(json!({"lang": label.replace(LABEL_PREFIX, ""), "lang_score": score}))
    }

    /// `reversed_range` turns the test of the score around, and not that of the language.
    fn keeps(&self, result: &Value, ends: Ends) -> bool {
        let Grounds { value, rule } = self.grounds(result);
        rule.is_none() && value.zip(self.range()).is_some_and(|(it, all)| ends.of(all).keeps(it))
    }

    fn range(&self) -> Option<RangeInclusive<f64>> {
        Some(self.min_score..=f64::INFINITY)
    }

    fn grounds(&self, result: &Value) -> Grounds {
        let languages = self.lang.as_ref().map_or(&[][..], Strings::as_slice);
        let is_wanted = languages.iter().all(String::is_empty)
            || languages.iter().any(|it| result["lang"] == **it);
        Grounds { value: result["lang_score"].as_f64(), rule: (!is_wanted).then(|| "lang".into()) }
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::{Definition, Kernel};

    use super::*;
    use crate::testing::{LANGUAGE_MODELS, kernel, recorded_stats, refusal};

    #[test]
    fn gives_data_juicers_statistics() {
        let model = ModelFile::new(&format!("{LANGUAGE_MODELS}/lid.176.bin"), Model::open);
        let filter = LanguageIdScore { model, ..LanguageIdScore::default() };
        for (text, stats) in recorded_stats(LanguageIdScore::NAME) {
            assert_eq!(filter.analyze(&Document::new(&text)).unwrap(), stats);
        }
    }

    #[test]
    fn keeps_by_language_and_then_by_score() {
        let english = json!({"lang": "en", "lang_score": 0.8});
        for (arguments, result, expected) in [
            (json!({}), &english, true),
            (json!({"lang": null}), &english, true),
            (json!({"lang": []}), &english, true),
            (json!({"lang": ["zh", "en"]}), &english, true),
            (json!({"lang": "eng"}), &english, false),
            (json!({"min_closed_interval": false}), &english, false),
            (json!({"lang": "en", "min_score": 0.9, "reversed_range": true}), &english, true),
            (json!({"lang": "zh", "min_score": 0.9, "reversed_range": true}), &english, false),
            (json!({}), &json!({"lang": "en", "lang_score": 1.00004}), true),
            (json!({}), &json!("en"), false),
        ] {
            let built = kernel(Definition::analyzer::<LanguageIdScore>(), arguments.clone());
            let Ok(Kernel::Analyze(filter)) = built else { panic!("{arguments}") };
            assert_eq!(filter.keeps(result), expected, "{arguments}");
        }
    }

    #[test]
    fn refuses_a_language_that_is_no_string() {
        let message = refusal(Definition::analyzer::<LanguageIdScore>(), json!({"lang": false}));
        assert!(message.starts_with("argument `lang`: it must be a string"), "{message}");
    }
}
