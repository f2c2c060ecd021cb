use std::borrow::Cow;

use dj_sql_core::{Document, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::c4_rules::{C4Rules, Verdict};
use crate::python;

/// Removes citations, and lines that are not sentences, by the rules of C4. A text that
/// `c4_quality_filter` drops stays as it is.
#[derive(Deserialize, JsonSchema)]
pub struct C4QualityMapper {
    #[serde(flatten)]
    rules: C4Rules,
}

impl Mapper for C4QualityMapper {
    const NAME: &str = "c4_quality_mapper";

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.rules.language.check()
    }

    fn map<'a>(&self, document: &'a Document<'_>) -> Result<Cow<'a, str>, OperatorError> {
        let text = document.text();
        let Verdict::Keep(lines) = self.rules.judge(text)? else { return Ok(text.into()) };
        let joined = lines.join(self.rules.separator());
        Ok(match python::strip(&joined) {
            cleaned if cleaned == text => text.into(),
            cleaned if cleaned.len() < joined.len() => cleaned.to_owned().into(),
            _ => joined.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::map;

    #[test]
    fn keeps_the_lines_that_are_sentences() {
        let text = "Home | About\r\n [1] Owls hunt at night.[2] \nRead more...\nToo short.\n\
            We USE COO\u{212a}IES here.\nTurn on JavaScript now!\nOne overlengthy word.\n\
            She said \"good night\"";
        let cleaned =
            map::<C4QualityMapper>(json!({"min_num_sentences": 2, "max_word_length": 10}), text);
        assert_eq!(cleaned, "Owls hunt at night.\nShe said \"good night\"");
    }

    #[test]
    fn can_judge_sentences_in_place_of_lines() {
        let arguments = json!({"split_paragraph": false, "min_num_sentences": 2});
        let cleaned =
            map::<C4QualityMapper>(arguments, "Owls hunt\nat night. Yes.\nLarks do not. Menu");
        assert_eq!(cleaned, "Owls hunt\nat night. Larks do not.");
    }

    #[test]
    fn leaves_a_text_that_the_filter_drops() {
        let text = "Menu\nThis is one sentence.";
        assert_eq!(map::<C4QualityMapper>(json!({}), text), text);
    }
}
