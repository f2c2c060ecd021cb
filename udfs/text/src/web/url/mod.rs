//! The filter of URLs.

mod block_list;
mod host;
mod integrated_lists;
#[cfg(test)]
mod tests;

use arrow_schema::DataType;
use dj_sql_core::{Analyzer, Asset, Document, Effect, Ends, Grounds, Operand, OperatorError};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use self::block_list::{Exact, Lists, Subwords, WholeWords, normalized};
use self::host::{host, registered_domain};
use self::integrated_lists::IntegratedLists;
use super::reason::Reason;

/// Drops rows whose URL is on a block list. A file has one entry a line, in UTF-8, and `#` starts
/// a line of comment. Only `banned_subwords` ignores the case of a URL.
#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct UrlFilter {
    /// How many different `soft_banned_words` drop a row.
    soft_word_threshold: i64,
    /// Registered domains, with all their hosts, and single hosts. Their reasons are `domain` and
    /// `subdomain`.
    extra_domains: Option<Vec<String>>,
    /// Whole URLs, spelled as the rows have them. Their reason is `url`.
    extra_urls: Option<Vec<String>>,
    /// Words, which in a URL are runs of ASCII letters and digits. Their reason is
    /// `hard_blacklisted`.
    banned_words: Option<Vec<String>>,
    /// What a URL's letters and digits must not contain. Their reason is `blacklisted_subword`.
    banned_subwords: Option<Vec<String>>,
    /// Words that are harmless one at a time. Their reason is `soft_blacklisted`.
    soft_banned_words: Option<Vec<String>>,
    /// Also use the lists that come with datatrove. This needs `integrated_lists_dir`.
    use_integrated_lists: bool,
    /// The folder `datatrove/assets` of datatrove's Python package.
    integrated_lists_dir: Option<String>,
    /// Files of more `extra_domains`.
    domain_files: Vec<String>,
    /// Files of more `extra_urls`.
    url_files: Vec<String>,
    /// Files of more `banned_words`.
    banned_word_files: Vec<String>,
    /// Files of more `banned_subwords`.
    banned_subword_files: Vec<String>,
    /// Files of more `soft_banned_words`.
    soft_banned_word_files: Vec<String>,
    #[serde(skip)]
    blocked: Option<Blocked>,
}

impl Default for UrlFilter {
    fn default() -> Self {
        Self {
            soft_word_threshold: 2,
            extra_domains: None,
            extra_urls: None,
            banned_words: None,
            banned_subwords: None,
            soft_banned_words: None,
            use_integrated_lists: true,
            integrated_lists_dir: None,
            domain_files: Vec::new(),
            url_files: Vec::new(),
            banned_word_files: Vec::new(),
            banned_subword_files: Vec::new(),
            soft_banned_word_files: Vec::new(),
            blocked: None,
        }
    }
}

struct Blocked {
    integrated: Option<IntegratedLists>,
    domains: Lists<Exact>,
    urls: Lists<Exact>,
    words: Lists<WholeWords>,
    soft_words: Lists<WholeWords>,
    subwords: Lists<Subwords>,
}

const REASON: Reason = Reason("url_reason");

impl Analyzer for UrlFilter {
    const NAME: &str = "url_filter";
    const EFFECT: Effect = Effect::Filter { stats: &[REASON.0], then: None };
    const INPUT: Operand = Operand { name: "url", key: Some("url_key"), ..Operand::TEXT };

    fn prepare(&mut self) -> Result<(), OperatorError> {
        let folder = self.integrated_lists_dir.as_deref().filter(|_| self.use_integrated_lists);
        let with = |files: &[String], name| -> Vec<String> {
            files.iter().cloned().chain(folder.map(|it| format!("{it}/{name}.txt"))).collect()
        };
        let words = with(&self.banned_word_files, "banned_words");
        let soft_words = with(&self.soft_banned_word_files, "soft_banned_words");
        let subwords = with(&self.banned_subword_files, "banned_subwords");
        self.blocked = Some(Blocked {
            integrated: self.use_integrated_lists.then(|| IntegratedLists::new(folder)),
            domains: Lists::new(&self.extra_domains, &self.domain_files)?,
            urls: Lists::new(&self.extra_urls, &self.url_files)?,
            words: Lists::new(&self.banned_words, &words)?,
            soft_words: Lists::new(&self.soft_banned_words, &soft_words)?,
            subwords: Lists::new(&self.banned_subwords, &subwords)?,
        });
        Ok(())
    }

    fn assets(&self) -> Vec<&dyn Asset> {
        let Some(blocked) = &self.blocked else { return Vec::new() };
        let integrated = blocked.integrated.iter().map(|lists| lists as &dyn Asset);
        let exact = blocked.domains.assets().chain(blocked.urls.assets());
        let words = blocked.words.assets().chain(blocked.soft_words.assets());
        integrated.chain(exact).chain(words).chain(blocked.subwords.assets()).collect()
    }

    fn output_type(&self) -> DataType {
        REASON.output_type()
    }

    fn analyze(&self, document: &Document<'_>) -> Result<Value, OperatorError> {
        let blocked = self.blocked.as_ref().expect("`prepare` has run");
        match document.text() {
            "" => Err(OperatorError::new("the URL is empty")),
            url => Ok(REASON.result(blocked.failed(url, self.soft_word_threshold)?)),
        }
    }

    fn keeps(&self, result: &Value, ends: Ends) -> bool {
        REASON.keeps(result, ends)
    }

    fn grounds(&self, result: &Value) -> Grounds {
        REASON.grounds(result)
    }
}

impl Blocked {
    fn failed(&self, url: &str, threshold: i64) -> Result<Option<&'static str>, OperatorError> {
        let archive = self.integrated.as_ref().map(IntegratedLists::get).transpose()?;
        let host = host(url);
        if let Some(domain) = registered_domain(&host) {
            for (name, reason) in [(domain, "domain"), (&host, "subdomain")] {
                let has = |list: &Exact| list.contains(name);
                if archive.is_some_and(|it| has(&it.domains)) || self.domains.any(has)? {
                    return Ok(Some(reason));
                }
            }
        }
        let has = |list: &Exact| list.contains(url);
        if archive.is_some_and(|it| has(&it.urls)) || self.urls.any(has)? {
            return Ok(Some("url"));
        }
        let mut soft = foldhash::HashSet::default();
        for word in url.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty()) {
            let has = |list: &WholeWords| list.0.contains(word);
            if self.words.any(has)? {
                return Ok(Some("hard_blacklisted"));
            }
            if self.soft_words.any(has)? {
                soft.insert(word);
            }
        }
        if soft.len() as i64 >= threshold {
            return Ok(Some("soft_blacklisted"));
        }
        let letters = normalized(url);
        Ok(self.subwords.any(|list| list.0.is_match(&letters))?.then_some("blacklisted_subword"))
    }
}
