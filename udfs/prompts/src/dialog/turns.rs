//! Takes a model through a dialogue, one turn at a time.

use crate::kit::*;
use crate::qa::Pair;

arguments! {
    pub struct Turns {
        /// The field with the earlier turns, each a list of a question and its answer.
        history_key: String = "history",
        /// How many earlier turns the model sees.
        max_round: usize = 10,
        /// The instructions.
        system_prompt: Prompt,
        /// The user's words, with `{query}`.
        query_template: Template,
        /// The answer to them, with `{response}`.
        response_template: Template,
        /// The analysis of an earlier turn, with `{analysis}`.
        analysis_template: Template,
        /// Finds the analysis in a reply.
        analysis_pattern: Finder<1>,
        /// The most characters of a question that the model sees. 0 is no limit.
        max_query_chars_for_prompt: usize,
        /// The same for an answer.
        max_response_chars_for_prompt: usize,
        /// The language of the replies: `zh` or `en`.
        preferred_output_lang: Option<String> = "zh",
        #[serde(flatten)]
        pair: Pair,
        #[serde(flatten)]
        api: Api,
        #[serde(skip)]
        system: String,
    }
}

impl Turns {
    /// `markers` start the two lines of a reply, and `verdict` says what the second holds.
    pub fn prepare(&mut self, task: &str, markers: [&str; 2], verdict: &str) -> Result<()> {
        let [first, second] = markers;
        let default = format!(
            "You follow a dialogue between a user and an assistant. {task} Judge only the user's \
             last message, and do not go on with the dialogue. Reply with these two lines, with \
             the Chinese labels and their full-width colons unchanged:\n\
             {first}<one sentence of analysis>\n{second}<{verdict}>"
        );
        let language = language(self.preferred_output_lang.as_deref().unwrap_or_default());
        let system = self.system_prompt.or(&default);
        self.system = format!("{system}\n\nAfter the label of each line, write in {language}.");
        self.query_template.prepare("query_template", "User: {query}\n", &["query"])?;
        self.response_template.prepare(
            "response_template",
            "Assistant: {response}\n",
            &["response"],
        )?;
        let analysis = format!("{first}{{analysis}}\n");
        self.analysis_template.prepare("analysis_template", &analysis, &["analysis"])?;
        self.analysis_pattern.prepare("analysis_pattern", &format!("{first}(.*?)\n"), PLAIN)?;
        self.api.prepare()
    }

    pub fn fields(&self) -> Fields {
        reads(self.pair.keys().into_iter().chain([self.history_key.as_str(), META]))
    }

    /// The verdict and the analysis of each turn, unless the row has the labels `keys` already.
    /// `parse` finds the verdict in a reply, and later turns see it in `template`.
    pub fn judge<T: ToString>(
        &self,
        document: &Document<'_>,
        keys: [&str; 2],
        preamble: &str,
        template: &Template,
        parse: impl Fn(&str) -> Result<T>,
    ) -> Result<Option<(Vec<T>, Vec<String>)>> {
        let row = Row::of(document, &self.pair.query_key)?;
        if row.has_labels(&keys) {
            return Ok(None);
        }
        let (mut verdicts, mut analyses, mut seen) = (Vec::new(), Vec::new(), Vec::<String>::new());
        for [query, response] in self.dialogue(&row) {
            let query = clip(query, self.max_query_chars_for_prompt, "query");
            let response = clip(response, self.max_response_chars_for_prompt, "response");
            let query = self.query_template.fill(&[&query]);
            let earlier = seen[seen.len().saturating_sub(self.max_round)..].concat();
            let messages = exchange(&self.system, format!("{preamble}{earlier}{query}"));
            let (verdict, analysis) =
                self.api.client.ask(document, &messages, |reply| {
                    match self.analysis_pattern.first(reply)? {
                        [""] => Err(self.analysis_pattern.mismatch()),
                        [analysis] => Ok((parse(reply)?, analysis.to_owned())),
                    }
                })?;
            let lines = [
                query,
                self.analysis_template.fill(&[&analysis]),
                template.fill(&[&verdict.to_string()]),
                self.response_template.fill(&[&response]),
            ];
            seen.push(lines.concat());
            verdicts.push(verdict);
            analyses.push(analysis);
        }
        Ok(Some((verdicts, analyses)))
    }

    /// The history, and then the row's own pair, which replaces a last turn with its question.
    fn dialogue(&self, row: &Row) -> Vec<[String; 2]> {
        let text = |value: &Value| {
            if value.is_null() { String::new() } else { python::shown(value).into() }
        };
        let history = row.get(&self.history_key).and_then(Value::as_array).into_iter().flatten();
        let history = history.filter_map(|turn| Some([text(turn.get(0)?), text(turn.get(1)?)]));
        let mut turns: Vec<[String; 2]> = history.collect();
        let own =
            self.pair.keys().map(|key| row.get(key).filter(|it| python::is_true(it)).map(text));
        if let [Some(query), response] = own {
            turns.pop_if(|last| last[0] == query);
            turns.push([query, response.unwrap_or_default()]);
        }
        turns
    }
}

fn clip(text: String, limit: usize, part: &str) -> String {
    if limit == 0 || text.chars().count() <= limit {
        return text;
    }
    let mark = format!("\n…[{part} truncated]…");
    match limit.saturating_sub(mark.chars().count()) {
        0 => strip(&mark).to_owned(),
        room => text.chars().take(room).chain(mark.chars()).collect(),
    }
}
