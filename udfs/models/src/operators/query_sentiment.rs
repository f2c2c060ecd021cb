use crate::detection::Subject;

pub struct Sentiment;

impl Subject for Sentiment {
    const NAME: &str = "query_sentiment_detection_mapper";
    const HELP: &str = "Labels a query with its likeliest sentiment, and gives that label's score.";
    const MODEL: &str = "mrm8488/distilroberta-finetuned-financial-news-sentiment-analysis";
    const LABEL_KEY: &str = "query_sentiment_label";
}
