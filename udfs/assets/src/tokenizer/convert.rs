//! Tokenizers that have no `tokenizer.json`, built from their vocabulary.

use std::collections::HashSet;

use dj_sql_core::OperatorError;
use tokenizers::models::bpe::{BPE, Merges, Vocab};
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::replace::ReplacePattern;
use tokenizers::normalizers::{self, Lowercase, NFC, Replace};
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;
use tokenizers::pre_tokenizers::byte_level::ByteLevel;
use tokenizers::pre_tokenizers::sequence::Sequence;
use tokenizers::pre_tokenizers::split::{Split, SplitPattern};
use tokenizers::{SplitDelimiterBehavior, Tokenizer};

use super::{Class, FILE, Options};
use crate::repository::Repository;

pub(super) const WORDS: &str = "vocab.txt";
pub(super) const TOKENS: &str = "vocab.json";
pub(super) const MERGES: &str = "merges.txt";

/// CLIP's file has more merges than its vocabulary has room for.
const CLIP_MERGES: usize = 48_894;

const CLIP_WORD: &str = r"'s|'t|'re|'ve|'m|'ll|'d|[\p{L}]+|[\p{N}]|[^\s\p{L}\p{N}]+";
const QWEN2_WORD: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*",
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
);

pub(super) fn build(
    repository: &Repository<'_>,
    options: &Options,
) -> Result<Tokenizer, OperatorError> {
    let unknown = options.special("unk_token").map(|token| token.content).unwrap_or_default();
    match options.class() {
        Class::Bert => word_pieces(&repository.text(WORDS)?, unknown, options)
            .map_err(|error| repository.error_in(WORDS, error)),
        class @ (Class::Roberta | Class::Gpt2 | Class::Qwen2 | Class::Clip) => {
            let (vocabulary, merges) = (repository.json(TOKENS)?, repository.text(MERGES)?);
            byte_pairs(vocabulary, &merges, unknown, class)
                .map_err(|error| repository.error_in(MERGES, error))
        }
        _ if !repository.surely_lacks(FILE) => Err(repository.missing(FILE)),
        _ => Err(repository.error(format!(
            "it has no {FILE}, and a tokenizer of the class `{}` cannot be read without one. \
             transformers' `AutoTokenizer.from_pretrained(...).save_pretrained(...)` writes it.",
            options.tokenizer_class.as_deref().unwrap_or("unknown")
        ))),
    }
}

fn word_pieces(words: &str, unknown: String, options: &Options) -> tokenizers::Result<Tokenizer> {
    let vocabulary: Vocab = words.lines().map(str::to_owned).zip(0..).collect();
    if !vocabulary.contains_key(&unknown) {
        return Err(format!("no line is `{unknown}`, the token for unknown words").into());
    }
    let model = WordPiece::builder().vocab(vocabulary).unk_token(unknown).build()?;
    let mut tokenizer = Tokenizer::new(model);
    tokenizer.with_normalizer(Some(options.bert(true)))?.with_pre_tokenizer(Some(BertPreTokenizer));
    Ok(tokenizer)
}

fn byte_pairs(
    vocabulary: Vocab,
    merges: &str,
    unknown: String,
    class: Class,
) -> tokenizers::Result<Tokenizer> {
    let merges = read_merges(merges, &vocabulary, class)?;
    let mut model = BPE::builder().vocab_and_merges(vocabulary, merges);
    if class == Class::Clip {
        model = model.end_of_word_suffix("</w>".to_owned()).unk_token(unknown);
    }
    let mut tokenizer = Tokenizer::new(model.build()?);
    let bytes = ByteLevel::default().add_prefix_space(false);
    let words = |pattern: &str, behavior, invert| {
        Split::new(SplitPattern::Regex(pattern.to_owned()), behavior, invert)
    };
    match class {
        Class::Clip => {
            let spaces = Replace::new(ReplacePattern::Regex(r"\s+".to_owned()), " ")?;
            let steps = vec![NFC.into(), spaces.into(), Lowercase.into()];
            let words = words(CLIP_WORD, SplitDelimiterBehavior::Removed, true)?;
            tokenizer.with_normalizer(Some(normalizers::Sequence::new(steps)))?;
            tokenizer.with_pre_tokenizer(Some(Sequence::new(vec![words.into(), bytes.into()])))
        }
        Class::Qwen2 => {
            let words = words(QWEN2_WORD, SplitDelimiterBehavior::Isolated, false)?;
            let steps = vec![words.into(), bytes.use_regex(false).into()];
            tokenizer.with_normalizer(Some(NFC))?.with_pre_tokenizer(Some(Sequence::new(steps)))
        }
        _ => tokenizer.with_pre_tokenizer(Some(bytes)),
    };
    Ok(tokenizer)
}

fn read_merges(text: &str, vocabulary: &Vocab, class: Class) -> Result<Merges, String> {
    let lines = Vec::from_iter((1..).zip(text.split('\n')));
    // The model was trained with what its class reads: most skip the first line unseen, and two
    // lose a last line that has no end.
    let (start, end) = match class {
        Class::Qwen2 => (text.starts_with("#version:").into(), lines.len()),
        Class::Clip => (1, CLIP_MERGES + 1),
        _ => (1, lines.len() - 1),
    };
    let (mut merges, mut seen) = (Merges::new(), HashSet::new());
    for (number, line) in lines.into_iter().take(end).skip(start) {
        let (left, right) = match Vec::from_iter(line.split_whitespace())[..] {
            [] => continue,
            [left, right] => (left, right),
            _ => return Err(format!("line {number} is not two tokens with a space between")),
        };
        let tokens = [left, right, &format!("{left}{right}")];
        if let Some(token) = tokens.iter().find(|token| !vocabulary.contains_key(**token)) {
            return Err(format!("line {number} needs `{token}`, which is not in vocab.json"));
        }
        if seen.insert((left, right)) {
            merges.push((left.to_owned(), right.to_owned()));
        }
    }
    if merges.is_empty() { Err("it lists no merges".to_owned()) } else { Ok(merges) }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;

    use crate::Repository;
    use crate::testing::folder_with;
    use crate::tokenizer::Vocabulary;

    #[test]
    fn a_vocabulary_that_cannot_be_used_is_named() {
        for (class, file, text, cause) in [
            ("BertTokenizer", "vocab.txt", "a\nb\n", "no line is `[UNK]`"),
            ("BertJapaneseTokenizer", "vocab.txt", "[UNK]\n", "`BertJapaneseTokenizer`"),
            ("RobertaTokenizer", "merges.txt", "#\na a\n", "line 2 needs `aa`"),
            ("RobertaTokenizer", "merges.txt", "#\n\na a a\n", "line 3 is not two tokens"),
            ("RobertaTokenizer", "merges.txt", "", "it lists no merges"),
            ("RobertaTokenizer", "vocab.txt", "", "it has no merges.txt"),
            ("RobertaTokenizer", "tokenizer.json", "{", "tokenizer.json: EOF"),
        ] {
            let options = ("tokenizer_config.json", json!({"tokenizer_class": class}));
            let folder = folder_with(&[options, ("vocab.json", json!({"a": 0}))]);
            fs::write(folder.path().join(file), text).unwrap();
            let error = Vocabulary::load(&Repository::of(&folder)).err().unwrap();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
