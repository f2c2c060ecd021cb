//! `tokenizer_config.json`, and the older files that it has replaced.

use std::collections::{BTreeMap, HashMap, HashSet};

use dj_sql_core::OperatorError;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokenizers::AddedToken;
use tokenizers::normalizers::BertNormalizer;

use super::Class;
use crate::repository::{CONFIG, Repository};

const FILE: &str = "tokenizer_config.json";
const ROLES_FILE: &str = "special_tokens_map.json";
const ADDED_FILE: &str = "added_tokens.json";
/// Those that may be read.
pub(super) const FILES: [&str; 4] = [FILE, CONFIG, ROLES_FILE, ADDED_FILE];
const ADDITIONAL: &str = "additional_special_tokens";

/// In the order that transformers gives ids to those that the vocabulary lacks.
const ROLES: [&str; 7] =
    ["bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"];

#[derive(Default, Deserialize)]
pub(super) struct Options {
    pub tokenizer_class: Option<String>,
    /// "No limit" is written as 10^30.
    pub model_max_length: Option<f64>,
    pub max_len: Option<f64>,
    pub truncation_side: Option<String>,
    pub add_prefix_space: Option<bool>,
    pub legacy: Option<bool>,
    pub split_special_tokens: Option<bool>,
    add_bos_token: Option<bool>,
    add_eos_token: Option<bool>,
    do_lower_case: Option<bool>,
    strip_accents: Option<bool>,
    tokenize_chinese_chars: Option<bool>,
    added_tokens_decoder: Option<BTreeMap<u32, Value>>,
    /// The special tokens by role. One that is null differs from one that is left out.
    #[serde(flatten)]
    rest: Map<String, Value>,
}

impl Options {
    pub fn read(repository: &Repository<'_>) -> Result<Self, OperatorError> {
        #[derive(Deserialize)]
        struct Model {
            tokenizer_class: Option<String>,
            model_type: Option<String>,
        }
        let mut options: Self = repository.optional_json(FILE)?.unwrap_or_default();
        if options.tokenizer_class.is_none() {
            let model = repository.optional_json::<Model>(CONFIG)?;
            options.tokenizer_class = model.and_then(|it| it.tokenizer_class.or(it.model_type));
        }
        if options.added_tokens_decoder.is_none() {
            let roles = repository.optional_json::<Map<_, _>>(ROLES_FILE)?;
            options.rest.extend(roles.unwrap_or_default());
            let ids = repository.optional_json::<HashMap<String, u32>>(ADDED_FILE)?;
            let by_id = ids.into_iter().flatten().map(|(token, id)| (id, token.into()));
            options.added_tokens_decoder = Some(by_id.collect());
        }
        Ok(options)
    }

    pub fn class(&self) -> Class {
        self.tokenizer_class.as_deref().map_or(Class::Other, Class::named)
    }

    pub fn bert(&self, cleans_text: bool) -> BertNormalizer {
        let splits_chinese = self.tokenize_chinese_chars.unwrap_or(true);
        let lowercase = self.do_lower_case.unwrap_or(true);
        BertNormalizer::new(cleans_text, splits_chinese, self.strip_accents, lowercase)
    }

    pub fn special(&self, role: &str) -> Option<AddedToken> {
        let default = self.class().special(role).map(Value::from);
        let written = self.rest.get(role).or(default.as_ref())?;
        // RoBERTa's mask stands for a word and the space before it.
        let is_mask =
            role == "mask_token" && matches!(self.class(), Class::Roberta | Class::XlmRoberta);
        let token = token(written, true)?;
        Some(if is_mask && written.is_string() { token.lstrip(true) } else { token })
    }

    /// The tokens to keep whole, beyond what `tokenizer` has.
    pub fn added_tokens(&self, tokenizer: &tokenizers::Tokenizer) -> Vec<AddedToken> {
        let additional = self.rest.get(ADDITIONAL).and_then(Value::as_array).into_iter().flatten();
        let special = ROLES.iter().filter_map(|role| self.special(role));
        let special = Vec::from_iter(special.chain(additional.filter_map(|it| token(it, true))));

        let mut known: HashSet<String> =
            tokenizer.get_added_vocabulary().get_vocab().keys().cloned().collect();
        let mut added = Vec::new();
        for written in self.added_tokens_decoder.iter().flat_map(BTreeMap::values) {
            let is_special = special.iter().any(|special| *written == special.content);
            // A token that is described in full overrules `tokenizer.json`.
            let is_news = |it: &AddedToken| known.insert(it.content.clone()) || written.is_object();
            added.extend(token(written, is_special).filter(is_news));
        }
        added.extend(special.into_iter().filter(|it| known.insert(it.content.clone())));
        added
    }

    /// The ids that the class puts before and after a text.
    pub fn frame(&self, tokenizer: &tokenizers::Tokenizer) -> Result<[Vec<u32>; 2], String> {
        let (starts, ends) = (self.add_bos_token, self.add_eos_token == Some(true));
        let [before, after] = match self.class() {
            Class::Bert | Class::Roberta => [Some("cls_token"), Some("sep_token")],
            Class::Clip => [Some("bos_token"), Some("eos_token")],
            Class::Llama => {
                [(starts != Some(false)).then_some("bos_token"), ends.then_some("eos_token")]
            }
            Class::Gpt2 => [(starts == Some(true)).then_some("bos_token"), None],
            Class::XlmRoberta | Class::Qwen2 | Class::Other => [None, None],
        };
        let id = |role: &str| {
            let id = self.special(role).and_then(|token| tokenizer.token_to_id(&token.content));
            id.ok_or_else(|| format!("it needs a `{role}`; set one in {FILE}"))
        };
        let ids = |role: Option<&str>| role.into_iter().map(id).collect::<Result<_, _>>();
        Ok([ids(before)?, ids(after)?])
    }
}

/// From its text, or from an object with its `content` and flags.
fn token(written: &Value, is_special: bool) -> Option<AddedToken> {
    let flag = |name| written.get(name).and_then(Value::as_bool);
    let special = is_special || flag("special") == Some(true);
    Some(AddedToken {
        content: written.get("content").unwrap_or(written).as_str()?.to_owned(),
        single_word: flag("single_word").unwrap_or_default(),
        lstrip: flag("lstrip").unwrap_or_default(),
        rstrip: flag("rstrip").unwrap_or_default(),
        normalized: flag("normalized").unwrap_or(!special),
        special,
    })
}
