use crate::detection::Subject;

pub struct Intent;

impl Subject for Intent {
    const NAME: &str = "query_intent_detection_mapper";
    const HELP: &str = "Labels a query with its likeliest intent, and gives that label's score.";
    const MODEL: &str = "bespin-global/klue-roberta-small-3i4k-intent-classification";
    const LABEL_KEY: &str = "query_intent_label";
}
