use std::borrow::Cow;
use std::sync::OnceLock;

use dj_sql_core::{Asset, Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::punkt::{self, Language, Model, Parameters};
use crate::splice::Splice;

/// Starts a new line after each sentence, as NLTK's Punkt finds them. Line breaks inside a sentence
/// stay. It needs NLTK's data `punkt_tab` or `punkt`.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SentenceSplit {
    /// The text's language: `en`, `fr`, `pt` or `es`.
    lang: Language,
    #[serde(skip)]
    model: OnceLock<Box<dyn Model>>,
}

impl SentenceSplit {
    fn model(&self) -> &dyn Model {
        self.model.get_or_init(|| self.lang.model()).as_ref()
    }
}

impl Mapper for SentenceSplit {
    const NAME: &str = "sentence_split_mapper";

    fn assets(&self) -> Vec<&dyn Asset> {
        vec![self.model()]
    }

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        Ok(one_a_line(document.text(), self.model().parameters()?))
    }
}

fn one_a_line<'a>(text: &'a str, parameters: &Parameters) -> Cow<'a, str> {
    let mut splice = Splice::new(text);
    let mut end = 0;
    // The first sentence starts where the text does.
    punkt::sentences(text, parameters, |sentence| {
        if end > 0 && &text[end..sentence.start] != "\n" {
            splice.cut(end..sentence.start).push('\n');
        }
        end = sentence.end;
    });
    match splice.finish() {
        Cow::Borrowed(_) => Cow::Borrowed(&text[..end]),
        Cow::Owned(mut lines) => {
            lines.truncate(lines.len() - (text.len() - end));
            Cow::Owned(lines)
        }
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::json;

    use super::*;
    use crate::testing::refusal;

    #[test]
    fn joins_sentences_with_one_line_break() {
        let split = |text| one_a_line(text, &Parameters::default());
        assert_eq!(
            split(" One.  Two\nlines?\n\nThree!(Four) "),
            " One.\nTwo\nlines?\nThree!\n(Four)"
        );
        assert!(matches!(split("One.\nTwo.\n"), Cow::Borrowed("One.\nTwo.")));
        assert_eq!(split(" \n"), "");
    }

    #[test]
    fn an_unknown_language_is_refused_with_the_known_ones() {
        assert_eq!(
            refusal(Definition::mapper::<SentenceSplit>(), json!({"lang": "de"})),
            "argument `lang`: expected one of `en`, `fr`, `pt`, `es`, found `de`"
        );
    }
}
