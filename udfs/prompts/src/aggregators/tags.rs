use std::collections::HashMap;

use super::group::members;
use crate::kit::*;

const SYSTEM: &str = "The user gives tags and how often each occurs. Merge those that mean the \
    same. If the user lists the tags to end with, use only those. Otherwise choose a few, in the \
    tags' language, with one for the rare tags that fit nowhere. A merged tag is one word. For \
    each tag, write a line of this form, with the Chinese word unchanged and no space around it:\n\
    ** <the tag>归类为<the merged tag> **";
const INPUT: &str = "{target_tag_str}The tags and their counts:\n{tag_strs}";
const TARGETS: &str = "End with these tags: {target_tags}\n";

arguments! {
    /// Has a language model merge the similar tags of a group, and rewrites its members' tags.
    pub struct Tags {
        /// The label with each member's tag, or list of tags.
        meta_tag_key: String = "dialog_sentiment_labels",
        /// The tags to end with. With none, the model chooses.
        target_tags: Option<Vec<String>>,
        /// The instructions.
        system_prompt: Prompt,
        /// The message, with `{target_tag_str}` and `{tag_strs}`.
        input_template: Template,
        /// The tags to end with, with `{target_tags}`.
        target_tag_template: Template,
        /// One tag, with `{tag}` and `{cnt}`.
        tag_template: Template,
        /// Finds each tag and what it becomes.
        output_pattern: Finder<2>,
        #[serde(flatten)]
        api: Api,
    }
}

impl Tags {
    /// The tags of all members, if each has a text or a list of texts.
    fn tags<'a>(&self, members: &'a mut [Value]) -> Option<Vec<&'a mut String>> {
        let mut tags = Vec::new();
        for member in members {
            let items = match member.get_mut(&self.meta_tag_key)? {
                Value::Array(items) => items.as_mut_slice(),
                one => std::slice::from_mut(one),
            };
            for item in items {
                let Value::String(tag) = item else { return None };
                tags.push(tag);
            }
        }
        Some(tags)
    }

    fn input(&self, tags: &[&mut String]) -> String {
        let mut counts = HashMap::<&str, usize>::new();
        tags.iter().for_each(|tag| *counts.entry(tag.as_str()).or_default() += 1);
        let lines = distinct(tags.iter().map(|tag| tag.as_str())).into_iter();
        let lines = lines.map(|tag| self.tag_template.fill(&[tag, &counts[tag].to_string()]));
        let targets = match self.target_tags.as_deref() {
            None | Some([]) => String::new(),
            Some(targets) => self.target_tag_template.fill(&[&targets.join(", ")]),
        };
        self.input_template.fill(&[&targets, &lines.collect::<Vec<_>>().join("\n")])
    }
}

impl Analyzer for Tags {
    asks!("meta_tags_aggregator", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        self.input_template.prepare("input_template", INPUT, &["target_tag_str", "tag_strs"])?;
        self.target_tag_template.prepare("target_tag_template", TARGETS, &["target_tags"])?;
        self.tag_template.prepare("tag_template", "{tag}: {cnt}", &["tag", "cnt"])?;
        self.output_pattern.prepare(
            "output_pattern",
            r"\*\*\s*(\w+)归类为(\w+)\s*\*\*",
            VERBOSE,
        )?;
        self.api.prepare()
    }

    fn fields(&self) -> Fields {
        reads([META])
    }

    fn writes(&self) -> Vec<Written> {
        vec![Written::column(json_field(META))]
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let mut members = members(&Row::of(document, META)?).cloned().unwrap_or_default();
        let Some(tags) = self.tags(&mut members).filter(|tags| !tags.is_empty()) else {
            return pass(
                document,
                Self::NAME,
                &format!("members with tags in `{}`", self.meta_tag_key),
            );
        };
        let messages = exchange(self.system_prompt.or(SYSTEM), self.input(&tags));
        let merged = self.api.client.ask_list(document, &messages, |reply| {
            let pairs = self.output_pattern.listed(reply)?.into_iter();
            Ok(pairs.map(|[old, new]| (old.to_owned(), new.to_owned())).collect())
        })?;
        let merged: HashMap<String, String> = merged.into_iter().collect();
        for tag in tags {
            if let Some(new) = merged.get(tag.as_str()) {
                tag.clone_from(new);
            }
        }
        Ok(json!({META: members}))
    }
}
