use super::score::Rubric;
use crate::kit::*;

arguments! {
    pub struct Relevance {
        /// Rows that show the task. They have the fields of `input_keys`.
        valid_dataset: Option<Vec<Values>>,
        /// The task, in words. It needs this or `valid_dataset`.
        task_desc: Prompt,
        /// How many of those rows the model sees, if not all.
        n_shot: Option<usize>,
    }
}

impl Rubric for Relevance {
    const NAME: &str = "llm_task_relevance_filter";
    const HELP: &str = "Keeps rows that a language model finds useful for learning a task. A row \
        whose reply has no marks is kept.";
    const STATS: &[&str] =
        &["llm_task_relevance", "llm_task_relevance_record", "llm_task_relevance_tags"];
    const TASK: &str = "You mark how much training on a sample would help a model with a task, \
        which the user describes or shows by examples. Its quality in itself does not count.";
    const DIMENSIONS: &[(&str, &str)] = &[
        ("topical_relevance", "it has the task's subject"),
        ("linguistic_style_match", "it is written as the task's texts are"),
        ("task_match", "it solves the same kind of problem"),
        ("knowledge_alignment", "it draws on the same knowledge and reasoning"),
        ("potential_utility", "a model would surely do better for having seen it"),
    ];
    const KEEPS_UNMARKED: bool = true;
    const HAS_MAXIMUM: bool = false;

    fn preamble(&self, show: impl Fn(&Row) -> String) -> Result<String> {
        let task = self.task_desc.given().map(|task| format!("<task>\n{task}\n</task>\n\n"));
        let count = self.n_shot.filter(|count| *count > 0).unwrap_or(usize::MAX);
        let examples =
            self.valid_dataset.iter().flatten().take(count).map(|row| {
                format!("<task_example>\n{}\n</task_example>\n\n", show(&Row(row.clone())))
            });
        let preamble = Some(task.into_iter().chain(examples).collect::<String>());
        let missing = || OperatorError::new("it needs the argument `task_desc` or `valid_dataset`");
        preamble.filter(|text| !text.is_empty()).ok_or_else(missing)
    }
}
