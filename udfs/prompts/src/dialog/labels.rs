use super::turns::Turns;
use crate::kit::*;

const CANDIDATES: &str = "Choose from these labels: {candidate_str}\n";

/// What is labelled, and the arguments that are named after it.
pub trait Subject: Default {
    const NAME: &str;
    const HELP: &str;
    /// What the model is to do.
    const TASK: &str;
    /// What starts the line of the analysis, and that of the labels.
    const MARKERS: [&str; 2];

    /// The keys of the labels and of the analyses, and the labels to choose from.
    fn arguments(&self) -> ([&str; 2], Option<&[String]>);
}

arguments! {
    #[schemars(description = S::HELP)]
    pub struct Labels<S: Subject> {
        /// The labels to choose from, with `{candidate_str}`.
        candidate_template: Template,
        /// The labels of an earlier turn, with `{labels}`.
        labels_template: Template,
        /// Finds the labels in a reply.
        labels_pattern: Finder<1>,
        #[serde(flatten)]
        subject: S,
        #[serde(flatten)]
        turns: Turns,
    }
}

impl<S: Subject + Arguments> Analyzer for Labels<S> {
    asks!(S::NAME, Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        let marker = S::MARKERS[1];
        self.candidate_template.prepare("candidate_template", CANDIDATES, &["candidate_str"])?;
        self.labels_template.prepare(
            "labels_template",
            &format!("{marker}{{labels}}\n"),
            &["labels"],
        )?;
        self.labels_pattern.prepare("labels_pattern", &format!("{marker}(.*?)($|\n)"), PLAIN)?;
        self.turns.prepare(S::TASK, S::MARKERS, "one or a few short labels")
    }

    fn fields(&self) -> Fields {
        self.turns.fields()
    }

    fn writes(&self) -> Vec<Written> {
        self.subject.arguments().0.map(texts_field).map(Written::label).into()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let (keys, candidates) = self.subject.arguments();
        let preamble = match candidates {
            None | Some([]) => String::new(),
            Some(labels) => self.candidate_template.fill(&[&labels.join(",")]),
        };
        let parse = |reply: &str| Ok(self.labels_pattern.first(reply)?[0].to_owned());
        Ok(match self.turns.judge(document, keys, &preamble, &self.labels_template, parse)? {
            Some((labels, analyses)) => json!({keys[0]: distinct(labels), keys[1]: analyses}),
            None => json!({}),
        })
    }
}
