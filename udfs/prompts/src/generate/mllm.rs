use crate::kit::*;

arguments! {
    /// Asks a local vision model a row's text about each of its distinct images, and puts the list
    /// of answers in the text's place. A row without images stays as it is.
    pub struct Mllm {
        /// The model.
        hf_model: String = "llava-hf/llava-v1.6-vicuna-7b-hf",
        /// The field with the question.
        text_key: String = "text",
        #[serde(flatten)]
        generation: Generation,
        #[serde(skip)]
        client: Client,
    }
}

impl Analyzer for Mllm {
    asks!("mllm_mapper", Effect::Edit, images);

    fn prepare(&mut self) -> Result<()> {
        self.client = self.generation.client(&self.hf_model)?;
        Ok(())
    }

    fn fields(&self) -> Fields {
        reads([self.text_key.as_str()])
    }

    fn writes(&self) -> Vec<Written> {
        // It is a list in some rows, and still a text in others.
        vec![Written::column(json_field(&self.text_key))]
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let images = distinct_images(document)?;
        if images.is_empty() {
            return Ok(json!({}));
        }
        let text = Row::of(document, &self.text_key)?.text(&self.text_key)?;
        let answers = images.chunks(1).map(|image| {
            let messages = exchange("", illustrated(&text, image)?);
            Ok(self.client.send(document, &messages, 0)?.text)
        });
        let answers: Vec<String> = answers.collect::<Result<_>>()?;
        Ok(json!({&self.text_key: answers}))
    }
}
