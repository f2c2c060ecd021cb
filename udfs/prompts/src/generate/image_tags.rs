use crate::kit::*;

const SYSTEM: &str = "You tag an image with 5 to 10 short English phrases, for what stands out in \
    it: things, actions, colours, materials, style and mood. Reply with JSON alone, in this form: \
    {\"tags\": [\"<a tag>\", \"<another>\"]}";
const INPUT: &str = "Tag this image. Use its caption only where that agrees with what you see.\n\
    <caption>\n{text}\n</caption>";
const MAX_TAGS: usize = 10;
const MAX_CHARACTERS: usize = 30;

arguments! {
    /// Has a vision model give up to ten tags for each distinct image of a row.
    pub struct ImageTags {
        /// A local model, or the model's name on the server.
        api_or_hf_model: String = "Qwen/Qwen2.5-VL-7B-Instruct",
        /// Whether the model is on a server already. If not, dj-sql starts one.
        is_api_model: bool,
        /// The field with a caption, which a row may lack.
        text_key: String = "text",
        /// The label for the lists of tags.
        tag_field_name: String = "image_tags",
        /// The instructions.
        system_prompt: Prompt,
        /// The message, with `{text}`.
        input_template: Template,
        /// How often to ask before the row is rejected.
        try_num: NonZeroUsize = 3,
        #[serde(flatten)]
        endpoint: Endpoint,
        #[serde(skip)]
        client: Client,
    }
}

fn parse(reply: &str) -> Result<Vec<String>> {
    let wrappers = ["```json", "```", "JSON:", "Response:"];
    let text = wrappers.iter().fold(reply.to_owned(), |text, wrapper| text.replace(wrapper, ""));
    let object = lenient(&text).or_else(|| lenient(&text.replace('\'', "\""))).unwrap_or_default();
    let tags: Vec<&str> = match object.get("tags").or(object.get("tag")) {
        Some(Value::String(tags)) => tags.split(',').map(strip).collect(),
        Some(Value::Array(tags)) => tags.iter().filter_map(Value::as_str).collect(),
        _ => return Err(OperatorError::new("it is not a JSON object with `tags`")),
    };
    let tidy = |tag| {
        dj_sql_text::python::lower(tag).replace(' ', "-").chars().take(MAX_CHARACTERS).collect()
    };
    Ok(distinct::<String>(tags.into_iter().map(tidy)).into_iter().take(MAX_TAGS).collect())
}

/// JSON that may have line breaks in its strings, and a comma after a last item.
fn lenient(text: &str) -> Option<Value> {
    let (mut strict, mut is_quoted, mut is_escaped) = (String::new(), false, false);
    for (at, character) in text.char_indices() {
        match character {
            ',' if !is_quoted && text[at + 1..].trim_start().starts_with([']', '}']) => {}
            ..' ' if is_quoted => strict += &format!("\\u{:04x}", u32::from(character)),
            _ => strict.push(character),
        }
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
    }
    serde_json::from_str(&strict).ok()
}

impl Analyzer for ImageTags {
    asks!("image_tagging_vlm_mapper", Effect::Edit, images);

    fn prepare(&mut self) -> Result<()> {
        let is_local = !self.is_api_model;
        self.client = self.endpoint.client(&self.api_or_hf_model, is_local, self.try_num.get())?;
        self.input_template.prepare("input_template", INPUT, &["text"])
    }

    fn fields(&self) -> Fields {
        reads([self.text_key.as_str(), META])
    }

    fn writes(&self) -> Vec<Written> {
        vec![Written::label(list_field(&self.tag_field_name, texts_type()))]
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let row = Row::of(document, &self.text_key)?;
        if row.has_labels(&[&self.tag_field_name]) {
            return Ok(json!({}));
        }
        let input = self.input_template.fill(&[&row.text(&self.text_key).unwrap_or_default()]);
        let mut lists = Vec::new();
        for image in distinct_images(document)? {
            let messages = exchange(self.system_prompt.or(SYSTEM), illustrated(&input, &[image])?);
            lists.push(self.client.ask(document, &messages, parse)?);
        }
        // Data-Juicer gives a row without images one empty list.
        lists.resize(lists.len().max(1), Vec::new());
        Ok(json!({&self.tag_field_name: lists}))
    }
}
