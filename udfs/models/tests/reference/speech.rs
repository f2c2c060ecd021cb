//! `transcribe` against transformers, on the real speech that `scripts/install-speech` fetches.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt32Type};
use arrow_array::{Array, ArrayRef};
use dj_sql_core::{Device, OperatorError, Partition};
use dj_sql_wire::{Dtype, ModelSpec, RunError, SAMPLE_RATE};
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Cpu, Loaded, installed, reference};

const TINY: &str = "openai/whisper-tiny";
const ENGLISH: [&str; 5] = ["en-0870", "en-0880", "en-0890", "en-0920", "en-0930"];
const SECOND: usize = SAMPLE_RATE as usize;

/// The bytes before the samples, in a WAV file with nothing else in it.
const HEADER: usize = 44;

fn clip(name: &str) -> PathBuf {
    let path = installed(&format!("speech/{name}.wav"));
    assert!(path.exists(), "run scripts/install-speech first");
    path
}

fn samples(name: &str) -> Vec<f32> {
    let bytes = fs::read(clip(name)).unwrap();
    let pairs = bytes[HEADER..].as_chunks().0.iter();
    pairs.map(|pair| f32::from(i16::from_le_bytes(*pair)) / 32768.0).collect()
}

/// Writes a WAV file in the format of the clips.
fn save(folder: &TempDir, name: &str, samples: &[f32]) -> PathBuf {
    let mut bytes = fs::read(clip(ENGLISH[0])).unwrap()[..HEADER].to_vec();
    bytes.extend(samples.iter().flat_map(|sample| ((sample * 32768.0) as i16).to_le_bytes()));
    // Each of the two chunks starts with the size of what follows.
    for start in [8, HEADER] {
        let size = (bytes.len() - start) as u32;
        bytes[start - 4..start].copy_from_slice(&size.to_le_bytes());
    }
    let path = folder.path().join(format!("{name}.wav"));
    fs::write(&path, bytes).unwrap();
    path
}

#[derive(Debug, PartialEq, Deserialize)]
struct Written {
    tokens: Vec<u32>,
    text: String,
}

/// For each file of each case.
fn ask_transformers(cases: &[(Value, Vec<PathBuf>)]) -> Vec<Vec<Written>> {
    let cases =
        cases.iter().map(|(arguments, files)| json!({"arguments": arguments, "files": files}));
    let output = Command::new(installed("venv/bin/python"))
        .args(["-B".as_ref(), reference("transcribe.py").as_path()])
        .arg(Value::from_iter(cases).to_string())
        .output()
        .expect("run scripts/install-reference first");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Keeps the samples and the tokens of each window of the last batch.
struct Listener {
    cpu: Cpu,
    windows: RefCell<Vec<(Vec<f32>, Vec<u32>)>>,
}

impl Partition for Listener {
    fn device(&self) -> Device {
        Device::Cpu
    }

    fn infer(&self, model: &ModelSpec, items: &ArrayRef) -> Result<ArrayRef, RunError> {
        let texts = self.cpu.infer(model, items)?;
        let window = |item| {
            let [samples, tokens] = [items, &texts].map(|it| it.as_list::<i64>().value(item));
            let samples = samples.as_primitive::<Float32Type>().values().to_vec();
            (samples, tokens.as_primitive::<UInt32Type>().values().to_vec())
        };
        self.windows.replace((0..items.len()).map(window).collect());
        Ok(texts)
    }
}

impl Listener {
    fn start() -> Self {
        Self { cpu: Cpu::start(), windows: RefCell::default() }
    }

    /// The texts of the rows that are accepted, and why the others are not. All is one batch.
    fn transcribe(
        &self,
        operator: &Loaded,
        rows: &[&[PathBuf]],
    ) -> (Vec<Vec<String>>, Vec<Option<OperatorError>>) {
        let mut lists = ListBuilder::new(StringBuilder::new());
        rows.iter().for_each(|files| lists.append_value(files.iter().map(|it| it.to_str())));
        let (values, rejected) = operator.run(self, Arc::new(lists.finish()), None);
        let texts = |row: ArrayRef| row.as_string_view().iter().flatten().map(From::from).collect();
        (values.as_list::<i32>().iter().flatten().map(texts).collect(), rejected)
    }
}

/// Gives what both have written.
fn assert_agreement(cases: &[(Value, Vec<PathBuf>)]) -> Vec<Vec<Written>> {
    let (listener, expected) = (Listener::start(), ask_transformers(cases));
    assert_eq!(expected.len(), cases.len());
    for ((arguments, files), expected) in cases.iter().zip(&expected) {
        let rows = Vec::from_iter(files.chunks(1));
        let (texts, _) = listener.transcribe(&Loaded::new("transcribe", arguments), &rows);
        let windows = listener.windows.take().into_iter().zip(texts.concat());
        let found = Vec::from_iter(windows.map(|((_, tokens), text)| Written { tokens, text }));
        assert_eq!(&found, expected, "{arguments}");
        found.iter().for_each(|it| println!("{arguments} {} {}", it.tokens.len(), it.text));
    }
    expected
}

#[test]
fn tokens_equal_transformers_in_batches_of_mixed_lengths_and_languages() {
    let folder = TempDir::new().unwrap();
    let silence = save(&folder, "silence", &[0.0; 2 * SECOND]);
    let [short, long, french] = ["en-0880", "en-0870", "fr-tt-allbusy"].map(clip);
    let mut all = Vec::from_iter(ENGLISH.into_iter().chain(["fr-dir-intro"]).map(clip));
    all.splice(1..1, [french.clone(), silence.clone(), clip("fr-demo-nogo")]);
    let pair = vec![short.clone(), french.clone()];
    let written = assert_agreement(&[
        (json!({"model": TINY}), all),
        (json!({"model": TINY, "language": "en"}), vec![silence.clone(), long.clone()]),
        (json!({"model": TINY, "language": "french"}), pair.clone()),
        (json!({"model": TINY, "task": "translate"}), vec![french]),
        (json!({"model": TINY, "max_new_tokens": 5}), pair),
        (json!({"model": "openai/whisper-tiny.en"}), vec![short, silence, long]),
    ]);
    assert!(written[0][0].text.contains("leisure to consider how much"));
    assert!(written[0][1].text.contains("sont") && written[3][0].text.contains(" are "));
}

#[test]
#[ignore = "downloads 2.6 GB, and takes 8 GB of memory"]
fn the_default_model_and_one_with_128_bands_agree() {
    let files = Vec::from(["en-0890", "fr-demo-nogo"].map(clip));
    for model in ["openai/whisper-small", "openai/whisper-large-v3-turbo"] {
        assert_agreement(&[(json!({"model": model}), files.clone())]);
    }
}

#[test]
fn a_long_recording_is_cut_between_words_and_its_texts_are_joined() {
    let (folder, listener) = (TempDir::new().unwrap(), Listener::start());
    let reading = ENGLISH.map(samples).concat().repeat(3);
    let (long, short) = (save(&folder, "long", &reading), clip("en-0880"));
    let (operator, rows) = (json!({"model": TINY}), [&[long, short.clone()][..], &[], &[short]]);
    let (texts, _) = listener.transcribe(&Loaded::new("transcribe", &operator), &rows);

    let windows = Vec::from_iter(listener.windows.take().into_iter().map(|window| window.0));
    assert!(windows.len() == 5 && windows[..3].concat() == reading);
    let power = |sound: &[f32]| sound.iter().map(|it| it * it).sum::<f32>() / sound.len() as f32;
    for window in &windows[1..3] {
        assert!(power(&window[..SECOND / 10]) < power(&reading) / 20.0);
    }
    let files = (0..4).map(|index| save(&folder, &index.to_string(), &windows[index]));
    let expected = ask_transformers(&[(operator, files.collect())]).remove(0);
    let expected = Vec::from_iter(expected.iter().map(|written| written.text.as_str()));
    assert_eq!(texts, [&[&expected[..3].join(" "), expected[3]][..], &[], &[expected[3]]]);
    println!("{expected:#?}");
}

#[test]
fn no_sound_gives_no_text_and_with_a_threshold_nor_does_silence() {
    let (folder, listener) = (TempDir::new().unwrap(), Listener::start());
    let files =
        [save(&folder, "silence", &[0.0; SECOND]), clip("en-0880"), save(&folder, "no", &[])];
    let [usual, strict] = [Value::Null, json!(0.6)].map(|threshold| {
        let arguments = json!({"model": TINY, "no_speech_threshold": threshold});
        listener.transcribe(&Loaded::new("transcribe", &arguments), &[&files]).0.concat()
    });
    assert_eq!(Vec::from_iter(usual.iter().map(String::is_empty)), [false, false, true]);
    assert_eq!(strict, ["", &usual[1], ""]);
}

#[test]
fn a_video_is_heard_and_a_file_without_sound_rejects_its_row() {
    let folder = TempDir::new().unwrap();
    let film = |name: &str, sound: &[&Path]| {
        let path = folder.path().join(name);
        let status = Command::new(installed("ffmpeg/bin/ffmpeg"))
            .args(["-nostdin", "-loglevel", "error", "-f", "lavfi", "-i", "color=s=64x64:d=3"])
            .args(sound.iter().flat_map(|file| ["-i".as_ref(), *file]))
            .args(["-ar", "44100", "-ac", "2"])
            .arg(&path)
            .status();
        assert!(status.is_ok_and(|status| status.success()), "run scripts/install-media first");
        path
    };
    let (speech, absent) = (clip("en-0880"), folder.path().join("absent.wav"));
    let (talkie, mute) = (film("talkie.mp4", &[&speech]), film("mute.mp4", &[]));
    let operator = Loaded::new("transcribe", &json!({"model": TINY}));
    let rows = [&[speech, mute][..], &[absent], &[talkie]];
    let (texts, rejected) = Listener::start().transcribe(&operator, &rows);
    let reasons = Vec::from_iter(rejected.iter().flatten().map(OperatorError::to_string));
    assert!(
        reasons[0].ends_with("mute.mp4: it has no audio track")
            && reasons[1].contains("absent.wav"),
        "{reasons:?}"
    );
    assert!(matches!(&texts.concat()[..], [only] if only.contains("young man")), "{texts:?}");
}

#[test]
fn half_precision_writes_the_same_for_clear_speech_in_less_memory() {
    let listener = Listener::start();
    let [single, half] = [None, Some(Dtype::BFloat16)].map(|dtype| {
        let operator = Loaded::try_new("transcribe", &json!({"model": TINY}), dtype).unwrap();
        let specimen = operator.inference.specimen().unwrap();
        assert_eq!(operator.inference.run(&specimen, &listener).unwrap().len(), 1);
        assert!(listener.transcribe(&operator, &[]).0.is_empty());
        (operator.inference.footprint(), listener.transcribe(&operator, &[&[clip("en-0930")]]).0)
    });
    assert_eq!(single.1, half.1);
    assert!(half.0.per_token < single.0.per_token);
}
