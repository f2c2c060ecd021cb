//! Whisper's numbers against transformers', on the random checkpoint of `tests/speech_reference.py`.
//!
//! `dj-sql-models` compares the tokens of published checkpoints on real speech.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::{env, fs};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt32Type};
use arrow_array::{ArrayRef, LargeListArray};
use dj_sql_wire::{Decoding, Dtype, ModelSpec, RunError, Service, Task, WINDOW_SAMPLES, Weights};
use serde_json::{Value, json};
use tch::{Kind, Tensor};
use tempfile::TempDir;

use super::{assert_fatal, model, run_script, texts};
use crate::backend::Backend;
use crate::families::{self, whisper::Spectrogram};
use crate::service::Networks;

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = env::current_exe().unwrap().with_extension("whisper");
    run_script("speech_reference.py", &folder, &[]);
    folder
});

fn reference() -> HashMap<String, Tensor> {
    HashMap::from_iter(Tensor::read_safetensors(FOLDER.join("reference.safetensors")).unwrap())
}

/// Both the CPU's way of computing, and the code that a GPU runs.
fn backends() -> [Backend; 2] {
    [Backend::cpu(), Backend { packs_weights: false, pads: true, ..Backend::cpu() }]
}

/// The largest error, as a share of the largest expected number.
fn error(found: &Tensor, expected: &Tensor) -> f64 {
    assert_eq!(found.size(), expected.size());
    ((found.to_kind(Kind::Float) - expected).abs().max() / expected.abs().max()).double_value(&[])
}

fn decoding() -> Decoding {
    Decoding {
        start: 90,
        languages: vec![91, 92, 93],
        task: vec![95, 97],
        end: 89,
        suppressed: Vec::from_iter(89..200),
        suppressed_first: Vec::new(),
        max_tokens: u32::MAX,
        no_speech: None,
    }
}

fn whisper(task: Task) -> ModelSpec {
    ModelSpec { weights: Weights { path: FOLDER.clone(), stamp: 0, dtype: Dtype::Float32 }, task }
}

fn windows(samples: impl IntoIterator<Item = Vec<f32>>) -> ArrayRef {
    let rows = samples.into_iter().map(|window| Some(window.into_iter().map(Some)));
    Arc::new(LargeListArray::from_iter_primitive::<Float32Type, _, _>(rows))
}

fn write(backend: Backend, model: &ModelSpec, items: &ArrayRef) -> Result<Vec<Vec<u32>>, RunError> {
    let ids = |text: ArrayRef| text.as_primitive::<UInt32Type>().values().to_vec();
    Ok(Networks::new(backend)
        .infer(model, items)?
        .as_list::<i64>()
        .iter()
        .flatten()
        .map(ids)
        .collect())
}

#[test]
fn the_spectrogram_agrees_with_80_bands_and_with_128() {
    let reference = reference();
    for (backend, bands) in backends().into_iter().flat_map(|it| [(it, 80), (it, 128)]) {
        let found = Spectrogram::new(bands, backend).unwrap().apply(&reference["samples"]).unwrap();
        let error = error(&found, &reference[&format!("spectrogram{bands}")]);
        println!("{bands} bands {error:.1e}");
        assert!(error < 5e-4, "{bands} bands: off by {error:e}");
    }
}

// An error as small as float32's would mean that the type was ignored.
#[test]
fn logits_agree_in_each_precision_while_texts_leave_the_batch() {
    let (reference, _no_grad) = (reference(), tch::no_grad_guard());
    let tokens = Vec::<i64>::try_from(&reference["tokens"]).unwrap();
    for (dtype, errors) in
        [(Dtype::Float32, 0.0..2e-5), (Dtype::Float16, 2e-5..1e-2), (Dtype::BFloat16, 2e-4..6e-2)]
    {
        for backend in backends().map(|backend| backend.with_dtype(dtype)) {
            let whisper = families::load(&FOLDER, backend).unwrap().speech.unwrap();
            let sound = whisper.encode(&reference["samples"], backend).unwrap();
            let mut cache = whisper.decoder.start(&sound, tokens.len() as i64).unwrap();
            let (mut open, mut worst) = (vec![0_i64, 1, 2], 0.0_f64);
            for (position, token) in (0..).zip(&tokens) {
                if let Some(place) = [5, 8].iter().position(|leaves| *leaves == position) {
                    open.swap_remove(place);
                    cache.swap_remove(place).unwrap();
                }
                let next = Tensor::from_slice(&vec![*token; open.len()]);
                let states = whisper.decoder.step(&next, &mut cache).unwrap();
                let expected = reference["logits"].select(1, position);
                let expected = expected.index_select(0, &Tensor::from_slice(&open));
                let error = error(&whisper.decoder.logits(&states).unwrap(), &expected);
                assert!(error.is_finite());
                worst = worst.max(error);
            }
            println!("{dtype:?} {worst:.1e}");
            assert!(errors.contains(&worst), "{dtype:?}: off by {worst:e}");
        }
    }
}

#[test]
fn a_text_avoids_what_is_suppressed_and_stops_at_its_end_or_at_a_limit() {
    let items = windows(Vec::<Vec<f32>>::try_from(&reference()["samples"]).unwrap());
    for backend in backends() {
        let write =
            |decoding| write(backend, &whisper(Task::Transcribe(decoding)), &items).unwrap();
        let endless = write(decoding());
        assert!(endless.iter().all(|text| text.len() == 20 && text.iter().all(|id| *id < 89)));
        let short = write(Decoding { max_tokens: 3, ..decoding() });
        assert_eq!(short, Vec::from_iter(endless.iter().map(|text| &text[..3])));

        let end = endless[0][7];
        let cut = endless.iter().map(|text| text.split(|id| *id == end).next().unwrap());
        assert_eq!(write(Decoding { end, ..decoding() }), Vec::from_iter(cut));
        let first = endless[0][0];
        assert_ne!(write(Decoding { suppressed_first: vec![first], ..decoding() })[0][0], first);
        assert_eq!(write(Decoding { no_speech: Some((96, 0.0)), ..decoding() }), [[0; 0]; 3]);
    }
}

#[test]
fn sound_that_does_not_fit_fails_its_batch_alone() {
    for (items, cause) in [
        (windows([vec![0.0; WINDOW_SAMPLES + 1]]), "at most 480000 samples"),
        (windows([vec![], vec![0.0, f32::NAN]]), "not a number"),
        (windows([vec![f32::MAX; 500]]), "no token has a finite score"),
        (texts(&[vec![3]]), "not lists of samples"),
    ] {
        let result = write(Backend::cpu(), &whisper(Task::Transcribe(decoding())), &items);
        assert!(matches!(&result, Err(RunError::Batch(why)) if why.contains(cause)), "{result:?}");
    }
}

#[test]
fn a_prompt_or_a_network_that_cannot_run_is_fatal() {
    let run = |model| write(Backend::cpu(), &model, &windows([vec![]])).map(|_| Vec::new());
    for (decoding, cause) in [
        (Decoding { languages: vec![100], ..decoding() }, "no token 100"),
        (Decoding { no_speech: Some((101, 0.5)), ..decoding() }, "no token 101"),
        (Decoding { task: vec![], ..decoding() }, "no task"),
        (Decoding { task: vec![95; 22], ..decoding() }, "24 tokens leaves it no room"),
    ] {
        assert_fatal(run(whisper(Task::Transcribe(decoding))), cause);
    }
    assert_fatal(run(whisper(Task::ClassifyText)), "cannot read text, only speech");
    assert_fatal(run(model("bert", Task::Transcribe(decoding()))), "cannot read speech, only text");
    for (key, value, cause) in [
        ("max_source_positions", 750, "`max_source_positions`"),
        ("num_mel_bins", 80, "gives [32, 80, 3]"),
        ("decoder_attention_heads", 5, "5 heads"),
    ] {
        let folder = TempDir::new().unwrap();
        let config = fs::read(FOLDER.join("config.json")).unwrap();
        let mut config: Value = serde_json::from_slice(&config).unwrap();
        config[key] = json!(value);
        fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
        fs::copy(FOLDER.join("model.safetensors"), folder.path().join("model.safetensors"))
            .unwrap();
        assert_fatal(run(model(folder.path(), Task::Transcribe(decoding()))), cause);
    }
}
