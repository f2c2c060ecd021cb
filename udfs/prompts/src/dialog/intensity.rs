use super::turns::Turns;
use crate::kit::*;

const TASK: &str = "Rate the user's mood, from -5 for the worst, through 0 for neutral, to 5.";

arguments! {
    /// Has a language model rate the user's mood in each turn of a dialogue, from -5 to 5.
    pub struct Intensity {
        /// The label for the rating of each turn.
        intensities_key: String = "dialog_sentiment_intensity",
        /// The label for the analysis of each turn.
        analysis_key: String = "dialog_sentiment_intensity_analysis",
        /// The rating of an earlier turn, with `{intensity}`.
        intensity_template: Template,
        /// Finds the rating in a reply.
        intensity_pattern: Finder<1>,
        #[serde(flatten)]
        turns: Turns,
    }
}

impl Intensity {
    fn parse(&self, reply: &str) -> Result<i64> {
        let [rating] = self.intensity_pattern.first(reply)?;
        // Python's `int` takes the digits that its `float` does.
        let is_whole = !rating.contains(|c: char| c == '.' || c.is_ascii_alphabetic());
        let rating = dj_sql_text::python_float(rating).filter(|_| is_whole);
        rating.map(|it| it as i64).ok_or_else(|| OperatorError::new("the rating is not an integer"))
    }
}

impl Analyzer for Intensity {
    asks!("dialog_sentiment_intensity_mapper", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        self.intensity_template.prepare(
            "intensity_template",
            "情绪值：{intensity}\n",
            &["intensity"],
        )?;
        self.intensity_pattern.prepare("intensity_pattern", "情绪值：(.*?)($|\n)", PLAIN)?;
        self.turns.prepare(TASK, ["情绪分析：", "情绪值："], "an integer, in digits")
    }

    fn fields(&self) -> Fields {
        self.turns.fields()
    }

    fn writes(&self) -> Vec<Written> {
        let ratings = list_field(&self.intensities_key, DataType::Int64);
        [ratings, texts_field(&self.analysis_key)].map(Written::label).into()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let keys = [self.intensities_key.as_str(), &self.analysis_key];
        Ok(
            match self
                .turns
                .judge(document, keys, "", &self.intensity_template, |it| self.parse(it))?
            {
                Some((ratings, analyses)) => json!({keys[0]: ratings, keys[1]: analyses}),
                None => json!({}),
            },
        )
    }
}
