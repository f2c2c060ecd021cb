//! Lists of stop words or flagged words.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use dj_sql_core::{Asset, OperatorError, Progress};

use crate::Place;
use crate::places::Environment;
use crate::shared::{Lazy, shared};

type WordsByLanguage = BTreeMap<String, Vec<String>>;

/// One language's words in every `*.json` of a folder that has the kind in its name, made into a
/// `T` on first use. Only [`Asset::fetch`] downloads the published file.
pub struct WordList<T> {
    kind: &'static str,
    language: String,
    place: Place,
    value: Lazy<T>,
}

impl<T: From<Vec<String>> + Send + Sync + 'static> WordList<T> {
    /// `kind` is `stopwords` or `flagged_words`. Without a `folder`, it is Data-Juicer's cache.
    /// The language `all` has the words of every other, unless the files list it.
    pub fn new(kind: &'static str, folder: Option<&str>, language: &str) -> Self {
        let place = Environment::current().word_list(kind, folder);
        Self { kind, language: language.to_owned(), place, value: Lazy::default() }
    }

    /// The words.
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
        let lists = shared(&files, || merge::<T>(&files))?;
        lists.get(&self.language).cloned().ok_or_else(|| {
            OperatorError::new(format!(
                "argument `lang`: {} has no list for `{}`, only for {}",
                self.path().display(),
                self.language,
                Vec::from_iter(lists.keys().map(String::as_str)).join(", ")
            ))
        })
    }
}

fn merge<T: From<Vec<String>>>(
    files: &[PathBuf],
) -> Result<BTreeMap<String, Arc<T>>, OperatorError> {
    let mut merged = WordsByLanguage::new();
    for file in files {
        let lists = parse(file).map_err(|problem| {
            OperatorError::new(format!("cannot read {}: {problem}", file.display()))
        })?;
        for (language, words) in lists {
            merged.entry(language).or_default().extend(words);
        }
    }
    let all = merged.values().flatten().cloned().collect();
    merged.entry("all".to_owned()).or_insert(all);
    Ok(merged.into_iter().map(|(language, words)| (language, Arc::new(words.into()))).collect())
}

fn parse(file: &Path) -> Result<WordsByLanguage, String> {
    if !file.is_file() {
        return Err("not a file".to_owned());
    }
    let text = fs::read_to_string(file).map_err(|error| error.to_string())?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!(r#"{error}. It must have the form {{"en": ["word", ...], ...}}"#))
}

impl<T: From<Vec<String>> + Send + Sync + 'static> Asset for WordList<T> {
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
        let words = |kind, language| {
            let list = WordList::<Vec<String>>::new(kind, folder.path().to_str(), language);
            list.get().map(|words| words.join(" ")).map_err(|error| error.to_string())
        };
        assert_eq!(words("stopwords", "en").unwrap(), "the a");
        assert_eq!(words("stopwords", "all").unwrap(), "der the a");
        assert!(words("stopwords", "fr").unwrap_err().ends_with("`fr`, only for all, de, en"));
        let error = words("flagged_words", "en").unwrap_err();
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
        let lists = WordList::<Vec<String>> { place, ..WordList::new("stopwords", None, "en") };
        assert!(lists.load(&reports).unwrap_err().to_string().contains("assets fetch"));
        assert!(server.requests().is_empty());

        lists.fetch(&reports).unwrap();
        lists.load(&reports).unwrap();
        assert_eq!(lists.get().unwrap(), &["a"]);
        assert_eq!(lists.path(), cache.path().join("assets/stopwords.json"));
        assert!(server.requests()[0].starts_with("get /stopwords.json "));
    }
}
