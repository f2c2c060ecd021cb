//! The texts of a group, and how they are shared among requests.

use dj_sql_core::BATCH_META;

use crate::kit::*;

arguments! {
    pub struct Group {
        /// The label with the text of each member.
        pub input_key: String = "event_description",
        /// The most tokens of those texts in one request. Four ASCII characters count as a token,
        /// and so does any other character.
        max_token_num: Option<NonZeroUsize>,
    }
}

impl Group {
    pub fn fields(&self) -> Fields {
        reads([META, BATCH_META])
    }

    pub fn writes(&self, field: Field) -> Vec<Written> {
        vec![Written { within: Some(BATCH_META), field }]
    }

    /// Writes what `sum_up` makes of the texts under `key`, unless the group has that already.
    pub fn edit<T: Into<Value>>(
        &self,
        document: &Document<'_>,
        operator: &str,
        key: &str,
        sum_up: impl FnOnce(Vec<String>) -> Result<T>,
    ) -> Result<Value> {
        let row = Row::of(document, META)?;
        if row.member(BATCH_META, key).is_some() {
            return Ok(json!({}));
        }
        let text = |member: &Value| member[&self.input_key].as_str().map(str::to_owned);
        match members(&row).and_then(|members| members.iter().map(text).collect()) {
            Some(texts) => Ok(json!({key: sum_up(texts)?.into()})),
            None => pass(document, operator, &format!("members with a text `{}`", self.input_key)),
        }
    }

    fn limit(&self) -> usize {
        self.max_token_num.map_or(usize::MAX, NonZeroUsize::get)
    }

    /// The first texts, as far as they fit in one request.
    pub fn head<'a>(&self, texts: &'a [String]) -> &'a [String] {
        let mut total = 0;
        let fitting = texts.iter().take_while(|text| {
            total += tokens(text);
            total <= self.limit()
        });
        &texts[..fitting.count()]
    }

    /// All the texts, in runs of about equal size that each fit in one request.
    pub fn runs<'a>(&self, texts: &'a [String]) -> Vec<&'a [String]> {
        let total: usize = texts.iter().map(|text| tokens(text)).sum();
        let count = if total <= self.limit() { 1 } else { total / self.limit() + 1 };
        let mut size = 0;
        let runs = texts.chunk_by(|last, next| {
            size += tokens(last);
            let goes_on = size * count <= total && size + tokens(next) <= self.limit();
            size = if goes_on { size } else { 0 };
            goes_on
        });
        runs.collect()
    }
}

/// The labels of each member, if the row is a group.
pub fn members(row: &Row) -> Option<&Vec<Value>> {
    row.get(META)?.as_array().filter(|members| !members.is_empty())
}

/// An estimate, since a server's tokenizer is not known.
fn tokens(text: &str) -> usize {
    text.chars().map(|c| if c.is_ascii() { 1 } else { 4 }).sum::<usize>().div_ceil(4)
}
