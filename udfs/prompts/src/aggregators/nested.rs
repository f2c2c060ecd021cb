use super::group::Group;
use crate::kit::*;

const SYSTEM: &str = "The user gives the pieces of a document. Sum them up in one text, in their \
    language, about as long as one piece. Keep the names, and add no opinion. Reply with the \
    summary alone.";
const PIECE: &str = "<piece>\n{text}\n</piece>";
const QUOTES: [(char, char); 5] = [('\'', '\''), ('"', '"'), ('“', '”'), ('‘', '’'), ('`', '`')];

arguments! {
    pub struct Summary {
        /// The instructions.
        system_prompt: Prompt,
        /// One text, with `{text}`.
        sub_doc_template: Template,
        /// The message, with `{sub_docs}`.
        input_template: Template,
    }
}

impl Summary {
    pub fn prepare(&mut self) -> Result<()> {
        self.sub_doc_template.prepare("sub_doc_template", PIECE, &["text"])?;
        self.input_template.prepare("input_template", "{sub_docs}", &["sub_docs"])
    }

    /// Sums up runs of the texts, then runs of those summaries, until one is left.
    pub fn of(
        &self,
        document: &Document<'_>,
        api: &Api,
        group: &Group,
        mut texts: Vec<String>,
    ) -> Result<String> {
        while texts.len() > 1 {
            let mut runs = group.runs(&texts);
            // Summaries of single texts would never become fewer.
            if runs.len() == texts.len() {
                runs = texts.chunks(2).collect();
            }
            let summaries = runs.into_iter().map(|run| {
                let pieces: Vec<_> =
                    run.iter().map(|it| self.sub_doc_template.fill(&[it])).collect();
                let input = self.input_template.fill(&[&pieces.join("\n")]);
                api.client.ask(document, &exchange(self.system_prompt.or(SYSTEM), input), unquoted)
            });
            texts = summaries.collect::<Result<_>>()?;
        }
        Ok(texts.pop().unwrap_or_default())
    }
}

fn unquoted(reply: &str) -> Result<String> {
    let mut text = strip(reply);
    while let Some(inner) = QUOTES.iter().find_map(|it| text.strip_prefix(it.0)?.strip_suffix(it.1))
    {
        text = strip(inner);
    }
    not_blank(text)
}

arguments! {
    /// Has a language model sum up the texts of a group, in stages if they are long.
    pub struct Nested {
        /// The key for the summary in `__dj__batch_meta__`, if not `input_key`.
        output_key: Prompt,
        #[serde(flatten)]
        group: Group,
        #[serde(flatten)]
        summary: Summary,
        #[serde(flatten)]
        api: Api,
    }
}

impl Analyzer for Nested {
    asks!("nested_aggregator", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        self.summary.prepare()?;
        self.api.prepare()
    }

    fn fields(&self) -> Fields {
        self.group.fields()
    }

    fn writes(&self) -> Vec<Written> {
        self.group.writes(text_field(self.output_key.or(&self.group.input_key)))
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        self.group.edit(document, Self::NAME, self.output_key.or(&self.group.input_key), |texts| {
            self.summary.of(document, &self.api, &self.group, texts)
        })
    }
}
