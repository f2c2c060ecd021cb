//! transformers' classes of tokenizer, as far as they differ in the ids that they give.

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Class {
    Bert,
    Roberta,
    XlmRoberta,
    Clip,
    Gpt2,
    Qwen2,
    Llama,
    /// Only its `tokenizer.json` can say what it does.
    Other,
}

const END: &str = "<|endoftext|>";

impl Class {
    /// From the name of a class, such as `BertTokenizerFast`, or from a `model_type`.
    pub fn named(name: &str) -> Self {
        let name = name.trim_end_matches("Fast").trim_end_matches("Tokenizer");
        match name.to_lowercase().as_str() {
            "bert" | "distilbert" | "electra" => Self::Bert,
            "roberta" => Self::Roberta,
            "xlmroberta" | "xlm-roberta" => Self::XlmRoberta,
            "clip" | "clip_text_model" => Self::Clip,
            "gpt2" | "whisper" => Self::Gpt2,
            "qwen2" => Self::Qwen2,
            "llama" | "codellama" => Self::Llama,
            _ => Self::Other,
        }
    }

    /// The special token that has this role, such as `bos_token`, unless a file says otherwise.
    pub fn special(self, role: &str) -> Option<&'static str> {
        use Class::*;
        Some(match (self, role.strip_suffix("_token")?) {
            (Bert, "unk") => "[UNK]",
            (Bert, "sep") => "[SEP]",
            (Bert, "pad") => "[PAD]",
            (Bert, "cls") => "[CLS]",
            (Bert, "mask") => "[MASK]",
            (Roberta | XlmRoberta, "bos" | "cls") | (Llama, "bos") => "<s>",
            (Roberta | XlmRoberta, "eos" | "sep") | (Llama, "eos") => "</s>",
            (Roberta | XlmRoberta | Llama, "unk") => "<unk>",
            (Roberta | XlmRoberta, "pad") => "<pad>",
            (Roberta | XlmRoberta, "mask") => "<mask>",
            (Clip, "bos") => "<|startoftext|>",
            (Clip | Qwen2, "eos" | "unk" | "pad") | (Gpt2, "bos" | "eos" | "unk") => END,
            _ => return None,
        })
    }
}
