//! The ids of every kind of tokenizer, against what `record_tokenizers.py` recorded.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, StringViewArray};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::harness::{Loaded, read, reference};

#[derive(Deserialize)]
struct Recording {
    texts: Vec<String>,
    limit: usize,
    cases: Vec<Case>,
}

#[derive(Debug, Deserialize)]
struct Case {
    folder: String,
    without: Vec<String>,
    changes: Map<String, Value>,
    ids: Vec<Vec<u32>>,
}

impl Case {
    fn write(&self, folder: &Path, resave: fn(String) -> String) {
        for file in fs::read_dir(reference("tokenizers").join(&self.folder)).unwrap().flatten() {
            if !self.without.iter().any(|name| file.file_name() == **name) {
                let text = resave(fs::read_to_string(file.path()).unwrap());
                fs::write(folder.join(file.file_name()), text).unwrap();
            }
        }
        for (name, keys) in &self.changes {
            let old = fs::read_to_string(folder.join(name)).unwrap_or("{}".to_owned());
            let mut all: Map<_, _> =
                serde_json::from_str(old.trim_start_matches('\u{feff}')).unwrap();
            all.extend(keys.as_object().unwrap().clone());
            fs::write(folder.join(name), Value::from(all).to_string()).unwrap();
        }
    }
}

fn check(resave: fn(String) -> String) {
    let Recording { texts, limit, cases } = read("tokenizers.json");
    let texts: ArrayRef = Arc::new(StringViewArray::from_iter_values(texts));
    assert!(!cases.is_empty());
    for case in cases {
        let folder = tempfile::tempdir().unwrap();
        case.write(folder.path(), resave);
        // Nothing is run, so any file will do as the module.
        let (model, tokenizer) = (reference("tokenizers.json"), folder.path());
        let arguments = json!({"model": model, "tokenizer": tokenizer, "max_length": limit});
        let items = Loaded::new("torchscript", &arguments).prepare(&texts, None).items;
        let found = items.as_list::<i64>().iter().flatten();
        let found = found.map(|ids| ids.as_primitive::<UInt32Type>().values().to_vec());
        let expected = case.ids.iter().filter(|ids| !ids.is_empty()).cloned();
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{case:?}");
    }
}

#[test]
fn ids_equal_those_of_transformers() {
    check(|text| text);
}

#[test]
fn files_that_windows_saved_give_the_same_ids() {
    check(|text| format!("\u{feff}{}", text.replace('\n', "\r\n")));
}
