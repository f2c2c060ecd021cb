use crate::kit::*;

const COLUMN: &str = "__dj__text_tags__";
const PROMPT: &str = "<text>\n{text}\n</text>\n\nWhich of these tags fits it best? {tag_list}\n\
    Reply with that tag alone, as it is written there, without quotes.";
/// This many would take too much memory in llama.cpp, so the server chooses.
const USUAL_SEQS: usize = 256;
const TAGS: [&str; 13] = [
    "数学",
    "代码",
    "翻译",
    "角色扮演",
    "开放领域问答",
    "特定领域问答",
    "提取",
    "生成",
    "头脑风暴",
    "分类",
    "总结",
    "改写",
    "其他",
];

arguments! {
    /// Has a local model tag a text. Its reply is the one item of `__dj__text_tags__`.
    pub struct TextTags {
        /// The model.
        hf_model: String = "Qwen/Qwen2.5-7B-Instruct",
        /// The field with the text.
        text_key: String = "text",
        /// The message, with `{text}` and `{tag_list}`.
        prompt: Template,
        /// The tags to choose from. By default they are kinds of task, in Chinese.
        tag_list: Vec<String> = TAGS,
        /// Whether vLLM may run code that comes with the model.
        trust_remote_code: bool,
        /// It has no effect: the model runs on a server that dj-sql starts either way.
        enable_vllm: bool = true,
        /// How many GPUs share the model.
        tensor_parallel_size: Option<NonZeroUsize>,
        /// The most tokens in a prompt and its reply.
        max_model_len: Option<NonZeroUsize>,
        /// The most texts that the server works on at once. The default leaves it to the server.
        max_num_seqs: NonZeroUsize = USUAL_SEQS,
        #[serde(flatten)]
        params: Params,
        #[serde(skip)]
        client: Client,
    }
}

impl Analyzer for TextTags {
    asks!("text_tagging_by_prompt_mapper", Effect::Edit);

    fn prepare(&mut self) -> Result<()> {
        let mut options: Values = literal(json!({
            "trust_remote_code": self.trust_remote_code.then_some(true),
            "tensor_parallel_size": self.tensor_parallel_size,
            "max_model_len": self.max_model_len,
            "max_num_seqs": Some(self.max_num_seqs).filter(|it| it.get() != USUAL_SEQS),
        }));
        options.retain(|_, value| !value.is_null());
        self.client = self.params.client(&self.hf_model, Some(options), 1)?;
        self.prompt.prepare("prompt", PROMPT, &["text", "tag_list"])
    }

    fn fields(&self) -> Fields {
        reads([self.text_key.as_str()])
    }

    fn writes(&self) -> Vec<Written> {
        vec![Written::column(texts_field(COLUMN))]
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value> {
        let text = Row::of(document, &self.text_key)?.text(&self.text_key)?;
        let input = self.prompt.fill(&[&text, &python::shown(&json!(self.tag_list))]);
        let tag = self.client.ask(document, &exchange("", input), not_blank)?;
        Ok(json!({COLUMN: [tag]}))
    }
}
