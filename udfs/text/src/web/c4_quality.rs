use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Document, Effect, Ends, Grounds, Mapper, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::c4_quality_mapper::C4QualityMapper;
use super::c4_rules::{C4Rules, Verdict};
use super::reason::Reason;

/// Drops texts with code, placeholder text or too few sentences, by the rules of C4. A recipe also
/// removes the lines that are not sentences from the rest. In SQL, `c4_quality` does that.
#[derive(Deserialize, JsonSchema)]
pub struct C4Quality {
    #[serde(flatten)]
    rules: C4Rules,
}

const REASON: Reason = Reason("c4_quality_reason");

impl Analyzer for C4Quality {
    const NAME: &str = "c4_quality_filter";
    const EFFECT: Effect = Effect::Filter { stats: &[REASON.0], then: Some(C4QualityMapper::NAME) };

    fn prepare(&mut self) -> Result<(), OperatorError> {
        self.rules.language.check()
    }

    fn output_type(&self) -> DataType {
        REASON.output_type()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        Ok(REASON.result(match self.rules.judge(document.text())? {
            Verdict::Keep(_) => None,
            Verdict::Drop(reason) => Some(reason),
        }))
    }

    fn keeps(&self, result: &Value, ends: Ends) -> bool {
        REASON.keeps(result, ends)
    }

    fn grounds(&self, result: &Value) -> Grounds {
        REASON.grounds(result)
    }
}

#[cfg(test)]
mod tests {
    use dj_sql_core::Definition;
    use serde_json::json;

    use super::*;

    const FIVE: &str =
        "It rained. We stayed in. Dr. Lee read! Who cooked?\nThe rest of us slept.\n";

    fn failed(arguments: Value, text: &str) -> Option<String> {
        crate::web::reason::failed::<C4Quality>(arguments, text)
    }

    #[test]
    fn counts_the_sentences_of_the_lines_that_stay() {
        let text = format!("{FIVE}No end. To this line\nToo short.");
        assert_eq!(failed(json!({}), &text), None);
        assert_eq!(failed(json!({"min_num_sentences": 6}), &text).unwrap(), "too_few_sentences");
        assert_eq!(failed(json!({"min_num_sentences": -1}), ""), None);
    }

    #[test]
    fn only_a_line_that_would_stay_drops_the_text() {
        let with = |line| failed(json!({}), &format!("{FIVE}{line}"));
        assert_eq!(with("Lorem IPSUM dolor sit.").unwrap(), "lorem_ipsum");
        assert_eq!(with("The set {1} is small.").unwrap(), "curly_bracket");
        assert_eq!(with("Lorem ipsum dolor {\nJavaScript has { in it."), None);
    }

    #[test]
    fn has_the_arguments_of_its_mapper() {
        let arguments = Definition::analyzer::<C4Quality>().arguments;
        assert_eq!(arguments, Definition::mapper::<C4QualityMapper>().arguments);
        let default = |name| &arguments.iter().find(|it| it.name == name).unwrap().default;
        assert_eq!((default("min_num_sentences"), default("language")), (&json!(5), &json!("eng")));
    }
}
