//! Dialogues as items: which tokens Data-Juicer gives a language model, and which it scores.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array};
use arrow_schema::DataType;
use dj_sql_assets::{Tokenizer, Vocabulary};
use dj_sql_core::{OperatorError, Rows};

use crate::pipeline::{Item, struct_of};
use crate::texts::{Tokens, second_text, strip};

/// A text whose last tokens are to be predicted.
#[derive(PartialEq)]
pub(crate) struct Continuation {
    text: Tokens,
    scored: u32,
}

impl Continuation {
    pub fn specimen() -> Self {
        Self { text: Tokens::specimen(), scored: 1 }
    }
}

impl Item for Continuation {
    /// A long text already keeps a core busy, and a small batch pads less.
    const CPU_BATCH: usize = 8;

    fn tokens(&self) -> usize {
        self.text.tokens()
    }

    fn to_array(items: &[Self]) -> ArrayRef {
        let ids = Tokens::array(items.iter().map(|item| &item.text));
        let scored = UInt32Array::from_iter_values(items.iter().map(|item| item.scored));
        struct_of([("ids", ids), ("scored", Arc::new(scored))])
    }
}

pub(crate) struct Reader {
    tokenizer: Tokenizer,
    has_start_token: bool,
}

impl Reader {
    pub fn new(vocabulary: Vocabulary, max_tokens: usize) -> Result<Self, OperatorError> {
        let has_start_token = vocabulary.has_start_token;
        Ok(Self {
            tokenizer: vocabulary.keeping_the_end().truncating(max_tokens)?,
            has_start_token,
        })
    }

    /// The last of `messages`, after the others. `None` if no token has one before it.
    pub fn continuation(&self, messages: &[&str]) -> Result<Option<Continuation>, OperatorError> {
        let (whole, response) = (messages.join(" "), strip(messages.last().unwrap_or(&"")));
        let text = Tokens::of(strip(&whole), &self.tokenizer)?;
        let response = match strip(&whole) == response {
            true => text.tokens(),
            false => self.tokenizer.encode(response)?.len(),
        };
        // Data-Juicer discounts a start token even where the tokenizer adds none, and when that
        // leaves nothing, its slice `[:-0]` masks nothing.
        let scored = match response.saturating_sub(self.has_start_token.into()) {
            0 => text.tokens() - 1,
            response => response.min(text.tokens() - 1),
        };
        Ok((scored > 0).then_some(Continuation { text, scored: scored as u32 }))
    }
}

/// The contents of the row's messages, or else its query and its text.
pub(crate) fn messages<'a>(rows: &Rows<'a>, row: usize) -> Result<Vec<&'a str>, OperatorError> {
    let (all, own) = match rows.input.data_type() {
        DataType::List(_) => {
            let lists = rows.input.as_list::<i32>();
            let ends = lists.offsets();
            (lists.values().as_struct(), ends[row] as usize..ends[row + 1] as usize)
        }
        DataType::LargeList(_) => {
            let lists = rows.input.as_list::<i64>();
            let ends = lists.offsets();
            (lists.values().as_struct(), ends[row] as usize..ends[row + 1] as usize)
        }
        _ => return Ok(vec![second_text(rows, row), text_at(rows.input, row).unwrap_or_default()]),
    };
    if own.is_empty() {
        return Err(OperatorError::new("the list of messages is empty"));
    }
    let contents = all.column_by_name("content");
    let content = |index| text_at(contents.filter(|_| all.is_valid(index))?, index);
    let messages: Option<Vec<&str>> = own.map(content).collect();
    messages.ok_or_else(|| OperatorError::new("a message has no `content`"))
}

fn text_at(texts: &dyn Array, index: usize) -> Option<&str> {
    match texts.data_type() {
        _ if texts.is_null(index) => None,
        DataType::Utf8 => Some(texts.as_string::<i32>().value(index)),
        DataType::LargeUtf8 => Some(texts.as_string::<i64>().value(index)),
        DataType::Utf8View => Some(texts.as_string_view().value(index)),
        DataType::Dictionary(..) => {
            let key = *texts.slice(index, 1).as_any_dictionary().normalized_keys().first()?;
            text_at(texts.as_any_dictionary().values(), key)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::types::Int8Type;
    use arrow_array::{
        DictionaryArray, LargeStringArray, StringArray, StringViewArray, StructArray,
    };

    use super::*;
    use crate::pipeline::lists;

    #[test]
    fn messages_are_read_from_every_kind_of_string() {
        let texts = [Some("skipped"), Some("a"), Some("b"), Some("c"), None];
        let kinds: [ArrayRef; 4] = [
            Arc::new(StringArray::from_iter(texts)),
            Arc::new(LargeStringArray::from_iter(texts)),
            Arc::new(StringViewArray::from_iter(texts)),
            Arc::new(DictionaryArray::<Int8Type>::from_iter(texts)),
        ];
        for contents in kinds {
            let all = StructArray::try_from(vec![("content", contents)]).unwrap();
            let input = lists(Arc::new(all), &[1, 2, 0, 2]).slice(1, 3);
            let rows =
                Rows { input: &input, second: None, folders: &[], access: &Default::default() };
            assert_eq!(messages(&rows, 0), Ok(vec!["a", "b"]));
            assert!(messages(&rows, 1).unwrap_err().to_string().contains("empty"));
            assert!(messages(&rows, 2).unwrap_err().to_string().contains("no `content`"));
        }
    }
}
