use crate::detection::Subject;

pub struct Topic;

impl Subject for Topic {
    const NAME: &str = "query_topic_detection_mapper";
    const HELP: &str = "Labels a query with its likeliest topic, and gives that label's score.";
    const MODEL: &str = "dstefa/roberta-base_topic_classification_nyt_news";
    const LABEL_KEY: &str = "query_topic_label";
}
