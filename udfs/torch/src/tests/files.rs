//! The kinds of file that weights come in, whole and damaged.

use std::fs;
use std::path::Path;

use dj_sql_wire::{RunError, Task};
use serde_json::json;

use super::{CHECKPOINTS, assert_fatal, copy_of, infer, model, texts};

const SAFETENSORS: &str = "model.safetensors";
const PICKLE: &str = "pytorch_model.bin";
const SINGLE_FILES: [(&str, &str); 4] = [
    ("formats/safetensors-plain", SAFETENSORS),
    ("formats/zip-plain", PICKLE),
    ("formats/zip-views", PICKLE),
    ("formats/legacy-plain", PICKLE),
];

fn classify(path: impl AsRef<Path>) -> Result<Vec<f32>, RunError> {
    infer(&model(path, Task::ClassifyText), &texts(&[(0..40).collect()]))
}

#[test]
fn every_format_gives_the_same_numbers() {
    let expected = classify("formats/safetensors-plain").unwrap();
    let folders: Vec<_> = fs::read_dir(CHECKPOINTS.join("formats")).unwrap().collect();
    assert_eq!(folders.len(), 18);
    for folder in folders.into_iter().map(|entry| entry.unwrap().path()) {
        assert_eq!(classify(&folder).as_ref(), Ok(&expected), "{folder:?}");
    }
}

#[test]
fn safetensors_is_preferred_and_a_pickle_may_name_no_other_global() {
    let folder = copy_of("formats/safetensors-shards");
    fs::copy(CHECKPOINTS.join("with-a-global.bin"), folder.path().join(PICKLE)).unwrap();
    assert_eq!(classify(folder.path()).unwrap(), classify("formats/zip-plain").unwrap());
    fs::remove_file(folder.path().join("model.safetensors.index.json")).unwrap();
    assert_fatal(classify(folder.path()), "`math.sqrt`");
    fs::remove_file(folder.path().join(PICKLE)).unwrap();
    assert_fatal(classify(folder.path()), "there is no model.safetensors or pytorch_model.bin");
}

#[test]
fn shards_must_exist_inside_the_folder() {
    let folder = copy_of("formats/safetensors-shards");
    let head = [("classifier.bias", tch::Tensor::from_slice(&[0f32; 3]))];
    tch::Tensor::write_safetensors(&head, folder.path().join("head.safetensors")).unwrap();
    let whole = CHECKPOINTS.join("bert").join(SAFETENSORS);
    for (shard, cause) in [
        (whole.to_str().unwrap(), "outside the model's folder"),
        ("../model.safetensors", "outside the model's folder"),
        ("gone.safetensors", "gone.safetensors: No such file"),
        ("head.safetensors", "word_embeddings.weight` is missing"),
    ] {
        let index = json!({"weight_map": {"any": shard}}).to_string();
        fs::write(folder.path().join("model.safetensors.index.json"), index).unwrap();
        assert_fatal(classify(folder.path()), cause);
    }
}

#[test]
fn a_file_that_is_cut_short_or_never_fetched_is_named() {
    for (name, file) in SINGLE_FILES {
        let folder = copy_of(name);
        let path = folder.path().join(file);
        let bytes = fs::read(&path).unwrap();
        for length in [0, 1, 7, 100, 3000, bytes.len() / 2, bytes.len() - 1] {
            fs::write(&path, &bytes[..length]).unwrap();
            assert_fatal(classify(folder.path()), file);
        }
        fs::write(&path, "version https://git-lfs.github.com/spec/v1\n").unwrap();
        assert_fatal(classify(folder.path()), "Git LFS");
    }
}

#[test]
fn mutated_files_are_used_or_refused_but_never_crash() {
    let mut state = 1u64;
    let mut below = |end: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % end
    };
    for (name, file) in SINGLE_FILES {
        let folder = copy_of(name);
        let path = folder.path().join(file);
        let original = fs::read(&path).unwrap();
        let (mut used, mut refused) = (0, 0);
        for _ in 0..500 {
            let mut bytes = original.clone();
            for _ in 0..=below(3) {
                // The structure is at the two ends. Between them are only numbers.
                let at = if below(3) > 0 { below(7000) } else { bytes.len() - 1 - below(3500) };
                bytes[at] = [0, 0xff, bytes[at] ^ 1, below(256) as u8][below(4)];
            }
            fs::write(&path, bytes).unwrap();
            match classify(folder.path()) {
                Ok(_) => used += 1,
                Err(RunError::Fatal(why)) if why.contains(file) => refused += 1,
                Err(other) => panic!("{name}: {other:?}"),
            }
        }
        assert!(used > 10 && refused > 100, "{name}: {used} used, {refused} refused");
    }
}
