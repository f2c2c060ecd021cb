//! From a text to the tokens that transformers would give it.

mod class;
mod convert;
mod options;
mod truncate;

use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;

use dj_sql_core::OperatorError;
use tokenizers::normalizers::{Prepend, Replace, Sequence};
use tokenizers::pre_tokenizers::metaspace::{Metaspace, PrependScheme};
use tokenizers::{
    Encoding, NormalizerWrapper, PostProcessorWrapper, PreTokenizerWrapper, Token,
    TruncationDirection,
};

use crate::repository::Repository;
use class::Class;
use options::Options;
pub use truncate::Tokenizer;

const FILE: &str = "tokenizer.json";

/// What SentencePiece writes for a space.
const SPACE_MARK: char = '▁';

/// A model's tokenizer, before it has a limit.
pub struct Vocabulary {
    /// Adds no special tokens, and neither pads nor truncates.
    inner: tokenizers::Tokenizer,
    /// The ids that go before and after every text.
    frame: [Vec<u32>; 2],
    keeps_the_end: bool,
    /// The limit that it comes with, or `usize::MAX`.
    pub max_tokens: usize,
    /// Whether it has a `bos_token`, which it need not add.
    pub has_start_token: bool,
}

impl Vocabulary {
    /// Downloads what [`load`](Self::load) reads, and gives every path that may decide its result.
    pub(crate) fn files(repository: &Repository<'_>) -> Result<Vec<PathBuf>, OperatorError> {
        use convert::{MERGES, TOKENS, WORDS};
        let found = match (Options::read(repository)?.class(), repository.optional_file(FILE)?) {
            (_, Some(file)) => file,
            (Class::Bert, None) => repository.file(WORDS)?,
            (Class::Roberta | Class::Gpt2 | Class::Qwen2 | Class::Clip, None) => {
                repository.file(TOKENS).and_then(|_| repository.file(MERGES))?
            }
            (_, None) => return Err(repository.missing(FILE)),
        };
        let names = [FILE, WORDS, TOKENS, MERGES].into_iter().chain(options::FILES);
        Ok(names.map(|name| found.with_file_name(name)).collect())
    }

    /// Reads it as transformers' `AutoTokenizer` does.
    pub fn load(repository: &Repository<'_>) -> Result<Self, OperatorError> {
        let options = Options::read(repository)?;
        let inner = match repository.optional_text(FILE)? {
            // The crate indexes past the end on some damaged files.
            Some(text) => unless_it_panics("it is damaged", || text.parse())
                .map_err(|error| repository.error_in(FILE, error))?,
            None => convert::build(repository, &options)?,
        };
        Self::new(inner, &options).map_err(|it| repository.error(format!("its tokenizer: {it}")))
    }

    /// transformers lets the class and `tokenizer_config.json` overrule parts of `tokenizer.json`.
    fn new(mut inner: tokenizers::Tokenizer, options: &Options) -> tokenizers::Result<Self> {
        let keeps_the_end = match options.truncation_side.as_deref() {
            Some(side) => side == "left",
            None => {
                inner.get_truncation().is_some_and(|it| it.direction == TruncationDirection::Left)
            }
        };
        inner.with_padding(None).with_truncation(None)?;
        if let Some(&PreTokenizerWrapper::ByteLevel(bytes)) = inner.get_pre_tokenizer() {
            let add_prefix_space = options.add_prefix_space.unwrap_or_default();
            inner.with_pre_tokenizer(Some(bytes.add_prefix_space(add_prefix_space)));
        }
        match (options.class(), inner.get_normalizer(), options.add_prefix_space) {
            (Class::Bert, Some(&NormalizerWrapper::BertNormalizer(old)), _) => {
                inner.with_normalizer(Some(options.bert(old.clean_text)))?;
            }
            (Class::Llama, _, Some(adds)) if marks_spaces(&inner) => {
                respace(&mut inner, adds, options.legacy.unwrap_or(true))?;
            }
            _ => {}
        }
        let added = options.added_tokens(&inner);
        inner.add_tokens(added)?;
        inner.set_encode_special_tokens(options.split_special_tokens.unwrap_or_default());

        let frame = match (options.class(), inner.get_post_processor()) {
            (Class::Llama, _) | (_, None) => options.frame(&inner)?,
            _ => saved_frame(&inner)?,
        };
        inner.with_post_processor(None::<PostProcessorWrapper>);
        Ok(Self {
            inner,
            frame,
            keeps_the_end,
            max_tokens: options
                .model_max_length
                .or(options.max_len)
                .map_or(usize::MAX, |it| it as _),
            has_start_token: options.special("bos_token").is_some(),
        })
    }

    /// Truncating then drops the start of a text.
    pub fn keeping_the_end(self) -> Self {
        Self { keeps_the_end: true, ..self }
    }

    /// `max_tokens` includes the special ones.
    pub fn truncating(self, max_tokens: usize) -> Result<Tokenizer, OperatorError> {
        Tokenizer::new(self, max_tokens)
    }
}

fn unless_it_panics<T>(
    problem: &str,
    work: impl FnOnce() -> tokenizers::Result<T>,
) -> tokenizers::Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(problem.into()))
}

fn marks_spaces(tokenizer: &tokenizers::Tokenizer) -> bool {
    tokenizer.token_to_id(&SPACE_MARK.to_string()).is_some()
}

/// With `add_prefix_space` set either way, transformers makes these steps of Llama's afresh.
fn respace(
    tokenizer: &mut tokenizers::Tokenizer,
    adds: bool,
    is_legacy: bool,
) -> tokenizers::Result<()> {
    if is_legacy {
        let prefix = adds.then(|| Prepend::new(SPACE_MARK.into()).into());
        let steps = prefix.into_iter().chain([Replace::new(" ", SPACE_MARK)?.into()]);
        tokenizer.with_normalizer(Some(Sequence::new(steps.collect())))?;
        tokenizer.with_pre_tokenizer(None::<PreTokenizerWrapper>);
    } else {
        let scheme = if adds { PrependScheme::First } else { PrependScheme::Never };
        tokenizer.with_normalizer(None::<NormalizerWrapper>)?;
        tokenizer.with_pre_tokenizer(Some(Metaspace::new(SPACE_MARK, scheme, false)));
    }
    Ok(())
}

/// What the post-processor puts around a text.
fn saved_frame(tokenizer: &tokenizers::Tokenizer) -> tokenizers::Result<[Vec<u32>; 2]> {
    let text = Encoding::from_tokens(vec![Token::new(u32::MAX, "a".to_owned(), (0, 1))], 0);
    let problem = "its template names a token that it does not define";
    let framed = unless_it_panics(problem, || tokenizer.post_process(text, None, true))?;
    let parts = framed.get_ids().split(|id| *id == u32::MAX).map(<[u32]>::to_vec);
    Vec::from_iter(parts).try_into().map_err(|_| "its template must hold the text once".into())
}
