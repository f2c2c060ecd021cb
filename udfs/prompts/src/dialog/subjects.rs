use super::labels::Subject;
use crate::kit::arguments;

arguments! {
    pub struct Intent {
        /// The intents to choose from. With none, the model names them.
        intent_candidates: Option<Vec<String>>,
        /// The label for the distinct intents.
        labels_key: String = "dialog_intent_labels",
        /// The label for the analysis of each turn.
        analysis_key: String = "dialog_intent_labels_analysis",
    }
}

impl Subject for Intent {
    const NAME: &str = "dialog_intent_detection_mapper";
    const HELP: &str = "Has a language model name what the user wants in each turn of a dialogue.";
    const TASK: &str = "Name what the user wants.";
    const MARKERS: [&str; 2] = ["意图分析：", "意图类别："];

    fn arguments(&self) -> ([&str; 2], Option<&[String]>) {
        ([&self.labels_key, &self.analysis_key], self.intent_candidates.as_deref())
    }
}

arguments! {
    pub struct Sentiment {
        /// The sentiments to choose from. With none, the model names them.
        sentiment_candidates: Option<Vec<String>>,
        /// The label for the distinct sentiments.
        labels_key: String = "dialog_sentiment_labels",
        /// The label for the analysis of each turn.
        analysis_key: String = "dialog_sentiment_labels_analysis",
    }
}

impl Subject for Sentiment {
    const NAME: &str = "dialog_sentiment_detection_mapper";
    const HELP: &str = "Has a language model name what the user feels in each turn of a dialogue.";
    const TASK: &str = "Name what the user feels.";
    const MARKERS: [&str; 2] = ["情感分析：", "情感类别："];

    fn arguments(&self) -> ([&str; 2], Option<&[String]>) {
        ([&self.labels_key, &self.analysis_key], self.sentiment_candidates.as_deref())
    }
}

arguments! {
    pub struct Topic {
        /// The topics to choose from. With none, the model names them.
        topic_candidates: Option<Vec<String>>,
        /// The label for the distinct topics.
        labels_key: String = "dialog_topic_labels",
        /// The label for the analysis of each turn.
        analysis_key: String = "dialog_topic_labels_analysis",
    }
}

impl Subject for Topic {
    const NAME: &str = "dialog_topic_detection_mapper";
    const HELP: &str =
        "Has a language model name what the user talks about in each turn of a dialogue.";
    const TASK: &str = "Name what the user talks about.";
    const MARKERS: [&str; 2] = ["话题分析：", "话题类别："];

    fn arguments(&self) -> ([&str; 2], Option<&[String]>) {
        ([&self.labels_key, &self.analysis_key], self.topic_candidates.as_deref())
    }
}
