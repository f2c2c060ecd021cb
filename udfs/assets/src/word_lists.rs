//! Lists of stop words or flagged words.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dj_sql_core::{Asset, OperatorError, Progress};

use crate::Place;
use crate::places::Environment;
use crate::shared::{Lazy, shared};

/// What a file of word lists holds.
pub type WordsByLanguage = BTreeMap<String, Vec<String>>;

/// Every `*.json` in a folder that has the kind in its name, merged and made into a `T` on first
/// use. Only [`Asset::fetch`] downloads the published one.
pub struct WordLists<T = WordsByLanguage> {
    kind: &'static str,
    place: Place,
    value: Lazy<T>,
}

impl<T: From<WordsByLanguage> + Send + Sync + 'static> WordLists<T> {
    /// `kind` is `stopwords` or `flagged_words`. Without a `folder`, it is Data-Juicer's cache.
    pub fn new(kind: &'static str, folder: Option<&str>) -> Self {
        Self { kind, place: Environment::current().word_list(kind, folder), value: Lazy::default() }
    }

    /// What the files hold.
    pub fn get(&self) -> Result<&T, OperatorError> {
        self.value.get(|| self.read())
    }

    fn files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.place.home.with_file_name(".")).into_iter().flatten();
        let names = entries.flatten().map(|entry| entry.file_name()).filter(|name| {
            let name = name.to_string_lossy();
            name.ends_with(".json") && name.contains(self.kind)
        });
        let mut files = Vec::from_iter(names.map(|name| self.place.home.with_file_name(name)));
        files.sort();
        files
    }

    fn read(&self) -> Result<Arc<T>, OperatorError> {
        let files = self.files();
        if files.is_empty() {
            return Err(self.place.missing());
        }
        shared(&files, || {
            let mut merged = WordsByLanguage::new();
            for file in &files {
                let lists = parse(file).map_err(|problem| {
                    OperatorError::new(format!("cannot read {}: {problem}", file.display()))
                })?;
                for (language, words) in lists {
                    merged.entry(language).or_default().extend(words);
                }
            }
            Ok(merged.into())
        })
    }
}

fn parse(file: &Path) -> Result<WordsByLanguage, String> {
    if !file.is_file() {
        return Err("not a file".to_owned());
    }
    let text = fs::read_to_string(file).map_err(|error| error.to_string())?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!(r#"{error}. It must have the form {{"en": ["word", ...], ...}}"#))
}

impl<T: From<WordsByLanguage> + Send + Sync + 'static> Asset for WordLists<T> {
    fn name(&self) -> String {
        self.place.name.clone()
    }

    fn address(&self) -> Option<String> {
        self.place.addresses.first().cloned()
    }

    fn path(&self) -> PathBuf {
        let other = self.files().into_iter().next().filter(|_| !self.place.home.exists());
        other.unwrap_or_else(|| self.place.home.clone())
    }

    fn is_present(&self) -> bool {
        !self.files().is_empty()
    }

    fn fetch(&self, progress: &dyn Progress) -> Result<(), OperatorError> {
        if self.is_present() {
            return Ok(());
        }
        self.place.download(progress, &|file| match parse(file)?.is_empty() {
            true => Err("it lists no language".to_owned()),
            false => Ok(()),
        })
    }

    fn load(&self, _: &dyn Progress) -> Result<(), OperatorError> {
        self.value.load(|| self.read())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::places::with_variables;
    use crate::testing::{Reports, Server, folder_with, reply};

    #[test]
    fn every_file_of_the_kind_is_merged() {
        let folder = folder_with(&[
            ("stopwords.json", json!({"en": ["a"], "de": ["der"]})),
            ("my_stopwords_2.json", json!({"en": ["the"]})),
            ("stopwords.txt", json!({"en": ["no"]})),
            ("flagged_words.json", json!({"en": "no list"})),
        ]);
        let lists = |kind| <WordLists>::new(kind, folder.path().to_str());
        assert_eq!(
            json!(lists("stopwords").get().unwrap()),
            json!({"de": ["der"], "en": ["the", "a"]})
        );
        let error = lists("flagged_words").get().unwrap_err().to_string();
        assert!(error.contains("flagged_words.json: invalid type"), "{error}");
    }

    #[test]
    fn a_missing_list_is_downloaded_only_when_asked() {
        let (cache, reports) = (folder_with(&[]), Reports::default());
        let server = Server::start(|_| reply(200, &[], r#"{"en": ["a"]}"#));
        let variables = [
            ("DJ_SQL_ASSET_MIRROR", &*server.url),
            ("DATA_JUICER_CACHE_HOME", cache.path().to_str().unwrap()),
        ];
        let place = with_variables(&variables, |it| it.word_list("stopwords", None));
        let lists: WordLists = WordLists { kind: "stopwords", place, value: Lazy::default() };
        assert!(lists.load(&reports).unwrap_err().to_string().contains("assets fetch"));
        assert!(server.requests().is_empty());

        lists.fetch(&reports).unwrap();
        lists.load(&reports).unwrap();
        assert_eq!(lists.get().unwrap()["en"], ["a"]);
        assert_eq!(lists.path(), cache.path().join("assets/stopwords.json"));
        assert!(server.requests()[0].starts_with("get /stopwords.json "));
    }
}
